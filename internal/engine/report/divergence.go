package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/seatrial-dev/seatrial/internal/engine/trace"
	"github.com/seatrial-dev/seatrial/internal/kube/order"
)

// FirstDifference says where another run of the same plan parts from this one, or "" if their histories agree.
// Generated names count as equal, since they may come from the controller's own randomness.
func (f *Failure) FirstDifference(b *trace.Run) string {
	a, stable := f.Run, f.Names.Stable
	summary := func(run *trace.Run, i int) string {
		if i >= len(run.History) {
			return "the end"
		}
		e := run.History[i]
		key := e.Key
		if !stable(key.Name) {
			key.Name = "*"
		}
		return f.name(strings.Join(strings.Fields(fmt.Sprint(e.Actor, " ", e.Verb, " ", key, " ", e.Site)), " "))
	}
	for i := range max(len(a.History), len(b.History)) {
		if x, y := summary(a, i), summary(b, i); x != y {
			return fmt.Sprintf("action %d was %q, and then %q", i+1, x, y)
		}
	}
	return ""
}

// Parting names the first write since the first fault that only one of two runs makes: this one, which failed in
// memory, or one of the same plan on a real cluster. Real clusters order much by chance, so only counts are compared.
func (f *Failure) Parting(other *trace.Run) string {
	failsAt := f.Run.History[max(f.Violations[0].Entries, 1)-1].Steps
	here, there := writesSinceFault(f.Run, failsAt), writesSinceFault(other, failsAt)
	missing, surplus := firstUnmatched(here, there), firstUnmatched(there, here)
	say := func(e *trace.Entry, where, not string) string {
		words := strings.TrimSpace(f.describe(e))
		return fmt.Sprintf("The runs part after step %d: %s, %s does %q at %s, and %s",
			e.Steps, where, f.name(e.Actor), words, e.Site, not)
	}
	switch {
	case missing != nil && (surplus == nil || missing.Steps <= surplus.Steps):
		return say(missing, "in memory", "here it does that less often")
	case surplus != nil:
		return say(surplus, "here", "in memory it does that less often")
	}
	return "The controller makes the same writes as in memory, so the runs differ in what those hold or in what " +
		"the cluster does"
}

// writesSinceFault returns the controller's writes that changed something up to the rest after a step, those to
// status last. How often a status changes depends on timing, so it says the least.
func writesSinceFault(run *trace.Run, lastStep int) []*trace.Entry {
	first := slices.IndexFunc(run.History, func(e *trace.Entry) bool { return len(e.Moves) > 0 || e.Probing })
	writes := slices.DeleteFunc(slices.Clone(run.History[max(first, 0):]), func(e *trace.Entry) bool {
		return e.Role != trace.Controller || e.Steps > lastStep || !e.IsWrite() || len(e.Changes) == 0
	})
	slices.SortStableFunc(writes, func(a, b *trace.Entry) int {
		return cmp.Or(cmp.Compare(a.Steps, b.Steps),
			order.FalseFirst(a.Subresource == "status", b.Subresource == "status"))
	})
	return writes
}

// firstUnmatched returns the first of some writes for which the others have no like left.
func firstUnmatched(writes, others []*trace.Entry) *trace.Entry {
	type like struct {
		steps                   int
		verb, kind, subresource string
	}
	likeOf := func(e *trace.Entry) like { return like{e.Steps, e.Verb, e.Key.Kind, e.Subresource} }
	left := map[like]int{}
	for _, e := range others {
		left[likeOf(e)]++
	}
	for _, e := range writes {
		if left[likeOf(e)]--; left[likeOf(e)] < 0 {
			return e
		}
	}
	return nil
}
