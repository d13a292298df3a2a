package controllers

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// A stage is the next step in the life of a Pod.
type stage int

const (
	resting stage = iota
	toBind
	toBlock // it cannot start, because something that it needs is missing
	toReady
	toUnready
	toCrash
	toFail
	toSucceed
	toEvict
	toRemove

	// These are the control plane's doing, and need no kubelet.
	toLoseContact // its Node has stopped reporting
	toExpel       // it does not tolerate a taint of its Node
	toAbandon     // its Node is gone for good
)

// nextStage returns what happens next to a Pod and, unless that is at once, when.
// The caller holds s.mu.
func (s *Set) nextStage(pod *corev1.Pod) (stage, time.Time) {
	if terminating(pod) && ptr.Deref(pod.DeletionGracePeriodSeconds, 0) == 0 {
		return resting, time.Time{} // Only finalizers keep it.
	}
	node := s.nodes[pod.Spec.NodeName]
	next, due := node.nextStage(pod)
	if node.hasKubelet() && (next == resting || time.Now().Before(due)) {
		if sooner := s.kubeletStage(pod); sooner != resting {
			return sooner, time.Time{}
		}
	}
	return next, due
}

func (s *Set) kubeletStage(pod *corev1.Pod) stage {
	fate, restarts := s.fateOf(pod), pod.Spec.RestartPolicy
	running := pod.Status.Phase == corev1.PodRunning
	switch {
	case s.evicted[pod.UID] && active(pod) && pod.Spec.NodeName != "":
		return toEvict
	case fate == Hold:
		return resting
	case terminating(pod) && running && restarts == corev1.RestartPolicyAlways:
		return toSucceed
	case terminating(pod) && running:
		return toFail
	case terminating(pod):
		return toRemove
	case finished(pod), len(pod.Spec.SchedulingGates) > 0:
		return resting
	case pod.Spec.NodeName == "":
		return toBind
	}
	if b, blocked := s.blockageOf(pod); blocked {
		return unless(b.shownBy(pod), toBlock)
	}
	switch {
	case fate == Succeed && restarts != corev1.RestartPolicyAlways:
		return toSucceed
	case fate == Fail && restarts == corev1.RestartPolicyNever:
		return toFail
	case fate == Fail:
		return unless(crashing(pod), toCrash)
	case fate == Unready:
		return unless(running && !holds(pod, corev1.ContainersReady) && !crashing(pod), toUnready)
	}
	current := running && holds(pod, corev1.ContainersReady) && pod.Status.ObservedGeneration == pod.Generation
	return unless(current && holds(pod, corev1.PodReady) == gatesOpen(pod), toReady)
}

func unless(done bool, next stage) stage {
	if done {
		return resting
	}
	return next
}

// kubeletHasWork spares the queue the Pods that rest. The caller holds s.mu.
func (s *Set) kubeletHasWork(obj client.Object) bool {
	pod, ok := obj.(*corev1.Pod)
	if !ok {
		return true
	}
	next, _ := s.nextStage(pod)
	return next != resting
}

// syncPod takes a Pod to its next stage.
func (s *Set) syncPod(ctx context.Context, pod *corev1.Pod) error {
	s.mu.Lock()
	next, due := s.nextStage(pod)
	if next == toBlock {
		b, _ := s.blockageOf(pod)
		reportBlocked(pod, b)
	}
	s.mu.Unlock()
	if time.Now().Before(due) {
		s.revisit(podKind, pod, due)
		return nil
	}
	switch next {
	case resting:
		return nil
	case toBind:
		return s.schedule(ctx, pod)
	case toRemove:
		return client.IgnoreNotFound(s.client.Delete(ctx, pod,
			client.GracePeriodSeconds(0), client.Preconditions{UID: &pod.UID}))
	case toBlock:
	case toLoseContact:
		setPodCondition(pod, corev1.PodReady, false, "")
	case toExpel:
		if holds(pod, corev1.DisruptionTarget) {
			return s.remove(ctx, pod)
		}
		markDisrupted(pod, "DeletionByTaintManager", "Taint manager: deleting due to NoExecute taint")
	case toAbandon:
		if pod.Status.Phase = corev1.PodFailed; !holds(pod, corev1.DisruptionTarget) {
			markDisrupted(pod, "DeletionByPodGC", "PodGC: node no longer exists")
		}
	default:
		report(pod, next)
	}
	return client.IgnoreNotFound(s.client.Status().Update(ctx, pod))
}
