package scheduler

import (
	"cmp"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/seatrial-dev/seatrial/internal/engine/trace"
)

const (
	// callTime passes with each API call.
	callTime = time.Millisecond
	// slowTime passes before each reconcile of a slow run. Timestamps count whole seconds.
	slowTime = 1100 * time.Millisecond
	// restartWindow is how long a probing restart is watched. It outlasts a lease.
	restartWindow = 30 * time.Second
	// shortHorizon serves where lease renewals or background polls make each virtual minute costly.
	shortHorizon = time.Minute
	// maxSpin is how many actions may follow each other with no change and no wait. Each object adds spinPerObject.
	maxSpin       = 20_000
	spinPerObject = 50
	// maxLagWrites is how many changes a lag allows at full speed.
	maxLagWrites = 8
	// maxBackground is how many idle background calls an impatient run sits through.
	maxBackground = 32
)

// The clock decides how far time runs before the system counts as at rest.
type clock struct {
	// deadline is when the system is at rest, if nothing changes first.
	deadline time.Time
	// stirred is the time of the last change, and epoch counts such moments.
	stirred time.Time
	epoch   int
	// advanceTo is the earliest end of the next rest.
	advanceTo      time.Time
	requeueAwaited bool
	// spin counts the actions since the last change or wait.
	spin int
	// background counts the calls outside any reconcile since the last change.
	background int
	// busy counts the calls, tasks and steps under way, which a real clock cannot see otherwise.
	busy atomic.Int32
}

// stir notes that something happened, so that rest is a whole horizon away again.
func (r *run) stir() {
	r.epoch++
	r.spin, r.background = 0, 0
	r.stirred = time.Now()
	r.deadline = later(r.stirred.Add(r.horizon()), r.advanceTo)
}

// horizon is how long nothing must change. On a real clock only a patient run can afford a safe one.
func (r *run) horizon() time.Duration {
	if !r.cfg.RealClock {
		return r.cfg.Horizon
	}
	// Before the first step there is little to wait for but the start, which is awaited by itself.
	if r.hurry(); r.req.Patience < FullPatience || r.next == 0 && len(r.steps) > 0 && len(r.cfg.Cluster.Objects) == 0 {
		return min(max(r.cfg.Horizon/realHaste, 2*r.req.Pause), r.cfg.Horizon)
	}
	return r.cfg.Horizon
}

// hurry notes that a run of full patience might have waited longer.
func (r *run) hurry() { r.rec.Hurried = r.rec.Hurried || r.req.Patience < FullPatience }

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// lagging reports whether a fault holds something back until a later time.
func (r *run) lagging() bool {
	for in := range r.instances() {
		if len(in.relisting) > 0 {
			return true
		}
	}
	now := time.Now()
	return slices.ContainsFunc(r.actions, func(a *action) bool { return now.Before(a.notBefore) && !a.braked })
}

// brake slows a loop that lasts only as long as a lag does, such as recreating what the
// collector deletes for an owner that the cache still shows. At full speed it would pass for endless.
func (r *run) brake(a *action) {
	if r.lagWrites > maxLagWrites && a.offer.Class == trace.ClassEvent && !a.notBefore.After(time.Now()) && r.lagging() {
		a.notBefore, a.braked = time.Now().Add(time.Second), true
	}
}

// elapse lets the time pass that a took.
func (r *run) elapse(a *action) {
	limit := maxSpin
	if r.cfg.RealClock {
		limit /= 10
	}
	if r.spin++; r.spin > limit+spinPerObject*len(r.live) {
		r.violate(trace.Converges, a.entry.Key, "the controller loops for ever without changing anything, at %s",
			cmp.Or(a.entry.Site, a.offer.Name))
	}
	if a.offer.Class != trace.ClassCall {
		return
	}
	if a.entry.Pass == nil {
		r.background++
	}
	if !r.bubble.Contended() && !r.cfg.RealClock {
		r.unlocked(func() { r.pace.sleep(callTime, nil) })
	}
}

// pass lets d go by while no action is taken. If others could run meanwhile, a slow
// reference would take another schedule, and its bugs would pass for values that vary.
func (r *run) pass(d time.Duration) {
	r.unlocked(func() {
		r.pace.sleep(d, nil)
		r.pace.wait()
	})
}

// sleep lets the clock run until something can happen. It returns false if nothing will.
func (r *run) sleep() bool {
	if r.bubble.Contended() {
		r.fail(r.bubble.Diagnose())
		return false
	}
	now := time.Now()
	until, ok := r.nextWake(now)
	if !ok {
		return false
	}
	select {
	case <-r.wake: // from an action that has been taken since
	default:
	}
	r.unlocked(func() { r.pace.sleep(until.Sub(now), r.wake) })
	if time.Now().After(now) {
		r.spin = 0
	}
	return true
}

// nextWake returns the next moment at which the scheduler has something to do.
func (r *run) nextWake(now time.Time) (time.Time, bool) {
	var moments []time.Time
	for _, a := range r.actions {
		if !r.blocked(a) {
			moments = append(moments, a.notBefore)
		}
	}
	if tasks := r.cluster.tasks; tasks != nil {
		if due, ok := tasks.NextDue(); ok && (!due.After(r.deadline) || r.cfg.RealClock && due.Sub(now) < exitLimit) {
			moments = append(moments, due)
		}
	}
	if r.cfg.RealClock && r.awaited(now) {
		moments = append(moments, now.Add(pollInterval))
	}
	for in := range r.instances() {
		for _, q := range in.queues {
			moments = q.appendPolls(moments)
		}
	}
	if chatty := len(r.leaders) > 0 || r.background > maxBackground && r.req.Patience < FullPatience; chatty && len(moments) == 0 && !r.probing {
		if short := later(later(r.stirred.Add(shortHorizon), r.advanceTo), now); short.Before(r.deadline) {
			r.deadline = short
			if len(r.leaders) == 0 {
				r.hurry()
			}
			return now, true // idle keys get their last poll
		}
	}
	if len(moments) == 0 && !now.Before(r.deadline) && r.next > 0 && r.next == r.req.AwaitRequeue && !r.requeueAwaited && r.mayRequeue() {
		r.deadline, r.requeueAwaited = now.Add(longRequeue), true // the next change brings the deadline back
		return now, true
	}
	if now.Before(r.deadline) {
		moments = append(moments, r.deadline)
	}
	if len(moments) == 0 {
		return r.awaitSleepers(now)
	}
	return slices.MinFunc(moments, time.Time.Compare), true
}

// awaitSleepers gives the reconciles and steps that are still under way at the
// deadline a horizon of their own, and then calls them stuck.
func (r *run) awaitSleepers(now time.Time) (time.Time, bool) {
	limit := max(r.cfg.Horizon, time.Hour)
	if r.cfg.RealClock {
		limit = r.realLimit()
	}
	if r.stepping {
		if end := r.stepBegan.Add(limit); now.Before(end) {
			return end, true
		}
		r.fail(r.stepError(errNeverReturns))
	}
	if len(r.passes) == 0 || r.disturbed() {
		return now, false
	}
	p := slices.MinFunc(slices.Collect(maps.Values(r.passes)), func(a, b *pass) int { return cmp.Compare(a.serial, b.serial) })
	if end := p.began.Add(limit); now.Before(end) {
		return end, true
	}
	site := "an unknown line"
	for _, g := range r.bubble.Goroutines() {
		if g.ID == p.goroutine {
			site = cmp.Or(g.Site, site)
		}
	}
	r.neverReturns(p, site)
	return now, false
}

func (r *run) neverReturns(p *pass, site string) {
	r.violate(trace.Converges, p.Subject.Key, "the reconcile of %s never returns: it is still at %s after %v",
		p.Request, site, time.Since(p.began).Round(time.Second))
}
