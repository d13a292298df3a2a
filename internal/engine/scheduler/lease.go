package scheduler

import (
	"fmt"
	"net/http"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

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
	if _, err := r.park(req.Context(), a); err != nil {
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
			if r.leaders[e.Key] == nil && r.cfg.RealClock {
				r.stir()
			}
			r.leaders[e.Key] = in
		}
	})
	return resp, err
}

func (r *run) leads(in *instance) bool {
	for _, leader := range r.leaders {
		if leader == in && !r.cfg.RealClock && time.Now().After(in.outageUntil) {
			return true
		}
	}
	return false
}

func (r *run) cutLease(in *instance) {
	in.outageUntil = time.Now().Add(leaseOutage)
	r.record(&trace.Entry{
		Role: trace.Harness, Actor: in.name, Verb: trace.VerbProcess, Moves: []trace.Move{trace.LoseLease},
		Text: fmt.Sprintf("cannot renew its lease for %v", leaseOutage),
	})
}

// expireLeases deletes a dead leader's leases, which spares a real-clock run the wait for them to run out.
func (r *run) expireLeases(in *instance) {
	for key, leader := range r.leaders {
		if leader != in {
			continue
		}
		r.leaders[key] = nil
		r.busy.Add(1)
		go func() {
			defer r.done()
			// If this fails, the lease runs out by itself.
			_ = r.cluster.client.Delete(r.ctx, &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name}})
		}()
	}
}
