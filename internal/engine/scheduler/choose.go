package scheduler

import (
	"slices"
	"time"

	"github.com/seatrial-dev/seatrial/internal/engine/trace"
)

// pick returns the next action and what the strategy does to it, or nil if none can run now.
func (r *run) pick() (*action, trace.Choice) {
	now := time.Now()
	runnable := slices.DeleteFunc(slices.Clone(r.actions), func(a *action) bool { return r.blocked(a) || now.Before(a.notBefore) })
	lanes := make([]string, len(runnable))
	for i, a := range runnable {
		lanes[i] = a.offer.Lane
	}
	var first *action
	for _, a := range runnable {
		a.offer.Rivals = lanes
		c := r.ask(a, !a.due && a.offer.Passed < maxPassed)
		if c.Do != trace.Delay {
			if a.delay > 0 && !a.due {
				a.due, r.rec.Plan.Choices[a.delay-1].Turns = true, a.offer.Passed
			}
			return a, c
		}
		a.offer.Passed++
		if a.delay == 0 {
			r.choose(a, trace.Choice{Do: trace.Delay, For: c.For})
			a.delay, a.notBefore = len(r.rec.Plan.Choices), now.Add(c.For.Duration)
		}
		if first == nil && !now.Before(a.notBefore) {
			first = a
		}
	}
	if first == nil {
		return nil, trace.Choice{}
	}
	if r.cfg.RealClock && first.lingered != r.turn {
		first.lingered, first.notBefore = r.turn, now.Add(linger)
		return nil, trace.Choice{}
	}
	return first, r.ask(first, false)
}

// ask offers a to the strategy. Probes, webhooks and the scenario's own faults run undisturbed.
func (r *run) ask(a *action, mayDelay bool) trace.Choice {
	if r.probing || r.hooksRunning > 0 || r.disturbed() || a.offer.Class == trace.ClassLease {
		return trace.Choice{}
	}
	if r.choices >= maxChoices && a.delay == 0 {
		return trace.Choice{}
	}
	a.offer.Moves = r.moves(a, mayDelay)
	a.offer.Steps, a.offer.Changes = r.next, len(r.timeline)
	if !a.offered {
		a.offered = true
		r.rec.Offers = append(r.rec.Offers, new(a.offer))
	}
	c, ok := r.strategy.Choose(&a.offer)
	if !ok || !slices.Contains(a.offer.Moves, c.Do) {
		return trace.Choice{}
	}
	return c
}

// moves lists what a real cluster could do to a at this moment.
func (r *run) moves(a *action, mayDelay bool) []trace.Move {
	moves := append(make([]trace.Move, 0, len(a.faults)+5), a.faults...)
	if mayDelay {
		moves = append(moves, trace.Delay)
	}
	if a.offer.Class != trace.ClassRest && r.mayRace() {
		moves = append(moves, trace.NextStep)
	}
	if in := a.instance; in != nil {
		moves = append(moves, trace.Crash)
		if r.cfg.OlderView && r.cluster.tasks != nil && len(r.timeline) > 0 {
			moves = append(moves, trace.RestartOlder)
		}
		if r.leads(in) {
			moves = append(moves, trace.LoseLease)
		}
	}
	return slices.DeleteFunc(moves, func(m trace.Move) bool {
		// A write from before the user's change of mind that lands after it, such as a create
		// after the finalizer's clean-up, is legal, but no controller can guard against it.
		return slices.Contains(r.cfg.Without, m) || m == trace.LateWrite && r.racing
	})
}

func (r *run) choose(a *action, c trace.Choice) {
	c.Point = a.offer.Point
	r.choices++
	r.rec.Plan.Choices = append(r.rec.Plan.Choices, c)
}

// take carries out a, or what the choice puts in its place.
func (r *run) take(a *action, c trace.Choice) {
	r.turn++
	if c.Do != "" {
		r.choose(a, trace.Choice{Do: c.Do, Back: c.Back})
		r.stir()
		r.exits = 0
	}
	switch c.Do {
	case trace.NextStep:
		r.step(trace.NextStep)
	case trace.Crash:
		r.crash(a.instance, c.Do, "crashes")
	case trace.RestartOlder:
		r.restartOlder(a.instance, c.Back)
	case trace.LoseLease:
		r.cutLease(a.instance)
	default:
		r.withdraw(a)
		delete(r.standing, standingID{a.instance, a.tie})
		r.recordAction(a, c.Do)
		a.take(c.Do)
	}
}

func (r *run) recordAction(a *action, fault trace.Move) {
	if a.offer.Class == trace.ClassLease {
		return
	}
	if a.offer.Class == trace.ClassList && r.cfg.RealClock {
		r.deadline = later(r.deadline, time.Now().Add(syncTime))
	}
	e := r.record(a.entry)
	if a.wasHeld {
		e.Injected = append(e.Injected, "held")
	}
	if a.delay > 0 {
		e.Moves = append(e.Moves, trace.Delay)
		r.writes = tally{} // a loop that ran while the action was late proves nothing
	}
	if fault != "" {
		e.Moves = append(e.Moves, fault)
	}
}
