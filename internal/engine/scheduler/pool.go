package scheduler

import (
	"runtime"
	"sync"
	"time"
)

// A Pool lets the runs of an operator that is a program of its own overlap. Such runs mostly wait, but the
// program's start keeps a processor busy, and a copy that is starved would start too late or seem to be at rest.
// So runs begin no faster than the processors can start them.
type Pool struct {
	places chan struct{}

	mu sync.Mutex
	// used is the processor time of the lives that have ended, and next the earliest start of another run.
	used  time.Duration
	lives int
	next  time.Time
}

// NewPool returns a pool for that many runs at once.
func NewPool(size int) *Pool { return &Pool{places: make(chan struct{}, size)} }

// Size is the number of runs that may overlap. It is 1 for a nil pool.
func (p *Pool) Size() int {
	if p == nil {
		return 1
	}
	return cap(p.places)
}

// enter waits until another run may begin.
func (p *Pool) enter() (leave func()) {
	if p.Size() == 1 {
		return func() {}
	}
	p.places <- struct{}{}
	p.mu.Lock()
	turn := later(time.Now(), p.next)
	p.next = turn.Add(p.used / time.Duration(max(p.lives, 1)*runtime.GOMAXPROCS(0)))
	p.mu.Unlock()
	time.Sleep(time.Until(turn))
	return func() { <-p.places }
}

// Used says how much processor time the process has taken, once it has ended.
func (h Host) Used(d time.Duration) {
	if p := h.instance.run.cfg.Pool; p != nil {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.used, p.lives = p.used+d, p.lives+1
	}
}
