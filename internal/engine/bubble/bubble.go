package bubble

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"runtime/debug"
	"runtime/pprof"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/seatrial-dev/seatrial/internal/kube/versions"
)

// Options configure one bubble.
type Options struct {
	// Seed seeds the global random sources that client-go's jitter draws from.
	Seed uint64
	// Label is printed with the stack of a panic that nothing can recover, to say which run it ended.
	Label string
	// Locks is set by Run once a goroutine has waited for a mutex of the user's. While it
	// is set the watchdog looks for that often, and not ten times a second. It must not be nil.
	Locks *atomic.Bool
	// StallTimeout is how long, in real time, the bubble may make no progress. The default is 5 seconds.
	StallTimeout time.Duration
	// OnPanic is told of each panic that a Kubernetes library recovers. The goroutine then ends.
	OnPanic func(value any)
}

// A Bubble is the view from inside.
type Bubble struct {
	opts      Options
	labels    []string
	id        atomic.Pointer[string]
	progress  atomic.Uint64
	abandoned atomic.Bool
	nudger
	// idle is closed when the outstanding synctest.Wait returns.
	idle      chan struct{}
	contended bool
}

// ErrLeaked reports that the function returned but left goroutines blocked for good.
var ErrLeaked = errors.New("goroutines outlived the run")

var oneAtATime sync.Mutex

// Run calls f in a new bubble. It returns nil, [ErrLeaked], a [*Stall] or the
// panic of f. After a stall the bubble's goroutines may still be running, so the
// caller must not touch what they share.
func Run(opts Options, f func(*Bubble)) error {
	oneAtATime.Lock()
	defer oneAtATime.Unlock()
	b := &Bubble{opts: opts, labels: []string{"seatrial", opts.Label}}
	defer adoptGlobals(b)()
	versions.AllowInformersOnVirtualClock()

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
		pprof.SetGoroutineLabels(pprof.WithLabels(context.Background(), pprof.Labels(b.labels...)))
		var raced bool
		synctest.Test(new(testing.T), func(t *testing.T) {
			defer func() {
				if r := recover(); r != nil {
					err = fmt.Errorf("internal error: %v\n%s", r, debug.Stack())
				}
			}()
			defer b.start()()
			b.id.Store(new(self().bubble))
			f(b)
			err, raced = nil, t.Failed()
		})
		if raced {
			err = errors.New("the race detector reported a data race during the run")
		}
	}()
	return b.watch(done)
}

// Goroutines returns the bubble's goroutines.
func (b *Bubble) Goroutines() []Goroutine {
	id := b.id.Load()
	if id == nil {
		return nil
	}
	buf := make([]byte, 256<<10)
	n := runtime.Stack(buf, true)
	for n == len(buf) {
		buf = make([]byte, 4*len(buf))
		n = runtime.Stack(buf, true)
	}
	var all []Goroutine
	for text := range strings.SplitSeq(string(buf[:n]), "\n\n") {
		if g := parseHeader(text); g.bubble == *id {
			g.findSite(text)
			all = append(all, g)
		}
	}
	return all
}
