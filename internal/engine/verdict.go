package engine

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/seatrial-dev/seatrial/internal/engine/callsite"
	"github.com/seatrial-dev/seatrial/internal/engine/manual"
	"github.com/seatrial-dev/seatrial/internal/engine/report"
	"github.com/seatrial-dev/seatrial/internal/engine/search"
	"github.com/seatrial-dev/seatrial/internal/engine/trace"
	"github.com/seatrial-dev/seatrial/internal/kube/plural"
	"github.com/seatrial-dev/seatrial/internal/kube/redact"
)

// conclude turns what was found into the result. Searched says whether it comes from a search, and not from one run.
func (s *session) conclude(outcome search.Outcome, searched bool) Result {
	summary := s.Summary()
	result := Result{Status: Passed, Runs: summary.Runs() - s.counted, Coverage: summary}
	if s.options.Accept {
		var err error
		if outcome.Findings, err = s.accept(outcome.Findings); err != nil {
			return unjudged(err)
		}
	}
	s.reviewAccepted(outcome)
	r := &report.Report{}
	for _, found := range outcome.Findings {
		failure, finding := s.finding(found, searched)
		r.Findings, result.Findings = append(r.Findings, failure), append(result.Findings, finding)
	}
	switch {
	case outcome.Stopped != nil:
		r.Stopped = s.describe(*outcome.Stopped, s.originOf(outcome.Stopped.Run))
		r.Stopped.Command, result.Status = s.command("", searched), Unjudged
	case searched && s.ctx.Err() != nil:
		result.Status = Unjudged
	}
	if slices.ContainsFunc(result.Findings, func(f Finding) bool { return f.Fails }) {
		result.Status = Failed
	}

	covered := ""
	if searched {
		covered = summarize(summary, s.options.Seed, time.Since(s.began))
	}
	if searched && s.ctx.Err() != nil {
		cut := fmt.Sprintf("the search was cut short (%v)", context.Cause(s.ctx))
		if len(r.Findings) == 0 && r.Stopped == nil {
			lines := []string{"seatrial: " + cut + " with no failure so far", "  " + manual.SeeTroubleshooting, covered}
			result.Text = strings.Join(append(lines, s.notes(searched)...), "\n")
			return result
		}
		s.remarks = append(s.remarks, cut)
	}
	if len(r.Findings) == 0 && r.Stopped == nil {
		result.Text, result.Notes = covered, s.notes(searched)
		return result
	}
	if r.Notes = s.notes(searched); len(r.Findings) > 0 {
		r.Closing = s.closing(result, outcome)
		result.Page = s.page(r)
	}
	if result.Text = r.Text(); result.Status == Passed && summary.SweepSize > 0 && searched {
		result.Text = "seatrial: " + covered + "\n\n" + result.Text
	}
	return result
}

// closing returns the last line of a report with findings.
func (s *session) closing(result Result, outcome search.Outcome) string {
	line := closingLine(result.Findings, result.Runs) +
		fmt.Sprintf(" (%v, seed %d)", time.Since(s.began).Round(time.Millisecond), s.options.Seed)
	if summary := result.Coverage; summary.Swept < summary.SweepSize {
		line += fmt.Sprintf(", with %d of the %d single faults and early steps tried", summary.Swept, summary.SweepSize)
	}
	if with := s.spec.Caller.AcceptWith; with != "" && !slices.ContainsFunc(outcome.Findings, (*search.Finding).Blocks) {
		line += ". To accept what is meant, run again with " + with
	}
	return line + "."
}

func closingLine(all []Finding, runs int) string {
	failing := len(slices.DeleteFunc(slices.Clone(all), func(f Finding) bool { return !f.Fails }))
	line := fmt.Sprintf("seatrial: %s in %d runs", plural.Count(len(all), "finding"), runs)
	if failing < len(all) {
		line += fmt.Sprintf(", %d failing and %d advice", failing, len(all)-failing)
	}
	return line
}

func (s *session) describe(result search.Result, origin string) *report.Failure {
	return &report.Failure{
		Script: s.script(result.Run),
		Run:    result.Run, Violations: result.Violations, Err: result.Err,
		References: append(s.References(), result.Quoted()...),
		Names:      s.Names(), Origin: origin, YAML: s.spec.Caller.YAML,
	}
}

func (s *session) originOf(run *trace.Run) string {
	if run != nil && len(run.Plan.Choices) > 0 {
		return fmt.Sprint("a run of seed ", s.options.Seed)
	}
	if run != nil && run.HasScriptedFault() {
		return "only the scenario's own faults"
	}
	return "no faults"
}

// finding describes what was found, and in a search saves its replay file.
func (s *session) finding(found *search.Finding, searched bool) (*report.Failure, Finding) {
	failure := s.describe(found.Result, s.originOf(found.Run))
	f := Finding{
		Finding: found.Finding, Fails: !found.Advice || s.options.Strict,
		Run: found.Number, Plan: failure.Plan(), Place: place(found.Result),
	}
	switch choices := len(f.Plan.Choices); {
	case found.Saved >= 0:
		f.File = s.saved[found.Saved]
		failure.Origin = "replayed from " + filepath.Base(f.File)
	case choices < found.Unshrunk:
		failure.Origin = fmt.Sprintf("run %d of seed %d, shrunk from %d choices to %d",
			found.Number, s.options.Seed, found.Unshrunk, choices)
	case found.Number > 0:
		failure.Origin = fmt.Sprintf("run %d of seed %d", found.Number, s.options.Seed)
	}
	if searched && found.Saved < 0 {
		var err error
		if f.File, err = s.save(f); err != nil {
			f.File, s.remarks = "", append(s.remarks, "a replay file could not be saved: "+err.Error())
		}
	}
	if found.Unlike != nil {
		failure.Unsteady = "This failure does not replay every time, so the controller has randomness of its own, " +
			"such as map order, or keeps state outside Setup."
		if difference := failure.FirstDifference(found.Unlike); difference != "" {
			failure.Unsteady += "\nThe first difference: " + difference + "."
		}
	}
	for _, p := range found.Provocations() {
		failure.Provocations = append(failure.Provocations, string(p))
	}
	failure.Advice, failure.Command = !f.Fails, s.command(f.File, searched)
	f.Sentence, f.Command, f.Text = failure.Sentence(), failure.Command, failure.Text()
	return failure, f
}

// place returns the line that did the harm, or else the last that a fault struck, or else the last
// that called the cluster.
func place(result search.Result) callsite.Frame {
	v := result.Violations[0]
	candidates := slices.DeleteFunc(slices.Clone(result.Run.History[:min(v.Entries, len(result.Run.History))]),
		func(e *trace.Entry) bool { return len(e.Callers) == 0 })
	candidates = append(candidates,
		slices.DeleteFunc(slices.Clone(candidates), func(e *trace.Entry) bool { return len(e.Moves) == 0 })...)
	if v.Culprit != nil && len(v.Culprit.Callers) > 0 {
		candidates = append(candidates, v.Culprit)
	}
	if len(candidates) == 0 {
		return callsite.Frame{}
	}
	e := candidates[len(candidates)-1]
	return e.Callers[e.Caller]
}

func (s *session) command(replayFile string, searched bool) string {
	switch {
	case s.spec.Caller.Command == nil:
		return ""
	case searched:
		return s.spec.Caller.Command(replayFile, s.options.Seed)
	}
	return s.spec.Caller.Command(replayFile, 0)
}

// page renders the report's page, and writes it where the caller wants it.
func (s *session) page(r *report.Report) []byte {
	page, err := r.HTML()
	if scratch := s.spec.Caller.Scratch; err == nil && scratch != "" {
		r.Page = scratch + ".html"
		err = trace.WriteWhole(r.Page, page)
	}
	if err != nil {
		r.Page, r.Notes = "", append(r.Notes, redact.Line("the page could not be written: "+err.Error()))
	}
	return page
}
