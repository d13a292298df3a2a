package scheduler

import (
	"errors"
	"math"
	"time"

	"k8s.io/client-go/rest"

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
	return trace.Traits{
		Exact: true, SchedulesBuiltins: true, Horizon: 20 * time.Minute, MaxWrites: 1000, MaxSpan: math.MaxInt64,
	}
}

func (VirtualTime) enter(o bubble.Options, f func(*bubble.Bubble)) (bool, error) {
	closeIdleConnections()
	err := bubble.Run(o, f)
	_, stalled := errors.AsType[*bubble.Stall](err)
	return stalled, err
}

func (VirtualTime) newPace(r *run) pace {
	// The clock starts just after the present, so that a certificate which the test has made is valid. The seed
	// decides the minute and second, so that a run replays, and references show which values follow the clock.
	const cycle = 10 * time.Minute
	start := r.present.Truncate(cycle).Add(time.Duration(r.draw("clock")%uint64(cycle/time.Second)) * time.Second)
	if !start.After(r.present) {
		start = start.Add(cycle)
	}
	time.Sleep(time.Until(start))
	return virtualPace{r}
}

func (VirtualTime) openCluster(r *run, o memory.Options) (*rest.Config, error) { return r.openLocal(o) }

// RealTime is the in-memory cluster on the real clock.
type RealTime struct{}

// Traits implements [Environment].
func (RealTime) Traits() trace.Traits {
	return trace.Traits{
		Place: "on a real clock", SchedulesBuiltins: true, Lacks: []trace.Move{trace.LoseLease, trace.Shutdown},
		Horizon: 2 * time.Second, MaxWrites: 200, MaxSpan: time.Minute,
	}
}

func (RealTime) enter(o bubble.Options, f func(*bubble.Bubble)) (bool, error) {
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
	t.Lacks = append(t.Lacks, trace.RestartOlder, trace.WebhookDown)
	return t
}

func (e Remote) openCluster(r *run, o memory.Options) (*rest.Config, error) {
	return r.openRemote(e.Backend, o)
}
