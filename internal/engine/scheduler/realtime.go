package scheduler

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/seatrial-dev/seatrial/internal/engine/story"
	"github.com/seatrial-dev/seatrial/internal/engine/trace"
	"github.com/seatrial-dev/seatrial/internal/inject"
)

// DefaultRetryWait outlasts the minute after which operators commonly try again.
const DefaultRetryWait = 75 * time.Second

const (
	// realHaste divides the horizon of a real-clock run that a patient one will confirm if it fails.
	realHaste = 12
	// syncTime covers the two polls by which controller-runtime learns that a list has arrived.
	syncTime = 300 * time.Millisecond
	// linger is how long a real-clock run keeps a delayed action back after all else has gone quiet.
	linger = 60 * time.Millisecond
	// recheck is how often a run that waits in full looks whether it still has to.
	recheck = 250 * time.Millisecond
	// busyLimit is how long the scheduler waits for one action before it takes others.
	busyLimit    = 500 * time.Millisecond
	pollInterval = 25 * time.Millisecond
	exitLimit    = 10 * time.Second
)

// A realPace takes a moment of silence for stillness. A wrong guess changes the order of actions, and no verdict.
type realPace struct{ run *run }

func (p realPace) wait() bool {
	r := p.run
	const looks = 3
	for quiet, end := 0, time.Now().Add(busyLimit); quiet < looks && time.Now().Before(end); quiet++ {
		if time.Sleep(r.cluster.latency / looks); r.busy.Load() > 0 {
			quiet = -1
		}
	}
	return true
}

func (p realPace) sleep(d time.Duration, wake <-chan struct{}) {
	r := p.run
	polls := r.cluster.changesUnseen() && wake == r.wake
	if polls {
		d = min(d, pollInterval)
	}
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-wake:
	case <-timer.C:
		if polls {
			r.cluster.catchUp(r.ctx, trace.Key{})
		}
	}
}

func (p realPace) awaitExit(ended <-chan struct{}) { p.sleep(exitLimit, ended) }
func (realPace) stopRetrying()                     {}

func (p realPace) finish(exited <-chan struct{}, closeCluster func()) {
	p.awaitExit(exited)
	closeCluster()
}

// horizon is a safe one only in a patient run, since the others cannot afford that.
func (p realPace) horizon() time.Duration {
	r := p.run
	r.recorder.hurry()
	// Before the first step there is little to wait for but the start, which is awaited by itself.
	if r.req.Patience < story.FullPatience && len(r.user.steps)-r.user.next >= r.req.LongRests ||
		r.user.next == 0 && len(r.user.steps) > 0 && len(r.cfg.Cluster.Objects) == 0 {
		return min(max(r.traits.ShortRest, 2*r.req.Pause), r.cfg.Horizon)
	}
	return r.cfg.Horizon
}

func (p realPace) longestWait() time.Duration {
	return max(cmp.Or(p.run.cfg.StallTimeout, 10*time.Second), p.run.cfg.Horizon)
}

func (realPace) forProcess(ctx context.Context) context.Context { return ctx }

func (realPace) maxSpin() int              { return 2000 }
func (realPace) backOff(int) time.Duration { return 0 }

func (p realPace) lingers(a *action, now time.Time) bool {
	if a.lingered == p.run.agenda.turn {
		return false
	}
	a.lingered, a.notBefore = p.run.agenda.turn, now.Add(linger)
	return true
}

func (p realPace) expect(d time.Duration) {
	p.run.clock.deadline = later(p.run.clock.deadline, time.Now().Add(d))
}
func (p realPace) listenAgain() { p.run.clock.noteActivity() }

func (p realPace) appendWakes(moments []time.Time, now time.Time) []time.Time {
	if tasks := p.run.cluster.tasks; tasks != nil {
		if due, ok := tasks.NextDue(); ok && due.Sub(now) < exitLimit {
			moments = append(moments, due)
		}
	}
	if p.awaited(now) {
		return append(moments, now.Add(pollInterval))
	}
	if moments = p.appendWorkCheck(moments, now); len(moments) == 0 && !now.Before(p.run.clock.deadline) {
		p.waitInFull(now)
	}
	return moments
}

// awaited reports whether the run is silent only because something slow is under
// way: a call, a process's start, a relist, an election, or the deletion of a namespace.
func (p realPace) awaited(now time.Time) bool {
	r, limit := p.run, p.longestWait()
	slow := r.busy.Load() > 0 || r.user.next < len(r.user.steps) && r.world.hasWebhooks() && !r.fleet.servesWebhooks()
	for in := range r.fleet.instances() {
		if lack := p.lacks(in); lack != "" {
			if now.Sub(in.began) > limit {
				r.recorder.fail(fmt.Errorf("%s %w: it %s within %v of its start; if it is only slow, "+
					"raise --start-timeout (StallTimeout in a Go scenario)", in.name, trace.ErrNotStarted, lack, limit))
			}
			r.clock.lastActivity = now // what every run waits for is no pause to allow for
			return true
		}
		slow = slow || len(in.relisting)+len(in.unwatched) > 0
	}
	for _, leader := range r.fleet.leaders {
		slow = slow || leader == nil
	}
	for key, obj := range r.world.live {
		slow = slow || key.Kind == "Namespace" && obj.GetDeletionTimestamp() != nil && r.cluster.changesUnseen()
	}
	return slow && now.Sub(r.clock.lastActivity) < limit
}

// lacks says what an instance has yet to do before its silence means anything, or "".
// An operator may check its rights or take a lease, and watch its own kinds only much later.
func (p realPace) lacks(in *instance) string {
	if !in.connected.Load() {
		return "never connects, and asked the API server for no resource"
	}
	if in.scheme != nil || len(p.run.fleet.places) > 1 {
		// A manager's start can be seen, and of several processes one may have other work.
		return ""
	}
	kind, began := "", in.began.Sub(p.run.began)
	for _, e := range p.run.recorder.rec.History {
		switch {
		case e.Key.Kind == "" || inject.IsBuiltinGroup(e.Key.Group) || e.Key.Kind == "CustomResourceDefinition":
		case e.Role == trace.User:
			kind = e.Key.Kind
		case e.At >= began && (e.Verb == "list" || e.Verb == "watch") && e.Actor == in.name:
			return ""
		}
	}
	if kind == "" {
		return ""
	}
	return "did not list or watch " + kind + ", or any other custom kind,"
}

// waitInFull puts a rest off a little, if the run is to wait in full there and has not yet done so.
func (p realPace) waitInFull(now time.Time) {
	r := p.run
	if r.scripted.disturbed() || r.recorder.probing {
		return
	}
	fails := r.wouldFail()
	if !fails && !slices.Contains(r.req.Awaits, r.user.next) {
		return
	}
	end := r.clock.lastActivity.Add(r.cfg.Horizon)
	if setback := trace.LastSetback(r.recorder.rec.History); setback != nil && r.fleet.mayRequeue() {
		end = later(end, r.began.Add(setback.At+cmp.Or(r.cfg.RetryWait, DefaultRetryWait)))
	}
	if r.clock.waitedInFull = !now.Before(end); !r.clock.waitedInFull {
		p.expect(min(end.Sub(now), recheck)) // a queue's timer fires only before the deadline
	} else if fails && len(r.recorder.rec.Plan.Choices) > 0 {
		// Further faults would only have to be shrunk away. The search gives them a run of their own.
		r.req.Strategy = trace.Follow(nil)
	}
}

// died deletes a dead leader's leases, which spares a real-clock run the wait for them to run out.
func (p realPace) died(in *instance) {
	r := p.run
	for key, leader := range r.fleet.leaders {
		if leader != in {
			continue
		}
		r.fleet.leaders[key] = nil
		r.busy.Add(1)
		go func() {
			defer r.done()
			// If this fails, the lease runs out by itself.
			_ = r.clusterOf(key).client.Delete(r.ctx,
				&coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name}})
		}()
	}
}
