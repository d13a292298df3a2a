package matchers

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/internal/kube/marks"
	"github.com/seatrial-dev/seatrial/internal/kube/ownership"
)

// LeaveNothingBehind matches an owner that is gone with all that hung from it.
// What counts as left behind is an object that still refers to it, one in its
// namespace that is no older and has lost all its owners (as a grandchild has),
// and one anywhere that bears the keeper's mark for it or carries one of the given
// sets of labels. Other objects that never had an owner reference are not found. It
// needs In, and a cluster that collects garbage.
func LeaveNothingBehind(labels ...client.MatchingLabels) *ClusterMatcher {
	return newClusterMatcher("LeaveNothingBehind", fixed("be gone and leave nothing behind"),
		func(r *reader) func(any) (verdict, error) {
			return onObject(func(owner object) (bool, string, error) {
				lines, err := r.leftovers(owner, labels)
				return len(lines) == 0, listing("these remain", lines, "nothing remains"), err
			})
		})
}

func (r *reader) leftovers(owner object, labels []client.MatchingLabels) ([]string, error) {
	kind, err := r.kindOf(owner)
	if err != nil {
		return nil, err
	}
	s := r.survey()
	for _, set := range labels {
		if len(set) == 0 {
			return nil, errors.New("a set of labels is empty")
		}
		if err := s.addAll(set); err != nil {
			return nil, err
		}
	}
	why := map[types.UID]string{}
	for uid := range s.objects {
		why[uid] = "has the labels"
	}
	if stored, err := r.live(owner); err != nil {
		return nil, err
	} else if stored != nil {
		why[s.add(stored)] = "itself"
	}
	if err := s.addAll(client.InNamespace(owner.GetNamespace())); err != nil {
		return nil, err
	}
	if err := s.addAll(client.HasLabels{marks.OwnerLabel}); err != nil {
		return nil, err
	}
	for uid, held := range s.marks {
		if slices.ContainsFunc(held.Holders, func(h marks.Holder) bool { return isHolder(h, kind.Kind, owner) }) {
			why[uid] = "bears the keeper's mark for it"
		}
	}
	for _, uid := range slices.Sorted(maps.Keys(s.objects)) {
		if err := s.addOwners(uid); err != nil {
			return nil, err
		}
	}

	g := s.graph()
	born := owner.GetCreationTimestamp()
	for o := range g.All() {
		refs, created := o.GetOwnerReferences(), o.GetCreationTimestamp()
		toOwner := func(ref metav1.OwnerReference) bool {
			return ref.Name == owner.GetName() && refKind(ref).GroupKind() == kind.GroupKind() &&
				(ref.UID == owner.GetUID() ||
					owner.GetUID() == "" && (owner.GetNamespace() == "" || owner.GetNamespace() == o.GetNamespace()))
		}
		held := func(ref metav1.OwnerReference) bool { return g.Judge(o, ref, s.mapper) != ownership.Dangling }
		if slices.ContainsFunc(refs, toOwner) {
			why[o.GetUID()] = "refers to it"
		} else if len(refs) > 0 && !slices.ContainsFunc(refs, held) && !created.Before(&born) &&
			(owner.GetNamespace() == "" || owner.GetNamespace() == o.GetNamespace()) {
			why[o.GetUID()] = "has lost its owner " + refs[0].Kind + " " + refs[0].Name
		}
	}
	var lines []string
	left := slices.DeleteFunc(slices.Collect(g.All()), func(o ownership.Object) bool { return why[o.GetUID()] == "" })
	slices.SortFunc(left, ownership.Compare)
	for _, o := range left {
		lines = append(lines, o.String()+" ("+why[o.GetUID()]+"; "+cmp.Or(terminating(o), "not deleted")+")")
	}
	return lines, nil
}
