package ownership

import (
	"cmp"
	"iter"
	"reflect"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
)

// Object is an object with its kind. The graph never changes it, and nobody
// else may while the graph holds it.
type Object struct {
	Kind schema.GroupVersionKind
	metav1.Object
}

// String names the object, as in "Deployment default/web".
func (o Object) String() string {
	if o.GetNamespace() == "" {
		return o.Kind.Kind + " " + o.GetName()
	}
	return o.Kind.Kind + " " + o.GetNamespace() + "/" + o.GetName()
}

// Compare orders objects by kind, namespace and name.
func Compare(a, b Object) int {
	return cmp.Or(
		cmp.Compare(a.Kind.Kind, b.Kind.Kind),
		cmp.Compare(a.Kind.Group, b.Kind.Group),
		cmp.Compare(a.GetNamespace(), b.GetNamespace()),
		cmp.Compare(a.GetName(), b.GetName()))
}

// Graph links objects to their owners. The zero value is an empty graph. It is
// not safe for concurrent use.
type Graph struct {
	// Wake, if set, is told of each object for which [Graph.Next] may have a
	// new answer. It must not change the graph.
	Wake func(Object)

	nodes map[types.UID]*node
}

// A node is an object, or a UID that references point to.
type node struct {
	uid      types.UID
	object   Object // the last state seen, if any
	present  bool
	up, down []*edge
	blockers int     // edges in down that block a foreground deletion
	late     []*edge // blockers that arrived during a foreground deletion
}

type edge struct {
	owner, dependent *node
	at               int // index in owner.down, or -1 once unlinked
	blocks           bool
}

// New returns a graph of the given objects, which must have distinct UIDs.
func New(objects ...Object) *Graph {
	g := &Graph{}
	for _, o := range objects {
		g.Put(o)
	}
	return g
}

// Put adds an object, or replaces the one with the same UID.
func (g *Graph) Put(o Object) {
	n := g.node(o.GetUID())
	wasWaiting, wasOrphaning := n.waiting(), n.orphaning()
	refs := o.GetOwnerReferences()
	relink := !n.present || len(refs) != len(n.up) ||
		len(refs) > 0 && !reflect.DeepEqual(refs, n.object.GetOwnerReferences())
	n.object, n.present = o, true
	if relink {
		g.link(n, refs)
		if len(g.Doubtful(o)) > 0 {
			g.wakeDependent(n)
		}
	}
	if n.waiting() && !wasWaiting {
		for _, e := range n.down {
			g.wakeDependent(e.dependent)
		}
		g.wakeOwner(n)
	}
	if n.orphaning() && !wasOrphaning {
		g.wakeOwner(n)
	}
}

// Remove drops an object. References to it dangle from then on.
func (g *Graph) Remove(uid types.UID) {
	n := g.nodes[uid]
	if n == nil || !n.present {
		return
	}
	n.present, n.late = false, nil
	g.link(n, nil)
	for _, e := range n.down {
		g.wakeDependent(e.dependent)
	}
	g.prune(n)
}

// Get returns the object with the given UID.
func (g *Graph) Get(uid types.UID) (Object, bool) {
	if n := g.nodes[uid]; n != nil && n.present {
		return n.object, true
	}
	return Object{}, false
}

// All yields every object, in no particular order.
func (g *Graph) All() iter.Seq[Object] {
	return func(yield func(Object) bool) {
		for _, n := range g.nodes {
			if n.present && !yield(n.object) {
				return
			}
		}
	}
}

// Dependents returns the objects that refer to uid, in [Compare] order. The
// owner itself need not exist.
func (g *Graph) Dependents(uid types.UID) []Object {
	n := g.nodes[uid]
	if n == nil {
		return nil
	}
	found := make([]Object, len(n.down))
	for i, e := range n.down {
		found[i] = e.dependent.object
	}
	slices.SortFunc(found, Compare)
	return slices.CompactFunc(found, func(a, b Object) bool { return a.GetUID() == b.GetUID() })
}

// Descendants returns the dependents of uid, theirs and so on, nearest first.
func (g *Graph) Descendants(uid types.UID) []Object {
	var found []Object
	seen := map[types.UID]bool{uid: true}
	for i := 0; ; i++ {
		for _, o := range g.Dependents(uid) {
			if !seen[o.GetUID()] {
				seen[o.GetUID()] = true
				found = append(found, o)
			}
		}
		if i == len(found) {
			return found
		}
		uid = found[i].GetUID()
	}
}

func (g *Graph) node(uid types.UID) *node {
	n := g.nodes[uid]
	if n == nil {
		if g.nodes == nil {
			g.nodes = map[types.UID]*node{}
		}
		n = &node{uid: uid}
		g.nodes[uid] = n
	}
	return n
}

func (g *Graph) prune(n *node) {
	if !n.present && len(n.down) == 0 {
		delete(g.nodes, n.uid)
	}
}

// link replaces the edges from n to its owners.
func (g *Graph) link(n *node, refs []metav1.OwnerReference) {
	former := n.up
	n.up = make([]*edge, len(refs))
	for i, ref := range refs {
		owner := g.node(ref.UID)
		e := &edge{owner: owner, dependent: n, at: len(owner.down), blocks: Blocks(ref)}
		n.up[i], owner.down = e, append(owner.down, e)
		if e.blocks {
			owner.blockers++
			if owner.waiting() {
				owner.late = append(owner.late, e)
			}
		}
	}
	for _, e := range former {
		owner, last := e.owner, len(e.owner.down)-1
		owner.down[e.at] = owner.down[last]
		owner.down[e.at].at = e.at
		owner.down[last], e.at = nil, -1
		owner.down = owner.down[:last]
		if e.blocks {
			owner.blockers--
		}
	}
	for _, e := range former {
		g.wakeOwner(e.owner)
		g.prune(e.owner)
	}
}

func (g *Graph) wake(n *node) {
	if g.Wake != nil {
		g.Wake(n.object)
	}
}

func (g *Graph) wakeDependent(n *node) {
	if n.present && n.object.GetDeletionTimestamp() == nil {
		g.wake(n)
	}
}

// wakeOwner moves on the deletion of an owner. The real collector notices a
// dependent that arrives during a foreground deletion only when it next looks
// at the owner, and so does this one.
func (g *Graph) wakeOwner(n *node) {
	switch {
	case n.orphaning(), n.waiting() && n.blockers == 0:
		g.wake(n)
	case n.waiting():
		for _, e := range n.late {
			if e.at >= 0 {
				g.wakeDependent(e.dependent)
			}
		}
		n.late = nil
	}
}

func (n *node) waiting() bool {
	return n.present && heldBy(n.object.Object, metav1.FinalizerDeleteDependents)
}

func (n *node) orphaning() bool {
	return n.present && heldBy(n.object.Object, metav1.FinalizerOrphanDependents)
}

func heldBy(o metav1.Object, finalizer string) bool {
	return o.GetDeletionTimestamp() != nil && slices.Contains(o.GetFinalizers(), finalizer)
}

// Blocks reports whether a reference holds up the foreground deletion of its owner.
func Blocks(ref metav1.OwnerReference) bool {
	return ref.BlockOwnerDeletion != nil && *ref.BlockOwnerDeletion
}
