package search

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/seatrial-dev/seatrial/internal/engine/story"
	"github.com/seatrial-dev/seatrial/internal/engine/trace"
)

// ErrRemembers marks a controller that keeps state from one run to the next.
var ErrRemembers = errors.New("state outlives a run")

// salts numbers the runs of this process that need UIDs of their own.
var salts atomic.Uint32

// chooseUIDs decides whether each run gets UIDs of its own. A controller may rightly remember an object by its UID for as
// long as its process lives, so they should. But if it makes names out of UIDs, other UIDs give another order, and a
// run would not replay. Then the runs of one seed share their UIDs, unless the controller is seen to remember them.
func (x *Explorer) chooseUIDs(first *trace.Run) {
	if x.salted = true; !x.traits.Exact {
		return
	}
	req := story.Request{Plan: first.Plan, Reference: true, Patience: x.patience}
	if !slices.Equal(created(first), created(x.run(req))) {
		req.Salt = first.Salt
		x.salted = undone(first, x.run(req)) != nil
	}
}

// created returns the keys of the objects that a run created.
func created(run *trace.Run) (keys []trace.Key) {
	for _, e := range run.History {
		for _, c := range e.Changes {
			if c.Old == nil {
				keys = append(keys, c.Key)
			}
		}
	}
	return slices.SortedFunc(slices.Values(keys), trace.Key.Compare)
}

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
	return fmt.Errorf(
		"%w: the first run did %s %s at %s, and the same run now leaves that out. The controller or a fake "+
			"remembers earlier runs, as in a package-level map or a sync.Once. "+
			"Make that state in Setup if a crash would lose it, "+
			"and otherwise in Reset", ErrRemembers, missing.Verb,
		missing.Key.Kind, cmp.Or(missing.Site, "an unknown line"))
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
