package scenarios

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"sync/atomic"
	"time"

	"github.com/seatrial-dev/seatrial/internal/search"
	"github.com/seatrial-dev/seatrial/internal/sim"
)

// Run plays the steps once, with no faults and a rest after each. It applies the
// scenario's expectations and the checks that need no other run to compare with.
func (s Scenario) Run(t T) {
	t.Helper()
	session := s.open(t, false)
	if session == nil {
		return
	}
	if result := session.Once(session.search.Seed); !result.Passed() {
		failure := session.describe(result, "no faults")
		failure.Command = session.command("")
		session.fail(failure)
		return
	}
	session.logNotes(session.Summary())
}

// Explore plays the steps under many schedules and faults. It first runs the replay files
// in the test's folder under testdata/seatrial. At the first run that breaks a check, it
// shrinks the run, saves it there, and fails the test with a report.
func (s Scenario) Explore(t T) {
	t.Helper()
	if session := s.open(t, true); session != nil {
		session.explore()
	}
}

// A session is one call of Run or Explore.
type session struct {
	*search.Explorer
	t      T
	cfg    sim.Config
	search Search
	// ordinal counts the test's earlier calls of Explore.
	ordinal int
}

// open returns nil if there is nothing to do, or the test has failed.
func (s Scenario) open(t T, exploring bool) *session {
	t.Helper()
	cfg, err := s.config()
	if err != nil {
		t.Fatalf("seatrial: %v", err)
		return nil
	}
	options, err := s.Search.resolve()
	if err != nil {
		t.Fatalf("seatrial: %v", err)
		return nil
	}
	ses := &session{Explorer: search.New(cfg, s.Waivers), t: t, cfg: cfg, search: options}
	if exploring {
		ses.ordinal = nextOrdinal(t)
	}
	if job, isWorker := ses.job(); isWorker {
		if exploring {
			ses.work(job)
		}
		return nil
	}
	return ses
}

func (s *session) explore() {
	s.t.Helper()
	if s.search.Replay != "" {
		s.replay(s.search.Replay)
		return
	}
	paths, plans, err := s.corpus()
	if err != nil {
		s.t.Fatalf("seatrial: %v", err)
		return
	}
	ctx, stop := s.bounds()
	defer stop()
	began := time.Now()
	options := s.options(0)
	options.Saved, options.Progress = plans, s.progress(began)

	workers := s.startWorkers(ctx)
	found := s.Explore(workers.ctx, options)
	summary, found, err := workers.collect(s, found)
	switch {
	case err != nil:
		s.t.Fatalf("seatrial: %v", err)
	case found != nil && found.Saved >= 0:
		s.reportSaved(paths[found.Saved], found.Result)
	case found != nil:
		s.reportFound(found)
	case ctx.Err() != nil:
		s.t.Fatalf("seatrial: the search was cut short (%v) with no failure so far\n%s", context.Cause(ctx), summarize(summary, s.search.Seed, time.Since(began)))
	default:
		s.t.Logf("seatrial: %s", summarize(summary, s.search.Seed, time.Since(began)))
		s.logNotes(summary)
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
	interrupted    atomic.Bool
)

// bounds returns a context that ends at an interrupt, or shortly before go test would kill the process.
func (s *session) bounds() (context.Context, func()) {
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
			interrupted.Store(true)
			cancel(errInterrupted)
		case <-timeout:
			cancel(errTestTimeout)
		case <-ctx.Done():
		}
	}()
	if interrupted.Load() { // the user asked to stop, so later searches do not start
		cancel(errInterrupted)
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
