package scheduler

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/seatrial-dev/seatrial/internal/engine/trace"
)

// play takes the scenario from its first rest to its last.
func (r *run) play() {
	if r.cfg.Reset != nil {
		if err := r.consult(func() error { r.cfg.Reset(); return nil }); err != nil {
			r.fail(wrap("Reset", err))
		}
	}
	r.launch()
	r.stir()
	r.unsettled = true
	tempted := -1
	for r.drive() {
		rest, fresh := r.rest(), r.unsettled
		r.unsettled = false
		if fresh && !rest.Disturbed {
			r.probe()
			rest.Probed = len(r.rec.History)
		}
		if fresh && tempted < r.next && !r.over {
			tempted = r.next
			if r.disturbRest() {
				continue
			}
		}
		if r.over {
			return
		}
		if r.next == len(r.steps) {
			// The scenario's own faults stop too before the run ends, and the system must recover.
			if err := r.heal(); err != nil {
				r.fail(err)
			}
			if rest.Final = !rest.Disturbed; rest.Final {
				return
			}
			r.stir()
			r.unsettled = true
			continue
		}
		r.stepAtRest()
	}
}

// drive takes actions until the system is at rest. It returns false if the run ends first.
func (r *run) drive() bool {
	for r.still() {
		if r.mustStep() {
			r.step("")
		} else if a, c := r.pick(); a != nil {
			r.take(a, c)
			r.elapse(a)
		} else if !r.sleep() && !r.resyncBlind() {
			return !r.over
		}
	}
	return false
}

// still waits until every goroutine is blocked, and reports whether the run goes on.
func (r *run) still() bool {
	if r.over {
		return false
	}
	var alive bool
	r.unlocked(func() { alive = r.pace.wait() })
	if !alive || r.over {
		return false
	}
	if r.cfg.Interrupted != nil && r.cfg.Interrupted() != nil {
		r.fail(fmt.Errorf("the operator %w: the user interrupted", ErrBroken))
	}
	r.checkInvariants(false)
	r.thaw()
	r.arrange()
	return !r.over
}

// rest records the state at rest.
func (r *run) rest() *trace.Rest {
	rest := &trace.Rest{Steps: r.next, At: time.Since(r.began), Disturbed: r.disturbed(), Objects: maps.Clone(r.live)}
	if r.unsettled {
		r.record(&trace.Entry{Role: trace.Harness, Verb: trace.VerbRest})
	}
	rest.Entries, rest.Probed = len(r.rec.History), len(r.rec.History)
	for in := range r.instances() {
		for _, q := range in.queues {
			rest.Failing = slices.AppendSeq(rest.Failing, maps.Values(q.failing))
		}
		r.checkCache(in)
		if err := in.problem(); err != nil && !rest.Disturbed {
			r.fail(err)
		}
	}
	slices.SortFunc(rest.Failing, func(a, b *trace.Pass) int {
		return cmp.Or(cmp.Compare(a.Controller, b.Controller), cmp.Compare(a.Request.String(), b.Request.String()))
	})
	if r.cfg.Outside != nil {
		if err := r.consult(func() error { rest.Outside = maps.Clone(r.cfg.Outside()); return nil }); err != nil {
			r.fail(wrap("Outside", err))
		}
	}
	if !rest.Disturbed {
		r.checkInvariants(true)
	}
	if r.rec.Err == nil {
		r.rec.Rests = append(r.rec.Rests, rest)
	}
	return rest
}

// disturbRest lets the strategy break a process at rest, and reports whether it did.
func (r *run) disturbRest() bool {
	for in := range r.instances() {
		a := &action{instance: in, offer: trace.Offer{Point: trace.Point{Name: "rest" + in.suffix}, Class: trace.ClassRest, Lane: in.name}}
		r.name(a)
		c := r.ask(a, false)
		if c.Do == "" {
			continue
		}
		r.take(a, c)
		// A step that lands during the outage is what a crash at rest can expose.
		if c.Do == trace.Crash && r.mayRace() {
			r.step(trace.NextStep)
		}
		r.unsettled = true
		return true
	}
	return false
}

// probe disturbs the system in a way that must change nothing, and lets it settle.
func (r *run) probe() {
	if plan := r.req.Plan; plan.Probe == "" || r.over || r.next == 0 && len(r.steps) > 0 || plan.ProbeAfter != 0 && plan.ProbeAfter != r.next {
		return
	}
	r.probing = true
	defer func() { r.probing = false }()
	e := r.record(&trace.Entry{Role: trace.Harness, Verb: trace.VerbProbe})
	if r.deadline = time.Now(); r.cfg.RealClock {
		r.stir()
	}
	switch r.req.Plan.Probe {
	case trace.ProbeReconcile:
		e.Text = "the same requests are reconciled once more"
		for in := range r.instances() {
			r.rouse(in, false)
		}
	case trace.ProbeRestart:
		e.Text = "the controller restarts"
		if kind := r.req.Plan.SlowList; kind != "" {
			e.Text += ", and its first list of " + kind + " is slow"
		}
		for in := range r.instances() {
			r.kill(in)
		}
		r.deadline = r.deadline.Add(min(restartWindow, r.horizon()))
	}
	r.drive()
}

// resyncBlind gives its periodic resync to a process that never heard of an object that came and
// went, and reports whether there was one. Nothing else could wake it, however it is written.
func (r *run) resyncBlind() bool {
	for in := range r.instances() {
		if in.blind && !r.over {
			in.blind = false
			r.record(&trace.Entry{Role: trace.Harness, Actor: in.name, Verb: trace.VerbProcess, Text: "resyncs, as its relist hid an object's whole life"})
			r.stir()
			r.rouse(in, true)
			return true
		}
	}
	return false
}

// rouse has an instance reconcile its recent requests again, or all. If its queues
// are not ours, it gets an event that changes nothing for each of the user's objects.
func (r *run) rouse(in *instance, all bool) {
	for _, q := range in.queues {
		q.repeat(all)
	}
	if len(in.queues) > 0 {
		return
	}
	var keys []trace.Key
	for _, earlier := range r.rec.History {
		for _, c := range earlier.Changes {
			if earlier.Role == trace.User && r.live[c.Key] != nil && !slices.Contains(keys, c.Key) {
				keys = append(keys, c.Key)
			}
		}
	}
	r.unlocked(func() {
		for _, key := range keys {
			r.cluster.touch(withCause(r.ctx, &trace.Entry{Role: trace.Harness}, nil), key)
		}
	})
}

// checkInvariants checks the user's rules, if anything was written since it last did.
func (r *run) checkInvariants(atRest bool) {
	if !atRest && r.checked == len(r.timeline) {
		return
	}
	r.checked = len(r.timeline)
	for _, inv := range r.cfg.Invariants {
		if inv.AtRest && !atRest {
			continue
		}
		err := r.consult(func() error { return inv.Check(r.ctx, r.cluster.client) })
		if _, broken := errors.AsType[*panicError](err); broken {
			r.fail(wrap("invariant "+inv.Name, err))
		} else if err != nil {
			r.violate(trace.Invariant, trace.Key{}, "%s: %v", inv.Name, err)
		}
	}
}
