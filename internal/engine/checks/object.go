package checks

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/internal/engine/trace"
	"github.com/seatrial-dev/seatrial/internal/kube/leaves"
	"github.com/seatrial-dev/seatrial/internal/kube/order"
)

// An objectHistory is one object from its creation to its removal.
type objectHistory struct {
	key trace.Key
	// id pairs it with objects of other runs. Generated siblings share one.
	id string
	// first and latest are its first and last stored versions.
	first, latest client.Object
	// versions holds each stored version, the first included.
	versions []version
	// birth created it. It is nil for what was there before the run.
	birth *trace.Entry
	// subject is the object whose reconcile created it, and owner its controller at birth or else that subject.
	subject, owner *objectHistory
	// prompters are the user's objects whose steps it followed. They stand in for a subject where no reconcile was seen.
	prompters []*objectHistory
	// number counts the objects made before it, and rests the rests before its birth.
	number, rests int
	// surplus is set if it was created for an owner that was already on its way out.
	surplus bool
	// orphans is set once it is deleted with the orphan policy, and released once its own owners let go of it.
	orphans, released bool
	deleted, gone     bool
	deletedBy         trace.Role
	// tended is set once a workload stand-in has written its status.
	tended    bool
	flattened flattened
}

func (h *objectHistory) builtin() bool { return h.birth != nil && h.birth.Role == trace.Builtin }

// A version is an object as one write left it.
type version struct {
	object client.Object
	// by is the write, or nil for what was there before the run.
	by *trace.Entry
	// blind is set if the writer had not read the object, and rested if the version before had lasted until a rest.
	blind, rested bool
	rests         int
	fields        leaves.Map
}

// leaves flattens the version when that is first needed.
func (v *version) leaves() leaves.Map {
	if v.fields == nil {
		v.fields = leaves.Of(v.object, nil)
	}
	return v.fields
}

// An observed is an object as it stood at one rest.
type observed struct {
	*objectHistory
	// versions is the part of its history up to that rest.
	versions []version
	// fields are those that must not depend on how it got there.
	fields leaves.Map
}

// wasTrue reports whether the condition at path has been True.
func (o observed) wasTrue(condition string) bool {
	for i := range o.versions {
		if o.versions[i].leaves()[condition+".status"] == `"True"` {
			return true
		}
	}
	return false
}

// overwrites returns the versions that gave a field another value than it had.
func (o observed) overwrites(path string) (found []version) {
	for i := 1; i < len(o.versions); i++ {
		if before := o.versions[i-1].leaves()[path]; before != "" && o.versions[i].leaves()[path] != before {
			found = append(found, o.versions[i])
		}
	}
	return found
}

// rewrite replaces a UID or a generated name by the identity of its object. Objects of several kinds
// may share a name, and be made in any order, so a name stands for the one whose identity sorts first.
func (l *ledger) rewrite(s string) string {
	what, histories := "name", l.named[s]
	if it := l.histories[types.UID(s)]; it != nil {
		what, histories = "UID", []*objectHistory{it}
	}
	if len(histories) == 0 {
		return s
	}
	it := slices.MinFunc(histories, func(a, b *objectHistory) int {
		return cmp.Or(order.FalseFirst(a.gone, b.gone), cmp.Compare(a.id, b.id))
	})
	if it.gone {
		return "<" + what + " of a former " + it.id + ">"
	}
	return "<" + what + " of " + it.id + ">"
}
