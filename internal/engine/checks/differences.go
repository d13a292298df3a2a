package checks

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/seatrial-dev/seatrial/internal/engine/trace"
	"github.com/seatrial-dev/seatrial/internal/kube/leaves"
	"github.com/seatrial-dev/seatrial/internal/kube/plural"
)

// differences compares the objects themselves. It does not count again the surplus that no-duplicates reports.
func (r *References) differences(s *state, surplus []trace.Violation) []trace.Violation {
	var found []trace.Violation
	report := func(key trace.Key, harm trace.Harm, what string, diffs ...leaves.Difference) {
		found = append(found, trace.Violation{
			Check: trace.SameOutcome, Key: key, Harm: harm, Advice: harm == trace.Cosmetic, Message: what, Diffs: diffs,
		})
	}
	agreed := r.agreements(s.Steps)
	for id, a := range agreed {
		switch n, g := s.count(id), s.groups[id]; {
		case n == 0 && !missedStep.forgives(a.least == 0):
			report(a.key, trace.Lost, a.name+" is missing", leaves.Difference{Want: "present", Got: "absent"})
		case n > a.most && slices.ContainsFunc(surplus, func(v trace.Violation) bool { return g.has(v.Key) }):
		case n > 0 && n < a.least || n > a.most:
			harm := trace.Duplicated
			if n < a.least {
				harm = trace.Lost
			}
			report(g.key, harm,
				fmt.Sprintf("the number of objects like %s is %d, and %d without faults", g.key, n, a.most),
				leaves.Difference{Want: plural.Count(a.most, a.key.Kind), Got: plural.Count(n, a.key.Kind)})
		}
	}
	counted := outsideCount(s, r.states(s.Steps))
	for id, g := range s.groups {
		a := agreed[id]
		if a == nil {
			report(g.key, trace.Leaked, g.key.String()+" exists, and does not without faults",
				leaves.Difference{Want: "absent", Got: "present"})
			continue
		}
		for _, object := range g.objects {
			diffs := a.diff(object)
			if len(diffs) == 0 || missedStep.forgives(a.least == 0) {
				continue
			}
			predicate, onlyCosmetic := describeDiffs(diffs)
			for i, d := range diffs {
				if g.preexisting {
					diffs[i].Want, diffs[i].Got = cmp.Or(d.Want, "(unchanged)"), cmp.Or(d.Got, "(unchanged)")
				}
			}
			switch {
			case id == trace.OutsideKind && len(counted) > 0:
				counted[0].Diffs = diffs
			case onlyCosmetic:
				report(object.key, trace.Cosmetic, object.key.String()+" "+predicate, diffs...)
			default:
				report(object.key, trace.Wrong, object.key.String()+" "+predicate, diffs...)
			}
		}
	}
	return append(found, counted...)
}

func (g *group) has(key trace.Key) bool {
	return slices.ContainsFunc(g.objects, func(o observed) bool { return o.key == key })
}

// dependsOnPath is called on the references that take the steps one by one, or all before the controller looks. What
// both of those agree on is what the spec means, so a controller that was stopped part of the way must reach it too.
func (r *References) dependsOnPath(s *state) []trace.Violation {
	found := r.differences(s, nil)
	explained := slices.ContainsFunc(found, func(v trace.Violation) bool {
		return slices.ContainsFunc(v.Diffs, func(d leaves.Difference) bool {
			return strings.HasPrefix(d.Path, "status.conditions[") && !ownGeneration.MatchString(d.Path)
		})
	})
	// A missing child needs more than a condition to explain it, such as another that took its place.
	displaced := slices.ContainsFunc(found, func(v trace.Violation) bool { return v.Harm == trace.Leaked })
	return slices.DeleteFunc(found, func(v trace.Violation) bool {
		return v.Advice || explainedRefusal.forgives(explained && (v.Harm != trace.Lost || displaced))
	})
}
