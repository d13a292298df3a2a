package scheduler

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/client-go/rest"

	"github.com/seatrial-dev/seatrial/internal/backend"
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
	places []*place
	// leaders holds the instance that last wrote each lease.
	leaders map[trace.Key]*instance
	// passes holds the reconciles under way, by goroutine.
	passes       map[uint64]*pass
	exits        int
	hooksRunning int
	running      sync.WaitGroup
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
	// nextView is the version at which the next instance's caches start, or 0 for the present.
	nextView uint64
}

// An instance is one life of a process, from start to crash.
type instance struct {
	*place
	run     *run
	ctx     context.Context
	cancel  context.CancelFunc
	dead    atomic.Bool
	refused atomic.Int32
	// connected is set by its first request for a resource.
	connected atomic.Bool
	began     time.Time

	queues   []*queue
	webhooks *backend.WebhookServer
	shared   sharedObjects
	// problems holds why a kind cannot be watched.
	problems map[string]error
	// relisting holds the kinds whose watch has expired, with the version of the first event that was lost.
	relisting map[string]uint64
	// blind is set if a relist has hidden the whole life of an object.
	blind       bool
	view        uint64
	viewUntil   time.Time
	outageUntil time.Time
}

var errCrashed = errors.New("the process has crashed")

// ErrBroken marks a process that cannot be tested at all, however long a run waits.
var ErrBroken = errors.New("cannot be tested")

func (r *run) launch() {
	for i := range r.cfg.Processes {
		p := &r.cfg.Processes[i]
		for replica := range p.Replicas {
			name := p.Name
			if p.Replicas > 1 {
				name = fmt.Sprintf("%s-%d", p.Name, replica+1)
			}
			r.places = append(r.places, &place{process: p, name: name, suffix: " in " + name})
		}
	}
	if r.cfg.Processes[0].Replicas == 1 {
		r.places[0].suffix = ""
	}
}

// instances yields the living instances.
func (r *run) instances() iter.Seq[*instance] {
	return func(yield func(*instance) bool) {
		for _, p := range r.places {
			if p.instance != nil && !yield(p.instance) {
				return
			}
		}
	}
}

// standStarts proposes to start each process that is down.
func (r *run) standStarts(stand func(standingID, func() *action)) {
	for i, p := range r.places {
		if p.instance != nil || r.keptDown() {
			continue
		}
		stand(standingID{tie: "start " + p.name}, func() *action {
			return &action{
				offer:     trace.Offer{Point: trace.Point{Name: "start" + p.suffix}, Class: trace.ClassStart, Lane: p.name},
				entry:     &trace.Entry{Role: trace.Harness, Actor: p.name, Verb: trace.VerbProcess, Text: "starts"},
				rank:      uint64(i),
				notBefore: p.restartAt,
				take:      func(trace.Move) { r.start(p) },
			}
		})
	}
}

func (r *run) start(p *place) {
	in := &instance{place: p, run: r, problems: map[string]error{}, relisting: map[string]uint64{}, shared: sharedObjects{}}
	if p.nextView != 0 {
		in.view, in.viewUntil, p.nextView = p.nextView, time.Now().Add(olderViewLag), 0
	}
	in.ctx, in.cancel = context.WithCancel(inject.WithInterceptor(logr.NewContext(r.ctx, in.logger()), in.point))
	p.instance = in
	if !r.probing {
		r.stir()
	}
	// The goroutines of a dying instance draw from the global sources in no fixed order.
	bubble.Reseed(r.draw(fmt.Sprint("start ", p.name, r.next, r.counts["start"+p.suffix])))

	config := &rest.Config{Host: r.cluster.host, QPS: -1, Transport: &transport{in, r.cluster.transport}}
	previous, ended := p.ended, make(chan struct{})
	p.ended, in.began = ended, time.Now()
	r.running.Go(func() {
		defer close(ended)
		if r.cfg.RealClock && previous != nil { // it may still hold a port
			r.pace.sleep(exitLimit, previous)
		}
		guard(func() error {
			if p.process.Start != nil {
				return p.process.Start(in.ctx, config)
			}
			return in.runManager(config)
		}, func(err error) { r.locked(func() { r.exited(in, err) }) })
	})
}

// exited handles the return of a process's main function.
func (r *run) exited(in *instance, err error) {
	if in.dead.Load() || err == nil && in.process.Start != nil { // a Start may leave its work to goroutines
		return
	}
	if _, ok := errors.AsType[*panicError](err); ok {
		r.violate(trace.NoPanic, trace.Key{}, "%v", err)
		return
	}
	if problem := in.problem(); problem != nil {
		err = problem
	}
	r.exits++
	switch {
	case r.exits <= maxExits || r.disturbed():
	case len(r.rec.Plan.Choices) == 0:
		r.fail(fmt.Errorf("%s %w: it keeps exiting: %w", in.name, ErrBroken, err))
	default:
		r.violate(trace.Converges, trace.Key{}, "%s keeps exiting: %v", in.name, err)
	}
	r.crash(in, "", fmt.Sprint("exits: ", err))
	if !r.cfg.RealClock {
		in.restartAt = time.Now().Add(time.Second << min(r.exits, 8))
	}
	r.signal()
}

func (r *run) crash(in *instance, move trace.Move, text string) {
	e := r.record(&trace.Entry{Role: trace.Harness, Actor: in.name, Verb: trace.VerbProcess, Text: text})
	if move != "" {
		e.Moves = []trace.Move{move}
	}
	r.checkCache(in)
	r.kill(in)
}

// kill fences an instance, so that nothing more of its reaches the cluster, and ends its context.
func (r *run) kill(in *instance) {
	if in == nil || in.dead.Swap(true) {
		return
	}
	in.instance = nil
	r.actions = slices.DeleteFunc(r.actions, func(a *action) bool {
		if a.instance == in && a.drop != nil {
			a.drop()
		}
		return a.instance == in
	})
	maps.DeleteFunc(r.passes, func(_ uint64, p *pass) bool { return p.instance == in })
	in.cancel()
	if r.cfg.RealClock && !r.over {
		r.expireLeases(in)
	}
}

// refuse answers a call from a dead instance. One that retries without end loses its goroutine.
func (in *instance) refuse() error {
	if in.refused.Add(1) > 1000 && !in.run.cfg.RealClock {
		runtime.Goexit()
	}
	return errCrashed
}

func (r *run) restartOlder(in *instance, back int) {
	back = min(max(back, 1), len(r.timeline))
	in.nextView = r.timeline[len(r.timeline)-back]
	r.crash(in, trace.RestartOlder, fmt.Sprintf("crashes, and will list from an API server that is %d changes behind", back))
}

// problem returns why the instance cannot watch what it needs to, if so.
func (in *instance) problem() error {
	for _, kind := range slices.Sorted(maps.Keys(in.problems)) {
		return fmt.Errorf("%s cannot watch %s: %w", in.name, kind, in.problems[kind])
	}
	return nil
}
