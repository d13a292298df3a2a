package checks

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/seatrial-dev/seatrial/internal/engine/trace"
	"github.com/seatrial-dev/seatrial/internal/kube/leaves"
)

// compare applies the checks that need references to one state. Before is the run's state before it, or nil.
func (r *References) compare(before, s *state) []trace.Violation {
	states := r.states(s.Steps)
	surplus := duplicates(s, states)
	found := slices.Concat(surplus, r.wrongDeletes(s, states), lastingErrors(s, states), r.differences(s, surplus))
	for _, id := range slices.Sorted(maps.Keys(s.stuck)) {
		if !slices.ContainsFunc(states, func(ref *state) bool { _, ok := ref.stuck[id]; return ok }) {
			found = append(found, s.stuck[id])
		}
	}
	if before != nil && before.Steps < s.Steps {
		found = append(found, r.unreplaced(before, s)...)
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
		if most == 0 || len(b.children) <= most {
			continue
		}
		var names []string
		for _, child := range b.children {
			names = append(names, child.key.Name)
		}
		found = append(found, trace.Violation{
			Harm: trace.Duplicated, Culprit: b.children[len(b.children)-1].birth,
			Check: trace.NoDuplicates, Key: b.children[len(b.children)-1].key,
			Message: fmt.Sprintf("%s has %s, and at most %d without faults", b.owner, count(len(b.children), f.kind), most),
			Diffs:   []leaves.Difference{{Want: count(most, f.kind), Got: count(len(names), f.kind) + ": " + strings.Join(names, ", ")}},
		})
	}
	return found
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
			Check: trace.NoWrongDelete, Key: d.key, Harm: trace.Lost, Culprit: d.entry,
			Message: fmt.Sprintf("%s is deleted%s while it is still wanted", d.key, by),
			Diffs:   []leaves.Difference{{Want: count(mostTotal, "deletion"), Got: count(total, "deletion")}},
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
		if d.peers > peak {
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
		if a := r.agreements(next.Steps)[id]; a == nil || d.peers > a.least {
			return false
		}
	}
	return !d.cleanUp
}

func lastingErrors(s *state, refs []*state) []trace.Violation {
	var found []trace.Violation
	for id, p := range s.failing {
		if !slices.ContainsFunc(refs, func(ref *state) bool { return ref.failing[id] != nil }) {
			found = append(found, trace.Violation{
				Check: trace.Converges, Key: p.Subject.Key, Harm: trace.Stuck,
				Message: fmt.Sprintf("%s keeps failing to reconcile %s: %v", p.Controller, p.Request, p.Err),
			})
		}
	}
	return found
}

// differences compares the objects themselves. It does not count again the surplus that no-duplicates reports.
func (r *References) differences(s *state, surplus []trace.Violation) []trace.Violation {
	var found []trace.Violation
	report := func(key trace.Key, what string, diffs ...leaves.Difference) {
		found = append(found, trace.Violation{Check: trace.SameOutcome, Harm: trace.Wrong, Key: key, Message: what, Diffs: diffs})
	}
	agreed := r.agreements(s.Steps)
	for id, a := range agreed {
		switch n := s.count(id); {
		case n == 0 && a.least > 0:
			report(a.key, a.name+" is missing", leaves.Difference{Want: "present", Got: "absent"})
		case n > a.most && slices.ContainsFunc(surplus, func(v trace.Violation) bool { return slices.Contains(s.groups[id].keys, v.Key) }):
		case n < a.least || n > a.most:
			report(s.groups[id].key, fmt.Sprintf("the number of objects like %s is %d, and %d without faults", s.groups[id].key, n, a.most),
				leaves.Difference{Want: count(a.most, a.key.Kind), Got: count(n, a.key.Kind)})
		}
	}
	for id, g := range s.groups {
		a := agreed[id]
		if a == nil {
			report(g.key, g.key.String()+" exists, and does not without faults", leaves.Difference{Want: "absent", Got: "present"})
			continue
		}
		// What a race may or may not leave behind can be left at any stage.
		if a.least == 0 {
			continue
		}
		for i, fields := range g.fields {
			if diffs := a.diff(fields); len(diffs) > 0 {
				for i, d := range diffs {
					if g.preexisting {
						diffs[i].Want, diffs[i].Got = cmp.Or(d.Want, "(unchanged)"), cmp.Or(d.Got, "(unchanged)")
					}
				}
				report(g.keys[i], g.keys[i].String()+" ends up otherwise than without faults", diffs...)
			}
		}
	}
	return found
}

// unreplaced finds objects that every reference replaces between two rests, and the run does not.
func (r *References) unreplaced(before, s *state) []trace.Violation {
	var spans [][2]*state
	for _, o := range r.all {
		if a, b := o.at(before.Steps), o.at(s.Steps); a != nil && b != nil {
			spans = append(spans, [2]*state{a, b})
		}
	}
	var found []trace.Violation
	for id, g := range s.groups {
		got := replaced(id, before, s)
		asFew := func(span [2]*state) bool { return replaced(id, span[0], span[1]) <= got }
		if len(spans) > 0 && !slices.ContainsFunc(spans, asFew) && got < len(g.uids) && before.count(id) > 0 {
			found = append(found, trace.Violation{
				Check: trace.SameOutcome, Key: g.key, Harm: trace.Wrong,
				Message: g.key.String() + " is never replaced, as it is without faults",
				Diffs:   []leaves.Difference{{Path: "metadata.uid", Want: "(a new one)", Got: "(the old one)"}},
			})
		}
	}
	return found
}

// replaced counts the objects with an id that made way for new ones.
func replaced(id string, before, after *state) int {
	if before.groups[id] == nil || after.groups[id] == nil {
		return 0
	}
	// An owner's namesake that comes quickly may adopt the children before the collector has them.
	if before.groups[id].owner != after.groups[id].owner && after.Steps > before.Steps+1 {
		return 0
	}
	kept := 0
	for _, uid := range before.groups[id].uids {
		if slices.Contains(after.groups[id].uids, uid) {
			kept++
		}
	}
	return min(before.count(id), after.count(id)) - kept
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	if strings.HasSuffix(noun, "s") || strings.HasSuffix(noun, "y") {
		return fmt.Sprintf("%d %s objects", n, noun)
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
