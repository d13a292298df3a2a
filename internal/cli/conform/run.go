package conform

import (
	"context"
	"fmt"
	"io"
	"runtime/debug"
	"time"

	"github.com/seatrial-dev/seatrial/internal/engine"
	"github.com/seatrial-dev/seatrial/internal/kube/redact"
)

// A Runner runs cases for the command.
type Runner struct {
	// Command gives the command that repeats a case, from a replay file if that is not "".
	Command func(name, replayFile string) string
	// Progress gets a line for each case as it ends, and news of a long one.
	Progress io.Writer
}

// Run runs the cases in order. It leaves the rest out once ctx ends, or if the
// first shows that the operator cannot be tested at all.
func (r Runner) Run(ctx context.Context, cases []engine.Case) Results {
	var results Results
	for i, c := range cases {
		result := Result{Name: redact.Line(c.Name), Result: engine.Result{Status: notRun}}
		switch {
		case ctx.Err() != nil:
			result.Text = "interrupted"
		case i > 0 && results[0].Status == engine.Unjudged && results[0].Runs <= 1:
			result.Text = "the first case could not be judged"
		default:
			began := time.Now()
			result.Result = r.play(ctx, c)
			result.Duration, result.Command = time.Since(began), redact.Line(r.Command(c.Name, ""))
			if len(result.Findings) > 0 {
				result.Command = redact.Line(r.Command(c.Name, result.Findings[0].File))
			}
			fmt.Fprintf(r.Progress, "[%d/%d] %s: %s (%s)\n", i+1, len(cases), result.Name, result.Status, result.Duration.Round(100*time.Millisecond))
		}
		results = append(results, result)
	}
	return results
}

// play returns the case's verdict. It outlives a panic, so that the operator is still stopped.
func (r Runner) play(ctx context.Context, c engine.Case) (result engine.Result) {
	defer func() {
		if cause := recover(); cause != nil {
			result = engine.Result{Status: engine.Unjudged, Text: fmt.Sprintf("seatrial: internal error: %q\n%s", fmt.Sprint(cause), debug.Stack())}
		}
	}()
	return c.Run(ctx, c.Name, engine.Caller{
		Command:  func(replayFile string, _ uint64) string { return r.Command(c.Name, replayFile) },
		Progress: func(line string) { fmt.Fprintln(r.Progress, redact.Line("  "+c.Name+": "+line)) },
		YAML:     true, KnowsLimits: true, AcceptWith: "--accept",
	})
}
