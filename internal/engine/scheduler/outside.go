package scheduler

import (
	"fmt"
	"regexp"
	"slices"

	"github.com/seatrial-dev/seatrial/internal/engine/trace"
)

// unreachable fits the errors of a call to a host that has no address, or through a proxy that does not answer.
// It goes by their text, since controllers seldom keep the error itself. No fault of Seatrial's reads like that.
var unreachable = regexp.MustCompile(`proxyconnect tcp|dial (tcp|udp)[46]?: lookup `)

// endAtOutsideCall takes the verdict from a run once it rests with such an error, which is no fault of the controller's.
func endAtOutsideCall(run *trace.Run) {
	for i, rest := range run.Rests {
		for _, p := range rest.Failing {
			if rest.Disturbed || slices.Contains(run.ExpectedErrors, p.Request) ||
				!unreachable.MatchString(p.Err.Error()) {
				continue
			}
			run.Rests, run.History, run.Violation = run.Rests[:i], run.History[:rest.Entries], nil
			run.Noticed = slices.DeleteFunc(run.Noticed, func(v trace.Violation) bool { return v.Entries > rest.Entries })
			run.Err = fmt.Errorf("to reconcile %s, %s %w: %w", p.Request, p.Controller, trace.ErrOutside, p.Err)
			return
		}
	}
}
