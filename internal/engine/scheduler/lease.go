package scheduler

import (
	"fmt"
	"net/http"
	"time"

	"github.com/seatrial-dev/seatrial/internal/engine/trace"
	"github.com/seatrial-dev/seatrial/internal/inject"
)

// leaseOutage outlasts controller-runtime's default lease of 15 seconds.
const leaseOutage = 30 * time.Second

// renew makes a leader election's call. Those are ordered like all others, but are no part of the history.
func (t *transport) renew(req *http.Request, call inject.Call, e *trace.Entry) (*http.Response, error) {
	in, r := t.instance, t.instance.run
	a := in.callAction(nil, trace.ClassLease, e)
	a.call = call
	if _, err := r.agenda.park(req.Context(), a); err != nil {
		return nil, err
	}
	var move trace.Move
	r.locked(func() {
		if time.Now().Before(in.outageUntil) {
			move = trace.Timeout
		}
	})
	resp, err := t.send(req, call, e, move)
	r.locked(func() {
		if failure := failureOf(e.Verb, resp, err); failure == http.StatusText(http.StatusForbidden) {
			in.problems["its lease"] = errForbidden
		} else if failure == "" && call.Verb&inject.Write != 0 {
			delete(in.problems, "its lease")
			if r.fleet.leaders[e.Key] == nil {
				r.pace.listenAgain()
			}
			r.fleet.leaders[e.Key] = in
		}
	})
	return resp, err
}

func (f *fleet) leads(in *instance) bool {
	for _, leader := range f.leaders {
		if leader == in && time.Now().After(in.outageUntil) {
			return true
		}
	}
	return false
}

func (f *fleet) cutLease(in *instance) {
	in.outageUntil = time.Now().Add(leaseOutage)
	f.recorder.record(&trace.Entry{
		Role: trace.Harness, Actor: in.name, Verb: trace.VerbProcess, Moves: []trace.Move{trace.LoseLease},
		Text: fmt.Sprintf("cannot renew its lease for %v", leaseOutage),
	})
}
