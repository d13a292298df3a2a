package bubble

import (
	"errors"
	"fmt"
	"math/rand"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing/synctest"
	"time"

	utilrand "k8s.io/apimachinery/pkg/util/rand"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"

	"github.com/seatrial-dev/seatrial/internal/engine/bubble/stacks"
)

// This package relies on things that Go and apimachinery do not promise: the text of stack dumps, how
// a bubble counts its goroutines, and where two random generators are. If one of them changed, runs would
// not fail but do less, or not replay. So the first run of a process tries them all.
var selfTest = sync.OnceValue(func() error {
	err := tryInRun((*Bubble).enterVirtual, checkDraws, checkGoroutines, checkPanics, checkStates)
	if err == nil {
		err = tryInRun((*Bubble).enterReal, checkDraws, checkGoroutines, checkPanics)
	}
	return unsupported(err)
})

func unsupported(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("this version of Seatrial does not work with %s and these Kubernetes libraries: %w. "+
		"Upgrade Seatrial, or use Go 1.26 or 1.27 and controller-runtime 0.22 to 0.25", runtime.Version(), err)
}

const selfTestSeed = 7

func tryInRun(enter func(*Bubble, func(*Bubble)) error, checks ...func(*Bubble) error) error {
	var failed error
	b := &Bubble{opts: Options{Label: "the self-test", Seed: selfTestSeed, Locks: new(atomic.Bool)}}
	b.opts.Locks.Store(true)
	err := b.run(enter, func(b *Bubble) {
		for _, check := range checks {
			if failed = check(b); failed != nil {
				return
			}
		}
	})
	if err != nil {
		return err
	}
	return failed
}

func checkDraws(*Bubble) error {
	want := rand.New(rand.NewSource(selfTestSeed)).Int()
	if rand.Int() != want || utilrand.Int() != want {
		return errors.New("the global random generators do not follow the run's seed")
	}
	return nil
}

func checkGoroutines(b *Bubble) error {
	const mark = "some_file.go:12"
	b.Mark(mark)
	started, release := make(chan uint64), make(chan struct{})
	defer close(release)
	go func() {
		started <- GoroutineID()
		<-release
	}()
	id, all := <-started, b.Goroutines()
	i := slices.IndexFunc(all, func(g Goroutine) bool { return g.ID == id })
	switch {
	case i < 0 || id == 0:
		return errors.New("a stack dump does not show which goroutines belong to a run")
	case all[i].Parent != GoroutineID() || !strings.Contains(all[i].Top, "checkGoroutines"):
		return errors.New("the frames of a stack dump cannot be read")
	case all[i].Label(markLabel) != mark:
		return errors.New("the labels in a stack dump cannot be read")
	}
	return nil
}

func checkPanics(b *Bubble) error {
	if current() != b {
		return errors.New("a goroutine cannot tell which run it belongs to")
	}
	caught, ended := false, make(chan struct{})
	b.opts.OnPanic = func(any) { caught = true }
	go func() {
		defer close(ended)
		defer func() { _ = recover() }()
		defer utilruntime.HandleCrash()
		panic("the self-test of Seatrial")
	}()
	if <-ended; !caught {
		return errors.New("a panic in an event handler cannot be caught")
	}
	return nil
}

// checkStates has one goroutine sleep and one wait for a mutex, and then has itself nudged.
func checkStates(b *Bubble) error {
	go time.Sleep(time.Second)
	defer time.Sleep(time.Minute)
	synctest.Wait()
	var mu sync.Mutex
	mu.Lock()
	defer mu.Unlock()
	go func() {
		mu.Lock()
		defer mu.Unlock()
	}()
	for range 10_000 {
		runtime.Gosched()
		own := b.own(stacks.All())
		if !slices.ContainsFunc(own, Goroutine.WaitsForMutex) {
			continue
		}
		sleeps := func(g Goroutine) bool { return g.Top == "time.Sleep" && g.Durable() }
		if !own[0].Busy() || !slices.ContainsFunc(own, sleeps) {
			break
		}
		return checkNudge(b)
	}
	return errors.New("the states of goroutines in a stack dump cannot be read")
}

func checkNudge(b *Bubble) error {
	b.expectsNudge.Store(true)
	defer b.expectsNudge.Store(false)
	if !b.Wait() || !b.Contended() {
		return errors.New("a run cannot be woken while a goroutine waits for a mutex")
	}
	return nil
}
