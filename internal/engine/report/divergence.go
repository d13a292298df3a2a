package report

import (
	"fmt"
	"strings"

	"github.com/seatrial-dev/seatrial/internal/engine/trace"
	"github.com/seatrial-dev/seatrial/internal/kube/redact"
)

// FirstDifference says where two runs of one plan part, or "" if their histories agree.
// Generated names count as equal, since they may come from the controller's own randomness.
func FirstDifference(a, b *trace.Run, stable func(string) bool) string {
	summary := func(run *trace.Run, i int) string {
		if i >= len(run.History) {
			return "the end"
		}
		e := run.History[i]
		key := e.Key
		if !stable(key.Name) {
			key.Name = "*"
		}
		return redact.Line(strings.Join(strings.Fields(fmt.Sprint(e.Actor, " ", e.Verb, " ", key, " ", e.Site)), " "))
	}
	for i := range max(len(a.History), len(b.History)) {
		if x, y := summary(a, i), summary(b, i); x != y {
			return fmt.Sprintf("action %d was %q, and then %q", i+1, x, y)
		}
	}
	return ""
}
