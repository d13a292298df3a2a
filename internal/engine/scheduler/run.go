package scheduler

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/internal/engine/ambient"
	"github.com/seatrial-dev/seatrial/internal/engine/bubble"
	"github.com/seatrial-dev/seatrial/internal/engine/story"
	"github.com/seatrial-dev/seatrial/internal/engine/trace"
)

// A Runner makes the runs of one scenario. It is safe for concurrent use if its traits say that runs overlap.
type Runner struct {
	Config
	locks atomic.Bool
	// inTurn is set once reconciles must run one at a time.
	inTurn bool
	// present is the real time of the first run.
	present time.Time
	first   sync.Once
}

// running is the run under way in this process, or nil.
var running atomic.Pointer[run]

// Traits says what the runs can do.
func (c *Config) Traits() trace.Traits {
	t := c.Environment.Traits()
	t.Overlap, t.ShortRest = c.Pool.Size(), c.Horizon/realHaste
	return t
}

// Run makes one run. It always returns, whatever the controllers do.
//
// The clock cannot move while a reconcile waits for a mutex that a sleeping one holds. If that
// happens, the run is made again with one reconcile at a time, and so are all later ones.
func (rn *Runner) Run(req story.Request) *trace.Run {
	r, rec := rn.once(req)
	var locked bool
	if r.locked(func() { locked = r.clock.lockedReconciles }); locked && !rn.inTurn {
		rn.inTurn, req.Plan, req.Strategy = true, rec.Plan, nil
		_, rec = rn.once(req)
	}
	endAtOutsideCall(rec)
	if rn.inTurn {
		rec.Notes = append(rec.Notes,
			"reconciles run one at a time, because one sleeps while another waits for its mutex, "+
				"which would stop the virtual clock. Races between two reconciles of one process are therefore not tried")
	}
	return rec
}

func (rn *Runner) once(req story.Request) (*run, *trace.Run) {
	rn.first.Do(func() { rn.present = time.Now().Round(0) })
	quietLibraries()
	defer rn.Pool.enter()()
	r := newRun(&rn.Config, req)
	leave, err := ambient.Enter()
	if err != nil {
		r.recorder.rec.Err = err
		return r, r.recorder.rec
	}
	defer leave()
	r.present, r.inTurn = rn.present, rn.inTurn
	defer running.CompareAndSwap(r, nil)
	lingering, err := rn.Environment.enter(bubble.Options{
		Label: cmp.Or(req.Label, "a run without faults"), Seed: req.Plan.Seed,
		Locks: &rn.locks, StallTimeout: rn.StallTimeout, OnPanic: r.libraryRecovered, Overlaps: r.traits.Overlap > 1,
	}, r.execute)
	if errors.Is(err, bubble.ErrLeaked) {
		r.recorder.note(
			"some runs leak goroutines that outlive their process's context, the controller's own or a library's")
		err = nil
	}
	rec := r.recorder.rec
	if lingering {
		rec = r.recorder.abandon()
	}
	if err != nil && rec.Violation == nil {
		rec.Err = err
	}
	return r, rec
}

// A run is one execution of a scenario. Each part owns its state, and lists the other parts that it uses.
type run struct {
	*common
	recorder recorder
	agenda   agenda
	chooser  chooser
	world    world
	clock    clock
	user     user
	fleet    fleet
	scripted scripted
}

func newRun(cfg *Config, req story.Request) *run {
	req.Patience = cmp.Or(req.Patience, story.FullPatience)
	req.MaxWrites = min(cmp.Or(req.MaxWrites, cfg.MaxWrites), cfg.MaxWrites)
	if req.Strategy == nil {
		req.Strategy = trace.Follow(req.Plan.Choices)
	}
	if req.Steps == nil {
		req.Steps = story.Arrange(cfg.Steps, req.Plan.Order)
	}
	rec := &trace.Run{Plan: req.Plan, Salt: req.Salt, Rights: map[trace.Right]bool{}, Renewed: map[trace.Key][]string{}}
	rec.Plan.Choices = nil
	c := &common{cfg: cfg, traits: cfg.Traits(), req: req}
	r := &run{common: c}
	r.recorder = recorder{
		common: c, scripted: &r.scripted, user: &r.user,
		rec: rec,
	}
	r.agenda = agenda{
		common: c, clock: &r.clock, fleet: &r.fleet, scripted: &r.scripted, user: &r.user, world: &r.world,
		counts: map[string]int{}, standing: map[standingID]*action{},
	}
	r.chooser = chooser{
		common: c, agenda: &r.agenda, clock: &r.clock, fleet: &r.fleet,
		recorder: &r.recorder, scripted: &r.scripted, user: &r.user, world: &r.world,
	}
	r.world = world{
		common: c, clock: &r.clock, recorder: &r.recorder, user: &r.user,
		live: map[trace.Key]client.Object{}, versions: map[string]client.Object{},
		births: map[types.UID]uint64{}, youngestGone: map[string]uint64{},
	}
	r.clock = clock{
		common: c, agenda: &r.agenda, fleet: &r.fleet, recorder: &r.recorder,
		scripted: &r.scripted, user: &r.user, world: &r.world,
	}
	r.user = user{
		common: c, agenda: &r.agenda, chooser: &r.chooser, clock: &r.clock,
		fleet: &r.fleet, recorder: &r.recorder, run: r, world: &r.world,
		steps: req.Steps,
	}
	r.fleet = fleet{
		common: c, agenda: &r.agenda, clock: &r.clock, recorder: &r.recorder,
		run: r, scripted: &r.scripted, user: &r.user, world: &r.world,
		passes: map[uint64]*pass{}, leaders: map[trace.Key]*instance{},
	}
	r.scripted = scripted{
		common: c, agenda: &r.agenda,
	}
	return r
}

// execute is the body of the bubble.
func (r *run) execute(b *bubble.Bubble) {
	r.bubble = b
	running.Store(r)
	r.pace = r.cfg.Environment.newPace(r)
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	r.ctx, r.wake, r.began = ctx, make(chan struct{}, 1), time.Now()
	if r.recorder.rec.Err = r.open(); r.recorder.rec.Err != nil {
		return
	}

	r.mu.Lock()
	r.recorder.rec.Namespace = r.cluster.namespace
	r.play()
	r.recorder.over = true
	for _, p := range r.fleet.places {
		r.fleet.kill(p.instance)
	}
	r.mu.Unlock()

	cancel()
	exited := make(chan struct{})
	go func() { r.fleet.running.Wait(); close(exited) }()
	r.pace.finish(exited, func() {
		if err := r.closeClusters(r.recorder.rec.Violation != nil); err != nil {
			r.locked(func() { r.recorder.rec.Err = cmp.Or(r.recorder.rec.Err, err) })
		}
	})
}
