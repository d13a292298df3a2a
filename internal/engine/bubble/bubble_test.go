package bubble

import (
	"context"
	"errors"
	"fmt"
	"math/rand"
	"os"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	utilrand "k8s.io/apimachinery/pkg/util/rand"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
)

type runner func(Options, func(*Bubble)) error

func onBothClocks(t *testing.T, test func(*testing.T, runner)) {
	t.Run("virtual", func(t *testing.T) { test(t, Run) })
	t.Run("real", func(t *testing.T) { test(t, RunReal) })
}

func options() Options {
	return Options{Label: "the test's run", Seed: 1, Locks: new(atomic.Bool), StallTimeout: 200 * time.Millisecond}
}

func mustRun(t *testing.T, run runner, o Options, f func(*Bubble)) {
	t.Helper()
	if err := run(o, f); err != nil {
		t.Fatal(err)
	}
}

// nextLine returns the position of the line after the caller's.
func nextLine() string {
	_, file, line, _ := runtime.Caller(1)
	return fmt.Sprintf("%s:%d", file[strings.LastIndexByte(file, '/')+1:], line+1)
}

// neighbour returns a function that calls f on a goroutine outside any run, and waits for it.
func neighbour(t *testing.T, f func()) func() {
	ask, answer := make(chan struct{}), make(chan struct{})
	t.Cleanup(func() { close(ask) })
	go func() {
		for range ask {
			f()
			answer <- struct{}{}
		}
	}()
	return func() { ask <- struct{}{}; <-answer }
}

func drawAll() string {
	return fmt.Sprint(rand.Int(), rand.Uint64(), rand.Float64(), " ", utilrand.String(12))
}

func TestDrawsFollowTheSeedAndLeaveNeighboursAlone(t *testing.T) {
	onBothClocks(t, func(t *testing.T, run runner) {
		outside := map[string]int{}
		drawOutside := neighbour(t, func() {
			for _, value := range strings.Fields(drawAll()) {
				outside[value]++
			}
		})
		draws := func(seed uint64, interruptions int) (drawn string) {
			o := options()
			o.Seed = seed
			mustRun(t, run, o, func(*Bubble) {
				for range interruptions {
					drawOutside()
				}
				drawn = drawAll()
				Reseed(seed)
				if again := drawAll(); again != drawn {
					t.Errorf("drew %s, and %s after reseeding", drawn, again)
				}
			})
			return drawn
		}
		first := draws(1, 1)
		utilrand.Seed(time.Now().UnixNano()) // as some suites do, which replaces the generator
		if second := draws(1, 2); second != first || draws(2, 1) == first {
			t.Errorf("draws must depend on the seed alone: %s, then %s", first, second)
		}
		if len(outside) != 4*4 {
			t.Errorf("a neighbour drew repeats: %v", outside)
		}
	})
}

func TestARunLeavesTheEnvironmentAlone(t *testing.T) {
	t.Setenv("GODEBUG", "http2client=0")
	onBothClocks(t, func(t *testing.T, run runner) {
		mustRun(t, run, options(), func(b *Bubble) {
			b.Goroutines()
			if got := os.Getenv("GODEBUG"); got != "http2client=0" {
				t.Errorf("GODEBUG is %q", got)
			}
		})
	})
}

func TestHandlersActOnlyOnTheRun(t *testing.T) {
	onError, onPanic := utilruntime.ErrorHandlers, utilruntime.PanicHandlers
	defer func() { utilruntime.ErrorHandlers, utilruntime.PanicHandlers = onError, onPanic }()
	onBothClocks(t, func(t *testing.T, run runner) {
		var heard []string
		hear := func(what ...any) { heard = append(heard, fmt.Sprint(what...)) }
		utilruntime.ErrorHandlers = []utilruntime.ErrorHandler{
			func(_ context.Context, err error, _ string, _ ...any) { hear("error ", err) },
		}
		utilruntime.PanicHandlers = []func(context.Context, any){func(_ context.Context, v any) { hear("panic ", v) }}
		misbehave := func(where string) {
			ended := make(chan struct{})
			go func() {
				defer close(ended)
				defer func() { _ = recover() }()
				defer utilruntime.HandleCrash()
				utilruntime.HandleError(errors.New(where))
				panic(where)
			}()
			<-ended
		}
		outside, o := neighbour(t, func() { misbehave("outside") }), options()
		o.OnPanic = func(v any) { hear("caught ", v) }
		mustRun(t, run, o, func(b *Bubble) {
			b.Mark("somewhere")
			misbehave("inside")
			outside()
		})
		if got, want := strings.Join(heard, ", "), "caught inside, error outside, panic outside"; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}

func TestLeaksAndPanicsAreReturned(t *testing.T) {
	if err := Run(options(), func(*Bubble) { go func() { <-make(chan int) }() }); !errors.Is(err, ErrLeaked) {
		t.Errorf("a leak gave %v", err)
	}
	onBothClocks(t, func(t *testing.T, run runner) {
		if err := run(options(), func(*Bubble) { panic("oops") }); !strings.Contains(fmt.Sprint(err), "oops") {
			t.Errorf("a panic gave %v", err)
		}
	})
}

func TestWaitReturnsWhileAGoroutineWaitsForAMutex(t *testing.T) {
	mustRun(t, Run, options(), func(b *Bubble) {
		var mu sync.Mutex
		mu.Lock()
		site := make(chan string, 1)
		go func() {
			site <- nextLine()
			mu.Lock()
			defer mu.Unlock()
		}()
		if !b.Wait() || !b.Contended() {
			t.Error("the wait for the mutex went unnoticed")
		}
		if got := b.Diagnose().Error(); !strings.Contains(got, <-site) || !strings.Contains(got, "release the mutex") {
			t.Errorf("the diagnosis lacks the line or the cure: %s", got)
		}
		mu.Unlock()
		if !b.Wait() || b.Contended() {
			t.Error("the mutex still counts as contended")
		}
	})
}

func TestStallsNameTheLine(t *testing.T) {
	outside := make(chan struct{})
	var over atomic.Bool
	for says, stall := range map[string]func(site *atomic.Value){
		"outside the simulation": func(site *atomic.Value) {
			site.Store(nextLine())
			<-outside
		},
		"never blocks": func(site *atomic.Value) {
			site.Store(nextLine())
			for ok := true; ok; ok = !over.Load() {
			}
		},
	} {
		over.Store(false)
		var site atomic.Value
		err := Run(options(), func(*Bubble) { stall(&site) })
		over.Store(true)
		if _, ok := errors.AsType[*Stall](err); !ok || !strings.Contains(err.Error(), says) ||
			!strings.Contains(err.Error(), site.Load().(string)) {
			t.Errorf("want a stall at %v that says %q, got %v", site.Load(), says, err)
		}
	}
	close(outside)
}

func TestOnlyWorkCountsTowardsAStall(t *testing.T) {
	const interval = 100
	for name, c := range map[string]struct {
		worked           time.Duration
		ownBusy, allBusy int
		want             time.Duration
	}{
		"spinning on an idle machine":       {100, 1, 1, 100},
		"spinning on two processors":        {200, 2, 2, 100},
		"starved by other processes":        {5, 1, 1, 5},
		"beside busy parallel tests":        {200, 1, 10, 20},
		"waiting for nothing":               {0, 0, 0, 100},
		"waiting for a server that starves": {5, 0, 1, 5},
	} {
		if got := charge(interval, c.worked, c.ownBusy, c.allBusy); got != c.want {
			t.Errorf("%s: charged %d, want %d", name, got, c.want)
		}
	}
}

func TestAFailedSelfTestNamesTheVersionAndTheCure(t *testing.T) {
	err := unsupported(tryInRun((*Bubble).enterVirtual, func(*Bubble) error { Reseed(0); return nil }, checkDraws))
	for _, want := range []string{runtime.Version(), "random generators", "Upgrade Seatrial"} {
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%q is not in: %v", want, err)
		}
	}
}
