package kinds

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/diff"
	"k8s.io/utils/ptr"

	"github.com/seatrial-dev/seatrial/internal/cluster/values"
)

func (r *report) pod(pod *corev1.Pod) {
	r.podSpec(specPath, &pod.Spec)
	for i, v := range each(pod.Spec.Volumes) {
		for j, source := range ptr.Deref(v.Projected, corev1.ProjectedVolumeSource{}).Sources {
			if source.ServiceAccountToken != nil && pod.Spec.ServiceAccountName == "" {
				r.forbidden(specPath.Child("volumes").Index(i).Child("projected", "sources").Index(j).
					Child("serviceAccountToken"),
					"must not be specified when serviceAccountName is not set")
			}
		}
	}
	trimmed := func(list string, containers []corev1.Container) {
		for i, c := range each(containers) {
			if c.Image != strings.TrimSpace(c.Image) {
				r.invalid(specPath.Child(list).Index(i).Child("image"),
					c.Image, "must not have leading or trailing whitespace")
			}
		}
	}
	trimmed("containers", pod.Spec.Containers)
	trimmed("initContainers", pod.Spec.InitContainers)
}

func (r *report) newPod(pod *corev1.Pod) {
	if len(pod.Spec.EphemeralContainers) > 0 {
		r.forbidden(specPath.Child("ephemeralContainers"), "cannot be set on create")
	}
	if pod.Spec.NodeName != "" && len(pod.Spec.SchedulingGates) > 0 {
		r.forbidden(specPath.Child("nodeName"), "cannot be set until all schedulingGates have been cleared")
	}
}

func (r *report) podUpdate(pod, old *corev1.Pod) {
	if values.Same(&pod.Spec, &old.Spec) {
		return
	}
	// Whatever differs after undoing the permitted changes is forbidden.
	rest, before := pod.Spec.DeepCopy(), &old.Spec
	restoreImages := func(list string, containers, earlier []corev1.Container) bool {
		if len(containers) != len(earlier) {
			r.forbidden(specPath.Child(list), "pod updates may not add or remove containers")
			return false
		}
		for i := range containers {
			containers[i].Image = earlier[i].Image
		}
		return true
	}
	if !restoreImages("containers", rest.Containers, before.Containers) ||
		!restoreImages("initContainers", rest.InitContainers, before.InitContainers) {
		return
	}

	switch at, deadline := specPath.Child("activeDeadlineSeconds"), rest.ActiveDeadlineSeconds; {
	case before.ActiveDeadlineSeconds == nil:
	case deadline == nil:
		r.invalid(at, deadline, "must not update from a positive integer to nil value")
	case *deadline > *before.ActiveDeadlineSeconds:
		r.invalid(at, *deadline, "must be less than or equal to previous value")
		return
	}
	for _, kept := range before.Tolerations {
		if !slices.ContainsFunc(rest.Tolerations, func(t corev1.Toleration) bool {
			t.TolerationSeconds = kept.TolerationSeconds
			return t == kept
		}) {
			r.forbidden(specPath.Child("tolerations"),
				"existing toleration can not be modified except its tolerationSeconds")
			break
		}
	}
	for i, gate := range rest.SchedulingGates {
		if !slices.Contains(before.SchedulingGates, gate) {
			r.forbidden(specPath.Child("schedulingGates").Index(i).Child("name"),
				"only deletion is allowed, but found new scheduling gate '"+gate.Name+"'")
		}
	}
	if len(before.SchedulingGates) > 0 {
		for key, value := range before.NodeSelector {
			if rest.NodeSelector[key] != value {
				r.invalid(specPath.Child("nodeSelector"), rest.NodeSelector,
					"only additions to spec.nodeSelector are allowed (no mutations or deletions)")
				break
			}
		}
		rest.NodeSelector = before.NodeSelector
		if rest.Affinity != nil {
			rest.Affinity.NodeAffinity = ptr.Deref(before.Affinity, corev1.Affinity{}).NodeAffinity
			if before.Affinity == nil && *rest.Affinity == (corev1.Affinity{}) {
				rest.Affinity = nil
			}
		}
	}
	rest.ActiveDeadlineSeconds, rest.Tolerations, rest.SchedulingGates = before.ActiveDeadlineSeconds,
		before.Tolerations, before.SchedulingGates
	if !values.Same(rest, before) {
		r.forbidden(specPath,
			"pod updates may not change fields other than `spec.containers[*].image`,`spec.initContainers[*].image`,"+
				"`spec.activeDeadlineSeconds`,`spec.tolerations` (only additions to existing tolerations),"+
				"`spec.terminationGracePeriodSeconds` (allow it to be set to 1 if it was previously negative)\n"+
				diff.Diff(before, rest))
	}
}

func (r *report) podStatus(pod, old *corev1.Pod) {
	immutable(r, statusPath.Child("qosClass"), pod.Status.QOSClass, old.Status.QOSClass)
	nonNegative(r, statusPath.Child("observedGeneration"), &pod.Status.ObservedGeneration)
	for i, ip := range pod.Status.PodIPs {
		r.ip(statusPath.Child("podIPs").Index(i), ip.IP)
	}
	if pod.Spec.RestartPolicy != corev1.RestartPolicyNever {
		return
	}
	for i, now := range each(pod.Status.ContainerStatuses) {
		for _, before := range each(old.Status.ContainerStatuses) {
			if before.Name == now.Name && before.State.Terminated != nil && now.State.Terminated == nil {
				r.forbidden(statusPath.Child("containerStatuses").Index(i).Child("state"),
					"may not be transitioned to non-terminated state")
			}
		}
	}
}
