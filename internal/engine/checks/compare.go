package checks

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/seatrial-dev/seatrial/internal/engine/trace"
	"github.com/seatrial-dev/seatrial/internal/kube/leaves"
	"github.com/seatrial-dev/seatrial/internal/kube/order"
	"github.com/seatrial-dev/seatrial/internal/kube/plural"
)

// compare applies the checks that need references to one state. Before is the run's state before it, or nil.
func (r *References) compare(before, s *state) []trace.Violation {
	states := r.states(s.Steps)
	surplus := duplicates(s, states)
	found := slices.Concat(surplus, r.passingDuplicates(s), r.wrongDeletes(s, states),
		lastingErrors(s, states), r.overwritten(s), r.disagreeing(s))
	differences := r.differences(s, surplus)
	if len(differences) == 0 && r.fresh[s.Steps] != nil {
		differences = r.fresh[s.Steps].dependsOnPath(s)
	}
	found = append(found, differences...)
	for _, id := range slices.Sorted(maps.Keys(s.stuck)) {
		if !slices.ContainsFunc(states, func(ref *state) bool { _, ok := ref.stuck[id]; return ok }) {
			found = append(found, s.stuck[id])
		}
	}
	if before != nil && before.Steps < s.Steps {
		found = append(found, slices.Concat(r.unreplaced(before, s), r.unrenewed(before, s))...)
	}
	return found
}

func duplicates(s *state, refs []*state) []trace.Violation {
	var found []trace.Violation
	for f, b := range s.families {
		most := 0
		for _, ref := range refs {
			if other := ref.families[f]; other != nil {
				most = max(most, len(other.children))
			}
		}
		children, hidden := b.children, len(b.children) <= most
		if hidden { // a sibling that is missing may make up for a second copy of a unique child
			children, most = doubled(b.children, s, refs), 1
		}
		if most == 0 || len(children) <= most {
			continue
		}
		var names []string
		for _, child := range children {
			names = append(names, child.key.Name)
		}
		extra, count := oneTooMany(children, s, refs), plural.Count(len(children), f.kind)
		v := trace.Violation{
			Check: trace.NoDuplicates, Key: extra.key, Harm: trace.Duplicated, Culprit: extra.birth,
			Diffs: []leaves.Difference{{Want: plural.Count(most, f.kind), Got: count + ": " + strings.Join(names, ", ")}},
		}
		if hidden {
			count += " like " + extra.key.Name
		}
		v.Message = fmt.Sprintf("%s has %s, and at most %d without faults", b.owner, count, most)
		found = append(found, v)
	}
	return found
}

// doubled returns the children that are all like one which is unique in every reference, if there are several such.
func doubled(children []*objectHistory, s *state, refs []*state) []*objectHistory {
	for _, it := range children {
		if s.count(it.id) > 1 && !slices.ContainsFunc(refs, func(ref *state) bool { return ref.count(it.id) != 1 }) {
			return slices.DeleteFunc(slices.Clone(children), func(other *objectHistory) bool { return other.id != it.id })
		}
	}
	return nil
}

// oneTooMany returns the child to blame: the youngest of those whose like is rarer in every reference.
// An owner's children of one kind may play several parts, such as a head and its workers.
func oneTooMany(children []*objectHistory, s *state, refs []*state) *objectHistory {
	excess := func(it *objectHistory) bool {
		return !slices.ContainsFunc(refs, func(ref *state) bool { return ref.count(it.id) >= s.count(it.id) })
	}
	return slices.MaxFunc(children, func(a, b *objectHistory) int {
		return cmp.Or(order.FalseFirst(excess(a), excess(b)), cmp.Compare(a.number, b.number))
	})
}

// wrongDeletes finds objects that were deleted more often than in any reference, at a time when they were wanted.
func (r *References) wrongDeletes(s *state, refs []*state) []trace.Violation {
	var found []trace.Violation
	for id, deletions := range s.deletions {
		total, wanted := r.tally(id, deletions)
		var mostTotal, mostWanted int
		for _, ref := range refs {
			t, w := r.tally(id, ref.deletions[id])
			mostTotal, mostWanted = max(mostTotal, t), max(mostWanted, len(w))
		}
		if total <= mostTotal || len(wanted) <= mostWanted {
			continue
		}
		d := wanted[len(wanted)-1]
		by := " by the collector"
		if d.entry.Role == trace.Controller {
			by = at(d.entry)
		}
		found = append(found, trace.Violation{
			Check: trace.NoWrongDelete, Key: d.key, Harm: trace.Lost, Irreversible: true, Culprit: d.entry,
			Message: fmt.Sprintf("%s is deleted%s while it is still wanted", d.key, by),
			Diffs: []leaves.Difference{
				{Want: plural.Count(mostTotal, "deletion"), Got: plural.Count(total, "deletion")},
			},
		})
	}
	return found
}

// tally counts the deletions that did not remove a surplus sibling, and returns those
// of an object that is still wanted.
func (r *References) tally(id string, deletions []deletion) (total int, wanted []deletion) {
	peak := 1
	for _, o := range r.all {
		for _, s := range o.states {
			peak = max(peak, s.count(id))
		}
	}
	for _, d := range deletions {
		if surplusChild.forgives(d.peers > peak) || halfMadeChild.forgives(d.halfMade) {
			continue
		}
		total++
		if r.wants(id, d) {
			wanted = append(wanted, d)
		}
	}
	return total, wanted
}

// wants reports whether the references keep what was deleted, whichever of the racing steps the deleter had seen.
func (r *References) wants(id string, d deletion) bool {
	for steps := d.since; steps <= d.entry.Steps; steps++ {
		next := r.alike[0].from(steps)
		if next == nil {
			return false
		}
		if a := r.agreements(next.Steps)[id]; a == nil || a.least == 0 || surplusChild.forgives(d.peers > a.least) {
			return false
		}
	}
	return !racingCleanUp.forgives(d.cleanUp)
}

// unreplaced finds objects that every reference replaces between two rests, and the run does not.
func (r *References) unreplaced(before, s *state) []trace.Violation {
	spans := r.spans(before, s)
	var found []trace.Violation
	for id, g := range s.groups {
		got := replaced(id, before, s)
		asFew := func(span [2]*state) bool { return replaced(id, span[0], span[1]) <= got }
		if len(spans) > 0 && !slices.ContainsFunc(spans, asFew) && got < len(g.objects) && before.count(id) > 0 {
			found = append(found, trace.Violation{
				Check: trace.SameOutcome, Key: g.key, Harm: trace.Wrong,
				Message: g.key.String() + " is never replaced, as it is without faults",
				Diffs:   []leaves.Difference{{Path: "metadata.uid", Want: "(a new one)", Got: "(the old one)"}},
			})
		}
	}
	return found
}

// spans returns the references' states at the same two rests.
func (r *References) spans(before, s *state) (spans [][2]*state) {
	for _, o := range r.all {
		if a, b := o.at(before.Steps), o.at(s.Steps); a != nil && b != nil {
			spans = append(spans, [2]*state{a, b})
		}
	}
	return spans
}

// replaced counts the objects with an id that made way for new ones.
func replaced(id string, before, after *state) int {
	if before.groups[id] == nil || after.groups[id] == nil {
		return 0
	}
	if adoptedByNamesake.forgives(before.groups[id].owner != after.groups[id].owner && after.Steps > before.Steps+1) {
		return 0
	}
	kept := 0
	for _, old := range before.groups[id].objects {
		if id == trace.OutsideKind ||
			slices.ContainsFunc(after.groups[id].objects, func(now observed) bool {
				return now.objectHistory == old.objectHistory
			}) {
			kept++
		}
	}
	return min(before.count(id), after.count(id)) - kept
}
