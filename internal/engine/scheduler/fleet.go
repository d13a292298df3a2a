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

	scheme   *runtime.Scheme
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
				offer:     trace.Offer{Point: trace.Point{Name: "start" + p.suffix}, Class: trace.ClassStart, Lane: p.name},
				entry:     &trace.Entry{Role: trace.Harness, Actor: p.name, Verb: trace.VerbProcess, Text: "starts"},
				rank:      uint64(i),
				notBefore: p.restartAt,
				take:      func(trace.Move) { ag.fleet.start(p) },
			}
		})
	}
}

func (f *fleet) start(p *place) {
	in := &instance{place: p, run: f.run, problems: map[string]error{}, relisting: map[string]uint64{}, shared: sharedObjects{}}
	if p.nextView != 0 {
		in.view, in.viewUntil, p.nextView = p.nextView, time.Now().Add(olderViewLag), 0
	}
	in.ctx, in.cancel = context.WithCancel(inject.WithInterceptor(logr.NewContext(f.ctx, in.logger()), in.point))
	p.instance = in
	if !f.recorder.probing {
		f.clock.stir()
	}
	// The goroutines of a dying instance draw from the global sources in no fixed order.
	bubble.Reseed(f.draw(fmt.Sprint("start ", p.name, f.user.next, f.agenda.counts["start"+p.suffix])))

	config := &rest.Config{Host: f.cluster.host, QPS: -1, Transport: &transport{in, f.cluster.transport}}
	previous, ended := p.ended, make(chan struct{})
	p.ended, in.began = ended, time.Now()
	f.running.Go(func() {
		defer close(ended)
		(&ambient.Process{Host: config.Host, Transport: config.Transport}).Adopt(f.bubble)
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

// exited handles the return of a process's main function.
func (f *fleet) exited(in *instance, err error) {
	if in.dead.Load() || err == nil && in.process.Start != nil { // a Start may leave its work to goroutines
		return
	}
	if _, ok := errors.AsType[*panicError](err); ok {
		f.recorder.violate(trace.NoPanic, trace.Key{}, "%v", err)
		return
	}
	if problem := in.problem(); problem != nil {
		err = problem
	}
	f.exits++
	switch {
	case f.exits <= maxExits || f.scripted.disturbed():
	case len(f.recorder.rec.Plan.Choices) == 0:
		f.recorder.fail(fmt.Errorf("%s %w: it keeps exiting: %w", in.name, trace.ErrBroken, err))
	default:
		f.recorder.violate(trace.Converges, trace.Key{}, "%s keeps exiting: %v", in.name, err)
	}
	f.crash(in, "", fmt.Sprint("exits: ", err))
	in.restartAt = time.Now().Add(f.pace.backOff(f.exits))
	f.signal()
}

func (f *fleet) crash(in *instance, move trace.Move, text string) {
	e := f.recorder.record(&trace.Entry{Role: trace.Harness, Actor: in.name, Verb: trace.VerbProcess, Text: text})
	if move != "" {
		e.Moves = []trace.Move{move}
	}
	f.checkCache(in)
	f.kill(in)
}

// kill fences an instance, so that nothing more of its reaches the cluster, and ends its context.
func (f *fleet) kill(in *instance) {
	if in == nil || in.dead.Swap(true) {
		return
	}
	in.instance = nil
	f.agenda.actions = slices.DeleteFunc(f.agenda.actions, func(a *action) bool {
		if a.instance == in && a.drop != nil {
			a.drop()
		}
		return a.instance == in
	})
	maps.DeleteFunc(f.passes, func(_ uint64, p *pass) bool { return p.instance == in })
	in.cancel()
	if !f.recorder.over {
		f.pace.died(in)
	}
}

// refuse answers a call from a dead instance. One that retries without end loses its goroutine.
func (in *instance) refuse() error {
	if in.refused.Add(1) > 1000 {
		in.run.pace.stopRetrying()
	}
	return errCrashed
}

func (f *fleet) restartOlder(in *instance, back int) {
	back = min(max(back, 1), len(f.world.timeline))
	in.nextView = f.world.timeline[len(f.world.timeline)-back]
	f.crash(in, trace.RestartOlder, fmt.Sprintf("crashes, and will list from an API server that is %d changes behind", back))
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
		if len(in.queues) == 0 || slices.ContainsFunc(in.queues, func(q *queue) bool { return len(q.items) > 0 }) {
			return true
		}
	}
	return false
}
