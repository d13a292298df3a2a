package keeper

import (
	"context"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/seatrial-dev/seatrial/keeper/internal/object"
	"github.com/seatrial-dev/seatrial/keeper/retry"
	"github.com/seatrial-dev/seatrial/keeper/tracker"
)

// witnesses remember that an owner was deleted with the Orphan policy.
//
// The owner shows that only until the garbage collector has stripped the
// references to it, which a controller that is down or behind never sees. So each
// owner gets one empty ControllerRevision that refers to it. A witness that has
// lost its reference has been orphaned.
//
// A nil *witnesses keeps none.
type witnesses struct {
	client  *retry.Client
	tracker tracker.Options
}

var witnessKind = appsv1.SchemeGroupVersion.WithKind("ControllerRevision")

// witnessMetadata is the form in which a manager caches witnesses.
func witnessMetadata() *metav1.PartialObjectMetadata {
	m := &metav1.PartialObjectMetadata{}
	m.SetGroupVersionKind(witnessKind)
	return m
}

func (w *witnesses) blank(owner client.Object) *unstructured.Unstructured {
	u := object.OfKind(witnessKind)
	u.SetName(fmt.Sprintf("%s-%s-witness", w.tracker.Name, owner.GetUID()))
	if u.SetNamespace(owner.GetNamespace()); u.GetNamespace() == "" {
		u.SetNamespace(w.tracker.Namespace)
	}
	return u
}

// find returns an owner's witness, or nil.
func (w *witnesses) find(ctx context.Context, owner client.Object) (*unstructured.Unstructured, error) {
	if w == nil {
		return nil, nil
	}
	witness, err := object.Get(ctx, w.client, nil, w.blank(owner))
	if err != nil {
		return nil, witnessError("read", client.IgnoreNotFound(err))
	}
	return witness, nil
}

// place never mends a witness, since our copy of the owner may not show yet that
// it is being deleted.
func (w *witnesses) place(ctx context.Context, owner client.Object) error {
	if w == nil {
		return nil
	}
	witness := w.blank(owner)
	if w.client.Get(ctx, client.ObjectKeyFromObject(witness), witnessMetadata()) == nil {
		return nil
	}
	witness.Object["data"], witness.Object["revision"] = map[string]any{}, int64(0)
	if err := controllerutil.SetOwnerReference(owner, witness, w.client.Scheme()); err != nil {
		return err
	}
	return witnessError("create", client.IgnoreAlreadyExists(w.client.Create(ctx, witness)))
}

func (w *witnesses) dismiss(ctx context.Context, witness *unstructured.Unstructured) error {
	if witness == nil {
		return nil
	}
	err := w.client.Delete(ctx, witness, client.PropagationPolicy(metav1.DeletePropagationBackground))
	return witnessError("delete", client.IgnoreNotFound(err))
}

// watch wakes an owner whose witness is deleted.
func (w *witnesses) watch(b *builder.Builder) *builder.Builder {
	if w == nil {
		return b
	}
	return b.Owns(witnessMetadata(), builder.MatchEveryOwner, builder.WithPredicates(predicate.Funcs{
		CreateFunc: func(event.CreateEvent) bool { return false },
		UpdateFunc: func(event.UpdateEvent) bool { return false },
	}))
}

func witnessError(verb string, err error) error {
	switch {
	case err == nil:
		return nil
	case apierrors.IsForbidden(err):
		return fmt.Errorf("%s the witness to orphaning (Options.IgnoreOrphaning needs none): %w", verb, err)
	}
	return fmt.Errorf("%s the witness to orphaning: %w", verb, err)
}
