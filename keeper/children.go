package keeper

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/internal/kube/marks"
	"github.com/seatrial-dev/seatrial/keeper/claimer"
	"github.com/seatrial-dev/seatrial/keeper/internal/object"
	"github.com/seatrial-dev/seatrial/keeper/retry"
	"github.com/seatrial-dev/seatrial/keeper/syncer"
	"github.com/seatrial-dev/seatrial/keeper/tracker"
	"github.com/seatrial-dev/seatrial/keeper/tracker/policy"
)

// Children gathers an owner's children during one call to Options.Declare. The
// owner is ready when all of them are. It is not safe for concurrent use.
type Children struct {
	*declaration
	policy policy.Object
	wave   int
}

// declaration is what all views of one owner's Children share.
type declaration struct {
	client     *retry.Client
	noting     *retry.Client // notes what it reads
	owner      client.Object
	set        *tracker.Set
	options    tracker.DispatchOptions
	manifests  []tracker.Manifest
	allowEmpty bool
	synced     []tracker.Ref
	syncErr    error            // the latest
	seen       []tracker.Result // the children, as the writes left them
}

// Add declares objects, which are dispatched when Declare returns.
func (c *Children) Add(objects ...client.Object) {
	for _, obj := range objects {
		c.AddManifest(tracker.Manifest{Object: obj})
	}
}

// AddManifest is Add for objects with a cluster or a component.
func (c *Children) AddManifest(manifests ...tracker.Manifest) {
	for _, m := range manifests {
		m.Wave = cmp.Or(m.Wave, c.wave)
		if reflect.ValueOf(m.Policy).IsZero() {
			m.Policy = c.policy
		}
		c.manifests = append(c.manifests, m)
	}
}

// With returns a view that gives a policy to the children added or synced through it.
func (c *Children) With(p policy.Object) *Children { return &Children{c.declaration, p, c.wave} }

// Wave returns a view whose added children are created or changed only once those of
// all lower waves are ready. Other children are in wave 0. A Job is ready for a later
// wave when it has completed.
func (c *Children) Wave(n int) *Children { return &Children{c.declaration, c.policy, n} }

// AllowEmpty says that adding no child is meant, so that those which the owner has are
// removed. Otherwise that is taken for a bug in Declare, and reported.
func (c *Children) AllowEmpty() { c.allowEmpty = true }

// Client returns the controller's client. A change to what it gets or lists wakes the
// owner: at once if the kind is in Options.Watch, and otherwise within Options.Resync.
func (c *Children) Client() *retry.Client { return c.noting }

// Set returns the owner's tracked set, for revisions and queries.
func (c *Children) Set() *tracker.Set { return c.set }

// Sync converges a child at once, through a callback that sees its stored state. That
// suits values that are generated once, such as a password. The callback may run more
// than once, and may return syncer.ErrIgnore to skip the child. Sync then returns nil, and no error.
//
// The child is owned as one that is added, and obeys the same policies. But it is not
// removed if you stop syncing it: it stays until the owner is deleted.
func Sync[C client.Object](ctx context.Context, children *Children, obj C, mutate func(C) error) (stored C, err error) {
	o := children.options
	o.Retention = policy.UntilOwnerDeleted
	edit := func(u *unstructured.Unstructured) error { return editAs(object.Blank(obj), u, mutate) }
	results, err := children.set.Dispatch(ctx, []tracker.Manifest{{Object: obj, Policy: children.policy, Edit: edit}}, o)
	if errors.Is(err, syncer.ErrIgnore) {
		return stored, nil
	}
	children.seen = append(children.seen, results...)
	if err != nil {
		children.syncErr = err
		return stored, err
	}
	children.synced = append(children.synced, results[0].Ref)
	stored = object.Blank(obj)
	return stored, object.Fill(stored, results[0].Object.DeepCopy())
}

// editAs has mutate edit u in the shape of blank.
func editAs[C client.Object](blank C, u *unstructured.Unstructured, mutate func(C) error) error {
	if mutate == nil {
		return nil
	}
	if err := object.Fill(blank, u.DeepCopy()); err != nil {
		return err
	}
	before := object.Copy(blank)
	err := mutate(blank)
	if errors.Is(err, syncer.ErrIgnore) && u.GetResourceVersion() != "" {
		return nil // it exists, and stays the owner's
	}
	if err != nil || reflect.DeepEqual(before, blank) {
		return err
	}
	if blank.GetObjectKind().GroupVersionKind().Empty() {
		blank.GetObjectKind().SetGroupVersionKind(u.GroupVersionKind())
	}
	return object.Graft(u, before, blank)
}

// refuseSynced fails if a child was both added and synced, which would have the two
// undo each other for ever.
func (d *declaration) refuseSynced() error {
	for _, synced := range d.synced {
		for _, m := range d.manifests {
			if m.Cluster != "" || object.IsNil(m.Object) || m.Object.GetName() != synced.Name ||
				synced.Namespace != "" && synced.Namespace != cmp.Or(m.Object.GetNamespace(), d.owner.GetNamespace()) {
				continue
			}
			if kind, _ := d.client.GroupVersionKindFor(m.Object); kind.Group == synced.Group && kind.Kind == synced.Kind {
				return fmt.Errorf("%s is both added and synced", synced)
			}
		}
	}
	return nil
}

// Claim adopts the orphans of the list's kind that match the selector, in the
// owner's namespace, and releases those that no longer match. It fills the list
// with the objects that the owner then controls. Children that were added or synced
// are left alone.
func (c *Children) Claim(ctx context.Context, list client.ObjectList, selector labels.Selector) error {
	if err := c.client.List(ctx, list, client.InNamespace(c.owner.GetNamespace())); err != nil {
		return fmt.Errorf("list objects to claim: %w", err)
	}
	var candidates []client.Object
	err := meta.EachListItem(list, func(item runtime.Object) error {
		if obj, ok := item.(client.Object); ok && obj.GetLabels()[marks.OwnerLabel] == "" &&
			obj.GetAnnotations()[marks.SyncedKey] == "" {
			candidates = append(candidates, obj)
		}
		return nil
	})
	if err != nil {
		return err
	}
	owned, err := claimer.Claimer[client.Object]{Client: c.client, Owner: c.owner, Selector: selector}.Claim(ctx,
		candidates)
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
