package scheduler

import (
	"bytes"
	"io"
	"net/http"
	"time"

	"github.com/seatrial-dev/seatrial/internal/engine/trace"
	"github.com/seatrial-dev/seatrial/internal/inject"
)

// lateWriteDelay is how long after its timeout a late write is stored. The caller's first retries come sooner.
const lateWriteDelay = time.Second

// storeLater proposes a write whose caller has given up on it. It outlives the instance.
func (t *transport) storeLater(req *http.Request, timedOut *trace.Entry) {
	r, body := t.instance.run, inject.ReadBody(req.GetBody)
	e := &trace.Entry{
		Role: trace.Controller, Actor: timedOut.Actor, Pass: timedOut.Pass, Site: timedOut.Site, Callers: timedOut.Callers,
		Verb: timedOut.Verb, Key: timedOut.Key, Subresource: timedOut.Subresource, Text: "the write that timed out arrives now",
	}
	late := req.Clone(withCause(r.ctx, e, nil))
	late.Body = io.NopCloser(bytes.NewReader(body))
	r.agenda.propose(&action{
		offer: trace.Offer{Point: trace.Point{Name: "late " + e.Verb + " " + r.label(e.Key)}, Class: trace.ClassLateWrite, Lane: "API server"},
		entry: e, notBefore: time.Now().Add(lateWriteDelay),
		take: func(trace.Move) {
			r.busy.Add(1)
			go func() {
				defer r.done()
				resp, err := t.next.RoundTrip(late)
				if err == nil {
					resp.Body.Close()
				}
				t.cluster.catchUp(late.Context(), e.Key)
				r.locked(func() { e.Failure = failureOf(e.Verb, resp, err) })
			}()
		},
	})
}

// landBefore makes a late write land ahead of the next write to its object. Only another
// create may overtake it: undoing a newer write is more than any controller guards against.
func (ag *agenda) landBefore(next *trace.Entry) {
	for _, a := range ag.actions {
		if late := a.entry; a.offer.Class == trace.ClassLateWrite && late.Key == next.Key && (late.Verb != "create" || next.Verb != "create") {
			a.notBefore, a.due, a.urgent = time.Time{}, true, true
		}
	}
}
