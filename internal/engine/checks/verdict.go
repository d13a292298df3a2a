package checks

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/seatrial-dev/seatrial/internal/engine/trace"
	"github.com/seatrial-dev/seatrial/internal/kube/order"
)

// A Filter drops the violations that are waived, or known already.
type Filter func([]trace.Violation) []trace.Violation

// Verdict returns the checks that a run breaks, the most telling one in front, and then any advice.
// With nil references it applies only the checks that hold for any run by itself.
//
// What a fault has broken taints all that follows, so a run with choices is judged only up to its first failing rest.
func Verdict(o *Outcome, refs *References, keep Filter) []trace.Violation {
	// The checks that break at a moment of their own, between rests.
	moments := slices.Concat(o.writes, o.Run.Noticed)
	if v := o.Run.Violation; v != nil {
		moments = append(moments, *v)
	}
	moments = keep(moments)
	var found []trace.Violation
	// broken takes in what has happened up to a point of the history, and reports whether to stop there.
	broken := func(more []trace.Violation, entries int) bool {
		found = append(found, keep(more)...)
		moments = slices.DeleteFunc(moments, func(v trace.Violation) bool {
			if v.Entries <= entries {
				found = append(found, v)
			}
			return v.Entries <= entries
		})
		return len(o.Run.Plan.Choices) > 0 && Fails(found)
	}

	var before *state
	alone := refs == nil
	renews := func(string, string) bool { return false }
	if refs != nil {
		renews = refs.renews
	}
	for index, s := range o.states {
		if s.Disturbed || legalEnd.forgives(s.Ended) {
			before = nil
			continue
		}
		atRest := slices.Clone(s.broken)
		if len(o.Run.Plan.Choices) == 0 && alone {
			atRest = slices.AppendSeq(atRest, maps.Values(o.uncured(index)))
			atRest = append(atRest, o.disruptions(index)...)
		}
		if s.Final { // until then, a later step may be what a finalizer rightly waits for
			atRest = slices.AppendSeq(atRest, maps.Values(s.stuck))
		}
		if refs != nil && refs.alike[0].at(s.Steps) != nil && !refs.outdone(s) {
			atRest = append(atRest, refs.compare(before, s)...)
		}
		for i := range atRest {
			atRest[i].Entries = s.Entries
		}
		probing := probed(o.Run, s.Rest, renews)
		moved := Fails(probing)
		if brokenReference.forgives(refs != nil && len(refs.broken(s.Steps)) > 0) {
			probing = nil
		}
		if broken(atRest, s.Entries) || broken(probing, s.Entries) {
			return ranked(found)
		}
		if moved { // the run has left the references' path
			refs = nil
		}
		before = s
	}
	return ranked(append(found, moments...))
}

// Fails reports whether any of the violations is more than advice.
func Fails(found []trace.Violation) bool {
	return slices.ContainsFunc(found, func(v trace.Violation) bool { return !v.Advice })
}

func ranked(found []trace.Violation) []trace.Violation {
	slices.SortStableFunc(found, func(a, b trace.Violation) int {
		return cmp.Or(order.FalseFirst(a.Advice, b.Advice), order.FalseFirst(a.Recovers, b.Recovers),
			cmp.Compare(slices.Index(trace.Checks, a.Check), slices.Index(trace.Checks, b.Check)),
			cmp.Compare(slices.Index(trace.Harms, a.Harm), slices.Index(trace.Harms, b.Harm)),
			cmp.Compare(a.Entries, b.Entries), cmp.Compare(harmedAt(a), harmedAt(b)),
			a.Key.Compare(b.Key), cmp.Compare(a.Message, b.Message))
	})
	told := map[string]bool{} // what lasts is seen again at each rest
	return slices.DeleteFunc(found, func(v trace.Violation) bool {
		again := told[v.Message]
		told[v.Message] = true
		return again
	})
}

// Compares reports whether a check judges a run by what the references did.
func Compares(check trace.Check) bool {
	return check == trace.SameOutcome || check == trace.NoDuplicates || check == trace.NoWrongDelete
}

// harmedAt is when the harm was done. Of several that are alike, the first is the nearest to the cause.
func harmedAt(v trace.Violation) time.Duration {
	if v.Culprit == nil {
		return 0
	}
	return v.Culprit.At
}
