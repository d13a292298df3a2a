package bubble

import (
	"errors"
	"fmt"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/seatrial-dev/seatrial/internal/engine/bubble/crash"
	"github.com/seatrial-dev/seatrial/internal/engine/bubble/stacks"
	"github.com/seatrial-dev/seatrial/internal/engine/callsite"
	"github.com/seatrial-dev/seatrial/internal/kube/versions"
)

// Options configure one bubble.
type Options struct {
	// Seed decides what the run's goroutines draw from the global generators of math/rand and apimachinery.
	Seed uint64
	// Label is printed after a panic or a fatal error that nothing can recover, to say which run it ended.
	Label string
	// Locks is set by Run once a goroutine has waited for a mutex of the user's. While it
	// is set the watchdog looks for that often, and not ten times a second. It must not be nil.
	Locks *atomic.Bool
	// StallTimeout is how long the bubble may make no progress. While its code runs, only the processor time
	// that it gets counts. The default is 5 seconds.
	StallTimeout time.Duration
	// OnPanic is told of each panic that a Kubernetes library recovers. The goroutine then ends.
	OnPanic func(value any)
	// Overlaps lets a run on the real clock go on beside others. No code under test may then run in this
	// process, since the run gets no generators of its own, and is told of no panic.
	Overlaps bool
}

// A Bubble is the view from inside.
type Bubble struct {
	opts Options
	// number counts the runs of the process.
	number int
	// real is set on the real clock. Otherwise id becomes the runtime's number for the bubble.
	real  bool
	id    atomic.Uint64
	draws draws
	// owners maps the address of a goroutine's labels to its owner.
	owners sync.Map

	progress  atomic.Uint64
	abandoned atomic.Bool
	nudger
	// expectsNudge is set by the self-test, whose mutex is not the user's.
	expectsNudge atomic.Bool
	// idle is closed when the outstanding synctest.Wait returns.
	idle      chan struct{}
	contended bool
}

// ErrLeaked reports that the function returned but left goroutines blocked for good.
var ErrLeaked = errors.New("goroutines outlived the run")

var (
	oneAtATime sync.Mutex
	runs       int
)

// Run calls f in a new bubble. It returns nil, [ErrLeaked], a [*Stall], the panic of f, or
// an error that says that this version of Go is not supported. After a stall the bubble's
// goroutines may still be running, so the caller must not touch what they share.
func Run(opts Options, f func(*Bubble)) error {
	if err := selfTest(); err != nil {
		return err
	}
	return (&Bubble{opts: opts}).run((*Bubble).enterVirtual, f)
}

// RunReal is [Run] without a virtual clock, and so without a watchdog. A profiler label takes
// the bubble's place in telling which goroutines are the run's. Wait must not be called.
func RunReal(opts Options, f func(*Bubble)) error {
	if opts.Overlaps {
		return (&Bubble{opts: opts}).enterReal(f)
	}
	if err := selfTest(); err != nil {
		return err
	}
	return (&Bubble{opts: opts}).run((*Bubble).enterReal, f)
}

func (b *Bubble) run(enter func(*Bubble, func(*Bubble)) error, f func(*Bubble)) error {
	oneAtATime.Lock()
	defer oneAtATime.Unlock()
	runs++
	b.number = runs
	b.draws.reseed(b.opts.Seed)
	if err := routeDraws(); err != nil {
		return unsupported(err)
	}
	wrapHandlers()
	label := b.opts.Label
	if site := callsite.Here(); site != "" {
		label += ", started at " + site
	}
	defer crash.During(label)()
	defer active.Store(nil)
	return enter(b, f)
}

func (b *Bubble) enterVirtual(f func(*Bubble)) error {
	versions.AllowInformersOnVirtualClock()
	active.Store(b)
	done := make(chan error, 1)
	// The bubble gets a goroutine of its own because synctest.Test ends its
	// caller after a data race.
	go func() {
		err := errors.New("the run ended early, after a data race or a failed assertion")
		defer func() {
			if r := recover(); r != nil && err == nil {
				err = ErrLeaked
			}
			done <- err
		}()
		var raced bool
		synctest.Test(new(testing.T), func(t *testing.T) {
			defer func() {
				if r := recover(); r != nil {
					err = internalError(r)
				}
			}()
			defer b.start()()
			b.id.Store(stacks.Self().Bubble)
			f(b)
			err, raced = nil, t.Failed()
		})
		if raced {
			err = errors.New("the race detector reported a data race during the run")
		}
	}()
	return b.watch(done)
}

func (b *Bubble) enterReal(f func(*Bubble)) error {
	b.real = true
	if !b.opts.Overlaps {
		active.Store(b)
	}
	done := make(chan error, 1)
	go func() {
		defer func() {
			if r := recover(); r != nil {
				done <- internalError(r)
			}
		}()
		b.Mark("")
		f(b)
		done <- nil
	}()
	return <-done
}

func internalError(panicked any) error {
	return fmt.Errorf("internal error: %v\n%s", panicked, debug.Stack())
}
