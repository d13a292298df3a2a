package engine

import (
	"slices"

	"github.com/seatrial-dev/seatrial/internal/engine/callsite"
	"github.com/seatrial-dev/seatrial/internal/engine/findings"
	"github.com/seatrial-dev/seatrial/internal/engine/manual"
	"github.com/seatrial-dev/seatrial/internal/engine/search"
	"github.com/seatrial-dev/seatrial/internal/engine/trace"
	"github.com/seatrial-dev/seatrial/internal/kube/redact"
)

// A Status sums a verdict up.
type Status string

// The statuses.
const (
	Passed Status = "passed"
	Failed Status = "failed"
	// Unjudged means that the scenario could not run, or checked nothing.
	Unjudged Status = "error"
	// Inapplicable means that a case has no meaning for this operator or backend.
	Inapplicable Status = "not applicable"
)

// A Result is the verdict on a scenario. Its texts hold no Secret value, and no control character but newlines.
type Result struct {
	Status Status
	// Findings are in order, the worst first. Accepted ones are left out.
	Findings []Finding
	// Runs counts the runs that were judged.
	Runs     int
	Coverage search.Summary
	// Text is the report, the reason why there is no verdict, or for a pass what was covered.
	Text string
	// Notes are further things to know about a pass. A report has its own.
	Notes []string
	// Page is the report as HTML, if there are findings.
	Page []byte `json:"-"`
}

// A Finding is one defect.
type Finding struct {
	findings.Finding
	// Fails is false for advice, unless the search is strict.
	Fails bool
	// Sentence says what went wrong, how bad that is, and what provoked it.
	Sentence string
	// Place is the line of the user's code that is nearest to the cause. It is zero if none is known.
	Place callsite.Frame
	// Run is the number of the run that first showed it, or 0 if it needs no fault.
	Run int
	// Plan is that of the shortest run that shows it.
	Plan trace.Plan
	// File is its replay file, and Command replays it. Both may be empty.
	File, Command string
	// Text is its whole report, with the history.
	Text string
}

// Check is the check that the finding breaks first.
func (f Finding) Check() trace.Check { return f.Causes[0].Check }

// Checks names the checks that failed.
func (r Result) Checks() (names []string) {
	for _, f := range r.Findings {
		if name := string(f.Check()); f.Fails && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

// unjudged is the result that gives no verdict on the controller.
func unjudged(err error) Result {
	return Result{Status: Unjudged, Text: "seatrial: " + redact.Lines(err.Error()) + "\n  " + manual.SeeTroubleshooting}
}

func inapplicable(why string) Result { return Result{Status: Inapplicable, Text: why} }
