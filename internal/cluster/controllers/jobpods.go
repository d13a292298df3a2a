package controllers

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
)

// endedPods are the Pods of one Job that have ended, each as it was then. The real
// controller keeps a Pod with a finalizer until it has counted it; remembering
// the Pod spares those writes. A nil entry is a Pod that counts for nothing.
type endedPods map[types.UID]*corev1.Pod

// noteEnd remembers a Pod if it belongs to a Job and has ended. The caller holds s.mu.
func (s *Set) noteEnd(pod *corev1.Pod, gone bool) {
	ref := metav1.GetControllerOfNoCopy(pod)
	if ref == nil || active(pod) && !gone {
		return
	}
	owner, _ := s.graph.Get(ref.UID)
	job, ok := owner.Object.(*batchv1.Job)
	if !ok || waitsForEnd(job) && !finished(pod) && !gone {
		return
	}
	s.endPod(job, pod.UID, pod)
}

func (s *Set) endPod(job *batchv1.Job, uid types.UID, as *corev1.Pod) {
	if s.ended[job.UID] == nil {
		s.ended[job.UID] = endedPods{}
	}
	if _, known := s.ended[job.UID][uid]; !known {
		s.ended[job.UID][uid] = as
	}
}

// waitsForEnd reports whether a Job replaces a terminating Pod only once it has ended.
func waitsForEnd(job *batchv1.Job) bool {
	return ptr.Deref(job.Spec.PodReplacementPolicy, "") == batchv1.Failed
}

// endedPodsOf returns the Pods of a Job that succeeded and that failed, oldest first.
func (s *Set) endedPodsOf(job *batchv1.Job, present []*corev1.Pod) (won, lost []*corev1.Pod) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, pod := range present {
		s.noteEnd(pod, false) // On a real server, a list can be ahead of what was observed.
	}
	pods := filter(slices.Collect(maps.Values(s.ended[job.UID])), func(pod *corev1.Pod) bool { return pod != nil })
	slices.SortFunc(pods, func(a, b *corev1.Pod) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
	return filter(pods, succeeded), slices.DeleteFunc(pods, succeeded)
}

func succeeded(pod *corev1.Pod) bool { return pod.Status.Phase == corev1.PodSucceeded }

// failureAction returns what a Job's policy makes of a failed Pod.
func failureAction(job *batchv1.Job, pod *corev1.Pod) batchv1.PodFailurePolicyAction {
	for _, rule := range ptr.Deref(job.Spec.PodFailurePolicy, batchv1.PodFailurePolicy{}).Rules {
		byCondition := slices.ContainsFunc(rule.OnPodConditions,
			func(want batchv1.PodFailurePolicyOnPodConditionsPattern) bool {
				c := podCondition(pod, want.Type)
				return c != nil && c.Status == want.Status
			})
		containers := slices.Concat(pod.Status.ContainerStatuses, pod.Status.InitContainerStatuses)
		byCode := slices.ContainsFunc(containers, func(c corev1.ContainerStatus) bool {
			want, end := rule.OnExitCodes, c.State.Terminated
			return want != nil && end != nil && end.ExitCode != 0 && ptr.Deref(want.ContainerName, c.Name) == c.Name &&
				slices.Contains(want.Values, end.ExitCode) == (want.Operator == batchv1.PodFailurePolicyOnExitCodesOpIn)
		})
		if byCondition || byCode {
			return rule.Action
		}
	}
	return batchv1.PodFailurePolicyActionCount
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
