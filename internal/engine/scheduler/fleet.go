package scheduler

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"

	"github.com/seatrial-dev/seatrial/internal/backend"
	"github.com/seatrial-dev/seatrial/internal/engine/ambient"
	"github.com/seatrial-dev/seatrial/internal/engine/bubble"
	"github.com/seatrial-dev/seatrial/internal/engine/trace"
	"github.com/seatrial-dev/seatrial/internal/inject"
)

const (
	// maxExits is how often a process may exit by itself after one disturbance.
	maxExits = 3
	// olderViewLag is how long a cache that restarted in the past stays there.
	olderViewLag = 3 * time.Second
)

// The fleet is the processes under test.
type fleet struct {
	*common
	agenda   *agenda
	clock    *clock
	recorder *recorder
	run      *run
	scripted *scripted
	user     *user
	world    *world

	places []*place
	// leaders holds the instance that last wrote each lease.
	leaders map[trace.Key]*instance
	// passes holds the reconciles under way, by goroutine.
	passes       map[uint64]*pass
	exits        int
	hooksRunning int
	// killedOn is 1 more than the turn on which an instance was last killed.
	killedOn int
	running  sync.WaitGroup
}

// A place is one replica of a process, which outlives its instances.
type place struct {
	process *Process
	name    string
	// suffix tells its actions from those of other places. It is "" for a lone main process.
	suffix    string
	instance  *instance // nil while it is down
	restartAt time.Time
	// ended is closed once the last instance's main function has returned.
	ended chan struct{}
	// upgrades counts the versions before this one.
	upgrades int
	// nextView is the version at which the next instance's caches start, or 0 for the present.
	nextView uint64
}

// An instance is one life of a process, from start to crash.
type instance struct {
	*place
	run *run
	// ctx ends when it is told to shut down, and life only when it is killed.
	ctx, life       context.Context
	cancel, endLife context.CancelFunc
	dead            atomic.Bool
	refused         atomic.Int32
	// connected is set by its first request for a resource.
	connected atomic.Bool
	began     time.Time
	// computes, if not nil, reports whether a program of its own is using a processor or waiting for one.
	computes func() bool

	scheme *runtime.Scheme
	// controllers has a log for each controller, and queues a queue for each that has the standard type of request.
	controllers []*passLog
	queues      []*queue
	handling    handling
	webhooks    *backend.WebhookServer
	shared      sharedObjects
	// outsideWebhooks takes the place of webhooks for a program of its own.
	outsideWebhooks Webhooks
	// problems holds why a kind cannot be watched.
	problems map[string]error
	// relisting holds the kinds whose watch has expired, with the version of the first event that was lost.
	relisting map[string]uint64
	// unwatched holds the kinds whose watch we have closed or failed, until it is open again.
	unwatched map[string]bool
	// stopBy is when an instance that is shutting down gets killed. It is zero for one that is not.
	stopBy time.Time
	// blind is set if a relist has hidden the whole life of an object.
	blind       bool
	view        uint64
	viewUntil   time.Time
	outageUntil time.Time
}

var errCrashed = errors.New("the process has crashed")

func (f *fleet) launch() {
	for i := range f.cfg.Processes {
		p := &f.cfg.Processes[i]
		for replica := range p.Replicas {
			name := p.Name
			if p.Replicas > 1 {
				name = fmt.Sprintf("%s-%d", p.Name, replica+1)
			}
			f.places = append(f.places, &place{process: p, name: name, suffix: " in " + name})
		}
	}
	if f.cfg.Processes[0].Replicas == 1 {
		f.places[0].suffix = ""
	}
}

// instances yields the living instances.
func (f *fleet) instances() iter.Seq[*instance] {
	return func(yield func(*instance) bool) {
		for _, p := range f.places {
			if p.instance != nil && !yield(p.instance) {
				return
			}
		}
	}
}

// standStarts proposes to start each process that is down.
func (ag *agenda) standStarts(stand func(standingID, func() *action)) {
	for i, p := range ag.fleet.places {
		if p.instance != nil || ag.user.keptDown() {
			continue
		}
		stand(standingID{tie: "start " + p.name}, func() *action {
			return &action{
				offer: trace.Offer{
					Point: trace.Point{Name: "start" + p.suffix}, Class: trace.ClassStart, Lane: p.name,
				},
				entry:     &trace.Entry{Role: trace.Harness, Actor: p.name, Verb: trace.VerbProcess, Text: "starts"},
				rank:      uint64(i),
				notBefore: p.restartAt,
				take:      func(trace.Move) { ag.fleet.start(p) },
			}
		})
	}
}

func (f *fleet) start(p *place) {
	in := &instance{
		place: p, run: f.run, problems: map[string]error{}, relisting: map[string]uint64{}, shared: sharedObjects{},
	}
	in.unwatched, in.handling.calls, in.handling.late = map[string]bool{},
		map[uint64]*handlerCall{}, map[string]chan struct{}{}
	if p.nextView != 0 {
		in.view, in.viewUntil, p.nextView = p.nextView, time.Now().Add(olderViewLag), 0
	}
	in.ctx, in.cancel = context.WithCancel(
		inject.WithInterceptor(logr.NewContext(f.pace.forProcess(f.ctx), in.logger()), in.point))
	in.life, in.endLife = context.WithCancel(context.WithoutCancel(in.ctx))
	p.instance = in
	if !f.recorder.probing {
		f.clock.noteActivity()
	}
	// The goroutines of a dying instance draw from the global sources in no fixed order.
	bubble.Reseed(f.draw(fmt.Sprint("start ", p.name, f.user.next, f.agenda.counts["start"+p.suffix])))

	config := &rest.Config{Host: f.cluster.host, QPS: -1, Transport: &transport{in, &f.cluster, f.cluster.transport}}
	previous, ended := p.ended, make(chan struct{})
	p.ended, in.began = ended, time.Now()
	f.running.Go(func() {
		defer close(ended)
		(&ambient.Process{Host: config.Host, Transport: config.Transport, Further: in.reach}).Adopt(f.bubble)
		if previous != nil {
			f.pace.awaitExit(previous)
		}
		guard(func() error {
			if p.process.Start != nil {
				return p.process.Start(in.ctx, config)
			}
			return in.runManager(config)
		}, func(err error) { f.locked(func() { f.exited(in, err) }) })
	})
}

// problem returns why the instance cannot watch what it needs to, if so.
func (in *instance) problem() error {
	for _, kind := range slices.Sorted(maps.Keys(in.problems)) {
		return fmt.Errorf("%s cannot watch %s: %w", in.name, kind, in.problems[kind])
	}
	return nil
}

// mayRequeue reports whether some process has a timer running, or could have one that we cannot see.
func (f *fleet) mayRequeue() bool {
	for in := range f.instances() {
		if len(in.queues) == 0 || len(in.queues) < len(in.controllers) ||
			slices.ContainsFunc(in.queues, func(q *queue) bool { return len(q.items) > 0 || q.Own != nil }) {
			return true
		}
	}
	return false
}

// tend does what is due once all goroutines are blocked, and reports whether that may have woken any.
func (f *fleet) tend() (woken bool) {
	for in := range f.instances() {
		if in.stopping() && !time.Now().Before(in.stopBy) {
			f.crash(in, "", "is killed at the end of its grace period")
			return true
		}
		for _, q := range in.queues {
			woken = q.tend() || woken
		}
	}
	return woken
}
