package scheduler

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/seatrial-dev/seatrial/internal/engine/callsite"
	"github.com/seatrial-dev/seatrial/internal/engine/trace"
	"github.com/seatrial-dev/seatrial/internal/kube/plural"
)

// exited handles the return of a process's main function.
func (f *fleet) exited(in *instance, err error) {
	if in.dead.Load() || err == nil && in.process.Start != nil { // a Start may leave its work to goroutines
		return
	}
	if in.stopping() {
		f.crash(in, "", "has shut down")
		f.signal()
		return
	}
	if _, ok := errors.AsType[*panicError](err); ok {
		f.recorder.panicked(trace.Key{}, err)
		return
	}
	if problem := in.problem(); problem != nil {
		err = problem
	}
	f.exits++
	switch {
	case f.exits <= maxExits || f.scripted.disturbed() || f.inOutage():
	case len(f.recorder.rec.Plan.Choices) == 0:
		f.recorder.fail(fmt.Errorf("%s %w: it keeps exiting: %w", in.name, trace.ErrBroken, err))
	default:
		f.recorder.violate(trace.Converges, trace.Key{}, "%s keeps exiting: %v", in.name, err)
	}
	f.crash(in, "", fmt.Sprint("exits: ", err))
	in.restartAt = time.Now().Add(f.pace.backOff(f.exits))
	f.signal()
}

func (f *fleet) crash(in *instance, move trace.Move, text string) {
	e := f.recorder.record(&trace.Entry{Role: trace.Harness, Actor: in.name, Verb: trace.VerbProcess, Text: text})
	if move != "" {
		e.Moves = []trace.Move{move}
	}
	f.checkCache(in)
	f.kill(in)
}

// kill fences an instance, so that nothing more of its reaches the cluster, and ends its context.
func (f *fleet) kill(in *instance) {
	if in == nil || in.dead.Swap(true) {
		return
	}
	in.instance, f.killedOn = nil, f.agenda.turn+1
	f.agenda.actions = slices.DeleteFunc(f.agenda.actions, func(a *action) bool {
		if a.instance == in && a.drop != nil {
			a.drop()
		}
		return a.instance == in
	})
	maps.DeleteFunc(f.passes, func(_ uint64, p *pass) bool { return p.instance == in })
	// A manager stops its runnables one group after another. One that needs the process's context to wake it,
	// and then finds its own still alive, would wait for ever, and keep the whole run in memory.
	in.endLife()
	in.cancel()
	if !f.recorder.over {
		f.pace.died(in)
	}
}

// refuse answers a call from a dead instance. One that retries without end loses its goroutine.
func (in *instance) refuse() error {
	if now := running.Load(); now != nil && now != in.run && in.run.traits.Exact { // no goroutine of such a run outlives it
		err := fmt.Errorf("the code at %s %w. Make clients in Setup, at each start, "+
			"and keep them in no package-level variable or sync.Once",
			cmp.Or(callsite.Here(), "an unknown line"), trace.ErrOutlived)
		now.locked(func() { now.recorder.fail(err) })
		return errCrashed
	}
	if in.refused.Add(1) > 1000 {
		in.run.pace.stopRetrying()
	}
	return errCrashed
}

func (f *fleet) restartOlder(in *instance, back int) {
	back = min(max(back, 1), len(f.world.timeline))
	in.nextView = f.world.timeline[len(f.world.timeline)-back]
	f.crash(in, trace.RestartOlder,
		"crashes, and will list from an API server that is "+plural.Count(back, "change")+" behind")
}

// gracePeriod is how long the kubelet lets a Pod shut down, by default.
const gracePeriod = 30 * time.Second

// shutDown ends an instance's context, as SIGTERM does. Whatever it writes with another context still lands.
func (f *fleet) shutDown(in *instance) {
	f.recorder.record(&trace.Entry{
		Role: trace.Harness, Actor: in.name, Verb: trace.VerbProcess,
		Text: "is told to shut down", Moves: []trace.Move{trace.Shutdown},
	})
	in.stopBy = time.Now().Add(gracePeriod)
	in.cancel()
}

func (in *instance) stopping() bool { return !in.stopBy.IsZero() }

// panicked ends the run at a panic of a living instance.
// One that is shutting down only ends sooner, and a dead one has ended.
func (in *instance) panicked(key trace.Key, err error) {
	switch r := in.run; {
	case in.dead.Load():
	case in.stopping():
		r.fleet.crash(in, "", "panics as it shuts down")
		r.signal()
	default:
		r.recorder.panicked(key, err)
	}
}

// libraryRecovered is told of panics in webhooks and plain workers, and cannot tell whose they are. It blames
// no one for a panic at the moment of a crash, which is how code reacts to a context that a real crash would not end.
func (r *run) libraryRecovered(value any) {
	err := &panicError{value: value, callers: callsite.Callers()}
	r.locked(func() {
		ending := r.fleet.killedOn == r.agenda.turn+1
		for in := range r.fleet.instances() {
			ending = ending || in.stopping()
		}
		if !ending {
			r.recorder.panicked(r.recorder.last().Key, err)
		}
	})
}
