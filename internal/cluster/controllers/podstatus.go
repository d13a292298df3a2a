package controllers

import (
	"fmt"
	"hash/crc32"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

const (
	hostIP    = "192.0.2.1"
	crashLoop = "CrashLoopBackOff"
	// killedCode is the exit code of a container that got SIGKILL.
	killedCode = 137
)

// acknowledge writes what the kubelet reports of every Pod that it has seen.
func acknowledge(pod *corev1.Pod, hasSandbox bool) {
	status := &pod.Status
	if status.StartTime == nil {
		status.StartTime, status.HostIP, status.HostIPs = new(metav1.Now()), hostIP, []corev1.HostIP{{IP: hostIP}}
	}
	if hasSandbox && status.PodIP == "" {
		sum := crc32.ChecksumIEEE([]byte(pod.UID))
		status.PodIP = fmt.Sprintf("10.%d.%d.%d", 128+sum>>16%128, sum>>8%256, 1+sum%254)
	}
	status.ObservedGeneration = pod.Generation
	setPodCondition(pod, corev1.PodScheduled, true, "")
}

// exited is the state of a container that has just ended.
func exited(pod *corev1.Pod, code int32) corev1.ContainerState {
	end := &corev1.ContainerStateTerminated{
		ExitCode: code, Reason: "Error", StartedAt: *pod.Status.StartTime, FinishedAt: metav1.Now(),
	}
	if code == 0 {
		end.Reason = "Completed"
	}
	return corev1.ContainerState{Terminated: end}
}

func describe(c corev1.Container, as corev1.ContainerStatus) corev1.ContainerStatus {
	as.Name, as.Image = c.Name, c.Image
	return as
}

// report writes into the status that the Pod has reached a stage.
func report(pod *corev1.Pod, reached stage) {
	acknowledge(pod, true)
	status := &pod.Status
	status.Phase = corev1.PodRunning
	up := reached == toReady
	main := corev1.ContainerStatus{Ready: up, Started: new(reached == toReady || reached == toUnready)}
	whyNot := "ContainersNotReady"
	switch reached {
	case toSucceed:
		status.Phase, main.State, whyNot = corev1.PodSucceeded, exited(pod, 0), "PodCompleted"
	case toFail:
		status.Phase, main.State, whyNot = corev1.PodFailed, exited(pod, 1), "PodFailed"
	case toEvict:
		status.Phase, main.State, whyNot = corev1.PodFailed, exited(pod, killedCode), "PodFailed"
		status.Reason, status.Message = "Evicted", "The node was low on resource: memory. "
		markDisrupted(pod, corev1.PodReasonTerminationByKubelet, status.Message)
	case toCrash:
		main.State.Waiting = &corev1.ContainerStateWaiting{Reason: crashLoop}
		main.LastTerminationState, main.RestartCount = exited(pod, 1), 1
	default:
		main.State.Running = &corev1.ContainerStateRunning{StartedAt: *status.StartTime}
	}

	status.InitContainerStatuses, status.ContainerStatuses = nil, nil
	for _, c := range pod.Spec.InitContainers {
		as := corev1.ContainerStatus{Ready: true, Started: new(false), State: exited(pod, 0)}
		if ptr.Deref(c.RestartPolicy, "") == corev1.ContainerRestartPolicyAlways {
			as = main
		}
		status.InitContainerStatuses = append(status.InitContainerStatuses, describe(c, as))
	}
	for _, c := range pod.Spec.Containers {
		status.ContainerStatuses = append(status.ContainerStatuses, describe(c, main))
	}

	setPodCondition(pod, corev1.PodReadyToStartContainers, !finished(pod), "")
	setPodCondition(pod, corev1.PodInitialized, true, "")
	setPodCondition(pod, corev1.ContainersReady, up, whyNot)
	if up {
		whyNot = "ReadinessGatesNotReady"
	}
	setPodCondition(pod, corev1.PodReady, up && gatesOpen(pod), whyNot)
}

// reportBlocked writes the status of a Pod that cannot start.
func reportBlocked(pod *corev1.Pod, b blockage) {
	hasSandbox := b.container != ""
	acknowledge(pod, hasSandbox)
	waiting := func(containers []corev1.Container) (statuses []corev1.ContainerStatus) {
		for _, c := range containers {
			state := corev1.ContainerState{Waiting: b.stateOf(pod, c.Name)}
			statuses = append(statuses, describe(c, corev1.ContainerStatus{Started: new(false), State: state}))
		}
		return statuses
	}
	status := &pod.Status
	status.InitContainerStatuses, status.ContainerStatuses = waiting(pod.Spec.InitContainers),
		waiting(pod.Spec.Containers)
	initialized := true
	for i, c := range status.InitContainerStatuses {
		if initialized = initialized && hasSandbox && c.Name != b.container; initialized {
			status.InitContainerStatuses[i].Ready, status.InitContainerStatuses[i].State = true, exited(pod, 0)
		}
	}
	setPodCondition(pod, corev1.PodReadyToStartContainers, hasSandbox, "")
	setPodCondition(pod, corev1.PodInitialized, initialized, "ContainersNotInitialized")
	setPodCondition(pod, corev1.ContainersReady, false, "ContainersNotReady")
	setPodCondition(pod, corev1.PodReady, false, "ContainersNotReady")
}

// markDisrupted says in the status why a Pod is about to end.
func markDisrupted(pod *corev1.Pod, reason, message string) {
	setPodCondition(pod, corev1.DisruptionTarget, true, "")
	c := podCondition(pod, corev1.DisruptionTarget)
	c.Reason, c.Message = reason, message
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
	return !slices.ContainsFunc(pod.Spec.ReadinessGates, func(gate corev1.PodReadinessGate) bool {
		return !holds(pod, gate.ConditionType)
	})
}

func finished(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

func crashing(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.ContainerStatuses, func(c corev1.ContainerStatus) bool {
		return c.State.Waiting != nil && c.State.Waiting.Reason == crashLoop
	})
}
