package scheduler

import (
	"context"
	"slices"
	"time"

	"github.com/seatrial-dev/seatrial/internal/engine/trace"
	"github.com/seatrial-dev/seatrial/internal/inject"
)

// lateWriteDelay is how long after its timeout the search has a late write stored.
// The caller's first retries come sooner.
const lateWriteDelay = time.Second

// storeLater puts the late writes of a call on the agenda, whether the search or the scenario's rules make them late.
// They outlive the instance.
func (t *transport) storeLater(timedOut *trace.Entry, chosen bool) inject.Postponer {
	r := t.instance.run
	return func(delay time.Duration, store func(context.Context) error) {
		e := &trace.Entry{
			Role: trace.Controller, Actor: timedOut.Actor, Pass: timedOut.Pass,
			Site: timedOut.Site, Callers: timedOut.Callers,
			Verb: timedOut.Verb, Key: timedOut.Key, Subresource: timedOut.Subresource,
			Late: true, Text: "the write that timed out arrives now",
		}
		take := func(trace.Move) {
			r.busy.Add(1)
			go func() {
				defer r.done()
				ctx := withCause(r.ctx, e, nil)
				err := store(ctx)
				t.cluster.catchUp(ctx, e.Key)
				r.locked(func() { e.Failure = failureOf(e.Verb, nil, err) })
			}()
		}
		r.locked(func() {
			point := trace.Point{Name: "late " + e.Verb + " " + r.label(e.Key)}
			r.agenda.propose(&action{
				offer: trace.Offer{Point: point, Class: trace.ClassLateWrite, Lane: "API server"},
				entry: e, notBefore: time.Now().Add(delay), keepsOrder: chosen, take: take,
			})
		})
	}
}

// landBefore makes a late write that the search chose land ahead of the next write to its object. Only another
// create may overtake it: undoing a newer write is more than any controller guards against.
func (ag *agenda) landBefore(next *trace.Entry) {
	for _, a := range ag.actions {
		if late := a.entry; a.keepsOrder && late.Key == next.Key && (late.Verb != "create" || next.Verb != "create") {
			a.notBefore, a.due, a.urgent = time.Time{}, true, true
		}
	}
}

// awaitsLateWrite reports whether a late write that the search chose has yet to land.
func (ag *agenda) awaitsLateWrite() bool {
	return slices.ContainsFunc(ag.actions, func(a *action) bool { return a.keepsOrder })
}
