package scheduler

import "time"

// Observe gives the run a way to ask whether the process is computing, or waiting for a processor to do so.
// The function is called often, with the run's mutex held.
func (h Host) Observe(computes func() bool) {
	h.instance.run.locked(func() { h.instance.computes = computes })
}

// afterCall takes a call that changes nothing for a sign of work, if the reconciles of some process cannot be seen.
// One that polls is at rest all the same, after a while.
func (p realPace) afterCall() {
	for in := range p.run.fleet.instances() {
		if in.scheme == nil && p.run.clock.background <= maxBackground {
			p.prolongRest(time.Now())
		}
	}
}

// appendWorkCheck looks, in the second half of a short rest, whether a process is silent only because it computes.
// Until then it adds the moment for that.
func (p realPace) appendWorkCheck(moments []time.Time, now time.Time) []time.Time {
	r := p.run
	for in := range r.fleet.instances() {
		if in.computes == nil || !r.clock.deadline.Before(r.clock.lastActivity.Add(r.cfg.Horizon)) {
			continue
		}
		half := r.traits.ShortRest / 2
		if r.clock.deadline.Sub(now) <= half && in.computes() {
			p.prolongRest(now)
		}
		if check := r.clock.deadline.Add(-half); now.Before(check) {
			moments = append(moments, check)
		}
	}
	return moments
}

// prolongRest begins a short rest anew, but never makes it longer than a whole horizon.
func (p realPace) prolongRest(now time.Time) {
	r := p.run
	left := r.clock.lastActivity.Add(r.cfg.Horizon).Sub(now)
	r.clock.deadline = later(r.clock.deadline, now.Add(min(r.traits.ShortRest, left)))
}
