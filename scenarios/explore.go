package scenarios

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/seatrial-dev/seatrial/internal/engine"
)

// Run plays the steps once, with no faults and a rest after each. It applies the
// scenario's expectations and the checks that need no other run to compare with.
func (s Scenario) Run(t T) {
	t.Helper()
	if _, isWorker := currentJob(); isWorker {
		return
	}
	spec := s.spec()
	spec.Name, spec.Once, spec.Caller = t.Name(), true, caller(t, 0)
	conclude(t, engine.Explore(context.Background(), spec))
}

// Explore plays the steps under many schedules and faults. It first runs the replay files in the
// test's folder under testdata/seatrial. It reports every distinct finding, the worst first. Each
// that fails the test is shrunk and saved in that folder. Advice is logged, and does not fail the test.
func (s Scenario) Explore(t T) {
	t.Helper()
	spec := s.spec()
	spec.Name, spec.Ordinal = t.Name(), nextOrdinal(t)
	if j, isWorker := currentJob(); isWorker {
		j.do(t, spec)
		return
	}
	spec.Caller = caller(t, spec.Ordinal)
	spec.Caller.Worker, spec.Caller.WorkerRisk = job{spec.Name, spec.Ordinal}.starter(), workerRisk()
	ctx, stop := bounds(t)
	defer stop()
	conclude(t, engine.Explore(ctx, spec))
}

// caller returns what the engine needs to know of a test.
func caller(t T, ordinal int) engine.Caller {
	c := engine.Caller{
		Command: commandFor(t.Name()), Progress: func(line string) { t.Logf("seatrial: %s", line) },
		AcceptWith: "SEATRIAL_ACCEPT=1",
	}
	c.Package = testPackage()
	dir := os.Getenv("SEATRIAL_PAGES")
	if cache, err := os.UserCacheDir(); dir == "" && err == nil {
		dir = filepath.Join(cache, "seatrial")
	}
	if dir != "" {
		id := sha256.Sum256(fmt.Append(nil, testPackage(), t.Name(), ordinal))
		c.Scratch = filepath.Join(dir, fmt.Sprintf("%s-%x", engine.FolderName(t.Name()), id[:2]))
	}
	return c
}

// conclude gives a test its verdict.
func conclude(t T, result engine.Result) {
	t.Helper()
	switch {
	case result.Status == engine.Failed, result.Status == engine.Unjudged:
		t.Fatalf("\n%s", result.Text)
		return
	case result.Status == engine.Inapplicable:
		t.Logf("seatrial: not applicable: %s", result.Text)
	case len(result.Findings) > 0:
		t.Logf("\n%s", result.Text)
	case result.Text != "":
		t.Logf("seatrial: %s", result.Text)
	}
	for _, note := range result.Notes {
		t.Logf("seatrial: note: %s", note)
	}
}

var explorations sync.Map // a running test's name, to how often it has called Explore

func nextOrdinal(t T) int {
	previous, seen := explorations.LoadOrStore(t.Name(), 0)
	if !seen {
		t.Cleanup(func() { explorations.Delete(t.Name()) })
		return 0
	}
	explorations.Store(t.Name(), previous.(int)+1)
	return previous.(int) + 1
}

var (
	errInterrupted = errors.New("interrupted")
	errTestTimeout = errors.New("go test's -timeout is near")
	// halted holds why a search was cut short. Both reasons hold for every later one too.
	halted atomic.Pointer[error]
)

// bounds returns a context that ends at an interrupt, or shortly before go test would kill the process.
func bounds(t T) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(context.Background())
	interrupts := make(chan os.Signal, 1)
	signal.Notify(interrupts, os.Interrupt)
	var timeout <-chan time.Time
	if t, ok := t.(interface{ Deadline() (time.Time, bool) }); ok {
		if deadline, ok := t.Deadline(); ok {
			timeout = time.After(time.Until(deadline) * 19 / 20)
		}
	}
	go func() {
		defer signal.Stop(interrupts) // a second interrupt ends the process, as usual
		select {
		case <-interrupts:
			halted.Store(&errInterrupted)
			cancel(errInterrupted)
		case <-timeout:
			halted.Store(&errTestTimeout)
			cancel(errTestTimeout)
		case <-ctx.Done():
		}
	}()
	if cause := halted.Load(); cause != nil {
		cancel(*cause)
	}
	return ctx, func() { cancel(nil) }
}
