package bubble

import (
	"cmp"
	"slices"
	"time"

	"github.com/seatrial-dev/seatrial/internal/engine/bubble/stacks"
)

const (
	watchInterval = 100 * time.Millisecond
	lockInterval  = 100 * time.Microsecond
	// libraryPatience multiplies the timeout while only library code is busy:
	// compiling a large schema is slow, but it ends.
	libraryPatience = 12
)

// watch waits for the bubble to end or stall.
func (b *Bubble) watch(done <-chan error) error {
	limit := cmp.Or(b.opts.StallTimeout, 5*time.Second)
	timer := time.NewTimer(0)
	defer timer.Stop()
	var seen uint64
	// Since the last progress: the intervals that have passed, how much of them counts, and how much
	// of that a line of the user's is to blame for.
	var waited, idle, blamed time.Duration
	for {
		interval := watchInterval
		if b.opts.Locks.Load() && waited < watchInterval {
			interval = lockInterval + waited
		}
		before := processTime()
		timer.Reset(interval)
		select {
		case err := <-done:
			return err
		case <-timer.C:
		}
		if now := b.progress.Load(); now != seen {
			seen, waited, idle, blamed = now, 0, 0, 0
			continue
		}
		worked := processTime() - before
		others := stacks.All()[1:]
		own := b.own(slices.Clone(others))
		stall := diagnose(own)
		if stall.locked || b.expectsNudge.Load() {
			b.opts.Locks.Store(true)
			b.nudge()
		}
		spent := charge(interval, worked, countBusy(own), countBusy(others))
		waited, idle = waited+interval, idle+spent
		if stall.site != "" {
			blamed += spent
		}
		if blamed >= limit && stall.site != "" || idle >= limit*libraryPatience {
			b.abandoned.Store(true)
			return diagnose(b.Goroutines()) // with labels this time
		}
	}
}

// charge says how much of an interval without progress counts against a bubble, so that a busy machine
// causes no stall. The process has used the processor for worked, and has allBusy goroutines that want
// it. Of those, ownBusy are the bubble's.
func charge(interval, worked time.Duration, ownBusy, allBusy int) time.Duration {
	switch {
	case ownBusy > 0: // the bubble gets its share, beside parallel tests
		worked = worked * time.Duration(ownBusy) / time.Duration(allBusy)
	case allBusy == 0: // it waits, and nothing in the process is working on an answer
		return interval
	}
	return min(worked, interval)
}

func countBusy(all []Goroutine) (n int) {
	for _, g := range all {
		if g.Busy() {
			n++
		}
	}
	return n
}
