package scheduler

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/seatrial-dev/seatrial/internal/engine/trace"
)

// play takes the scenario from its first rest to its last.
func (r *run) play() {
	if r.cfg.Reset != nil {
		if err := r.consult(func() error { r.cfg.Reset(); return nil }); err != nil {
			r.recorder.fail(wrap("Reset", err))
		}
	}
	r.fleet.launch()
	r.clock.noteActivity()
	r.user.unsettled = true
	disturbedBefore := -1
	for r.drive() {
		rest, fresh := r.rest(), r.user.unsettled
		r.user.unsettled = false
		if rest.Ended {
			return
		}
		if fresh && !rest.Disturbed {
			r.probe()
			rest.Probed = len(r.recorder.rec.History)
		}
		if fresh && disturbedBefore < r.user.next && !r.recorder.over {
			disturbedBefore = r.user.next
			if r.disturbRest() {
				continue
			}
		}
		if r.recorder.over {
			return
		}
		if r.user.next == len(r.user.steps) {
			// The scenario's own faults stop too before the run ends, and the system must recover.
			if err := r.scripted.heal(); err != nil {
				r.recorder.fail(err)
			}
			if rest.Final = !rest.Disturbed; rest.Final || r.fleet.overlaps() { // no step is left to end an overlap
				return
			}
			r.clock.noteActivity()
			r.user.unsettled = true
			continue
		}
		r.user.stepAtRest()
	}
}

// drive takes actions until the system is at rest. It returns false if the run ends first.
func (r *run) drive() bool {
	for r.still() {
		if r.user.mustStep() {
			r.user.step("")
		} else if a, c := r.chooser.pick(); a != nil {
			r.chooser.take(a, c)
			r.clock.elapse(a)
		} else if !r.clock.sleep() && !r.resyncBlind() {
			return !r.recorder.over
		}
	}
	return false
}

// still waits until every goroutine is blocked, and reports whether the run goes on.
func (r *run) still() bool {
	if r.recorder.over {
		return false
	}
	var alive bool
	for woken := true; woken; woken = r.fleet.tend() {
		if r.unlocked(func() { alive = r.pace.wait() }); !alive || r.recorder.over {
			return false
		}
	}
	if r.cfg.Interrupted != nil && r.cfg.Interrupted() != nil {
		r.recorder.fail(fmt.Errorf("the operator %w: the user interrupted", trace.ErrBroken))
	}
	r.world.checkInvariants(false)
	r.user.thaw()
	r.agenda.arrange()
	return !r.recorder.over
}

// disturbRest lets the strategy break a process at rest, and reports whether it did.
func (r *run) disturbRest() bool {
	for in := range r.fleet.instances() {
		a := &action{
			instance: in, offer: trace.Offer{
				Point: trace.Point{Name: "rest" + in.suffix}, Class: trace.ClassRest, Lane: in.name,
			},
		}
		r.agenda.name(a)
		c := r.chooser.ask(a, false)
		if c.Do == "" {
			continue
		}
		r.chooser.take(a, c)
		// A step that lands during the outage is what a crash at rest can expose.
		if c.Do == trace.Crash && r.user.mayRace() {
			r.user.step(trace.NextStep)
		}
		r.user.unsettled = true
		return true
	}
	return false
}

// probe disturbs the system in a way that must change nothing, and lets it settle.
func (r *run) probe() {
	if plan := r.req.Plan; plan.Probe == "" || r.recorder.over || r.user.next == 0 && len(r.user.steps) > 0 ||
		plan.ProbeAfter != 0 && plan.ProbeAfter != r.user.next {
		return
	}
	r.recorder.probing = true
	defer func() { r.recorder.probing = false }()
	e := r.recorder.record(&trace.Entry{Role: trace.Harness, Verb: trace.VerbProbe})
	r.clock.deadline = time.Now()
	r.pace.listenAgain()
	switch r.req.Plan.Probe {
	case trace.ProbeReconcile:
		e.Text = "the same requests are reconciled once more"
		for in := range r.fleet.instances() {
			r.reconcileAgain(in, false)
		}
	case trace.ProbeRestart:
		e.Text = "the controller restarts"
		if kind := r.req.Plan.SlowList; kind != "" {
			e.Text += ", and its first list of " + kind + " is slow"
		}
		for in := range r.fleet.instances() {
			r.fleet.kill(in)
		}
		r.clock.deadline = r.clock.deadline.Add(min(restartWindow, r.pace.horizon()))
	}
	r.drive()
}

// resyncBlind gives its periodic resync to a process that never heard of an object that came and
// went, and reports whether there was one. Nothing else could wake it, however it is written.
func (r *run) resyncBlind() bool {
	for in := range r.fleet.instances() {
		if in.blind && !r.recorder.over {
			in.blind = false
			r.recorder.record(&trace.Entry{
				Role: trace.Harness, Actor: in.name, Verb: trace.VerbProcess,
				Text: "resyncs, as its relist hid an object's whole life",
			})
			r.clock.noteActivity()
			r.reconcileAgain(in, true)
			return true
		}
	}
	return false
}

// reconcileAgain has an instance reconcile its recent requests again, or all. If its queues
// are not ours, it gets an event that changes nothing for each of the user's objects.
func (r *run) reconcileAgain(in *instance, all bool) {
	for _, q := range in.queues {
		q.repeat(all)
	}
	if len(in.queues) > 0 && len(in.queues) == len(in.controllers) {
		return
	}
	var keys []trace.Key
	for _, earlier := range r.recorder.rec.History {
		for _, c := range earlier.Changes {
			if earlier.Role == trace.User && r.world.live[c.Key] != nil && !slices.Contains(keys, c.Key) {
				keys = append(keys, c.Key)
			}
		}
	}
	r.unlocked(func() {
		for _, key := range keys {
			r.clusterOf(key).touch(withCause(r.ctx, &trace.Entry{Role: trace.Harness}, nil), key)
		}
	})
}

// checkInvariants checks the user's rules, if anything was written since it last did.
func (w *world) checkInvariants(atRest bool) {
	if !atRest && w.checked == len(w.timeline) {
		return
	}
	w.checked = len(w.timeline)
	for _, inv := range w.cfg.Invariants {
		if inv.AtRest && !atRest {
			continue
		}
		err := w.consult(func() error {
			reader, err := w.user.run.readerFor(inv)
			if err != nil {
				return err
			}
			return inv.Check(w.ctx, reader)
		})
		if _, broken := errors.AsType[*panicError](err); broken {
			w.recorder.fail(wrap("invariant "+inv.Name, err))
		} else if err != nil {
			w.recorder.violate(trace.Invariant, trace.Key{}, "%s: %v", inv.Name, err).Rule = inv.Name
		}
	}
}
