package kinds

import (
	"errors"
	"strings"
	"time"

	"github.com/robfig/cron/v3"
	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"
)

func cronJobRules() Rules {
	rules := conventional()
	rules.Default = on(func(cronJob *batchv1.CronJob) {
		spec := &cronJob.Spec
		fill(&spec.ConcurrencyPolicy, batchv1.AllowConcurrent)
		fillPtr(&spec.Suspend, false)
		fillPtr(&spec.SuccessfulJobsHistoryLimit, 3)
		fillPtr(&spec.FailedJobsHistoryLimit, 1)
		defaultJobTemplate(&spec.JobTemplate.Spec)
	})
	rules.Validate = checking((*report).cronJob)
	return rules
}

func (r *report) cronJob(cronJob *batchv1.CronJob) {
	spec := &cronJob.Spec
	if at := specPath.Child("schedule"); r.present(at, spec.Schedule) {
		if _, err := ParseSchedule(spec.Schedule); err != nil {
			r.invalid(at, spec.Schedule, err.Error())
		}
	}
	nonNegative(r, specPath.Child("startingDeadlineSeconds"), spec.StartingDeadlineSeconds)
	if zone := spec.TimeZone; zone != nil {
		if _, err := time.LoadLocation(*zone); err != nil {
			r.invalid(specPath.Child("timeZone"), zone, err.Error())
		} else if *zone == "" {
			r.invalid(specPath.Child("timeZone"), zone, "timeZone must be nil or non-empty string")
		}
	}
	oneOf(r, specPath.Child("concurrencyPolicy"), spec.ConcurrencyPolicy,
		batchv1.AllowConcurrent, batchv1.ForbidConcurrent, batchv1.ReplaceConcurrent)
	at, job := specPath.Child("jobTemplate", "spec"), &spec.JobTemplate.Spec
	r.jobSpec(at, job)
	if job.Selector != nil {
		r.invalid(at.Child("selector"), job.Selector, "`selector` will be auto-generated")
	}
	if ptr.Deref(job.ManualSelector, false) {
		r.add(field.NotSupported(at.Child("manualSelector"), true, []string{"nil", "false"}))
	}
	nonNegative(r, specPath.Child("successfulJobsHistoryLimit"), spec.SuccessfulJobsHistoryLimit)
	nonNegative(r, specPath.Child("failedJobsHistoryLimit"), spec.FailedJobsHistoryLimit)
	// The names of its Jobs add 11 characters, and must fit in a label.
	if len(cronJob.Name) > 52 {
		r.invalid(metadataPath.Child("name"), cronJob.Name, "must be no more than 52 characters")
	}
}

// ParseSchedule reads the schedule of a CronJob, as Kubernetes does.
func ParseSchedule(schedule string) (cron.Schedule, error) {
	if strings.Contains(schedule, "TZ") {
		return nil, errors.New("cannot use TZ or CRON_TZ in schedule, use timeZone field instead")
	}
	return cron.ParseStandard(schedule)
}
