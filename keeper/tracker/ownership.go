package tracker

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/seatrial-dev/seatrial/internal/kube/marks"
	"github.com/seatrial-dev/seatrial/keeper/internal/fields"
	"github.com/seatrial-dev/seatrial/keeper/internal/object"
	"github.com/seatrial-dev/seatrial/keeper/tracker/policy"
)

// join works out the marks of an object that exists, or refuses it as not the owner's.
func (c *call) join(it *item) error {
	held, err := marks.Read(it.live)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrForeign, err)
	}
	owner := c.store.Owner
	it.joins, it.known = held.Index(owner) < 0, it.previous.UID != "" && it.previous.UID == it.live.GetUID()
	switch namesake := slices.IndexFunc(held.Holders, owner.SameName); {
	case !it.joins:
	case namesake >= 0 && it.Cluster != "" && !it.rules.Inherit:
		return fmt.Errorf("%w: a namesake with another UID; an inherit policy would take it", ErrForeign)
	case namesake >= 0:
		held.Holders[namesake], it.inherits = owner, true
	case len(held.Holders) == 0:
		if err := c.mayAdopt(it, held); err != nil {
			return err
		}
		held.Holders = []marks.Holder{owner}
	case held.Shared && it.rules.Shared:
		held.Holders = append(held.Holders, owner)
	default:
		h := held.Holders[0]
		return fmt.Errorf("%w: %s with UID %s", ErrForeign, object.Describe(h.Kind, h.Namespace, h.Name), h.UID)
	}
	if it.marks, it.controls = held, held.Index(owner) == 0; it.controls {
		it.marks = it.ownMarks(held)
	}
	return nil
}

// mayAdopt judges an object that no tracker holds.
func (c *call) mayAdopt(it *item, held marks.Marks) error {
	controller := metav1.GetControllerOfNoCopy(it.live)
	switch {
	case controller != nil && controller.UID == c.reference.UID && c.namesOwner(*controller):
	case controller != nil && c.namesOwner(*controller) && c.canRefer(it.Ref),
		controller == nil && held.ReleasedBy.SameName(c.store.Owner):
		it.inherits = true
	case controller != nil:
		return fmt.Errorf("%w: %s %s with UID %s", ErrForeign, controller.Kind, controller.Name, controller.UID)
	case it.lostItsMarks():
		it.known = true
	case it.edit != nil && it.live.GetAnnotations()[marks.SyncedKey] != "": // restored from a backup of an earlier keeper's
	case !it.rules.TakeOver:
		return ErrUnowned
	}
	return nil
}

// lostItsMarks reports whether an object without marks is the owner's, overwritten
// as by kubectl replace. With --force that gives it a new UID.
func (it *item) lostItsMarks() bool {
	p := it.previous
	if p.UID != "" {
		return it.known || fields.WrittenBy(it.live, "kubectl-replace")
	}
	// Records of earlier keepers have no UIDs, and nor has the fake client.
	return p.Kind != "" && p.wanted() && !p.Pending && !p.ReadOnly && !p.Gone
}

func (it *item) ownMarks(held marks.Marks) marks.Marks {
	held.Shared, held.Retention = it.rules.Shared, ""
	if it.stays() {
		held.Retention = marks.Forever
	} else if it.Retention == policy.UntilOwnerDeleted {
		held.Retention = marks.UntilOwnerDeleted
	}
	return held
}

// verifyClaim reads the owner past the cache before an object that exists comes to
// depend on it. A reference to an owner that has gone, or has just orphaned the
// object, would have the garbage collector delete it. And if this owner lives now,
// the namesake that was read before it does not.
func (c *call) verifyClaim(ctx context.Context, it *item) error {
	if it.live == nil || it.next == nil || !it.inherits && (c.refersToOwner(it.live) || !c.refersToOwner(it.next)) {
		return nil
	}
	_, err := object.LiveOwner(ctx, c.tracker.client, c.tracker.options.Reader, c.owner)
	return err
}

// canRefer reports whether an owner reference from an object to the owner is legal.
func (c *call) canRefer(ref Ref) bool {
	return ref.Cluster == "" && (c.owner.GetNamespace() == "" || c.owner.GetNamespace() == ref.Namespace)
}

// allowReferences picks the items that get an owner reference: all that can have
// one, unless the garbage collector would then delete what is to stay.
func (c *call) allowReferences(items []*item) {
	for _, it := range items {
		it.refers = c.canRefer(it.Ref) && it.Number == 0 && !it.stays() && !it.rules.Shared && !it.Orphan
		if it.refers && it.tier() == containerTier {
			it.refers = !c.shelters(contents(it.Ref, it.desired), items)
		}
	}
}

// shelters reports whether a Namespace or a kind holds the owner, its records, or
// an object that may outlive it.
func (c *call) shelters(container Ref, items []*item) bool {
	lasting, entries := c.ownPlaces(), c.beyond(items)
	for _, it := range items {
		entries = append(entries, it.entry)
	}
	for _, e := range entries {
		if e.stays() || e.ReadOnly || c.scope.Policies.For(e.subject()).Shared {
			lasting = append(lasting, e.Ref)
		}
	}
	return slices.ContainsFunc(lasting, func(ref Ref) bool {
		return namespaceRef(ref) == container || kindRef(ref) == container
	})
}

// ownPlaces stand for the owner and its records.
func (c *call) ownPlaces() []Ref {
	owner := c.store.Owner
	return []Ref{
		{Group: owner.Group, Kind: owner.Kind, Namespace: owner.Namespace, Name: owner.Name},
		{Kind: object.Secret.Kind, Namespace: c.store.Namespace},
	}
}

// namesOwner reports whether a reference is to the owner or to a namesake.
func (c *call) namesOwner(ref metav1.OwnerReference) bool {
	owner := c.store.Owner
	return ref.Name == owner.Name &&
		schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).
			GroupKind() == schema.GroupKind{Group: owner.Group, Kind: owner.Kind}
}

func (c *call) isOwner(ref metav1.OwnerReference) bool {
	return ref.UID == c.reference.UID && c.namesOwner(ref)
}

func (c *call) refersToOwner(obj *unstructured.Unstructured) bool {
	return slices.ContainsFunc(obj.GetOwnerReferences(), c.isOwner)
}

// stamped returns obj with the marks and the owner reference that the item is to
// have. The result shares all but its metadata with obj.
func (c *call) stamped(it *item, obj *unstructured.Unstructured) *unstructured.Unstructured {
	u := &unstructured.Unstructured{Object: maps.Clone(obj.Object)}
	metadata, _ := obj.Object["metadata"].(map[string]any)
	u.Object["metadata"] = maps.Clone(metadata)
	it.marks.Write(u)
	if !c.canRefer(it.Ref) {
		return u
	}
	rival := func(obj *unstructured.Unstructured) bool {
		ref := metav1.GetControllerOfNoCopy(obj)
		return ref != nil && !c.namesOwner(*ref)
	}
	refers := it.refers && len(it.marks.Holders) == 1 && !rival(obj) &&
		!rival(it.desired) && (it.live == nil || !rival(it.live))
	keeps := refers || c.refersToOwner(it.desired)
	refs := slices.DeleteFunc(obj.GetOwnerReferences(), func(ref metav1.OwnerReference) bool {
		return c.namesOwner(ref) && (!keeps || !c.isOwner(ref))
	})
	if refers && !slices.ContainsFunc(refs, c.isOwner) {
		ref := c.reference
		// Blocking takes a right on the owner, which an impersonated user seldom has.
		ref.BlockOwnerDeletion = new(c.isOwn(it.Cluster))
		refs = append(refs, ref)
	}
	setReferences(u, refs)
	return u
}

func setReferences(u *unstructured.Unstructured, refs []metav1.OwnerReference) {
	if present := u.GetOwnerReferences(); len(refs) == 0 && len(present) > 0 {
		u.SetOwnerReferences(nil)
	} else if len(refs) > 0 && !reflect.DeepEqual(present, refs) {
		u.SetOwnerReferences(refs)
	}
}
