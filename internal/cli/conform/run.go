package conform

import (
	"context"
	"fmt"
	"io"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"github.com/seatrial-dev/seatrial/internal/engine/host"
	"github.com/seatrial-dev/seatrial/internal/kube/redact"
	"github.com/seatrial-dev/seatrial/scenarios"
)

// A Runner runs cases outside go test.
type Runner struct {
	// Webhooks may be nil.
	Webhooks host.Webhooks
	// Command gives the command that repeats a case, from a replay file if that is not "".
	Command func(name, replayFile string) string
	// Progress gets a line for each case as it ends, and news of a long one.
	Progress io.Writer
}

// Run runs the cases in order. It leaves the rest out once ctx ends, or if the
// first shows that the operator cannot be tested at all.
func (r Runner) Run(ctx context.Context, cases []scenarios.Case) Results {
	var results Results
	for i, c := range cases {
		result := Result{Name: redact.Line(c.Name), Verdict: host.Verdict{Status: notRun}}
		switch {
		case ctx.Err() != nil:
			result.Text = "interrupted"
		case i > 0 && results[0].Status == host.Unjudged && results[0].Runs <= 1:
			result.Text = "the first case could not be judged"
		default:
			began := time.Now()
			t := &trial{Runner: r, ctx: ctx, name: c.Name}
			result.Verdict = t.play(c.Run)
			result.Duration, result.Command = time.Since(began), redact.Line(t.Command(t.replayFile))
			fmt.Fprintf(r.Progress, "[%d/%d] %s: %s (%s)\n", i+1, len(cases), result.Name, result.Status, result.Duration.Round(100*time.Millisecond))
		}
		results = append(results, result)
	}
	return results
}

// A trial is the test that one case sees.
type trial struct {
	Runner
	ctx        context.Context
	name       string
	verdict    host.Verdict
	replayFile string
	cleanups   []func()
}

var _ host.Host = (*trial)(nil)

// play returns the case's verdict. One that gives none has not passed.
func (t *trial) play(run func(scenarios.T)) host.Verdict {
	t.guard(func() { run(t) })
	for _, cleanup := range slices.Backward(t.cleanups) {
		t.guard(cleanup)
	}
	if t.verdict.Status == "" {
		return host.Verdict{Status: host.Unjudged, Text: "seatrial: the case ended with no verdict"}
	}
	return t.verdict
}

// guard gives f a goroutine for Fatalf to end, and outlives a panic so that the operator is still stopped.
func (t *trial) guard(f func()) {
	var done sync.WaitGroup
	done.Go(func() {
		defer func() {
			if cause := recover(); cause != nil {
				t.Conclude(host.Verdict{Status: host.Unjudged, Text: fmt.Sprintf("seatrial: internal error: %q\n%s", fmt.Sprint(cause), debug.Stack())})
			}
		}()
		f()
	})
	done.Wait()
}

func (t *trial) Name() string             { return t.name }
func (t *trial) Helper()                  {}
func (t *trial) Cleanup(f func())         { t.cleanups = append(t.cleanups, f) }
func (t *trial) Context() context.Context { return t.ctx }
func (t *trial) Webhooks() host.Webhooks  { return t.Runner.Webhooks }

func (t *trial) Command(replayFile string) string {
	t.replayFile = replayFile
	return t.Runner.Command(t.name, replayFile)
}

// Conclude keeps a failure, whatever follows it.
func (t *trial) Conclude(v host.Verdict) {
	if t.verdict.Status != host.Failed && t.verdict.Status != host.Unjudged {
		t.verdict = v
	}
}

func (t *trial) Logf(format string, args ...any) {
	fmt.Fprintln(t.Progress, redact.Line("  "+t.name+": "+fmt.Sprintf(format, args...)))
}

func (t *trial) Fatalf(format string, args ...any) {
	t.Conclude(host.Verdict{Status: host.Unjudged, Text: redact.Line(fmt.Sprintf(format, args...))})
	runtime.Goexit()
}
