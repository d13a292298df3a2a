package keeper

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/internal/kube/marks"
	"github.com/seatrial-dev/seatrial/keeper/claimer"
	"github.com/seatrial-dev/seatrial/keeper/internal/object"
	"github.com/seatrial-dev/seatrial/keeper/retry"
	"github.com/seatrial-dev/seatrial/keeper/syncer"
	"github.com/seatrial-dev/seatrial/keeper/tracker"
)

// syncedKey tells a synced child from a claimed one, which has the same kind of
// controller reference but is released when it does not match a selector.
const syncedKey = marks.Prefix + "synced-for"

// Children gathers an owner's children during one call to Options.Declare. The
// owner is ready when all of them are. It is not safe for concurrent use.
type Children struct {
	client    *retry.Client
	owner     client.Object
	set       *tracker.Set
	manifests []tracker.Manifest
	seen      []tracker.Result // the children, as the writes left them
}

// Add declares objects, which are dispatched when Declare returns.
func (c *Children) Add(objects ...client.Object) {
	for _, obj := range objects {
		c.AddManifest(tracker.Manifest{Object: obj})
	}
}

// AddManifest is Add for objects with a cluster or a component.
func (c *Children) AddManifest(manifests ...tracker.Manifest) {
	c.manifests = append(c.manifests, manifests...)
}

// Client returns the controller's client.
func (c *Children) Client() *retry.Client { return c.client }

// Set returns the owner's tracked set, for revisions and queries.
func (c *Children) Set() *tracker.Set { return c.set }

// Sync converges a child at once, through a callback that sees its stored state.
// That suits values that are generated once, such as a password. The child
// defaults to the owner's namespace and is controlled by the owner, so the
// garbage collector removes it with the owner and no sooner.
func Sync[C client.Object](ctx context.Context, children *Children, obj C, mutate func(C) error) (C, error) {
	if !object.IsNil(obj) && obj.GetNamespace() == "" {
		var err error
		if obj, err = object.CopyLiteral(obj); err != nil {
			return obj, err
		}
		obj.SetNamespace(children.owner.GetNamespace())
	}
	result, err := syncer.Syncer[C]{
		Client: children.client, Object: obj, Mode: syncer.CreateOrPatch,
		Owner: children.owner, Recorder: children.client.Recorder(),
		Mutate: func(child C) (err error) {
			if mutate != nil {
				err = mutate(child)
			}
			child.SetAnnotations(labels.Merge(child.GetAnnotations(), labels.Set{syncedKey: string(children.owner.GetUID())}))
			return err
		},
	}.Sync(ctx)
	if err == nil && !object.IsNil(result.Object) {
		err = children.note(result.Object)
	}
	return result.Object, err
}

// Claim adopts the orphans of the list's kind that match the selector, in the
// owner's namespace, and releases those that no longer match. It fills the list
// with the objects that the owner then controls. Objects that a tracker holds,
// and children made by Sync, are left alone.
func (c *Children) Claim(ctx context.Context, list client.ObjectList, selector labels.Selector) error {
	if err := c.client.List(ctx, list, client.InNamespace(c.owner.GetNamespace())); err != nil {
		return fmt.Errorf("list objects to claim: %w", err)
	}
	var candidates []client.Object
	err := meta.EachListItem(list, func(item runtime.Object) error {
		if obj, ok := item.(client.Object); ok && obj.GetLabels()[marks.OwnerLabel] == "" &&
			obj.GetAnnotations()[syncedKey] != string(c.owner.GetUID()) {
			candidates = append(candidates, obj)
		}
		return nil
	})
	if err != nil {
		return err
	}
	owned, err := claimer.Claimer[client.Object]{Client: c.client, Owner: c.owner, Selector: selector}.Claim(ctx, candidates)
	if err != nil {
		return err
	}
	items := make([]runtime.Object, len(owned))
	for i, obj := range owned {
		items[i] = obj
		if err := c.note(obj); err != nil {
			return err
		}
	}
	return meta.SetList(list, items)
}

func (c *Children) note(obj client.Object) error {
	kind, err := c.client.GroupVersionKindFor(obj)
	if err != nil {
		return err
	}
	u, err := object.Unstructured(obj, kind)
	if err != nil {
		return err
	}
	ref := tracker.Ref{Group: kind.Group, Kind: kind.Kind, Namespace: obj.GetNamespace(), Name: obj.GetName()}
	c.seen = append(c.seen, tracker.Result{Ref: ref, Object: u})
	return nil
}
