package admit

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	nodev1 "k8s.io/api/node/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/internal/cluster/apiserver/store"
	"github.com/seatrial-dev/seatrial/internal/cluster/kinds"
	"github.com/seatrial-dev/seatrial/internal/cluster/values"
)

// Complete gives a new object what a real server's admission plugins take from
// other objects: default classes, a priority, default resources. An error means
// that the object is forbidden.
func (c *Chain) Complete(obj client.Object) error {
	switch obj := obj.(type) {
	case *corev1.Pod:
		if err := c.prioritize(&obj.Spec); err != nil {
			return err
		}
		if err := c.addOverhead(&obj.Spec); err != nil {
			return fmt.Errorf("pod rejected: %w", err)
		}
		return c.limit(obj)
	case *corev1.PersistentVolumeClaim:
		if _, named := obj.Annotations[corev1.BetaStorageClassAnnotation]; !named && obj.Spec.StorageClassName == nil {
			obj.Spec.StorageClassName = c.defaultClass(storagev1.Resource("storageclasses"),
				"storageclass.kubernetes.io/is-default-class")
		}
	case *networkingv1.Ingress:
		if _, named := obj.Annotations["kubernetes.io/ingress.class"]; !named && obj.Spec.IngressClassName == nil {
			obj.Spec.IngressClassName = c.defaultClass(networkingv1.Resource("ingressclasses"),
				networkingv1.AnnotationIsDefaultIngressClass)
		}
	}
	return nil
}

// CheckResize forbids the growth of a claim whose class cannot expand volumes. Any other change passes.
func (c *Chain) CheckResize(obj, old client.Object) error {
	claim, _ := obj.(*corev1.PersistentVolumeClaim)
	before, _ := old.(*corev1.PersistentVolumeClaim)
	if claim == nil || before == nil ||
		claim.Spec.Resources.Requests.Storage().Cmp(*before.Spec.Resources.Requests.Storage()) <= 0 {
		return nil
	}
	class := c.Store.Get(storagev1.Resource("storageclasses"), client.ObjectKey{Name: kinds.StorageClassOf(claim)})
	if class == nil || !ptr.Deref(class.Object.(*storagev1.StorageClass).AllowVolumeExpansion, false) {
		return errors.New("only dynamically provisioned pvc can be resized and the storageclass that provisions the " +
			"pvc must support resize")
	}
	return nil
}

func stored[T client.Object](s *store.Store, resource schema.GroupResource, namespace string) (objects []T) {
	records, _, _ := s.List(resource, store.Query{Namespace: namespace})
	for _, record := range records {
		objects = append(objects, record.Object.(T))
	}
	return objects
}

// defaultClass returns the name of the newest class that an annotation marks as the default, or nil.
func (c *Chain) defaultClass(resource schema.GroupResource, annotation string) *string {
	classes := slices.DeleteFunc(stored[client.Object](c.Store, resource, ""), func(class client.Object) bool {
		return class.GetAnnotations()[annotation] != "true"
	})
	if len(classes) == 0 {
		return nil
	}
	return new(slices.MaxFunc(classes, func(a, b client.Object) int {
		return a.GetCreationTimestamp().Compare(b.GetCreationTimestamp().Time)
	}).GetName())
}

// systemPriorities are the classes that a real cluster starts with.
var systemPriorities = map[string]int32{"system-cluster-critical": 2_000_000_000, "system-node-critical": 2_000_001_000}

func (c *Chain) prioritize(spec *corev1.PodSpec) error {
	priority, known := systemPriorities[spec.PriorityClassName]
	classes := stored[*schedulingv1.PriorityClass](c.Store, schedulingv1.Resource("priorityclasses"), "")
	if i := slices.IndexFunc(classes, func(class *schedulingv1.PriorityClass) bool {
		return class.Name == spec.PriorityClassName || spec.PriorityClassName == "" && class.GlobalDefault
	}); i >= 0 {
		priority, spec.PriorityClassName, spec.PreemptionPolicy = classes[i].Value,
			classes[i].Name, cmp.Or(spec.PreemptionPolicy, classes[i].PreemptionPolicy)
	} else if !known && spec.PriorityClassName != "" {
		return fmt.Errorf("no PriorityClass with name %v was found", spec.PriorityClassName)
	}
	if spec.Priority != nil && *spec.Priority != priority {
		return fmt.Errorf("the integer value of priority (%d) must not be provided in pod spec; "+
			"priority admission controller computed %d from the given PriorityClass name", *spec.Priority, priority)
	}
	spec.Priority = &priority
	return nil
}

// addOverhead gives a Pod the overhead of its RuntimeClass, and allows it no other.
func (c *Chain) addOverhead(spec *corev1.PodSpec) error {
	var overhead *nodev1.Overhead
	if name := spec.RuntimeClassName; name != nil {
		class := c.Store.Get(nodev1.Resource("runtimeclasses"), client.ObjectKey{Name: *name})
		if class == nil {
			return fmt.Errorf("RuntimeClass %q not found", *name)
		}
		overhead = class.Object.(*nodev1.RuntimeClass).Overhead
	}
	switch {
	case overhead != nil && (len(spec.Overhead) == 0 || values.Same(spec.Overhead, overhead.PodFixed)):
		spec.Overhead = overhead.PodFixed.DeepCopy()
	case overhead != nil:
		return errors.New("Pod's Overhead doesn't match RuntimeClass's defined Overhead") //nolint:staticcheck // the real server's words
	case len(spec.Overhead) > 0:
		return errors.New("Pod Overhead set without corresponding RuntimeClass defined Overhead") //nolint:staticcheck // the real server's words
	}
	return nil
}
