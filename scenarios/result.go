package scenarios

import (
	"context"

	"github.com/seatrial-dev/seatrial/internal/engine"
)

// A Mode says how much of a scenario [Scenario.Evaluate] plays.
type Mode int

// The modes.
const (
	// Exploring searches, as [Scenario.Explore] does.
	Exploring Mode = iota
	// Once makes the one run without faults, as [Scenario.Run] does.
	Once
)

// Evaluate returns the verdict as a value, and needs no test. It works in this process alone, and reads and
// writes replay files and accepted findings only if [Search.Dir] is set. If ctx ends first, the result is no pass.
func (s Scenario) Evaluate(ctx context.Context, mode Mode) Result {
	spec := s.spec()
	spec.Once, spec.Caller.Unstored = mode == Once, true
	r := engine.Explore(ctx, spec)
	result := Result{Passed: r.Status == engine.Passed, Runs: r.Runs, Notes: r.Notes, Text: r.Text, Page: r.Page}
	result.Judged = result.Passed || r.Status == engine.Failed
	result.Coverage = Coverage{
		Histories: len(r.Coverage.Histories), SingleFaults: r.Coverage.SweepSize, SingleFaultsTried: r.Coverage.Swept,
	}
	for _, f := range r.Findings {
		cause := f.Causes[0]
		finding := Finding{
			Check: string(cause.Check), Advice: !f.Fails, Harm: string(cause.Harm),
			Lasting: !f.Recovers, Kind: cause.Kind, Fields: cause.Fields,
			Sentence: f.Sentence, File: f.Place.File, Line: f.Place.Line, Run: f.Run, Replay: f.File, Text: f.Text,
		}
		for _, p := range f.Provocations() {
			finding.After = append(finding.After, string(p))
		}
		result.Findings = append(result.Findings, finding)
	}
	return result
}

// A Result is the verdict on a scenario. Its texts hold no Secret value.
type Result struct {
	// Judged is false if there is no verdict, as when the scenario has a mistake or checked nothing. Text then says why.
	Judged bool
	// Passed is true if the scenario was judged, and no finding fails.
	Passed bool
	// Findings are in order, the worst first. Accepted ones are left out.
	Findings []Finding
	// Runs counts the runs that were judged.
	Runs     int
	Coverage Coverage
	// Text is what a test would print, and Notes are the further things that it would log about a pass.
	Text  string
	Notes []string
	// Page is the report as HTML, if there are findings.
	Page []byte
}

// Coverage says how much a search tried.
type Coverage struct {
	// Histories counts the runs that differed from each other in what happened.
	Histories int
	// SingleFaults is the number of single faults and early steps that the story allows. SingleFaultsTried
	// counts those that were tried, or are equivalent to one that was.
	SingleFaults, SingleFaultsTried int
}

// A Finding is one defect, with all its symptoms.
type Finding struct {
	// Check is the check that it breaks, such as "no-duplicates".
	Check string
	// Advice is true for what is often intended, and so does not fail a test.
	Advice bool
	// Harm is "lost", "duplicated", "stuck", "leaked", "wrong" or "cosmetic".
	// Lasting is false if the harm passes by itself.
	Harm    string
	Lasting bool
	// Kind is that of the object that came to harm, and Fields are the parts of it that did.
	Kind   string
	Fields []string
	// After lists all that has been seen to provoke it, such as "a crash".
	After []string
	// Sentence is its headline, and Text its whole report with the history.
	Sentence, Text string
	// File and Line are the place in the controller that is nearest to the cause, if one is known.
	File string
	Line int
	// Run is the number of the run that first showed it, or 0 if it needs no search.
	Run int
	// Replay is the path of its replay file, if one was written.
	Replay string
}
