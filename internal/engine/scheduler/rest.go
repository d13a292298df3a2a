package scheduler

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/seatrial-dev/seatrial/internal/engine/story"
	"github.com/seatrial-dev/seatrial/internal/engine/trace"
)

// rest records the state at rest.
func (r *run) rest() *trace.Rest {
	if r.user.unsettled {
		r.recorder.record(&trace.Entry{Role: trace.Harness, Verb: trace.VerbRest})
	}
	for in := range r.fleet.instances() {
		r.fleet.checkCache(in)
		if err := in.problem(); err != nil && !r.disturbed() {
			r.recorder.fail(err)
		}
	}
	rest := r.snapshot()
	if !rest.Disturbed {
		r.world.checkInvariants(true)
	}
	if r.recorder.rec.Err == nil {
		r.recorder.rec.Rests = append(r.recorder.rec.Rests, rest)
	}
	return rest
}

func (r *run) disturbed() bool { return r.scripted.disturbed() || r.fleet.overlaps() }

// snapshot returns the present state as a rest.
func (r *run) snapshot() *trace.Rest {
	entries := len(r.recorder.rec.History)
	rest := &trace.Rest{
		Steps: r.user.next, At: time.Since(r.began), Disturbed: r.disturbed(), Awaited: r.clock.waitedInFull,
		Objects: maps.Clone(r.world.live), Entries: entries, Probed: entries,
	}
	for in := range r.fleet.instances() {
		for _, log := range in.controllers {
			for _, p := range log.latest {
				if p.Err != nil {
					rest.Failing = append(rest.Failing, p)
				}
				if p.Requeue > 0 {
					rest.Polling = append(rest.Polling, p)
				}
			}
		}
	}
	for _, passes := range [][]*trace.Pass{rest.Failing, rest.Polling} {
		slices.SortFunc(passes, func(a, b *trace.Pass) int {
			return cmp.Or(cmp.Compare(a.Controller, b.Controller), cmp.Compare(a.Request.String(), b.Request.String()))
		})
	}
	if r.cfg.Outside != nil {
		if err := r.consult(func() error { rest.Outside = maps.Clone(r.cfg.Outside()); return nil }); err != nil {
			r.recorder.fail(wrap("Outside", err))
		}
	}
	rest.Ended = !rest.Disturbed && len(r.recorder.rec.Plan.Choices) > 0 && slices.ContainsFunc(r.cfg.Ends, r.reached)
	return rest
}

// reached reports whether the cluster is at one of the scenario's legal ends.
func (r *run) reached(end func(context.Context, story.Env) bool) (is bool) {
	if err := r.consult(func() error { is = end(r.ctx, env{r}); return nil }); err != nil {
		r.recorder.fail(wrap("a legal end", err))
	}
	return is
}

// wouldFail reports whether the request's judge says that the run would break a check if it rested now.
func (r *run) wouldFail() bool {
	if r.req.Fails == nil || r.user.stepping {
		return false
	}
	rest := r.snapshot()
	rest.Final = r.user.next == len(r.user.steps)
	soFar := *r.recorder.rec
	soFar.Rests = append(slices.Clip(soFar.Rests), rest)
	return r.req.Fails(&soFar)
}
