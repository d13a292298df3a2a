package matchers

import (
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/seatrial-dev/seatrial/internal/kube/marks"
	"github.com/seatrial-dev/seatrial/internal/kube/ownership"
)

// The keeper deletes what bears an owner's mark, also where no owner reference can reach.

// keeperMarks goes by the label too, since a Deployment copies its annotations to its ReplicaSets.
func keeperMarks(obj metav1.Object) (held marks.Marks) {
	if obj.GetLabels()[marks.OwnerLabel] != "" {
		held, _ = marks.Read(obj) // damaged marks name nobody
	}
	return held
}

// isHolder reports whether a mark names the owner. Without a UID, the rest must agree.
func isHolder(h marks.Holder, kind string, owner metav1.Object) bool {
	if uid := shownUID(owner.GetUID()); uid != "" {
		return h.UID == uid
	}
	return h.Kind == kind && h.Namespace == owner.GetNamespace() && h.Name == owner.GetName()
}

// takenByKeeper returns what goes because its last holder is among the removed objects,
// and what goes with that in turn.
func (s *survey) takenByKeeper(g *ownership.Graph, removed []ownership.Object) (taken []ownership.Object) {
	for again := true; again; {
		again = false
		gone := slices.Concat(removed, taken)
		lives := func(h marks.Holder) bool {
			return !slices.ContainsFunc(gone, func(o ownership.Object) bool { return isHolder(h, o.Kind.Kind, o) })
		}
		for _, uid := range slices.Sorted(maps.Keys(s.marks)) {
			held := s.marks[uid]
			if held.Retention == marks.Forever || slices.ContainsFunc(held.Holders, lives) ||
				slices.ContainsFunc(gone, func(o ownership.Object) bool { return o.GetUID() == uid }) {
				continue
			}
			goes := g.Cascade(uid, metav1.DeletePropagationBackground, s.mapper).Removed
			taken, again = append(taken, goes...), again || len(goes) > 0
		}
	}
	return taken
}
