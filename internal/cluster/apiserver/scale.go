package apiserver

import (
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/seatrial-dev/seatrial/internal/cluster/apiserver/catalog"
	"github.com/seatrial-dev/seatrial/internal/cluster/apiserver/managed"
	"github.com/seatrial-dev/seatrial/internal/cluster/apiserver/store"
)

// parent returns the request for the object that a subresource belongs to.
func (r *request) parent() *request {
	parent := *r
	parent.body, parent.admitted = r.resource, true
	return &parent
}

// scaleOf returns the Scale of a stored object.
func (s *Server) scaleOf(r *request, record *store.Record) (*store.Record, error) {
	obj, err := s.convert(r.ctx, record.Object, record.Resource, r.resource)
	if err != nil {
		return nil, err
	}
	scale, found, err := r.toScale(obj)
	if err == nil && !found {
		err = apierrors.NewInternalError(fmt.Errorf("the spec replicas field %q does not exist",
			r.resource.Version().Subresources.Scale.SpecReplicasPath))
	}
	return &store.Record{Object: scale, Resource: r.body}, err
}

// toScale also reports whether the object says how many replicas it wants.
func (r *request) toScale(obj client.Object) (scale *autoscalingv1.Scale, found bool, err error) {
	scale = r.body.New().(*autoscalingv1.Scale)
	scale.ObjectMeta = metav1.ObjectMeta{
		Namespace: obj.GetNamespace(), Name: obj.GetName(), UID: obj.GetUID(),
		ResourceVersion: obj.GetResourceVersion(), CreationTimestamp: obj.GetCreationTimestamp(),
	}
	var selector *metav1.LabelSelector
	var replicas *int32
	switch obj := obj.(type) {
	case *appsv1.Deployment:
		replicas, scale.Status.Replicas, selector = obj.Spec.Replicas, obj.Status.Replicas, obj.Spec.Selector
	case *appsv1.ReplicaSet:
		replicas, scale.Status.Replicas, selector = obj.Spec.Replicas, obj.Status.Replicas, obj.Spec.Selector
	case *appsv1.StatefulSet:
		replicas, scale.Status.Replicas, selector = obj.Spec.Replicas, obj.Status.Replicas, obj.Spec.Selector
	case *corev1.ReplicationController:
		replicas, scale.Status.Replicas, selector = obj.Spec.Replicas,
			obj.Status.Replicas, &metav1.LabelSelector{MatchLabels: obj.Spec.Selector}
	case *unstructured.Unstructured:
		// Validation has checked the types at these paths.
		paths := r.resource.Version().Subresources.Scale
		wanted, found, _ := unstructured.NestedInt64(obj.Object, catalog.Path(paths.SpecReplicasPath)...)
		actual, _, _ := unstructured.NestedInt64(obj.Object, catalog.Path(paths.StatusReplicasPath)...)
		scale.Spec.Replicas, scale.Status.Replicas = int32(wanted), int32(actual)
		scale.Status.Selector, _, _ = unstructured.NestedString(obj.Object,
			catalog.Path(ptr.Deref(paths.LabelSelectorPath, ""))...)
		return scale, found, nil
	}
	var parsed labels.Selector
	if parsed, err = metav1.LabelSelectorAsSelector(selector); err != nil {
		return nil, false, apierrors.NewBadRequest(err.Error())
	}
	scale.Spec.Replicas, scale.Status.Selector = ptr.Deref(replicas, 1), parsed.String()
	return scale, true, nil
}

func (r *request) replicasPath() []string {
	if r.resource.Definition == nil {
		return []string{"spec", "replicas"}
	}
	return catalog.Path(r.resource.Version().Subresources.Scale.SpecReplicasPath)
}

func (r *request) withReplicas(old client.Object, replicas int32) (client.Object, error) {
	obj := old.DeepCopyObject().(client.Object)
	switch obj := obj.(type) {
	case *appsv1.Deployment:
		obj.Spec.Replicas = &replicas
	case *appsv1.ReplicaSet:
		obj.Spec.Replicas = &replicas
	case *appsv1.StatefulSet:
		obj.Spec.Replicas = &replicas
	case *corev1.ReplicationController:
		obj.Spec.Replicas = &replicas
	case *unstructured.Unstructured:
		return obj, unstructured.SetNestedField(obj.Object, int64(replicas), r.replicasPath()...)
	}
	return obj, nil
}

// modifyScale edits an object's Scale, and writes the outcome to the object.
func (s *Server) modifyScale(r *request, e edit) (*store.Record, error) {
	record, err := s.rewrite(r.parent(), edit{applied: e.applied, next: func(old client.Object) (client.Object, error) {
		before, _, err := r.toScale(old)
		if err != nil {
			return nil, err
		}
		var path fieldpath.Path
		for _, name := range r.replicasPath() {
			path = append(path, fieldpath.PathElement{FieldName: &name})
		}
		version := r.resource.Kind.GroupVersion()
		owners := managedfields.NewScaleHandler(old.GetManagedFields(),
			version, managedfields.ResourcePathMappings{version.String(): path})
		if e.applied {
			if before.ManagedFields, err = owners.ToSubresource(); err != nil {
				return nil, err
			}
		}
		after, err := s.editScale(r, e, before)
		if err != nil {
			return nil, err
		}
		obj, err := r.withReplicas(old, after.Spec.Replicas)
		if err != nil || !e.applied {
			return obj, err
		}
		entries, err := owners.ToParent(after.ManagedFields)
		return managed.With(obj, entries), err
	}})
	if err != nil {
		return nil, err
	}
	return s.scaleOf(r, record)
}

func (s *Server) editScale(r *request, e edit, before *autoscalingv1.Scale) (*autoscalingv1.Scale, error) {
	obj, err := e.next(before)
	if err != nil {
		return nil, err
	}
	if obj, err = s.mutate(r, obj, before); err != nil {
		return nil, err
	}
	after := obj.(*autoscalingv1.Scale)
	if err := r.invalid(apivalidation.ValidateNonnegativeField(int64(after.Spec.Replicas),
		field.NewPath("spec", "replicas"))); err != nil && r.resource.Definition == nil {
		return nil, err
	}
	if after.UID != "" && after.UID != before.UID {
		return nil, r.conflict("Precondition failed: UID in precondition: %v, UID in object meta: %v",
			after.UID, before.UID)
	}
	if err := r.checkVersion(after, before, false); err != nil {
		return nil, err
	}
	return after, s.review(r, after, before)
}
