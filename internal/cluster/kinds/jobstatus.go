package kinds

import (
	"fmt"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"
)

func jobHas(job *batchv1.Job, kind batchv1.JobConditionType) bool {
	return slices.ContainsFunc(job.Status.Conditions, func(c batchv1.JobCondition) bool {
		return c.Type == kind && c.Status == corev1.ConditionTrue
	})
}

func (r *report) jobStatus(job, old *batchv1.Job) {
	s, before, conditions := &job.Status, &old.Status, statusPath.Child("conditions")
	r.counters(counter{"active", s.Active}, counter{"succeeded", s.Succeeded}, counter{"failed", s.Failed})
	complete, failed := jobHas(job, batchv1.JobComplete), jobHas(job, batchv1.JobFailed)
	refuse := func(wrong bool, detail string) {
		if wrong {
			r.invalid(conditions, field.OmitValueType{}, detail)
		}
	}
	refuse(complete && failed, "cannot set Complete=True and Failed=true conditions")
	refuse(complete && jobHas(job, batchv1.JobFailureTarget),
		"cannot set Complete=True and FailureTarget=true conditions")
	refuse(failed && !jobHas(job, batchv1.JobFailureTarget),
		"cannot set Failed=True condition without the FailureTarget=true condition")
	refuse(complete && !jobHas(job, batchv1.JobSuccessCriteriaMet),
		"cannot set Complete=True condition without the SuccessCriteriaMet=true condition")
	for _, final := range []batchv1.JobConditionType{batchv1.JobFailed, batchv1.JobComplete, batchv1.JobFailureTarget} {
		refuse(jobHas(old, final) && !jobHas(job, final),
			fmt.Sprintf("cannot disable the terminal %s=True condition", final))
	}
	refuse(jobHas(old, batchv1.JobSuccessCriteriaMet) && !jobHas(job, batchv1.JobSuccessCriteriaMet),
		"cannot disable the SuccessCriteriaMet=True condition")

	switch at := statusPath.Child("completionTime"); {
	case s.CompletionTime == nil && complete:
		r.required(at, "completionTime is required for Complete jobs")
	case s.CompletionTime != nil && !complete:
		r.invalid(at, s.CompletionTime, "cannot set completionTime when there is no Complete=True condition")
	case s.CompletionTime.Before(s.StartTime):
		r.invalid(at, s.CompletionTime, "must be equal to or after `startTime`")
	}
	if before.CompletionTime != nil {
		immutable(r, statusPath.Child("completionTime"), s.CompletionTime, before.CompletionTime)
	}
	suspended := ptr.Deref(job.Spec.Suspend, false)
	if complete || failed {
		if s.Active > 0 {
			r.invalid(statusPath.Child("active"), s.Active, "active>0 is invalid for finished job")
		}
		if s.StartTime == nil && (!suspended || ptr.Deref(job.Spec.Completions, 1) != 0) {
			r.required(statusPath.Child("startTime"), "startTime is required for finished job")
		}
	}
	if before.StartTime != nil && !before.StartTime.Equal(s.StartTime) && !suspended {
		r.required(statusPath.Child("startTime"), "startTime cannot be removed for unsuspended job")
	}
	if s.Ready != nil && *s.Ready > s.Active {
		r.invalid(statusPath.Child("ready"), *s.Ready, "cannot set more ready pods than active")
	}
	if s.Failed < before.Failed {
		r.invalid(statusPath.Child("failed"), s.Failed, "cannot decrease the failed counter")
	}
	if s.Succeeded < before.Succeeded && !indexed(&job.Spec) {
		r.invalid(statusPath.Child("succeeded"), s.Succeeded, "cannot decrease the succeeded counter")
	}
}
