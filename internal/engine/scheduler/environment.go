package scheduler

import (
	"errors"
	"math"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/client-go/rest"
	logf "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/seatrial-dev/seatrial/internal/cluster/memory"
	"github.com/seatrial-dev/seatrial/internal/engine/bubble"
	"github.com/seatrial-dev/seatrial/internal/engine/trace"
)

// An Environment is the clock and the kind of cluster that runs play on.
// There are three: [VirtualTime], [RealTime] and [Remote].
type Environment interface {
	// Traits says what runs can do here, and what they cost.
	Traits() trace.Traits
	// enter runs f in the environment's time. It reports whether f's goroutines may still be running.
	enter(bubble.Options, func(*bubble.Bubble)) (lingering bool, err error)
	// newPace is called on entering, and sets the clock where that can be done.
	newPace(*run) pace
	// openCluster makes the run's cluster, and returns how the operator reaches it.
	openCluster(*run, memory.Options) (*rest.Config, error)
}

// VirtualTime is the in-memory cluster on a virtual clock.
type VirtualTime struct{}

// Traits implements [Environment]. The horizon outlasts the longest stock back-off.
func (VirtualTime) Traits() trace.Traits {
	return trace.Traits{Exact: true, SchedulesBuiltins: true, Horizon: 20 * time.Minute, MaxWrites: 1000, MaxSpan: math.MaxInt64}
}

var virtualRuns atomic.Int64

func (VirtualTime) enter(o bubble.Options, f func(*bubble.Bubble)) (bool, error) {
	// Until the global logger is set, it keeps every logger derived from it. It gives up on
	// that after 30 seconds, but not on a virtual clock. Setting it again has no effect.
	if virtualRuns.Add(1) == 50 {
		logf.SetLogger(logr.New(silence{}))
	}
	err := bubble.Run(o, f)
	_, stalled := errors.AsType[*bubble.Stall](err)
	return stalled, err
}

func (VirtualTime) newPace(r *run) pace {
	// Each seed starts on another day and second, so that references show which values follow the clock.
	time.Sleep(time.Duration(r.draw("clock")%(3*365*86400)) * time.Second)
	return virtualPace{r}
}

func (VirtualTime) openCluster(r *run, o memory.Options) (*rest.Config, error) { return r.openLocal(o) }

// RealTime is the in-memory cluster on the real clock.
type RealTime struct{}

// Traits implements [Environment].
func (RealTime) Traits() trace.Traits {
	return trace.Traits{
		Place: "on a real clock", SchedulesBuiltins: true, Lacks: []trace.Move{trace.LoseLease},
		Horizon: 2 * time.Second, MaxWrites: 200, MaxSpan: time.Minute,
	}
}

func (RealTime) enter(o bubble.Options, f func(*bubble.Bubble)) (bool, error) {
	logf.SetLogger(logr.New(silence{})) // or it would print a stack after 30 seconds
	return true, bubble.RunReal(o, f)
}

func (RealTime) newPace(r *run) pace { return realPace{r} }

func (RealTime) openCluster(r *run, o memory.Options) (*rest.Config, error) {
	o.ManagedFields = true // a process in another language may read them
	return r.openLocal(o)
}

// Remote is a real cluster, on the real clock.
type Remote struct {
	RealTime
	// Backend is the name under which its driver is registered.
	Backend string
}

// Traits implements [Environment].
func (e Remote) Traits() trace.Traits {
	t := e.RealTime.Traits()
	t.Place, t.SchedulesBuiltins, t.Horizon = "on "+e.Backend, false, 3*time.Second
	t.Lacks = append(t.Lacks, trace.RestartOlder)
	return t
}

func (e Remote) openCluster(r *run, o memory.Options) (*rest.Config, error) {
	return r.openRemote(e.Backend, o)
}
