package story

import (
	"time"

	"github.com/seatrial-dev/seatrial/internal/engine/trace"
)

// A Request asks for one run. Its JSON leaves out what cannot be compared, or makes no difference to the run.
type Request struct {
	Plan trace.Plan
	// Strategy makes the choices. If it is nil the plan's are followed.
	Strategy trace.Strategy `json:"-"`
	// Stable reports whether a name is the same in every run, and so fit to name
	// an action by. If it is nil no name is.
	Stable func(name string) bool `json:"-"`
	// Patience is how many idle polls of a key run on time. After that its next
	// poll is the one at the horizon. 0 means [FullPatience].
	Patience int
	// Pause is the longest that the controllers are known to wait before a change.
	// A real-clock run that is short of full patience waits twice that.
	Pause time.Duration
	// MaxWrites tightens the config's bound. Requests that differ only in it may share a run.
	MaxWrites int `json:"-"`
	// Reference marks a run whose steps must all be possible as written.
	Reference bool
	// Stopped, if not nil, replaces the timing of the steps: the controllers are
	// down across the gap before each listed step, and all others wait for rest.
	Stopped []int
	// Awaits lists the steps after which a real-clock run waits in full: for a whole horizon, and
	// for a retry that a fault may have put off by a minute.
	Awaits []int
	// Fails, if not nil, reports whether the last rest of a run breaks a check. A real-clock run asks it
	// before it rests, and waits in full for as long as the answer is yes.
	Fails func(*trace.Run) bool `json:"-"`
	// LongRests is how many of the last rests of a hurried run on a real clock get a whole horizon.
	LongRests int
	// RestUntil holds, for some counts of steps, the time since the start before which their rest does not end.
	RestUntil map[int]time.Duration
	// Steps, if not nil, replace the scenario's.
	Steps []Step `json:"-"`
	// Salt changes the end of every UID, for a controller that remembers UIDs from earlier runs.
	Salt uint32 `json:"-"`
	// Label says which run this is, should it end the process.
	Label string `json:"-"`
	// Logs keeps what the controllers log.
	Logs bool `json:"-"`
}

// FullPatience is the patience of references, and of the run that confirms a failure.
const FullPatience = 128

// A Runner makes runs. The scheduler is one, and tests of the search have their own.
type Runner interface {
	// Run makes one run. It always returns, whatever the controllers do.
	Run(Request) *trace.Run
	// Traits says what the runs can do, and what they cost.
	Traits() trace.Traits
}
