package scheduler

import (
	"slices"
	"time"

	"github.com/seatrial-dev/seatrial/internal/engine/trace"
)

// The chooser offers actions to the strategy, and carries out what it chooses.
type chooser struct {
	*common
	agenda   *agenda
	clock    *clock
	fleet    *fleet
	recorder *recorder
	scripted *scripted
	user     *user
	world    *world

	// choices counts the strategy's choices since the last user step.
	choices int
}

// pick returns the next action and what the strategy does to it, or nil if none can run now.
func (ch *chooser) pick() (*action, trace.Choice) {
	now := time.Now()
	runnable := slices.DeleteFunc(slices.Clone(ch.agenda.actions), func(a *action) bool {
		return ch.user.blocked(a) || now.Before(a.notBefore)
	})
	lanes := make([]string, len(runnable))
	for i, a := range runnable {
		lanes[i] = a.offer.Lane
	}
	var first *action
	for _, a := range runnable {
		a.offer.Rivals = lanes
		c := ch.ask(a, !a.due && a.offer.Passed < maxPassed)
		if c.Do != trace.Delay {
			if a.delay > 0 && !a.due {
				a.due, ch.recorder.rec.Plan.Choices[a.delay-1].Turns = true, a.offer.Passed
			}
			return a, c
		}
		a.offer.Passed++
		if a.delay == 0 {
			ch.choose(a, trace.Choice{Do: trace.Delay, For: c.For})
			a.delay, a.notBefore, a.braked = len(ch.recorder.rec.Plan.Choices), now.Add(c.For.Duration), false
		}
		if first == nil && !now.Before(a.notBefore) {
			first = a
		}
	}
	if first == nil {
		return nil, trace.Choice{}
	}
	if ch.pace.lingers(first, now) {
		return nil, trace.Choice{}
	}
	return first, ch.ask(first, false)
}

// ask offers a to the strategy. Probes, webhooks and the scenario's own faults run undisturbed.
func (ch *chooser) ask(a *action, mayDelay bool) trace.Choice {
	if ch.recorder.probing || ch.fleet.hooksRunning > 0 || ch.scripted.disturbed() ||
		a.offer.Class == trace.ClassLease || a.offer.Class == trace.ClassHeld {
		return trace.Choice{}
	}
	if ch.choices >= maxChoices && a.delay == 0 {
		return trace.Choice{}
	}
	a.offer.Moves = ch.moves(a, mayDelay)
	a.offer.Steps, a.offer.Changes = ch.user.next, len(ch.world.timeline)
	if !a.offered {
		a.offered, a.offer.Entry = true, a.entry
		ch.recorder.rec.Offers = append(ch.recorder.rec.Offers, new(a.offer))
	}
	c, ok := ch.req.Strategy.Choose(&a.offer)
	if !ok || !slices.Contains(a.offer.Moves, c.Do) {
		return trace.Choice{}
	}
	return c
}

// moves lists what a real cluster could do to a at this moment.
func (ch *chooser) moves(a *action, mayDelay bool) []trace.Move {
	moves := append(make([]trace.Move, 0, len(a.faults)+6), a.faults...)
	if mayDelay {
		moves = append(moves, trace.Delay)
	}
	if a.offer.Class != trace.ClassRest && a.offer.Class != trace.ClassDiscovery && ch.user.mayRace() {
		moves = append(moves, trace.NextStep)
	}
	if in := a.instance; in != nil {
		moves = append(moves, trace.Crash)
		if in.process.Setup != nil && !in.stopping() {
			moves = append(moves, trace.Shutdown)
		}
		if ch.cfg.OlderView && len(ch.world.timeline) > 0 {
			moves = append(moves, trace.RestartOlder)
		}
		if ch.fleet.leads(in) {
			moves = append(moves, trace.LoseLease)
		}
	}
	return slices.DeleteFunc(moves, func(m trace.Move) bool {
		// A write from before the user's change of mind that lands after it, such as a create
		// after the finalizer's clean-up, is legal, but no controller can guard against it.
		return m == trace.LateWrite && ch.user.racing || m == trace.WebhookDown && !ch.world.hasWebhooks() ||
			slices.Contains(ch.cfg.Without, m) || slices.Contains(ch.cfg.Without, m.Basic()) ||
			slices.Contains(ch.traits.Lacks, m)
	})
}

func (ch *chooser) choose(a *action, c trace.Choice) {
	c.Point = a.offer.Point
	ch.choices++
	ch.recorder.rec.Plan.Choices = append(ch.recorder.rec.Plan.Choices, c)
}

// take carries out a, or what the choice puts in its place.
func (ch *chooser) take(a *action, c trace.Choice) {
	ch.agenda.turn++
	if c.Do != "" {
		ch.choose(a, trace.Choice{Do: c.Do, Back: c.Back})
		ch.clock.noteActivity()
		ch.fleet.exits = 0
	}
	switch c.Do {
	case trace.NextStep:
		ch.user.step(trace.NextStep)
	case trace.Crash:
		ch.fleet.crash(a.instance, c.Do, "crashes")
	case trace.Shutdown:
		ch.fleet.shutDown(a.instance)
	case trace.RestartOlder:
		ch.fleet.restartOlder(a.instance, c.Back)
	case trace.LoseLease:
		ch.fleet.cutLease(a.instance)
	default:
		ch.agenda.withdraw(a)
		delete(ch.agenda.standing, standingID{a.instance, a.tie})
		ch.recordAction(a, c.Do)
		a.take(c.Do)
	}
}

func (ch *chooser) recordAction(a *action, fault trace.Move) {
	if a.offer.Class == trace.ClassLease {
		return
	}
	if a.offer.Class == trace.ClassList {
		ch.pace.expect(syncTime)
	}
	e := ch.recorder.record(a.entry)
	if a.wasHeld {
		e.Injected = append(e.Injected, "held")
	}
	if a.delay > 0 {
		e.Moves = append(e.Moves, trace.Delay)
		ch.world.writes = tally{} // a loop that ran while the action was late proves nothing
	}
	if fault != "" {
		e.Moves = append(e.Moves, fault)
	}
}
