package kinds

import (
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/seatrial-dev/seatrial/internal/cluster/values"
)

func podRules() Rules {
	return Rules{
		Default: on(defaultPod),
		Warnings: func(obj runtime.Object) []string {
			pod := obj.(*corev1.Pod)
			return append(hostnameWarning(pod.Name, "the Pod's hostname"), podWarnings(specPath, &pod.Spec)...)
		},
		Admit:          on(admitPod),
		PrepareCreate:  on(preparePod),
		PrepareUpdate:  onUpdate(preparePodUpdate),
		PrepareStatus:  onUpdate(preparePodStatus),
		Validate:       checking((*report).pod),
		ValidateCreate: checking((*report).newPod),
		ValidateUpdate: comparing((*report).podUpdate),
		ValidateStatus: comparing((*report).podStatus),
		Fields:         selectable(podFields),
		ReturnDeleted:  true,
		GracePeriod:    podGracePeriod,
	}
}

func podTemplateRules() Rules {
	return Rules{
		Default:       on(func(t *corev1.PodTemplate) { defaultPodSpec(&t.Template.Spec) }),
		PrepareCreate: on(func(t *corev1.PodTemplate) { t.Generation = 1 }),
		PrepareUpdate: onUpdate(func(t, old *corev1.PodTemplate) {
			if !values.Same(&t.Template, &old.Template) {
				t.Generation++
			}
		}),
		Validate: checking(func(r *report, t *corev1.PodTemplate) {
			r.podTemplate(field.NewPath("template"), &t.Template)
		}),
		ReturnDeleted: true,
	}
}

func defaultPod(pod *corev1.Pod) {
	spec := &pod.Spec
	defaultPodSpec(spec)
	fillPtr(&spec.EnableServiceLinks, corev1.DefaultEnableServiceLinks)
	if *spec.TerminationGracePeriodSeconds < 0 {
		spec.TerminationGracePeriodSeconds = new(int64(1))
	}
	if whole := spec.Resources; whole != nil && len(whole.Limits) > 0 {
		// The Pod requests what its containers do, or else its limit.
		sum := corev1.ResourceList{}
		for _, c := range each(spec.Containers) {
			FillResources(&c.Resources.Requests, c.Resources.Limits)
			for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
				if request, ok := c.Resources.Requests[name]; ok {
					request = request.DeepCopy()
					request.Add(sum[name])
					sum[name] = request
				}
			}
		}
		FillResources(&whole.Requests, sum)
		FillResources(&whole.Requests, whole.Limits)
	}
	for _, containers := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
		for _, c := range each(containers) {
			FillResources(&c.Resources.Requests, c.Resources.Limits)
			for _, port := range each(c.Ports) {
				if spec.HostNetwork {
					fill(&port.HostPort, port.ContainerPort)
				}
			}
		}
	}
	// The singular field wins, for the sake of clients that know no other.
	switch status := &pod.Status; {
	case status.PodIP != "" && (len(status.PodIPs) == 0 || status.PodIPs[0].IP != status.PodIP):
		status.PodIPs = []corev1.PodIP{{IP: status.PodIP}}
	case len(status.PodIPs) > 0:
		status.PodIP = status.PodIPs[0].IP
	}
}

func admitPod(pod *corev1.Pod) {
	tolerateNodeTrouble(&pod.Spec)
	fillPtr(&pod.Spec.PreemptionPolicy, corev1.PreemptLowerPriority)
	fillPtr(&pod.Spec.Priority, 0)
}

func tolerateNodeTrouble(spec *corev1.PodSpec) {
	for _, taint := range []string{corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable} {
		if !slices.ContainsFunc(spec.Tolerations, func(t corev1.Toleration) bool {
			return (t.Key == taint || t.Key == "") && (t.Effect == corev1.TaintEffectNoExecute || t.Effect == "")
		}) {
			spec.Tolerations = append(spec.Tolerations, corev1.Toleration{
				Key: taint, Operator: corev1.TolerationOpExists,
				Effect: corev1.TaintEffectNoExecute, TolerationSeconds: new(int64(300)),
			})
		}
	}
}

func preparePod(pod *corev1.Pod) {
	pod.Generation = 1
	pod.Status = corev1.PodStatus{Phase: corev1.PodPending, QOSClass: qosClass(&pod.Spec)}
	if len(pod.Spec.SchedulingGates) > 0 {
		pod.Status.Conditions = []corev1.PodCondition{{
			Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonSchedulingGated,
			Message:            "Scheduling is blocked due to non-empty scheduling gates",
			LastTransitionTime: metav1.Now().Rfc3339Copy(),
		}}
	}
}

func qosClass(spec *corev1.PodSpec) corev1.PodQOSClass {
	var all []*corev1.ResourceRequirements
	if spec.Resources != nil && len(spec.Resources.Limits)+len(spec.Resources.Requests) > 0 {
		all = append(all, spec.Resources)
	} else {
		for _, c := range each(spec.InitContainers) {
			all = append(all, &c.Resources)
		}
		for _, c := range each(spec.Containers) {
			all = append(all, &c.Resources)
		}
	}
	asks, guaranteed := false, true
	for _, resources := range all {
		for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
			request, limit := resources.Requests[name], resources.Limits[name]
			asks = asks || request.Sign() > 0 || limit.Sign() > 0
			guaranteed = guaranteed && limit.Sign() > 0 && limit.Equal(request)
		}
	}
	switch {
	case !asks:
		return corev1.PodQOSBestEffort
	case guaranteed:
		return corev1.PodQOSGuaranteed
	}
	return corev1.PodQOSBurstable
}

func preparePodUpdate(pod, old *corev1.Pod) {
	pod.Status = old.Status
	tolerateNodeTrouble(&pod.Spec)
	fill(&pod.Spec.Priority, old.Spec.Priority)
	fill(&pod.Spec.PreemptionPolicy, old.Spec.PreemptionPolicy)
	if !values.Same(&pod.Spec, &old.Spec) {
		pod.Generation++
	}
}

func preparePodStatus(pod, old *corev1.Pod) {
	pod.Spec, pod.OwnerReferences, pod.DeletionTimestamp = old.Spec, old.OwnerReferences, old.DeletionTimestamp
	fill(&pod.Status.QOSClass, old.Status.QOSClass)
	fill(&pod.Status.ObservedGeneration, old.Status.ObservedGeneration)
}

func podFields(pod *corev1.Pod) fields.Set {
	return fields.Set{
		"spec.nodeName":            pod.Spec.NodeName,
		"spec.restartPolicy":       string(pod.Spec.RestartPolicy),
		"spec.schedulerName":       pod.Spec.SchedulerName,
		"spec.serviceAccountName":  pod.Spec.ServiceAccountName,
		"spec.hostNetwork":         strconv.FormatBool(pod.Spec.HostNetwork),
		"status.phase":             string(pod.Status.Phase),
		"status.podIP":             pod.Status.PodIP,
		"status.nominatedNodeName": pod.Status.NominatedNodeName,
	}
}

// podGracePeriod gives time to stop only to a Pod that may be running.
func podGracePeriod(obj runtime.Object, opts *metav1.DeleteOptions) bool {
	if opts == nil {
		return false
	}
	pod := obj.(*corev1.Pod)
	seconds := ptr.Deref(opts.GracePeriodSeconds, ptr.Deref(pod.Spec.TerminationGracePeriodSeconds, 0))
	switch {
	case pod.Spec.NodeName == "", pod.Status.Phase == corev1.PodFailed, pod.Status.Phase == corev1.PodSucceeded:
		seconds = 0
	case seconds < 0:
		seconds = 1
	}
	opts.GracePeriodSeconds = &seconds
	return true
}
