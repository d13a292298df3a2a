package checks

import (
	"cmp"
	"maps"
	"slices"

	"github.com/seatrial-dev/seatrial/internal/engine/trace"
)

// Verdict returns the checks that a run breaks first, the most telling one in front.
// With nil references it applies only the checks that hold for any run by itself.
func Verdict(o *Outcome, refs *References, waivers []Waiver) []trace.Violation {
	// The checks that break at a moment of their own, between rests.
	moments := slices.Concat(o.writes, o.Run.Noticed)
	if v := o.Run.Violation; v != nil {
		moments = append(moments, *v)
	}
	moments = Waive(moments, waivers)
	upTo := func(entries int) []trace.Violation {
		return slices.DeleteFunc(slices.Clone(moments), func(v trace.Violation) bool { return v.Entries > entries })
	}

	var before *state
	for _, s := range o.states {
		if s.Disturbed {
			before = nil
			continue
		}
		found := slices.Clone(s.leaks)
		if s.Final { // until then, a later step may be what a finalizer rightly waits for
			found = slices.AppendSeq(found, maps.Values(s.stuck))
		}
		if refs != nil && refs.alike[0].at(s.Steps) != nil {
			found = append(found, refs.compare(before, s)...)
		}
		for i := range found {
			found[i].Entries = s.Entries
		}
		if found = append(Waive(found, waivers), upTo(s.Entries)...); len(found) > 0 {
			return ranked(found)
		}
		if found = Waive(probed(o.Run, s.Rest), waivers); len(found) > 0 {
			return ranked(found)
		}
		before = s
	}
	return ranked(moments)
}

func ranked(found []trace.Violation) []trace.Violation {
	slices.SortStableFunc(found, func(a, b trace.Violation) int {
		return cmp.Or(cmp.Compare(slices.Index(trace.Checks, a.Check), slices.Index(trace.Checks, b.Check)),
			cmp.Compare(a.Entries, b.Entries), a.Key.Compare(b.Key), cmp.Compare(a.Message, b.Message))
	})
	return slices.CompactFunc(found, func(a, b trace.Violation) bool { return a.Check == b.Check && a.Message == b.Message })
}
