package controllers

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
)

func (s *Set) syncReplicaSet(ctx context.Context, rs *appsv1.ReplicaSet) error {
	w := workload{rs, replicaSetKind, rs.Spec.Selector}
	pods, err := s.podsOf(ctx, w)
	if err != nil {
		return err
	}
	pods = filter(pods, active)
	if !terminating(rs) {
		err = s.resize(ctx, pods, int(*rs.Spec.Replicas), func() *corev1.Pod { return w.newPod(&rs.Spec.Template, nil) })
	}

	available := availability{minReadySeconds: rs.Spec.MinReadySeconds}
	templateLabels := labels.ValidatedSetSelector(rs.Spec.Template.Labels)
	status := appsv1.ReplicaSetStatus{
		ObservedGeneration: rs.Generation,
		Replicas:           int32(len(pods)),
		FullyLabeledReplicas: count(pods, func(pod *corev1.Pod) bool {
			return templateLabels.Matches(labels.Set(pod.Labels))
		}),
		ReadyReplicas:     count(pods, ready),
		AvailableReplicas: count(pods, available.of),
	}
	if refused := err != nil && len(pods) < int(*rs.Spec.Replicas) && ignoreClosing(err) != nil; refused {
		if status.Conditions = rs.Status.Conditions; len(status.Conditions) == 0 {
			status.Conditions = []appsv1.ReplicaSetCondition{{
				Type: appsv1.ReplicaSetReplicaFailure, Status: corev1.ConditionTrue,
				Reason: "FailedCreate", Message: err.Error(), LastTransitionTime: now(),
			}}
		}
	}
	s.revisit(replicaSetKind, rs, available.next)
	return errors.Join(err, setStatus(ctx, s, rs, &rs.Status, status))
}

// resize moves the number of Pods towards want. A step moves it by one while
// the numbers are small, and by a share of them otherwise, so that a large
// workload takes few steps.
func (s *Set) resize(ctx context.Context, pods []*corev1.Pod, want int, newPod func() *corev1.Pod) error {
	for range min(stride(pods), want-len(pods)) {
		if err := s.client.Create(ctx, newPod()); err != nil {
			return err
		}
	}
	for _, pod := range surplus(pods, want) {
		if err := s.remove(ctx, pod); err != nil {
			return err
		}
	}
	return nil
}

func stride(pods []*corev1.Pod) int { return 1 + len(pods)/4 }

// surplus returns the Pods that go in the next step towards want.
func surplus(pods []*corev1.Pod, want int) []*corev1.Pod {
	if len(pods) <= want {
		return nil
	}
	pods = slices.Clone(pods)
	slices.SortStableFunc(pods, func(a, b *corev1.Pod) int {
		return cmp.Or(cmp.Compare(progress(a), progress(b)), cmp.Compare(deletionCost(a), deletionCost(b)),
			b.CreationTimestamp.Compare(a.CreationTimestamp.Time))
	})
	return pods[:min(stride(pods), len(pods)-want)]
}

// progress ranks Pods by how far they have come.
func progress(pod *corev1.Pod) int32 {
	return count([]bool{pod.Spec.NodeName != "", pod.Status.Phase == corev1.PodRunning, ready(pod)}, func(b bool) bool {
		return b
	})
}

func deletionCost(pod *corev1.Pod) int {
	cost, _ := strconv.Atoi(pod.Annotations[corev1.PodDeletionCost])
	return cost
}
