package remote

import (
	"bytes"
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// A finalizer may be all that keeps a volume or a load balancer from being leaked.
// So clean-up removes only those that the visit's own clients added, whose
// controllers have stopped by then. The rest are left to their owners.

// guarded is an object to which a visit has added finalizers.
type guarded struct {
	object     *creation
	finalizers []string
}

// finalizersBefore returns the finalizers that the target of a write has now, so
// that those which the write only repeats are not taken for its own.
func (v *visit) finalizersBefore(ctx context.Context, target address) ([]string, error) {
	if target.name == "" || v.host.Tenure == Local {
		return nil, nil
	}
	kind, err := v.host.admin.RESTMapper().KindFor(target.resource.WithVersion(""))
	if err != nil {
		return nil, err
	}
	obj := &creation{}
	obj.SetGroupVersionKind(kind)
	if err := v.host.admin.Get(ctx, client.ObjectKey{Namespace: target.namespace, Name: target.name},
		obj); !apierrors.IsNotFound(err) {
		return obj.Finalizers, err
	}
	return nil, nil
}

// noteFinalizers records those that a write has added. One that is in the answer
// but not in the request comes from the server or a webhook. The caller holds v.mu.
func (v *visit) noteFinalizers(answer *creation, before []string, request []byte) {
	for _, name := range answer.Finalizers {
		if !slices.Contains(before, name) && bytes.Contains(request, []byte(name)) {
			v.guarded[answer.UID] = guarded{answer, append(v.guarded[answer.UID].finalizers, name)}
		}
	}
}

// foreignFinalizers returns the finalizers of obj that clean-up must leave.
func (v *visit) foreignFinalizers(obj metav1.Object) []string {
	v.mu.Lock()
	defer v.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(obj.GetFinalizers()), func(name string) bool {
		if v.host.Tenure == Local {
			return name != "customresourcecleanup.apiextensions.k8s.io"
		}
		return slices.Contains(v.guarded[obj.GetUID()].finalizers, name)
	})
}
