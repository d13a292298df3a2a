package kinds

import (
	"math"
	"strconv"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"
)

func jobRules() Rules {
	rules := conventional()
	rules.OrphanByDefault = true
	rules.Warnings = workloadWarnings(func(job *batchv1.Job) *corev1.PodSpec { return &job.Spec.Template.Spec })
	rules.Default = on(defaultJob)
	rules.PrepareCreate = on(prepareJob)
	rules.Validate = checking((*report).job)
	rules.ValidateCreate = checking((*report).generatedSelector)
	rules.ValidateUpdate = comparing((*report).jobUpdate)
	rules.ValidateStatus = comparing((*report).jobStatus)
	rules.Fields = selectable(func(job *batchv1.Job) fields.Set {
		return fields.Set{"status.successful": strconv.Itoa(int(job.Status.Succeeded))}
	})
	return rules
}

func defaultJob(job *batchv1.Job) {
	spec := &job.Spec
	if spec.Parallelism == nil {
		fillPtr(&spec.Completions, 1)
	}
	fillPtr(&spec.Parallelism, 1)
	if spec.BackoffLimitPerIndex != nil {
		fillPtr(&spec.BackoffLimit, math.MaxInt32)
	}
	fillPtr(&spec.BackoffLimit, 6)
	fillPtr(&spec.CompletionMode, batchv1.NonIndexedCompletion)
	fillPtr(&spec.Suspend, false)
	fillPtr(&spec.ManualSelector, false)
	if spec.PodFailurePolicy != nil {
		fillPtr(&spec.PodReplacementPolicy, batchv1.Failed)
	}
	fillPtr(&spec.PodReplacementPolicy, batchv1.TerminatingOrFailed)
	inheritLabels(job)
	defaultJobTemplate(spec)
}

// inheritLabels gives a Job without labels the very map of its template, so
// that it also gets those that are generated later.
func inheritLabels(job *batchv1.Job) {
	if len(job.Labels) == 0 {
		job.Labels = job.Spec.Template.Labels
	}
}

func defaultJobTemplate(spec *batchv1.JobSpec) {
	if spec.PodFailurePolicy != nil {
		for _, rule := range spec.PodFailurePolicy.Rules {
			for _, pattern := range each(rule.OnPodConditions) {
				fill(&pattern.Status, corev1.ConditionTrue)
			}
		}
	}
	defaultPodSpec(&spec.Template.Spec)
}

// generatedLabels are the labels that tie Pods to their Job.
func generatedLabels(job *batchv1.Job) [][2]string {
	uid := string(job.UID)
	return [][2]string{
		{"controller-uid", uid}, {"job-name", job.Name},
		{batchv1.ControllerUidLabel, uid}, {batchv1.JobNameLabel, job.Name},
	}
}

func prepareJob(job *batchv1.Job) {
	job.Status, job.Generation = batchv1.JobStatus{}, 1
	if *job.Spec.ManualSelector {
		return
	}
	template := &job.Spec.Template
	for _, label := range generatedLabels(job) {
		if _, ok := template.Labels[label[0]]; !ok {
			metav1.SetMetaDataLabel(&template.ObjectMeta, label[0], label[1])
		}
	}
	inheritLabels(job)
	selector := fillPtr(&job.Spec.Selector, metav1.LabelSelector{})
	if _, ok := selector.MatchLabels[batchv1.ControllerUidLabel]; !ok {
		metav1.AddLabelToSelector(selector, batchv1.ControllerUidLabel, string(job.UID))
	}
}

func (r *report) generatedSelector(job *batchv1.Job) {
	if *job.Spec.ManualSelector {
		return
	}
	expected := map[string]string{}
	for _, label := range generatedLabels(job) {
		expected[label[0]] = label[1]
		if labels := job.Spec.Template.Labels; labels[label[0]] != label[1] {
			r.invalid(templatePath.Child("metadata", "labels").Key(label[0]), labels, "must be '"+label[1]+"'")
		}
	}
	var trial report
	if trial.selects(job.Spec.Selector,
		&corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: expected}}); len(trial.errs) > 0 {
		r.invalid(selectorPath, job.Spec.Selector, "`selector` not auto-generated")
	}
}

func (r *report) job(job *batchv1.Job) {
	r.jobSpec(specPath, &job.Spec)
	if job.Spec.Selector == nil {
		r.required(selectorPath, "")
	}
	r.selector(selectorPath, job.Spec.Selector)
	r.selects(job.Spec.Selector, &job.Spec.Template)
}

func indexed(spec *batchv1.JobSpec) bool {
	return ptr.Deref(spec.CompletionMode, "") == batchv1.IndexedCompletion
}

func (r *report) jobSpec(at *field.Path, spec *batchv1.JobSpec) {
	nonNegative(r, at.Child("parallelism"), spec.Parallelism)
	nonNegative(r, at.Child("completions"), spec.Completions)
	nonNegative(r, at.Child("activeDeadlineSeconds"), spec.ActiveDeadlineSeconds)
	nonNegative(r, at.Child("backoffLimit"), spec.BackoffLimit)
	nonNegative(r, at.Child("ttlSecondsAfterFinished"), spec.TTLSecondsAfterFinished)
	optionalOneOf(r, at.Child("completionMode"), spec.CompletionMode,
		batchv1.NonIndexedCompletion, batchv1.IndexedCompletion)
	if indexed(spec) && spec.Completions == nil {
		r.required(at.Child("completions"), "when completion mode is Indexed")
	}
	if !indexed(spec) && spec.BackoffLimitPerIndex != nil {
		r.invalid(at.Child("backoffLimitPerIndex"), *spec.BackoffLimitPerIndex, "requires indexed completion mode")
	}
	if !indexed(spec) && spec.SuccessPolicy != nil {
		r.invalid(at.Child("successPolicy"), *spec.SuccessPolicy, "requires indexed completion mode")
	}
	if spec.MaxFailedIndexes != nil && spec.BackoffLimitPerIndex == nil {
		r.required(at.Child("backoffLimitPerIndex"), "when maxFailedIndexes is specified")
	}
	if spec.ManagedBy != nil {
		r.add(validation.IsDomainPrefixedPath(at.Child("managedBy"), *spec.ManagedBy)...)
	}
	optionalOneOf(r, at.Child("podReplacementPolicy"), spec.PodReplacementPolicy,
		batchv1.Failed, batchv1.TerminatingOrFailed)
	for i, rule := range ptr.Deref(spec.PodFailurePolicy, batchv1.PodFailurePolicy{}).Rules {
		at := at.Child("podFailurePolicy", "rules").Index(i)
		oneOf(r, at.Child("action"), rule.Action, "Count", "FailIndex", "FailJob", "Ignore")
		if rule.OnExitCodes == nil && len(rule.OnPodConditions) == 0 {
			r.invalid(at, field.OmitValueType{}, "specifying one of OnExitCodes and OnPodConditions is required")
		}
	}
	r.podTemplate(at.Child("template"), &spec.Template)
	switch at, policy := at.Child("template", "spec", "restartPolicy"), spec.Template.Spec.RestartPolicy; {
	case policy == corev1.RestartPolicyAlways:
		r.required(at, `valid values: "OnFailure", "Never"`)
	case policy == corev1.RestartPolicyOnFailure && spec.PodFailurePolicy != nil:
		r.invalid(at, policy, `only "Never" is supported when podFailurePolicy is specified`)
	default:
		oneOf(r, at, policy, corev1.RestartPolicyOnFailure, corev1.RestartPolicyNever)
	}
}

func (r *report) jobUpdate(job, old *batchv1.Job) {
	now, before := &job.Spec, &old.Spec
	if !indexed(now) {
		immutable(r, specPath.Child("completions"), now.Completions, before.Completions)
	} else if now.Completions != nil && !ptr.Equal(now.Completions, before.Completions) &&
		!ptr.Equal(now.Completions, now.Parallelism) {
		r.invalid(specPath.Child("completions"), now.Completions, "can only be modified in tandem with spec.parallelism")
	}
	immutable(r, selectorPath, now.Selector, before.Selector)
	fixed := before.Template
	if ptr.Deref(before.Suspend, false) && old.Status.StartTime == nil {
		// Where a Job runs may be decided until it first starts.
		pod := &now.Template.Spec
		fixed.Labels, fixed.Annotations = now.Template.Labels, now.Template.Annotations
		fixed.Spec.NodeSelector, fixed.Spec.Tolerations, fixed.Spec.SchedulingGates, fixed.Spec.Affinity = pod.NodeSelector, pod.Tolerations, pod.SchedulingGates, pod.Affinity
	}
	immutable(r, templatePath, &now.Template, &fixed)
	immutable(r, specPath.Child("completionMode"), now.CompletionMode, before.CompletionMode)
	immutable(r, specPath.Child("podFailurePolicy"), now.PodFailurePolicy, before.PodFailurePolicy)
	immutable(r, specPath.Child("backoffLimitPerIndex"), now.BackoffLimitPerIndex, before.BackoffLimitPerIndex)
	immutable(r, specPath.Child("managedBy"), now.ManagedBy, before.ManagedBy)
	immutable(r, specPath.Child("successPolicy"), now.SuccessPolicy, before.SuccessPolicy)
}
