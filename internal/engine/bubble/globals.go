package bubble

import (
	"context"
	"math/rand"
	randv2 "math/rand/v2"
	"os"
	"runtime"
	"sync/atomic"

	utilrand "k8s.io/apimachinery/pkg/util/rand"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
)

var active atomic.Pointer[Bubble]

// The handler lists are plain variables, so they are wrapped once, before any
// test can race with the write. Outside a bubble they behave as before.
func init() {
	onError, onPanic := utilruntime.ErrorHandlers, utilruntime.PanicHandlers
	utilruntime.ErrorHandlers = []utilruntime.ErrorHandler{func(ctx context.Context, err error, msg string, kv ...any) {
		// The stock back-off compares the bubble's year 2000 with today, and sleeps for decades.
		if self().bubble != "" {
			return
		}
		for _, handle := range onError {
			handle(ctx, err, msg, kv...)
		}
	}}
	utilruntime.PanicHandlers = []func(context.Context, any){func(ctx context.Context, value any) {
		if b := active.Load(); b != nil && b.contains(self()) {
			b.opts.OnPanic(value)
			runtime.Goexit() // returning would panic again and end the process
		}
		for _, handle := range onPanic {
			handle(ctx, value)
		}
	}}
}

func (b *Bubble) contains(g Goroutine) bool {
	id := b.id.Load()
	return id != nil && *id == g.bubble
}

// adoptGlobals points the process-wide state at b until the returned function is called.
func adoptGlobals(b *Bubble) (restore func()) {
	const name = "GODEBUG"
	before, set := os.LookupEnv(name)
	// Without these rand.Seed does nothing, and a fatal panic does not show the bubble's label.
	_ = os.Setenv(name, before+",randseednop=0,tracebacklabels=1") // the name is valid
	active.Store(b)
	Reseed(b.opts.Seed)
	return func() {
		Reseed(randv2.Uint64())
		active.Store(nil)
		if set {
			_ = os.Setenv(name, before)
		} else {
			_ = os.Unsetenv(name)
		}
	}
}

// Reseed seeds, from within a bubble, the global sources of math/rand and apimachinery,
// which client-go and many controllers draw jitter and name suffixes from.
func Reseed(seed uint64) {
	utilrand.Seed(int64(seed))
	rand.Seed(int64(seed)) //nolint:staticcheck // the global source is the one that others use
}
