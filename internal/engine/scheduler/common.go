package scheduler

import (
	"context"
	"hash/fnv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/seatrial-dev/seatrial/internal/engine/bubble"
	"github.com/seatrial-dev/seatrial/internal/engine/story"
	"github.com/seatrial-dev/seatrial/internal/engine/trace"
)

// common is what all the parts of a run share.
type common struct {
	cfg     *Config
	traits  trace.Traits
	req     story.Request
	bubble  *bubble.Bubble
	pace    pace
	cluster cluster
	// further holds the other clusters, in the order of the config's.
	further []*cluster
	// ctx ends when the run does.
	ctx context.Context
	// wake tells a sleeping scheduler that there may be something to do.
	wake  chan struct{}
	began time.Time
	// inTurn lets each process run only one reconcile at a time.
	inTurn bool
	// present is the real time at which a virtual clock may start.
	present time.Time
	// busy counts the calls, tasks and steps under way, which a real clock cannot see otherwise.
	busy atomic.Int32
	// mu guards the state of every part.
	mu sync.Mutex
}

// done ends what busy counted.
func (c *common) done() { c.busy.Add(-1) }

// unlocked runs f, which may block or call the server, without the run's mutex.
func (c *common) unlocked(f func()) {
	c.mu.Unlock()
	defer c.mu.Lock()
	f()
}

// locked runs f under the run's mutex, from a goroutine other than the scheduler.
func (c *common) locked(f func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	f()
}

func (c *common) signal() {
	select {
	case c.wake <- struct{}{}:
	default:
	}
}

// draw returns the seed's number for a purpose. It keeps no state, so removing
// one choice from a plan leaves the other draws as they were.
func (c *common) draw(purpose string) uint64 {
	h := fnv.New64a()
	h.Write([]byte(purpose))
	return trace.Mix(c.req.Plan.Seed, h.Sum64())
}

// label renders a key for an action's name, without what differs from run to run.
func (c *common) label(k trace.Key) string {
	k.Namespace, k.Name = c.steady(k.Namespace), c.steady(k.Name)
	return k.String()
}

func (c *common) steady(name string) string {
	if name == c.cluster.namespace {
		return "default"
	}
	if name == "" || c.req.Stable != nil && c.req.Stable(name) {
		return name
	}
	return "*"
}
