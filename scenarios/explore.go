package scenarios

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/seatrial-dev/seatrial/internal/engine/host"
	"github.com/seatrial-dev/seatrial/internal/engine/search"
)

// Run plays the steps once, with no faults and a rest after each. It applies the
// scenario's expectations and the checks that need no other run to compare with.
func (s Scenario) Run(t T) {
	t.Helper()
	if ses := s.open(t, false); ses != nil {
		ses.settle(ses.Once(ses.search.Seed, nil))
	}
}

// Explore plays the steps under many schedules and faults. It first runs the replay files
// in the test's folder under testdata/seatrial. At the first run that breaks a check, it
// shrinks the run, saves it there, and fails the test with a report.
func (s Scenario) Explore(t T) {
	t.Helper()
	if ses := s.open(t, true); ses != nil {
		ses.explore()
	}
}

func (s *session) explore() {
	s.t.Helper()
	if s.search.Replay != "" {
		s.replay(s.search.Replay)
		return
	}
	paths, plans, err := s.corpus()
	if err != nil {
		abort(s.t, err)
		return
	}
	ctx, stop := s.bounds()
	defer stop()
	began := time.Now()
	options := s.options(0)
	options.Saved, options.Progress = plans, s.progress(began)

	// Where the workers take every other processor, this process too is faster with one.
	if procs := runtime.GOMAXPROCS(0); procs > 1 && s.search.Processes >= procs {
		defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	}
	workers := s.startWorkers(ctx)
	found := s.Explore(workers.ctx, options)
	summary, found, err := workers.collect(s, found)
	switch {
	case err != nil:
		abort(s.t, err)
	case found != nil && found.Saved >= 0:
		s.reportSaved(paths[found.Saved], found.Result)
	case found != nil:
		s.reportFound(ctx, found)
	case ctx.Err() != nil:
		abort(s.t, fmt.Errorf("the search was cut short (%w) with no failure so far\n%s", context.Cause(ctx), summarize(summary, s.search.Seed, time.Since(began))))
	default:
		s.pass(summarize(summary, s.search.Seed, time.Since(began)), summary)
	}
}

// options returns the part of the search that one of the processes makes.
func (s *session) options(process int) search.Options {
	o := s.search
	return search.Options{Seed: o.Seed, Runs: o.Runs, Duration: o.Duration, Shard: o.part + o.parts*process, Shards: o.parts * o.Processes}
}

var (
	errInterrupted = errors.New("interrupted")
	errTestTimeout = errors.New("go test's -timeout is near")
	// halted holds why a search was cut short. Both reasons hold for every later one too.
	halted atomic.Pointer[error]
)

// bounds returns a context that ends at an interrupt, or shortly before go test would kill the process.
func (s *session) bounds() (context.Context, func()) {
	if h, ok := s.t.(host.Host); ok {
		return context.WithCancel(h.Context())
	}
	ctx, cancel := context.WithCancelCause(context.Background())
	interrupts := make(chan os.Signal, 1)
	signal.Notify(interrupts, os.Interrupt)
	var timeout <-chan time.Time
	if t, ok := s.t.(interface{ Deadline() (time.Time, bool) }); ok {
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

// progress returns a function that logs how far a long search is, every ten seconds.
func (s *session) progress(began time.Time) func() {
	last := began
	return func() {
		if time.Since(last) >= 10*time.Second {
			last = time.Now()
			summary := s.Summary()
			s.t.Logf("seatrial: %v: %d runs passed, %d distinct histories", last.Sub(began).Round(time.Second), summary.Passed, len(summary.Histories))
		}
	}
}
