package scheduler

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/seatrial-dev/seatrial/internal/engine/bubble"
	"github.com/seatrial-dev/seatrial/internal/engine/trace"
)

// A pace is how the scheduler waits. Its methods are called without the run's mutex.
type pace interface {
	// wait returns once the last action has had its effects. It returns false if the run has been given up.
	wait() bool
	// sleep lets d pass, or less if wake is ready first. It may return early.
	sleep(d time.Duration, wake <-chan struct{})
	// finish closes the cluster and lets the dead instances end, which closes exited.
	finish(exited <-chan struct{}, closeCluster func())
}

type virtualPace struct{ *bubble.Bubble }

func (p virtualPace) wait() bool                                  { return p.Wait() }
func (p virtualPace) sleep(d time.Duration, wake <-chan struct{}) { p.Sleep(d, wake) }

func (p virtualPace) finish(exited <-chan struct{}, closeCluster func()) {
	p.Wait()
	closeCluster()
	p.Sleep(time.Minute, exited)
	p.Sleep(time.Minute, nil) // for goroutines that end after a back-off
}

const (
	// realHaste divides the horizon of a real-clock run that a patient one will confirm if it fails.
	realHaste = 12
	// syncTime covers the two polls by which controller-runtime learns that a list has arrived.
	syncTime = 300 * time.Millisecond
	// linger is how long a real-clock run keeps a delayed action back after all else has gone quiet.
	linger = 60 * time.Millisecond
	// longRequeue outlasts the minute after which operators commonly try again.
	longRequeue = 75 * time.Second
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
	remote := p.run.cluster.tasks == nil && wake == p.run.wake
	if remote {
		d = min(d, pollInterval)
	}
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-wake:
	case <-timer.C:
		if remote {
			p.run.cluster.catchUp(p.run.ctx, trace.Key{})
		}
	}
}

func (p realPace) finish(exited <-chan struct{}, closeCluster func()) {
	p.sleep(exitLimit, exited)
	closeCluster()
}

// done ends what r.busy counted.
func (r *run) done() { r.busy.Add(-1) }

// realLimit is how long a real-clock run waits for something that must come.
func (r *run) realLimit() time.Duration {
	return max(cmp.Or(r.cfg.StallTimeout, 10*time.Second), r.cfg.Horizon)
}

// awaited reports whether a real-clock run is silent only because something slow is under
// way: a call, a process's start, a relist, an election, or the deletion of a namespace.
func (r *run) awaited(now time.Time) bool {
	slow := r.busy.Load() > 0 || r.next < len(r.steps) && r.hasWebhooks() && !r.servesWebhooks()
	for in := range r.instances() {
		if !in.connected.Load() {
			if now.Sub(in.began) > r.realLimit() {
				r.fail(fmt.Errorf("%s %w: it never connects, and asked the API server for no resource within %v", in.name, ErrBroken, r.realLimit()))
			}
			return true
		}
		slow = slow || len(in.relisting) > 0
	}
	for _, leader := range r.leaders {
		slow = slow || leader == nil
	}
	for key, obj := range r.live {
		slow = slow || key.Kind == "Namespace" && obj.GetDeletionTimestamp() != nil && r.cluster.tasks == nil
	}
	return slow && now.Sub(r.stirred) < r.realLimit()
}

// mayRequeue reports whether some process has a timer running, or could have one that we cannot see.
func (r *run) mayRequeue() bool {
	for in := range r.instances() {
		if len(in.queues) == 0 || slices.ContainsFunc(in.queues, func(q *queue) bool { return len(q.items) > 0 }) {
			return true
		}
	}
	return false
}
