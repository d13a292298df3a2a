package controllers

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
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
	running, status := filter(pods, active), tally(job, pods)
	if deadline := judge(job, &status, running); !deadline.IsZero() {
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
	taken := filter(pods, func(pod *corev1.Pod) bool { return active(pod) || succeeded(pod) })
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

func succeeded(pod *corev1.Pod) bool { return pod.Status.Phase == corev1.PodSucceeded }

// tally counts the Pods of a Job into a copy of its status.
func tally(job *batchv1.Job, pods []*corev1.Pod) batchv1.JobStatus {
	status, running := *job.Status.DeepCopy(), filter(pods, active)
	status.Active, status.Ready = int32(len(running)), new(count(running, ready))
	status.Terminating = new(count(pods, func(pod *corev1.Pod) bool { return terminating(pod) && !finished(pod) }))
	status.UncountedTerminatedPods = &batchv1.UncountedTerminatedPods{}
	// Finished Pods may have been deleted since they were counted.
	status.Succeeded = max(status.Succeeded, count(pods, succeeded))
	if !*job.Spec.Suspend {
		status.Failed = max(status.Failed, count(pods, func(pod *corev1.Pod) bool { return pod.Status.Phase == corev1.PodFailed }))
	}
	if *job.Spec.CompletionMode == batchv1.IndexedCompletion {
		status.CompletedIndexes = intervals(filter(pods, succeeded))
	}
	return status
}

// judge sets the conditions that decide a Job, and returns its deadline while
// it is undecided.
func judge(job *batchv1.Job, status *batchv1.JobStatus, running []*corev1.Pod) (deadline time.Time) {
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
	switch {
	case status.Failed > *spec.BackoffLimit, slices.ContainsFunc(running, crashing):
		setJobCondition(status, batchv1.JobFailureTarget, true, batchv1.JobReasonBackoffLimitExceeded, "Job has reached the specified backoff limit")
	case !deadline.IsZero() && !time.Now().Before(deadline):
		setJobCondition(status, batchv1.JobFailureTarget, true, batchv1.JobReasonDeadlineExceeded, "Job was active longer than specified deadline")
	case status.Succeeded >= ptr.Deref(spec.Completions, 1) && status.Active == 0:
		setJobCondition(status, batchv1.JobSuccessCriteriaMet, true, batchv1.JobReasonCompletionsReached, "Reached expected number of succeeded pods")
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
	return client.IgnoreNotFound(s.client.Delete(ctx, job, client.PropagationPolicy(metav1.DeletePropagationForeground), client.Preconditions{UID: &job.UID}))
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
	c := batchv1.JobCondition{Type: kind, Status: truth(value), Reason: reason, Message: message, LastProbeTime: now(), LastTransitionTime: now()}
	if i := slices.IndexFunc(status.Conditions, func(c batchv1.JobCondition) bool { return c.Type == kind }); i < 0 {
		status.Conditions = append(status.Conditions, c)
	} else if status.Conditions[i].Status != c.Status {
		status.Conditions[i] = c
	}
}

func indexOf(pod *corev1.Pod) int {
	index, _ := strconv.Atoi(pod.Annotations[batchv1.JobCompletionIndexAnnotation])
	return index
}

// assignIndex gives pod the lowest completion index that no other has.
func assignIndex(job *batchv1.Job, pod *corev1.Pod, others []*corev1.Pod) {
	used := map[int]bool{}
	for _, other := range others {
		used[indexOf(other)] = true
	}
	index := 0
	for used[index] {
		index++
	}
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, batchv1.JobCompletionIndexAnnotation, strconv.Itoa(index))
	metav1.SetMetaDataLabel(&pod.ObjectMeta, batchv1.JobCompletionIndexAnnotation, strconv.Itoa(index))
	pod.Spec.Hostname = fmt.Sprintf("%s-%d", job.Name, index)
	pod.GenerateName = pod.Spec.Hostname + "-"
}

// intervals writes the completion indexes of Pods as in "0,1,3-5".
func intervals(pods []*corev1.Pod) string {
	var indexes []int
	for _, pod := range pods {
		indexes = append(indexes, indexOf(pod))
	}
	slices.Sort(indexes)
	indexes = slices.Compact(indexes)
	var parts []string
	for len(indexes) > 0 {
		run := 1
		for run < len(indexes) && indexes[run] == indexes[0]+run {
			run++
		}
		if run < 3 {
			run, parts = 1, append(parts, strconv.Itoa(indexes[0]))
		} else {
			parts = append(parts, fmt.Sprintf("%d-%d", indexes[0], indexes[run-1]))
		}
		indexes = indexes[run:]
	}
	return strings.Join(parts, ",")
}
