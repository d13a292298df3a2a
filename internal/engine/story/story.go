// Package story is the form of a scenario's steps that runners execute.
package story

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/internal/cluster/controllers"
	"github.com/seatrial-dev/seatrial/internal/engine/trace"
	"github.com/seatrial-dev/seatrial/internal/inject"
)

// Timing says when a step may be taken.
type Timing int

// The timings.
const (
	// Races waits for rest, unless the search takes the step earlier.
	Races Timing = iota
	// Rested always waits for rest.
	Rested
	// Observes waits for rest and changes nothing.
	Observes
	// Awaits is taken as soon as it is ready, and so is the step after it.
	Awaits
)

// A Step is one thing that the user does.
type Step struct {
	// Name describes the step, as in "create Memcached default/cache".
	Name string
	// Site is the file:line where it was written.
	Site   string
	Timing Timing
	// Target is the object that it acts on, if it has one.
	Target trace.Key
	// Cluster names the further cluster that it acts on, if it does.
	Cluster string
	// Creates is the object as it was written, if the step creates one.
	Creates client.Object
	// Orphans marks a delete of Target with the orphan policy.
	Orphans bool
	// Upgrades marks a step that brings in another version of a process, or ends the old one.
	Upgrades bool
	// Span is how long the step lets the clock run.
	Span time.Duration
	// Ready returns nil once the step is possible, and otherwise what it waits for.
	// It must not write. A nil Ready is always ready.
	Ready func(context.Context, Env) error
	// Do takes the step. It returns an [*Unmet] where an expectation fails.
	Do func(context.Context, Env) error
	// Joined marks a step that is concurrent with the one before it.
	Joined bool
}

// Env is what a runner lets steps do.
type Env interface {
	// Client talks to the cluster as its administrator, with no cache and no faults.
	Client() client.WithWatch
	// Namespace is where objects go that name none, or name "default".
	Namespace() string
	// Workloads returns the built-in controllers if they include Seatrial's workload stand-ins, and otherwise nil.
	Workloads() *controllers.Set
	// Keys lists the objects that exist, in order.
	Keys() []trace.Key
	// Restart crashes every controller process. They then start again.
	Restart() error
	// Advance makes the next rest last at least d, and lets d pass for CronJobs.
	Advance(d time.Duration) error
	// Inject applies rules to the controllers' calls until Heal.
	Inject(rules ...*inject.Rule) error
	// Hold parks the calls and watch events that match until Heal.
	Hold(verbs inject.Verb, target inject.Target) error
	// In returns the same for a further cluster.
	In(cluster string) (Env, error)
	// Disconnect keeps the controllers from a further cluster until Heal.
	Disconnect(cluster string) error
	// Heal ends Inject, Hold and Disconnect. It fails if a rule that is not optional never fired.
	Heal() error
	// Failing returns the errors with which the latest reconciles of the request
	// ended, and marks them as expected.
	Failing(request types.NamespacedName) ([]error, error)
}

// Unmet reports an expectation that does not hold.
type Unmet struct{ Message string }

func (u *Unmet) Error() string { return u.Message }

// An Invariant is a rule of the user's about the cluster's state.
type Invariant struct {
	Name string
	// AtRest checks it only at rest, and not after each write.
	AtRest bool
	Check  func(context.Context, client.Reader) error
	// Cluster names the further cluster that Check reads, if it does.
	Cluster string
}

// Orders returns the number of ways in which the concurrent steps can be ordered.
func Orders(steps []Step) int {
	const enough = 1 << 20
	total, size := 1, 0
	for _, s := range steps {
		if !s.Joined {
			size = 0
		}
		size++
		total = min(total*size, enough)
	}
	return total
}

// Arrange returns the steps in the given order, counted from 0 for the order as written.
func Arrange(steps []Step, order int) []Step {
	arranged := slices.Clone(steps)
	size := 0
	for i, s := range steps {
		if !s.Joined {
			size = 0
		}
		size++
		other := i - order%size
		order /= size
		arranged[i], arranged[other] = arranged[other], arranged[i]
	}
	for i := range arranged {
		arranged[i].Joined = steps[i].Joined
	}
	return arranged
}

// Eager reports whether step i is written to be taken without a rest before it.
func Eager(steps []Step, i int) bool {
	s := steps[i]
	return s.Timing == Awaits || s.Joined || i > 0 && steps[i-1].Timing == Awaits && s.Timing == Races
}
