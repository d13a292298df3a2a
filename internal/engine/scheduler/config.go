package scheduler

import (
	"context"
	"time"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/seatrial-dev/seatrial/internal/cluster/memory"
	"github.com/seatrial-dev/seatrial/internal/engine/story"
	"github.com/seatrial-dev/seatrial/internal/engine/trace"
)

// Config is what all the runs of a scenario share.
type Config struct {
	Cluster memory.Options
	// Further holds the clusters that a run has beside that one.
	Further []FurtherCluster
	// Environment is the clock and the kind of cluster.
	Environment Environment
	// Pool is set if the operator is a program of its own, so that no code under test runs in this process.
	Pool       *Pool
	Processes  []Process
	Steps      []story.Step
	Invariants []story.Invariant
	// Ends report whether the controllers have stopped in a way that the scenario allows after a fault.
	Ends []func(context.Context, story.Env) bool
	// Reset is called at the start of each run, and Outside at each rest. Both may be nil.
	Reset   func()
	Outside func() map[string]string
	// Horizon is how long nothing must change for the system to be at rest.
	Horizon time.Duration
	// RetryWait is how long after a fault a real-clock run waits for a retry, where it is asked to.
	// The default is 75 seconds.
	RetryWait time.Duration
	// MaxWrites is how many changes may follow one user step.
	MaxWrites int
	// OlderView allows restarts onto a cache from the past.
	OlderView bool
	// Without lists the moves that are never offered.
	Without      []trace.Move
	StallTimeout time.Duration
	// Interrupted returns an error once the user wants the run to end. It may be nil.
	Interrupted func() error
	// Restless reports whether a field may keep changing at rest. It may be nil.
	Restless func(key trace.Key, path string) bool
}

// A Process is one program under test. It has either Setup or Start.
type Process struct {
	Name  string
	Setup func(manager.Manager) error
	// Options returns the manager's options, at each start. It may be nil.
	Options  func() manager.Options
	Start    func(context.Context, *rest.Config) error
	Replicas int
}
