package apiserver

import (
	"cmp"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// forbidden refuses an object, whose name may be still to be generated.
func (r *request) forbidden(obj client.Object, cause error) *apierrors.StatusError {
	return apierrors.NewForbidden(r.resource.GroupResource(), cmp.Or(r.name, obj.GetGenerateName(), "Unknown"), cause)
}

// admitLifecycle refuses a new object whose namespace or definition is missing or terminating.
func (s *Server) admitLifecycle(r *request, obj client.Object) error {
	if d := r.resource.Definition; d != nil {
		crd := s.store.Get(definitions, client.ObjectKey{Name: d.Object.Name})
		if crd == nil {
			return errNoRoute
		}
		if crd.Object.GetDeletionTimestamp() != nil {
			return apierrors.NewForbidden(r.resource.GroupResource(), "",
				errors.New("create not allowed while custom resource definition is terminating"))
		}
	}
	if !r.resource.Namespaced {
		return nil
	}
	namespace := s.store.Get(namespaces, client.ObjectKey{Name: r.namespace})
	if namespace == nil {
		return apierrors.NewNotFound(namespaces, r.namespace)
	}
	if namespace.Object.GetDeletionTimestamp() == nil {
		return nil
	}
	err := r.forbidden(obj,
		fmt.Errorf("unable to create new content in namespace %s because it is being terminated", r.namespace))
	err.ErrStatus.Details.Causes = []metav1.StatusCause{{
		Type: corev1.NamespaceTerminatingCause, Message: fmt.Sprintf("namespace %s is being terminated", r.namespace),
		Field: "metadata.namespace",
	}}
	return err
}
