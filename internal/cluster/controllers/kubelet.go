package controllers

import (
	"context"
	"fmt"
	"hash/crc32"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// NodeName is where Pods run if no Node suits them. There is no Node object of
// this name.
const NodeName = "seatrial-node"

const (
	hostIP    = "192.0.2.1"
	crashLoop = "CrashLoopBackOff"
)

// A stage is the next step in the life of a Pod.
type stage int

const (
	resting stage = iota
	toBind
	toReady
	toUnready
	toCrash
	toFail
	toSucceed
	toRemove
)

func nextStage(pod *corev1.Pod, fate Fate) stage {
	restarts := pod.Spec.RestartPolicy
	running := pod.Status.Phase == corev1.PodRunning
	switch {
	case fate == Hold:
		return resting
	case terminating(pod) && ptr.Deref(pod.DeletionGracePeriodSeconds, 0) == 0:
		return resting // Only finalizers keep it.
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
	return !ok || nextStage(pod, s.fateOf(pod)) != resting
}

// syncPod plays scheduler and kubelet, one stage at a time.
func (s *Set) syncPod(ctx context.Context, pod *corev1.Pod) error {
	s.mu.Lock()
	next := nextStage(pod, s.fateOf(pod))
	s.mu.Unlock()
	switch next {
	case resting:
		return nil
	case toBind:
		return s.schedule(ctx, pod)
	case toRemove:
		return client.IgnoreNotFound(s.client.Delete(ctx, pod, client.GracePeriodSeconds(0), client.Preconditions{UID: &pod.UID}))
	}
	report(pod, next)
	return client.IgnoreNotFound(s.client.Status().Update(ctx, pod))
}

func (s *Set) schedule(ctx context.Context, pod *corev1.Pod) error {
	for _, name := range claimsOf(pod) {
		claim := &corev1.PersistentVolumeClaim{}
		err := s.client.Get(ctx, client.ObjectKey{Namespace: pod.Namespace, Name: name}, claim)
		if err != nil || terminating(claim) || claim.Status.Phase != corev1.ClaimBound {
			return client.IgnoreNotFound(err) // A change of the claim wakes the Pod.
		}
	}
	var nodes corev1.NodeList
	if err := s.client.List(ctx, &nodes); err != nil {
		return err
	}
	binding := &corev1.Binding{
		ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID},
		Target:     corev1.ObjectReference{Kind: "Node", Name: NodeName},
	}
	if i := slices.IndexFunc(nodes.Items, func(n corev1.Node) bool { return !n.Spec.Unschedulable && suits(&n, &pod.Spec) }); i >= 0 {
		binding.Target.Name = nodes.Items[i].Name
	}
	return client.IgnoreNotFound(s.client.SubResource("binding").Create(ctx, pod, binding))
}

func suits(node *corev1.Node, spec *corev1.PodSpec) bool {
	return labels.ValidatedSetSelector(spec.NodeSelector).Matches(labels.Set(node.Labels))
}

// report writes into the status that the Pod has reached a stage.
func report(pod *corev1.Pod, reached stage) {
	now, status := metav1.Now(), &pod.Status
	if status.StartTime == nil {
		sum := crc32.ChecksumIEEE([]byte(pod.UID))
		status.StartTime, status.HostIP, status.HostIPs = &now, hostIP, []corev1.HostIP{{IP: hostIP}}
		status.PodIP = fmt.Sprintf("10.%d.%d.%d", 128+sum>>16%128, sum>>8%256, 1+sum%254)
	}
	status.ObservedGeneration, status.Phase = pod.Generation, corev1.PodRunning
	exit := func(code int32, reason string) corev1.ContainerState {
		return corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: code, Reason: reason, StartedAt: *status.StartTime, FinishedAt: now}}
	}
	up := reached == toReady
	main := corev1.ContainerStatus{Ready: up, Started: new(reached == toReady || reached == toUnready)}
	whyNot := "ContainersNotReady"
	switch reached {
	case toSucceed:
		status.Phase, main.State, whyNot = corev1.PodSucceeded, exit(0, "Completed"), "PodCompleted"
	case toFail:
		status.Phase, main.State, whyNot = corev1.PodFailed, exit(1, "Error"), "PodFailed"
	case toCrash:
		main.State.Waiting = &corev1.ContainerStateWaiting{Reason: crashLoop}
		main.LastTerminationState, main.RestartCount = exit(1, "Error"), 1
	default:
		main.State.Running = &corev1.ContainerStateRunning{StartedAt: *status.StartTime}
	}

	describe := func(c corev1.Container, as corev1.ContainerStatus) corev1.ContainerStatus {
		as.Name, as.Image = c.Name, c.Image
		return as
	}
	status.InitContainerStatuses, status.ContainerStatuses = nil, nil
	for _, c := range pod.Spec.InitContainers {
		as := corev1.ContainerStatus{Ready: true, Started: new(false), State: exit(0, "Completed")}
		if ptr.Deref(c.RestartPolicy, "") == corev1.ContainerRestartPolicyAlways {
			as = main
		}
		status.InitContainerStatuses = append(status.InitContainerStatuses, describe(c, as))
	}
	for _, c := range pod.Spec.Containers {
		status.ContainerStatuses = append(status.ContainerStatuses, describe(c, main))
	}

	setPodCondition(pod, corev1.PodScheduled, true, "")
	setPodCondition(pod, corev1.PodReadyToStartContainers, !finished(pod), "")
	setPodCondition(pod, corev1.PodInitialized, true, "")
	setPodCondition(pod, corev1.ContainersReady, up, whyNot)
	if up {
		whyNot = "ReadinessGatesNotReady"
	}
	setPodCondition(pod, corev1.PodReady, up && gatesOpen(pod), whyNot)
}

func setPodCondition(pod *corev1.Pod, kind corev1.PodConditionType, value bool, whyNot string) {
	c := podCondition(pod, kind)
	if c == nil {
		pod.Status.Conditions = append(pod.Status.Conditions, corev1.PodCondition{Type: kind})
		c = podCondition(pod, kind)
	}
	if c.Status != truth(value) {
		c.Status, c.LastTransitionTime = truth(value), metav1.Now()
	}
	if c.Reason, c.Message = whyNot, ""; value {
		c.Reason = ""
	}
}

func truth(value bool) corev1.ConditionStatus {
	if value {
		return corev1.ConditionTrue
	}
	return corev1.ConditionFalse
}

func podCondition(pod *corev1.Pod, kind corev1.PodConditionType) *corev1.PodCondition {
	for i, c := range pod.Status.Conditions {
		if c.Type == kind {
			return &pod.Status.Conditions[i]
		}
	}
	return nil
}

func holds(pod *corev1.Pod, kind corev1.PodConditionType) bool {
	c := podCondition(pod, kind)
	return c != nil && c.Status == corev1.ConditionTrue
}

func gatesOpen(pod *corev1.Pod) bool {
	return !slices.ContainsFunc(pod.Spec.ReadinessGates, func(gate corev1.PodReadinessGate) bool { return !holds(pod, gate.ConditionType) })
}

func finished(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

func crashing(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.ContainerStatuses, func(c corev1.ContainerStatus) bool {
		return c.State.Waiting != nil && c.State.Waiting.Reason == crashLoop
	})
}
