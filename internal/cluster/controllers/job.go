package controllers

import (
	"context"
	"errors"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// A policy that ignores failures, or a limit that is very high, has Pods retried without end. After promptIgnored
// failures that are ignored, or promptRetries in all, each waits as long as the longest delay of the real controller.
const (
	promptIgnored, promptRetries = 10, 50
	retryDelay                   = 10 * time.Minute
)

func (s *Set) syncJob(ctx context.Context, job *batchv1.Job) error {
	if ptr.Deref(job.Spec.ManagedBy, batchv1.JobControllerName) != batchv1.JobControllerName || terminating(job) {
		return nil
	}
	if end := jobCondition(&job.Status, batchv1.JobComplete, batchv1.JobFailed); end != nil {
		return s.expire(ctx, job, end.LastTransitionTime.Time)
	}
	w := workload{job, jobKind, job.Spec.Selector}
	pods, err := s.podsOf(ctx, w)
	if err != nil {
		return err
	}
	won, lost := s.endedPodsOf(job, pods)
	running, status := filter(pods, active), tally(job, pods, won, lost)
	if deadline := decideJob(job, &status, running, lost); !deadline.IsZero() {
		s.revisit(jobKind, job, deadline)
	}

	want := *job.Spec.Parallelism
	verdict := jobCondition(&status, batchv1.JobSuccessCriteriaMet, batchv1.JobFailureTarget)
	switch {
	case verdict != nil, *job.Spec.Suspend:
		want = 0
	case job.Spec.Completions != nil:
		want = min(want, *job.Spec.Completions-status.Succeeded)
	case status.Succeeded > 0:
		want = status.Active
	}
	if waitsForEnd(job) && want > status.Active {
		want = max(status.Active, want-*status.Terminating)
	}
	if len(lost)-int(status.Failed) > promptIgnored || len(lost) > promptRetries {
		if retry := lost[len(lost)-1].CreationTimestamp.Add(retryDelay); time.Now().Before(retry) {
			want = min(want, status.Active)
			s.revisit(jobKind, job, retry)
		}
	}
	if verdict == nil || verdict.Type != batchv1.JobFailureTarget {
		s.noteStopped(job, surplus(running, int(want)))
	}
	taken := slices.Concat(running, won)
	err = s.resize(ctx, running, int(want), func() *corev1.Pod {
		pod := w.newPod(&job.Spec.Template, nil)
		if *job.Spec.CompletionMode == batchv1.IndexedCompletion {
			assignIndex(job, pod, taken)
			taken = append(taken, pod)
		}
		return pod
	})

	if verdict != nil && status.Active == 0 && *status.Terminating == 0 {
		end := batchv1.JobFailed
		if verdict.Type == batchv1.JobSuccessCriteriaMet {
			end, status.CompletionTime = batchv1.JobComplete, new(now())
		}
		setJobCondition(&status, end, true, verdict.Reason, verdict.Message)
		if ttl := job.Spec.TTLSecondsAfterFinished; ttl != nil {
			s.revisit(jobKind, job, now().Add(time.Duration(*ttl)*time.Second))
		}
	}
	return errors.Join(err, setStatus(ctx, s, job, &job.Status, status))
}

// noteStopped notes that a Job itself stops some Pods, which then are no failures.
func (s *Set) noteStopped(job *batchv1.Job, pods []*corev1.Pod) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, pod := range pods {
		s.endPod(job, pod.UID, nil)
	}
}

// tally counts the Pods of a Job into a copy of its status.
func tally(job *batchv1.Job, pods, won, lost []*corev1.Pod) batchv1.JobStatus {
	status, running := *job.Status.DeepCopy(), filter(pods, active)
	status.Active, status.Ready = int32(len(running)), new(count(running, ready))
	status.Terminating = new(count(pods, func(pod *corev1.Pod) bool { return terminating(pod) && !finished(pod) }))
	status.UncountedTerminatedPods = &batchv1.UncountedTerminatedPods{}
	// A Job may have been loaded with a status, and without its Pods.
	status.Succeeded = max(status.Succeeded, int32(len(won)))
	status.Failed = max(status.Failed, count(lost, func(pod *corev1.Pod) bool {
		return failureAction(job, pod) != batchv1.PodFailurePolicyActionIgnore
	}))
	if *job.Spec.CompletionMode == batchv1.IndexedCompletion {
		status.CompletedIndexes = intervals(won)
	}
	return status
}

// decideJob sets the conditions that decide a Job, and returns its deadline while
// it is undecided.
func decideJob(job *batchv1.Job, status *batchv1.JobStatus, running, lost []*corev1.Pod) (deadline time.Time) {
	spec := &job.Spec
	if jobCondition(status, batchv1.JobSuccessCriteriaMet, batchv1.JobFailureTarget) != nil {
		return time.Time{}
	}
	if *spec.Suspend {
		setJobCondition(status, batchv1.JobSuspended, true, "JobSuspended", "Job suspended")
		status.StartTime = nil
		return time.Time{}
	}
	if jobCondition(status, batchv1.JobSuspended) != nil {
		setJobCondition(status, batchv1.JobSuspended, false, "JobResumed", "Job resumed")
	}
	if status.StartTime == nil {
		status.StartTime = new(now())
	}
	if spec.ActiveDeadlineSeconds != nil {
		deadline = status.StartTime.Add(time.Duration(*spec.ActiveDeadlineSeconds) * time.Second)
	}
	fatal := slices.IndexFunc(lost, func(pod *corev1.Pod) bool {
		return failureAction(job, pod) == batchv1.PodFailurePolicyActionFailJob
	})
	switch {
	case fatal >= 0:
		setJobCondition(status, batchv1.JobFailureTarget, true, batchv1.JobReasonPodFailurePolicy,
			"Pod "+lost[fatal].Name+" matches a FailJob rule")
	case status.Failed > *spec.BackoffLimit, slices.ContainsFunc(running, crashing):
		setJobCondition(status, batchv1.JobFailureTarget, true, batchv1.JobReasonBackoffLimitExceeded,
			"Job has reached the specified backoff limit")
	case !deadline.IsZero() && !time.Now().Before(deadline):
		setJobCondition(status, batchv1.JobFailureTarget, true, batchv1.JobReasonDeadlineExceeded,
			"Job was active longer than specified deadline")
	case status.Succeeded >= ptr.Deref(spec.Completions, 1) && status.Active == 0:
		setJobCondition(status, batchv1.JobSuccessCriteriaMet, true,
			batchv1.JobReasonCompletionsReached, "Reached expected number of succeeded pods")
	default:
		return deadline
	}
	return time.Time{}
}

// expire deletes a finished Job once its time to live is over.
func (s *Set) expire(ctx context.Context, job *batchv1.Job, finishedAt time.Time) error {
	if job.Spec.TTLSecondsAfterFinished == nil {
		return nil
	}
	if end := finishedAt.Add(time.Duration(*job.Spec.TTLSecondsAfterFinished) * time.Second); time.Now().Before(end) {
		s.revisit(jobKind, job, end)
		return nil
	}
	return client.IgnoreNotFound(s.client.Delete(ctx, job, client.PropagationPolicy(metav1.DeletePropagationForeground),
		client.Preconditions{UID: &job.UID}))
}

// jobCondition returns the first true condition of one of the given types.
func jobCondition(status *batchv1.JobStatus, kinds ...batchv1.JobConditionType) *batchv1.JobCondition {
	for _, c := range status.Conditions {
		if c.Status == corev1.ConditionTrue && slices.Contains(kinds, c.Type) {
			return &c
		}
	}
	return nil
}

func setJobCondition(status *batchv1.JobStatus, kind batchv1.JobConditionType, value bool, reason, message string) {
	c := batchv1.JobCondition{
		Type: kind, Status: truth(value), Reason: reason, Message: message,
		LastProbeTime: now(), LastTransitionTime: now(),
	}
	if i := slices.IndexFunc(status.Conditions, func(c batchv1.JobCondition) bool { return c.Type == kind }); i < 0 {
		status.Conditions = append(status.Conditions, c)
	} else if status.Conditions[i].Status != c.Status {
		status.Conditions[i] = c
	}
}
