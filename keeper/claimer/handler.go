package claimer

import (
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/seatrial-dev/seatrial/keeper/internal/object"
)

type queue = workqueue.TypedRateLimitingInterface[reconcile.Request]

// Handler returns an event handler that enqueues an object's owner of the kind
// of ownerType: its controller or, if it has none, the owner that the label
// nameLabel names. When that label changes, the owners it names before and
// after are both enqueued. An empty nameLabel follows references only.
//
// Owners are looked up through c, usually in the cache, and missing ones are
// ignored. The handler only enqueues: claiming is left to the reconciler, whose
// failures are retried.
func Handler(c client.Client, ownerType client.Object, nameLabel string) (handler.EventHandler, error) {
	if c == nil || object.IsNil(ownerType) {
		return nil, errors.New("claim handler: a client and an owner type are required")
	}
	kind, err := c.GroupVersionKindFor(ownerType)
	if err != nil {
		return nil, fmt.Errorf("claim handler: %w", err)
	}
	namespaced, err := c.IsObjectNamespaced(ownerType)
	if err != nil {
		return nil, fmt.Errorf("claim handler: %w", err)
	}
	f := finder{c, object.Blank(ownerType), kind.GroupKind(), namespaced, nameLabel}
	return ownerHandler{handler.EnqueueRequestsFromMapFunc(f.owner), f}, nil
}

type ownerHandler struct {
	handler.EventHandler
	finder finder
}

func (h ownerHandler) Update(ctx context.Context, e event.UpdateEvent, q queue) {
	h.EventHandler.Update(ctx, e, q)
	label := h.finder.label
	if e.ObjectOld.GetLabels()[label] != e.ObjectNew.GetLabels()[label] {
		byLabel := handler.EnqueueRequestsFromMapFunc(h.finder.labelled)
		byLabel.Update(ctx, e, q)
	}
}

type finder struct {
	reader     client.Reader
	ownerType  client.Object
	kind       schema.GroupKind
	namespaced bool
	label      string
}

func (f finder) owner(ctx context.Context, obj client.Object) []reconcile.Request {
	ref := metav1.GetControllerOfNoCopy(obj)
	if ref == nil {
		return f.labelled(ctx, obj)
	}
	if schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).GroupKind() != f.kind {
		return nil
	}
	return f.existing(ctx, obj, ref.Name, ref.UID)
}

func (f finder) labelled(ctx context.Context, obj client.Object) []reconcile.Request {
	return f.existing(ctx, obj, obj.GetLabels()[f.label], "")
}

// existing returns the named owner of obj unless it is known to be missing. A
// failed lookup must not lose the event.
func (f finder) existing(ctx context.Context, obj client.Object, name string, uid types.UID) []reconcile.Request {
	key := client.ObjectKey{Name: name}
	if f.namespaced {
		key.Namespace = obj.GetNamespace()
	}
	if name == "" || f.namespaced && key.Namespace == "" {
		return nil
	}
	owner := object.Blank(f.ownerType)
	err := f.reader.Get(ctx, key, owner)
	if apierrors.IsNotFound(err) || err == nil && uid != "" && owner.GetUID() != uid {
		return nil
	}
	return []reconcile.Request{{NamespacedName: key}}
}
