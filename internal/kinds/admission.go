package kinds

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	nodev1 "k8s.io/api/node/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"
)

// Stored returns the stored objects of a resource in a namespace, which is
// empty for a cluster-scoped resource. The objects must not be changed.
type Stored func(resource schema.GroupResource, namespace string) []runtime.Object

// find returns the newest stored object that passes a test, or nil.
func find[T metav1.Object](stored Stored, resource schema.GroupResource, test func(T) bool) (found T) {
	var newest *metav1.Time
	for _, obj := range stored(resource, "") {
		candidate := obj.(T)
		if created := candidate.GetCreationTimestamp(); test(candidate) && (newest == nil || newest.Before(&created)) {
			found, newest = candidate, &created
		}
	}
	return found
}

var systemPriorities = map[string]int32{"system-cluster-critical": 2_000_000_000, "system-node-critical": 2_000_001_000}

func consultForPod(obj, old runtime.Object, stored Stored) error {
	if old != nil {
		return nil
	}
	pod := obj.(*corev1.Pod)
	for _, limits := range stored(corev1.Resource("limitranges"), pod.Namespace) {
		if err := applyLimits(pod, limits.(*corev1.LimitRange)); err != nil {
			return err
		}
	}
	if err := resolvePriority(&pod.Spec, stored); err != nil {
		return err
	}
	if name := pod.Spec.RuntimeClassName; name != nil {
		if find(stored, nodev1.Resource("runtimeclasses"), func(c *nodev1.RuntimeClass) bool { return c.Name == *name }) == nil {
			return fmt.Errorf("pod rejected: RuntimeClass %q not found", *name)
		}
	}
	return nil
}

func resolvePriority(spec *corev1.PodSpec, stored Stored) error {
	name := spec.PriorityClassName
	priority, system := systemPriorities[name]
	class := find(stored, schedulingv1.Resource("priorityclasses"), func(c *schedulingv1.PriorityClass) bool {
		return c.Name == name || name == "" && c.GlobalDefault
	})
	policy := corev1.PreemptLowerPriority
	if class != nil {
		spec.PriorityClassName, priority, policy = class.Name, class.Value, *class.PreemptionPolicy
	} else if name != "" && !system {
		return fmt.Errorf("no PriorityClass with name %v was found", name)
	}
	const computed = "must not be provided in pod spec; priority admission controller computed"
	if given := *fillPtr(&spec.Priority, priority); given != priority {
		return fmt.Errorf("the integer value of priority (%d) %s %d from the given PriorityClass name", given, computed, priority)
	}
	if given := *fillPtr(&spec.PreemptionPolicy, policy); given != policy {
		return fmt.Errorf("the string value of PreemptionPolicy (%s) %s %s from the given PriorityClass name", given, computed, policy)
	}
	return nil
}

// applyLimits gives containers the defaults of a LimitRange, and holds them to
// its bounds.
func applyLimits(pod *corev1.Pod, limits *corev1.LimitRange) error {
	for _, item := range each(limits.Spec.Limits) {
		if item.Type != corev1.LimitTypeContainer {
			continue
		}
		for _, containers := range [][]corev1.Container{pod.Spec.Containers, pod.Spec.InitContainers} {
			for _, c := range each(containers) {
				fillResources(&c.Resources.Limits, item.Default)
				fillResources(&c.Resources.Requests, item.DefaultRequest)
				for _, name := range slices.Sorted(maps.Keys(item.Min)) {
					if bound, request := item.Min[name], c.Resources.Requests[name]; request.Cmp(bound) < 0 {
						return fmt.Errorf("minimum %s usage per Container is %s, but request is %s", name, &bound, &request)
					}
				}
				for _, name := range slices.Sorted(maps.Keys(item.Max)) {
					if bound, limit := item.Max[name], c.Resources.Limits[name]; limit.Cmp(bound) > 0 {
						return fmt.Errorf("maximum %s usage per Container is %s, but limit is %s", name, &bound, &limit)
					}
				}
			}
		}
	}
	return nil
}

func consultForClaim(obj, old runtime.Object, stored Stored) error {
	claim, classes := obj.(*corev1.PersistentVolumeClaim), storagev1.Resource("storageclasses")
	if old == nil {
		class := find(stored, classes, func(c *storagev1.StorageClass) bool {
			return c.Annotations["storageclass.kubernetes.io/is-default-class"] == "true"
		})
		if class != nil {
			fillPtr(&claim.Spec.StorageClassName, class.Name)
		}
		return nil
	}
	// Validation refuses to resize a claim that is not bound.
	before := old.(*corev1.PersistentVolumeClaim)
	if before.Status.Phase != corev1.ClaimBound || claim.Spec.Resources.Requests.Storage().Cmp(*before.Spec.Resources.Requests.Storage()) <= 0 {
		return nil
	}
	if find(stored, classes, func(c *storagev1.StorageClass) bool {
		return c.Name == ptr.Deref(before.Spec.StorageClassName, "") && ptr.Deref(c.AllowVolumeExpansion, false)
	}) == nil {
		return errors.New("only dynamically provisioned pvc can be resized and the storageclass that provisions the pvc must support resize")
	}
	return nil
}

func consultForIngress(obj, old runtime.Object, stored Stored) error {
	ing := obj.(*networkingv1.Ingress)
	if _, annotated := ing.Annotations[ingressClassAnnotation]; old != nil || annotated {
		return nil
	}
	class := find(stored, networkingv1.Resource("ingressclasses"), func(c *networkingv1.IngressClass) bool {
		return c.Annotations[networkingv1.AnnotationIsDefaultIngressClass] == "true"
	})
	if class != nil {
		fillPtr(&ing.Spec.IngressClassName, class.Name)
	}
	return nil
}
