package report

import (
	"fmt"
	"strings"

	"github.com/seatrial-dev/seatrial/internal/engine/trace"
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
