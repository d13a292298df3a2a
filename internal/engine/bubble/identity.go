package bubble

import (
	"context"
	"os"
	"runtime/pprof"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/seatrial-dev/seatrial/internal/engine/bubble/stacks"
)

// A Goroutine is what a stack dump says about one goroutine.
type Goroutine = stacks.Goroutine

// The profiler labels that a run's goroutines carry and hand down.
const (
	runLabel  = "seatrial"
	markLabel = "after"
)

// active is the run under way.
var active atomic.Pointer[Bubble]

// realLabels maps each set of labels that was made on the real clock to the number of its run.
// It is never emptied, because the goroutines of such a run can outlive it.
var realLabels sync.Map

// ownLabels returns the address of the caller's labels. The runtime keeps this function for use from outside.
//
//go:linkname ownLabels runtime/pprof.runtime_getProfLabel
func ownLabels() unsafe.Pointer

// GoroutineID returns the caller's goroutine number.
func GoroutineID() uint64 { return stacks.Self().ID }

// current returns the run under way if the caller is one of its goroutines, and nil otherwise.
func current() *Bubble {
	b := active.Load()
	switch {
	case b == nil:
	case b.real:
		if run, _ := realLabels.Load(ownLabels()); run == b.number {
			return b
		}
	case Owner() != nil || b.contains(stacks.Self()): // the first is much quicker
		return b
	}
	return nil
}

func (b *Bubble) contains(g Goroutine) bool {
	if b.real {
		return g.Label(runLabel) == strconv.Itoa(b.number)
	}
	return g.Bubble != 0 && g.Bubble == b.id.Load()
}

// Mark notes the line of the user's code that the caller has reached. Goroutines
// that it starts inherit the note, so that a stall in one of them can be traced.
func (b *Bubble) Mark(site string) {
	owner, _ := b.owners.Load(ownLabels())
	b.label(site, owner)
}

// Adopt gives the calling goroutine an owner, which the goroutines that it starts inherit.
func (b *Bubble) Adopt(owner any) { b.label("", owner) }

// Owner returns the owner of the calling goroutine in the run under way, or nil.
func Owner() (owner any) {
	if b := active.Load(); b != nil {
		owner, _ = b.owners.Load(ownLabels())
	}
	return owner
}

func (b *Bubble) label(site string, owner any) {
	labels := pprof.Labels(runLabel, strconv.Itoa(b.number), markLabel, site)
	pprof.SetGoroutineLabels(pprof.WithLabels(context.Background(), labels))
	if owner != nil {
		b.owners.Store(ownLabels(), owner)
	}
	if b.real {
		realLabels.Store(ownLabels(), b.number)
	}
}

// Goroutines returns the bubble's goroutines.
func (b *Bubble) Goroutines() []Goroutine { return b.own(labelledGoroutines()) }

func (b *Bubble) own(all []Goroutine) []Goroutine {
	return slices.DeleteFunc(all, func(g Goroutine) bool { return !b.contains(g) })
}

var labelling sync.Mutex

// labelledGoroutines returns all goroutines with their labels. Only GODEBUG can ask for those,
// so it is set for the moment of the dump. Runs that end well have no need of this.
func labelledGoroutines() []Goroutine {
	const name = "GODEBUG"
	labelling.Lock()
	defer labelling.Unlock()
	if before, set := os.LookupEnv(name); set {
		defer os.Setenv(name, before)
	} else {
		defer os.Unsetenv(name)
	}
	_ = os.Setenv(name, os.Getenv(name)+",tracebacklabels=1")
	return stacks.All()
}
