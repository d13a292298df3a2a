package scheduler

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	logf "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/seatrial-dev/seatrial/internal/engine/bubble"
	"github.com/seatrial-dev/seatrial/internal/engine/story"
	"github.com/seatrial-dev/seatrial/internal/engine/trace"
)

// A Runner makes the runs of one scenario. It is not safe for concurrent use.
type Runner struct {
	Config
	locks atomic.Bool
}

var runsMade atomic.Int64

// Run makes one run. It always returns, whatever the controllers do.
func (rn *Runner) Run(req Request) *trace.Run {
	// Until the global logger is set, it keeps every logger derived from it. It gives up on
	// that after 30 seconds, but not on a virtual clock. Setting it again has no effect.
	if runsMade.Add(1) == 50 || rn.RealClock {
		logf.SetLogger(logr.New(silence{}))
	}
	r := newRun(&rn.Config, req)
	within := bubble.Run
	if rn.RealClock {
		within = bubble.RunReal
	}
	err := within(bubble.Options{
		Label: cmp.Or(req.Label, "a run without faults"), Seed: req.Plan.Seed, Locks: &rn.locks, StallTimeout: rn.StallTimeout, OnPanic: r.libraryRecovered,
	}, r.execute)

	stall, stalled := errors.AsType[*bubble.Stall](err)
	switch {
	case stalled:
		rec := r.abandon()
		if rec.Violation == nil {
			rec.Err = stall
		}
		return rec
	case errors.Is(err, bubble.ErrLeaked):
		r.note("some runs leak goroutines that outlive their process's context, the controller's own or a library's")
	case err != nil:
		r.rec.Err = err
	}
	if rn.RealClock { // goroutines may outlive the run
		return r.abandon()
	}
	return r.rec
}

type run struct {
	cfg      *Config
	req      Request
	strategy trace.Strategy
	bubble   *bubble.Bubble
	pace     pace
	cluster  cluster
	// ctx ends when the run does.
	ctx context.Context
	// wake tells a sleeping scheduler that there may be something to do.
	wake  chan struct{}
	began time.Time

	mu      sync.Mutex
	rec     *trace.Run
	over    bool
	probing bool
	agenda
	world
	clock
	user
	fleet
	scripted
}

func newRun(cfg *Config, req Request) *run {
	r := &run{cfg: cfg, req: req, strategy: req.Strategy}
	if r.strategy == nil {
		r.strategy = trace.Follow(req.Plan.Choices)
	}
	r.rec = &trace.Run{Plan: req.Plan}
	r.rec.Plan.Choices = nil
	r.req.Patience = cmp.Or(req.Patience, FullPatience)
	r.req.MaxWrites = min(cmp.Or(req.MaxWrites, cfg.MaxWrites), cfg.MaxWrites)
	if r.steps = req.Steps; r.steps == nil {
		r.steps = story.Arrange(cfg.Steps, req.Plan.Order)
	}
	r.rec.Rights = map[trace.Right]bool{}
	r.counts = map[string]int{}
	r.standing = map[standingID]*action{}
	r.live = map[trace.Key]client.Object{}
	r.versions = map[string]client.Object{}
	r.births, r.youngestGone = map[types.UID]uint64{}, map[string]uint64{}
	r.passes = map[uint64]*pass{}
	r.leaders = map[trace.Key]*instance{}
	return r
}

// execute is the body of the bubble.
func (r *run) execute(b *bubble.Bubble) {
	r.bubble = b
	if r.pace = (virtualPace{b}); r.cfg.RealClock {
		r.pace = realPace{r}
	} else { // each seed starts on another day and second, so that references show which values follow the clock
		time.Sleep(time.Duration(r.draw("clock")%(3*365*86400)) * time.Second)
	}
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	r.ctx, r.wake, r.began = ctx, make(chan struct{}, 1), time.Now()
	if r.rec.Err = r.open(); r.rec.Err != nil {
		return
	}

	r.mu.Lock()
	r.rec.Namespace = r.cluster.namespace
	r.play()
	r.over = true
	for _, p := range r.places {
		r.kill(p.instance)
	}
	r.mu.Unlock()

	cancel()
	exited := make(chan struct{})
	go func() { r.running.Wait(); close(exited) }()
	r.pace.finish(exited, func() {
		if err := r.cluster.close(r.rec.Violation != nil); err != nil {
			r.locked(func() { r.rec.Err = cmp.Or(r.rec.Err, err) })
		}
	})
}

// abandon ends a run from outside, and returns a record that its goroutines no longer write to.
func (r *run) abandon() *trace.Run {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.over = true
	rec := *r.rec
	rec.Plan.Choices = slices.Clone(rec.Plan.Choices)
	rec.History, rec.Rights = slices.Clone(rec.History), maps.Clone(rec.Rights)
	for i, e := range rec.History {
		rec.History[i] = new(*e)
	}
	return &rec
}

// unlocked runs f, which may block or call the server, without the run's mutex.
func (r *run) unlocked(f func()) {
	r.mu.Unlock()
	defer r.mu.Lock()
	f()
}

// locked runs f under the run's mutex, from a goroutine other than the scheduler.
func (r *run) locked(f func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	f()
}

// violate ends the run with a broken check. The first ending stands.
func (r *run) violate(check trace.Check, key trace.Key, format string, args ...any) *trace.Violation {
	v := &trace.Violation{Check: check, Key: key, Message: fmt.Sprintf(format, args...), Entries: len(r.rec.History), Fatal: true}
	if !r.over {
		r.over, r.rec.Violation = true, v
		r.signal()
	}
	return v
}

// fail ends the run without a verdict. The first ending stands.
func (r *run) fail(err error) {
	if !r.over {
		r.over, r.rec.Err = true, err
		r.signal()
	}
}

func (r *run) note(text string) {
	if !slices.Contains(r.rec.Notes, text) {
		r.rec.Notes = append(r.rec.Notes, text)
	}
}

func (r *run) signal() {
	select {
	case r.wake <- struct{}{}:
	default:
	}
}

// record appends e to the history.
func (r *run) record(e *trace.Entry) *trace.Entry {
	if !r.over {
		e.Steps, e.At, e.Probing = r.next, time.Since(r.began), r.probing
		r.rec.History = append(r.rec.History, e)
	}
	return e
}

func (r *run) last() *trace.Entry {
	if n := len(r.rec.History); n > 0 {
		return r.rec.History[n-1]
	}
	return &trace.Entry{}
}

// draw returns the seed's number for a purpose. It keeps no state, so removing
// one choice from a plan leaves the other draws as they were.
func (r *run) draw(purpose string) uint64 {
	h := fnv.New64a()
	h.Write([]byte(purpose))
	return trace.Mix(r.req.Plan.Seed, h.Sum64())
}
