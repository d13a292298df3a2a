package bubble

import (
	"context"
	"fmt"
	"runtime/debug"
	"runtime/pprof"
	"strconv"
)

// realRuns numbers the runs on the real clock. The mutex that runs take turns by guards it.
var realRuns int

// RunReal is [Run] without a virtual clock, and so without a watchdog. A label takes
// the bubble's place in telling which goroutines are the run's. Wait must not be called.
func RunReal(opts Options, f func(*Bubble)) error {
	oneAtATime.Lock()
	defer oneAtATime.Unlock()
	realRuns++
	b := &Bubble{opts: opts, labels: []string{"seatrial", opts.Label, realLabel, "real-" + strconv.Itoa(realRuns)}}
	b.id.Store(&b.labels[3])
	defer adoptGlobals(b)()

	done := make(chan error, 1)
	go func() {
		defer func() {
			if r := recover(); r != nil {
				done <- fmt.Errorf("internal error: %v\n%s", r, debug.Stack())
			}
		}()
		pprof.SetGoroutineLabels(pprof.WithLabels(context.Background(), pprof.Labels(b.labels...)))
		f(b)
		done <- nil
	}()
	return <-done
}

const realLabel = "run"
