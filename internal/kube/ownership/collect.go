package ownership

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Write is one request of the garbage collector: a delete if Policy is set,
// and otherwise a change of either the object's references or its finalizers.
type Write struct {
	Object     Object
	Policy     metav1.DeletionPropagation
	Owners     []metav1.OwnerReference
	Finalizers []string
	// More says that Next has a further write once this one is in the graph.
	More bool
}

// Lookup finds the owner behind a [Graph.Doubtful] reference. It returns nil
// for an owner that is gone, and false if there is no telling.
type Lookup func(ref metav1.OwnerReference) (owner metav1.Object, ok bool)

// Next returns the write that the collector makes next on behalf of uid.
func (g *Graph) Next(uid types.UID, lookup Lookup) (Write, bool) {
	n := g.nodes[uid]
	switch {
	case n == nil || !n.present:
		return Write{}, false
	case n.orphaning() && len(n.down) > 0:
		dependent := n.down[len(n.down)-1].dependent.object
		return withOwners(dependent, slices.DeleteFunc(slices.Clone(dependent.GetOwnerReferences()),
			func(ref metav1.OwnerReference) bool { return ref.UID == uid })), true
	case n.orphaning():
		return withoutFinalizer(n.object, metav1.FinalizerOrphanDependents), true
	case n.waiting() && n.blockers == 0:
		return withoutFinalizer(n.object, metav1.FinalizerDeleteDependents), true
	case n.waiting():
		g.wakeOwner(n)
		return Write{}, false
	case n.object.GetDeletionTimestamp() != nil:
		return Write{}, false
	}
	return g.collect(n, lookup)
}

// collect decides the fate of a living object from the state of its owners.
func (g *Graph) collect(n *node, lookup Lookup) (Write, bool) {
	refs := n.object.GetOwnerReferences()
	var solid []metav1.OwnerReference
	awaited := false
	for _, ref := range refs {
		var owner metav1.Object
		if known, ok := g.Get(ref.UID); ok && identifies(ref, n.object.Object, known) {
			owner = known.Object
		} else if owner, ok = lookup(ref); !ok {
			return Write{}, false
		}
		switch {
		case owner == nil:
		case heldBy(owner, metav1.FinalizerDeleteDependents):
			awaited = true
		default:
			solid = append(solid, ref)
		}
	}
	switch {
	case len(solid) == len(refs):
		return Write{}, false
	case len(solid) > 0:
		return withOwners(n.object, solid), true
	case awaited && len(n.down) > 0:
		// A dependent that is itself waiting may close a cycle, in which each
		// member would wait for the next for ever.
		if slices.ContainsFunc(refs, Blocks) &&
			slices.ContainsFunc(n.down, func(e *edge) bool { return e.dependent.waiting() }) {
			return unblocked(n.object), true
		}
		return Write{Object: n.object, Policy: metav1.DeletePropagationForeground}, true
	}
	return Write{Object: n.object, Policy: ownPolicy(n.object.Object)}, true
}

// ownPolicy returns the policy that an object's finalizers ask for.
func ownPolicy(o metav1.Object) metav1.DeletionPropagation {
	switch finalizers := o.GetFinalizers(); {
	case slices.Contains(finalizers, metav1.FinalizerOrphanDependents):
		return metav1.DeletePropagationOrphan
	case slices.Contains(finalizers, metav1.FinalizerDeleteDependents):
		return metav1.DeletePropagationForeground
	}
	return metav1.DeletePropagationBackground
}

func withOwners(o Object, refs []metav1.OwnerReference) Write {
	return Write{Object: o, Owners: refs, Finalizers: o.GetFinalizers()}
}

func withoutFinalizer(o Object, finalizer string) Write {
	return Write{Object: o, Owners: o.GetOwnerReferences(), Finalizers: without(o.GetFinalizers(), finalizer)}
}

func unblocked(o Object) Write {
	refs := slices.Clone(o.GetOwnerReferences())
	for i, ref := range refs {
		if Blocks(ref) {
			refs[i].BlockOwnerDeletion = new(false)
		}
	}
	w := withOwners(o, refs)
	w.More = true
	return w
}

func without(list []string, drop ...string) []string {
	return slices.DeleteFunc(slices.Clone(list), func(s string) bool { return slices.Contains(drop, s) })
}
