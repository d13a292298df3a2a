package scheduler

import (
	"context"
	"time"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/seatrial-dev/seatrial/internal/cluster/memory"
	"github.com/seatrial-dev/seatrial/internal/engine/host"
	"github.com/seatrial-dev/seatrial/internal/engine/story"
	"github.com/seatrial-dev/seatrial/internal/engine/trace"
)

// Config is what all the runs of a scenario share.
type Config struct {
	Cluster memory.Options
	// Backend names the cluster. Any but the in-memory one needs RealClock.
	Backend string
	// RealClock runs in real time, where stillness can only be guessed from silence.
	RealClock bool
	// Namespace, if set, takes the place of "default" in the steps.
	Namespace string
	// Webhooks reaches the webhooks of a process that is not a manager of ours. It may be nil.
	Webhooks   host.Webhooks
	Processes  []Process
	Steps      []story.Step
	Invariants []story.Invariant
	// Reset is called at the start of each run, and Outside at each rest. Both may be nil.
	Reset   func()
	Outside func() map[string]string
	// Horizon is how long nothing must change for the system to be at rest.
	Horizon time.Duration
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
	Name     string
	Setup    func(manager.Manager) error
	Options  manager.Options
	Start    func(context.Context, *rest.Config) error
	Replicas int
}

// A Request asks for one run.
type Request struct {
	Plan trace.Plan
	// Strategy makes the choices. If it is nil the plan's are followed.
	Strategy trace.Strategy
	// Stable reports whether a name is the same in every run, and so fit to name
	// an action by. If it is nil no name is.
	Stable func(name string) bool
	// Patience is how many idle polls of a key run on time. After that its next
	// poll is the one at the horizon. 0 means [FullPatience].
	Patience int
	// Pause is the longest that the controllers are known to wait before a change. A real-clock run that is short of full patience waits twice that.
	Pause time.Duration
	// MaxWrites tightens the config's bound.
	MaxWrites int
	// Reference marks a run whose steps must all be possible as written.
	Reference bool
	// Stopped, if not nil, replaces the timing of the steps: the controllers are
	// down across the gap before each listed step, and all others wait for rest.
	Stopped []int
	// AwaitRequeue, if not 0, is the step after which a real-clock run waits out a requeue of up to a minute.
	AwaitRequeue int
	// RestUntil holds, for some counts of steps, the time since the start before which their rest does not end.
	RestUntil map[int]time.Duration
	// Steps, if not nil, replace the config's.
	Steps []story.Step
	// Label says which run this is, should it end the process.
	Label string
	// Logs keeps what the controllers log.
	Logs bool
}

// FullPatience is the patience of references, and of the run that confirms a failure.
const FullPatience = 128
