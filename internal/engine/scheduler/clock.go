package scheduler

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/seatrial-dev/seatrial/internal/engine/hooks"
	"github.com/seatrial-dev/seatrial/internal/engine/story"
	"github.com/seatrial-dev/seatrial/internal/engine/trace"
)

const (
	// slowTime passes before each reconcile of a slow run. Timestamps count whole seconds.
	slowTime = 1100 * time.Millisecond
	// restartWindow is how long a probing restart is watched. It outlasts a lease.
	restartWindow = 30 * time.Second
	// shortHorizon serves where lease renewals or background polls make each virtual minute costly.
	shortHorizon = time.Minute
	// spinPerObject is what each object adds to the number of actions that may follow each other with
	// no change and no wait.
	spinPerObject   = 50
	informerBackOff = time.Minute
	// maxLagWrites is how many changes a lag allows at full speed.
	maxLagWrites = 8
	// maxBackground is how many idle background calls an impatient run sits through.
	maxBackground = 32
)

// The clock decides how far time runs before the system counts as at rest.
type clock struct {
	*common
	agenda   *agenda
	fleet    *fleet
	recorder *recorder
	scripted *scripted
	user     *user
	world    *world

	// deadline is when the system is at rest, if nothing changes first.
	deadline time.Time
	// lastActivity is the time of the last change, and epoch counts such moments.
	lastActivity time.Time
	epoch        int
	// advanceTo is the earliest end of the next rest.
	advanceTo time.Time
	// waitedInFull is set if, since the last change, a real-clock run has waited as long as any would.
	waitedInFull bool
	// lockedReconciles is set if a mutex stopped the clock while several reconciles were under way.
	lockedReconciles bool
	// spin counts the actions since the last change or wait.
	spin int
	// background counts the calls outside any reconcile since the last change.
	background int
}

// noteActivity notes that something happened, so that rest is a whole horizon away again.
func (ck *clock) noteActivity() {
	ck.epoch++
	ck.spin, ck.background, ck.waitedInFull = 0, 0, false
	ck.lastActivity = time.Now()
	ck.deadline = later(ck.lastActivity.Add(ck.pace.horizon()), ck.advanceTo)
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// lagging reports whether a fault holds something back until a later time.
func (ck *clock) lagging() bool {
	for in := range ck.fleet.instances() {
		if len(in.relisting)+len(in.unwatched) > 0 {
			return true
		}
	}
	now := time.Now()
	return slices.ContainsFunc(ck.agenda.actions,
		func(a *action) bool { return now.Before(a.notBefore) && !a.braked }) || ck.inOutage()
}

// brake slows a loop that lasts only as long as a lag does, such as recreating what the
// collector deletes for an owner that the cache still shows. At full speed it would pass for endless.
func (ck *clock) brake(a *action) {
	if ck.world.lagWrites > maxLagWrites && a.offer.Class == trace.ClassEvent &&
		!a.notBefore.After(time.Now()) && ck.lagging() {
		a.notBefore, a.braked = time.Now().Add(time.Second), true
	}
}

// unbrake frees the braked events once the lag is over.
// They would otherwise be a lag of their own, which no fault explains.
func (ck *clock) unbrake() {
	for _, a := range ck.agenda.actions {
		if a.braked && !ck.lagging() {
			a.notBefore, a.braked = time.Time{}, false
		}
	}
}

// elapse lets the time pass that a took.
func (ck *clock) elapse(a *action) {
	if ck.spin++; ck.spin > ck.pace.maxSpin()+spinPerObject*len(ck.world.live) {
		ck.recorder.violate(trace.Converges, a.entry.Key,
			"the controller loops for ever without changing anything, at %s",
			cmp.Or(a.entry.Site, a.offer.Name))
	}
	if a.offer.Class != trace.ClassCall {
		return
	}
	if a.entry.Pass == nil {
		ck.background++
	}
	ck.pace.afterCall()
}

// pass lets d go by while no action is taken. If others could run meanwhile, a slow
// reference would take another schedule, and its bugs would pass for values that vary.
func (ck *clock) pass(d time.Duration) {
	ck.unlocked(func() {
		ck.pace.sleep(d, nil)
		ck.pace.wait()
	})
}

// sleep lets the clock run until something can happen. It returns false if nothing will.
func (ck *clock) sleep() bool {
	if ck.bubble.Contended() {
		// The holder of the mutex may be waiting for a late reply.
		if i := slices.IndexFunc(ck.agenda.actions,
			func(a *action) bool { return a.offer.Class == trace.ClassHeld && !a.notBefore.IsZero() }); i >= 0 {
			ck.agenda.actions[i].notBefore = time.Time{}
			return true
		}
		ck.lockedReconciles = len(ck.fleet.passes) > 1
		ck.recorder.fail(ck.bubble.Diagnose())
		return false
	}
	now := time.Now()
	until, ok := ck.nextWake(now)
	if !ok {
		return false
	}
	select {
	case <-ck.wake: // from an action that has been taken since
	default:
	}
	ck.unlocked(func() { ck.pace.sleep(until.Sub(now), ck.wake) })
	if time.Now().After(now) {
		ck.spin = 0
	}
	return true
}

// nextWake returns the next moment at which the scheduler has something to do.
func (ck *clock) nextWake(now time.Time) (time.Time, bool) {
	var moments []time.Time
	for _, a := range ck.agenda.actions {
		if !ck.user.blocked(a) {
			moments = append(moments, a.notBefore)
		}
	}
	moments = ck.appendDueTasks(moments, &ck.cluster)
	for _, c := range ck.further {
		moments = ck.appendDueTasks(moments, c)
	}
	moments = ck.pace.appendWakes(moments, now)
	for in := range ck.fleet.instances() {
		if in.stopping() {
			moments = append(moments, in.stopBy)
		}
		// An informer backs off for up to a minute, and a short horizon must not end first.
		if len(in.relisting)+len(in.unwatched) > 0 && !now.Before(ck.deadline) &&
			now.Sub(ck.lastActivity) < informerBackOff {
			moments = append(moments, now.Add(time.Second))
		}
		for _, q := range in.queues {
			moments = q.appendPolls(moments)
		}
	}
	if chatty := len(ck.fleet.leaders) > 0 ||
		ck.background > maxBackground && ck.req.Patience < story.FullPatience; chatty &&
		len(moments) == 0 && !ck.recorder.probing {
		if short := later(later(ck.lastActivity.Add(shortHorizon), ck.advanceTo), now); short.Before(ck.deadline) {
			ck.deadline = short
			if len(ck.fleet.leaders) == 0 {
				ck.recorder.hurry()
			}
			return now, true // idle keys get their last poll
		}
	}
	if now.Before(ck.deadline) {
		moments = append(moments, ck.deadline)
	}
	if len(moments) == 0 {
		return ck.awaitSleepers(now)
	}
	return slices.MinFunc(moments, time.Time.Compare), true
}

// awaitSleepers gives the reconciles and steps that are still under way at the
// deadline a horizon of their own, and then calls them stuck.
func (ck *clock) awaitSleepers(now time.Time) (time.Time, bool) {
	limit := ck.pace.longestWait()
	if ck.user.stepping {
		if end := ck.user.stepBegan.Add(limit); now.Before(end) {
			return end, true
		}
		ck.recorder.fail(ck.user.stepError(errNeverReturns))
	}
	if len(ck.fleet.passes) == 0 || ck.scripted.disturbed() {
		return now, false
	}
	p := slices.MinFunc(slices.Collect(maps.Values(ck.fleet.passes)), func(a, b *pass) int {
		return cmp.Compare(a.serial, b.serial)
	})
	if end := p.began.Add(limit); now.Before(end) {
		return end, true
	}
	site := "an unknown line"
	for _, g := range ck.bubble.Goroutines() {
		if g.ID == p.goroutine {
			site = cmp.Or(g.Site, site)
		}
	}
	if p.unqueued && site == "an unknown line" {
		ck.recorder.fail(hooks.ErrUnobserved)
	}
	ck.neverReturns(p, site)
	return now, false
}

func (ck *clock) neverReturns(p *pass, site string) {
	ck.recorder.violate(trace.Converges, p.Subject.Key, "the reconcile of %s never returns: it is still at %s after %v",
		p.Request, site, time.Since(p.began).Round(time.Second))
}
