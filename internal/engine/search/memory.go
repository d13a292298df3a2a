package search

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/seatrial-dev/seatrial/internal/engine/story"
	"github.com/seatrial-dev/seatrial/internal/engine/trace"
)

// ErrRemembers marks a controller that keeps state from one run to the next.
var ErrRemembers = errors.New("state outlives a run")

// checkForgets repeats the first run. If the controller now leaves out work that it did then, it has kept
// something, and neither a pass nor a failure of a later run means anything.
func (x *Explorer) checkForgets(first *trace.Run) error {
	var missing *trace.Entry
	for range repeats { // randomness of its own may leave work out once, and not every time
		again := x.run(story.Request{Plan: first.Plan, Reference: true, Patience: x.patience, Pause: first.Pause})
		if errors.Is(again.Err, trace.ErrOutlived) {
			return fmt.Errorf("%w: %w", ErrRemembers, again.Err)
		}
		if missing = undone(first, again); missing == nil {
			return nil
		}
	}
	return fmt.Errorf("%w: the first run did %s %s at %s, and the same run now leaves that out. The controller or a fake "+
		"remembers earlier runs, as in a package-level map or a sync.Once. Make that state in Setup if a crash would lose it, "+
		"and otherwise in Reset", ErrRemembers, missing.Verb, missing.Key.Kind, cmp.Or(missing.Site, "an unknown line"))
}

// undone returns the first piece of work in one run of which another has nothing like it, or nil.
func undone(first, other *trace.Run) *trace.Entry {
	works := func(e *trace.Entry) bool {
		return e.Role == trace.Controller && !e.Probing && (len(e.Changes) > 0 || e.Verb == trace.VerbCall)
	}
	done := map[[2]string]bool{}
	for _, e := range other.History {
		if works(e) {
			done[[2]string{e.Verb, e.Key.Kind}] = true
		}
	}
	for _, e := range first.History {
		if works(e) && !done[[2]string{e.Verb, e.Key.Kind}] {
			return e
		}
	}
	return nil
}
