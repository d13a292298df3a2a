package conform

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/seatrial-dev/seatrial/internal/engine"
	"github.com/seatrial-dev/seatrial/internal/kube/redact"
)

// notRun is the status of a case that was left out after an interrupt or an error.
const notRun engine.Status = "not run"

// A Result is the verdict on one case.
type Result struct {
	Name string
	engine.Result
	// Start counts from that of the first case.
	Start, Duration time.Duration
	// Command repeats the case.
	Command string
}

// Bad reports whether the case failed or could not be judged.
func (r Result) Bad() bool { return r.Status == engine.Failed || r.Status == engine.Unjudged }

// Brief says in one line what the verdict rests on.
func (r Result) Brief() string {
	if r.Status == engine.Failed {
		return strings.Join(r.Checks(), ", ")
	}
	if len(r.Findings) > 0 {
		return "advice: " + string(r.Findings[0].Check())
	}
	line, _, _ := strings.Cut(strings.TrimPrefix(strings.TrimSpace(r.Text), "seatrial: "), "\n")
	return line
}

// headline is the first line of a finding's sentence, after its check.
func headline(f engine.Finding) string {
	line, _, _ := strings.Cut(f.Sentence, "\n")
	return string(f.Check()) + ": " + line
}

func verdictOn(f engine.Finding) string {
	if f.Fails {
		return "Fails"
	}
	return "Advice"
}

// message says in full sentences why a case did not pass.
func (r Result) message() string {
	var lines []string
	for _, f := range r.Findings {
		if f.Fails {
			lines = append(lines, headline(f))
		}
	}
	return cmp.Or(strings.Join(lines, "\n"), r.Brief())
}

// Results are those of all the chosen cases, in order.
type Results []Result

// CouldNotStart gives the results for an error before the first case, so that
// CI finds a report, and not that of an earlier run.
func CouldNotStart(err error) Results {
	return Results{{Name: "setup", Result: engine.Result{Status: engine.Unjudged, Text: redact.Lines(err.Error())}}}
}

func (rs Results) count(status engine.Status) (n int) {
	for _, r := range rs {
		if r.Status == status {
			n++
		}
	}
	return n
}

// distinct returns each finding once, however many cases have shown it. Those that fail come first.
func (rs Results) distinct() (found []engine.Finding) {
	for _, fails := range []bool{true, false} {
		for _, r := range rs {
			for _, f := range r.Findings {
				if f.Fails == fails && !slices.ContainsFunc(found, func(other engine.Finding) bool {
					return other.Sentence == f.Sentence
				}) {
					found = append(found, f)
				}
			}
		}
	}
	return found
}

func (rs Results) total() (runs int, took time.Duration) {
	for _, r := range rs {
		runs, took = runs+r.Runs, max(took, r.Start+r.Duration)
	}
	return runs, took
}

// Status is Failed if any case failed, and Passed only if every case was judged and one passed.
func (rs Results) Status() engine.Status {
	switch {
	case rs.count(engine.Failed) > 0:
		return engine.Failed
	case rs.count(engine.Passed) > 0 && rs.count(engine.Passed)+rs.count(engine.Inapplicable) == len(rs):
		return engine.Passed
	}
	return engine.Unjudged
}

// Summary sums the results up in one line.
func (rs Results) Summary() string {
	var counts []string
	for _, status := range []engine.Status{engine.Passed, engine.Failed, engine.Unjudged, engine.Inapplicable, notRun} {
		if n := rs.count(status); n > 0 {
			counts = append(counts, fmt.Sprint(n, " ", status))
		}
	}
	verdict := map[engine.Status]string{
		engine.Passed: "PASS", engine.Failed: "FAIL", engine.Unjudged: "NO VERDICT",
	}[rs.Status()]
	if rs.count(engine.Inapplicable) == len(rs) {
		verdict += " (nothing was checked)"
	}
	runs, took := rs.total()
	return fmt.Sprintf("%s: %s; %d runs in %s",
		verdict, strings.Join(counts, ", "), runs, took.Round(100*time.Millisecond))
}

// Print writes each distinct failure, the notes, and then a table of all cases.
func (rs Results) Print(w io.Writer) {
	first, noted := map[string]string{}, map[string]bool{}
	for _, r := range rs {
		if !r.Bad() && len(r.Findings) == 0 {
			continue
		}
		var text string
		for _, f := range r.Findings {
			text += strings.ReplaceAll(f.Text, f.Command, "")
		}
		text = cmp.Or(text, strings.ReplaceAll(r.Text, r.Command, ""))
		if earlier, ok := first[text]; ok {
			fmt.Fprintf(w, "=== %s: as %s\n\n", r.Name, earlier)
			continue
		}
		first[text] = r.Name
		fmt.Fprintf(w, "=== %s\n%s\n\n", r.Name, strings.TrimSpace(r.Text))
	}
	for _, r := range rs {
		for _, note := range r.Notes {
			if !noted[note] {
				noted[note] = true
				fmt.Fprintf(w, "note (%s): %s\n", r.Name, note)
			}
		}
	}
	if len(noted) > 0 {
		fmt.Fprintln(w)
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "CASE\tVERDICT\tRUNS\tTIME\tDETAIL")
	for _, r := range rs {
		brief := []rune(r.Brief())
		if len(brief) > 100 {
			brief = append(brief[:97], '.', '.', '.')
		}
		fmt.Fprintf(table, "%s\t%s\t%d\t%.1fs\t%s\n", r.Name, r.Status, r.Runs, r.Duration.Seconds(), string(brief))
	}
	table.Flush()
	fmt.Fprintf(w, "\n%s\n", rs.Summary())
}
