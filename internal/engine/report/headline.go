package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/seatrial-dev/seatrial/internal/engine/manual"
	"github.com/seatrial-dev/seatrial/internal/engine/trace"
	"github.com/seatrial-dev/seatrial/internal/kube/plural"
)

// maxQuoted bounds the values that a headline quotes.
const maxQuoted = 80

// Headline is the line that names the finding, with any further lines of its message.
func (f *Failure) Headline() string {
	if len(f.Violations) == 0 {
		return "seatrial: the run could not be judged: " + f.block(f.Err.Error())
	}
	verdict := "failed"
	if f.Advice {
		verdict = "advises"
	}
	return fmt.Sprintf("seatrial: check %s %s: %s", f.Violations[0].Check, verdict, f.Sentence())
}

// Sentence says what went wrong, how bad that is, and what provoked it.
func (f *Failure) Sentence() string {
	v := f.Violations[0]
	span := "lasting"
	if v.Recovers {
		span = "recovering"
	}
	first, rest, _ := strings.Cut(f.block(v.Message), "\n")
	if len(v.Diffs) > 0 && v.Harm == trace.Wrong && isValue(v.Diffs[0].Want) &&
		isValue(v.Diffs[0].Got) && v.Diffs[0].Path != "" {
		if d := f.diff(v.Key, v.Diffs[0]); len(d.Want)+len(d.Got) <= maxQuoted {
			first += fmt.Sprintf(" (%s is %s, not %s)", d.Path, d.Got, d.Want)
		}
	}
	return strings.TrimSuffix(fmt.Sprintf("%s [%s, %s; %s]\n%s", first, v.Harm, span, f.provocation(), rest), "\n")
}

// isValue tells a field's value from its absence, and from a remark in its place.
func isValue(text string) bool { return text != "" && !strings.HasPrefix(text, "(") }

// details returns the lines under the headline: the further symptoms, and the other ways to the same finding.
func (f *Failure) details() (lines []string) {
	if len(f.Violations) == 0 {
		return []string{manual.SeeTroubleshooting}
	}
	for _, v := range f.shown()[1:] {
		lines = append(lines, fmt.Sprintf("Also, %s: %s", v.Check, f.block(v.Message)))
	}
	if more := len(f.Violations) - maxSymptoms; more > 0 {
		lines = append(lines, "Also, "+plural.Count(more, "more symptom")+".")
	}
	if ways := f.Provocations; len(ways) > 1 {
		if len(ways) > maxSymptoms+1 {
			ways = append(ways[:maxSymptoms:maxSymptoms], fmt.Sprint(len(ways)-maxSymptoms, " more"))
		}
		lines = append(lines, "Seen after: "+f.clean(strings.Join(ways, "; "))+".")
	}
	return lines
}

// provocation names the choices of the run up to the first violation.
func (f *Failure) provocation() string {
	v := f.Violations[0]
	var parts []string
	for _, e := range f.Run.History[:min(v.Entries, len(f.Run.History))] {
		for _, move := range e.Moves {
			if part := f.move(move, e); !slices.Contains(parts, part) {
				parts = append(parts, part)
			}
		}
	}
	if f.Run.HasScriptedFault() {
		parts = append(parts, "the scenario's own faults")
	}
	if kind := f.Run.Plan.SlowList; kind != "" {
		parts = append(parts, "a slow first list of "+kind)
	}
	switch story := f.Run.Plan.Story; {
	case story != nil && len(parts) == 0:
		return "in " + f.stories()
	case story != nil:
		return "after " + f.clean(strings.Join(parts, " and ")+", in "+story.String())
	case len(parts) == 0:
		return "with no fault"
	case len(parts) > 3:
		parts = append(parts[:2], fmt.Sprint(len(parts)-2, " more faults"))
	}
	return "after " + f.clean(strings.Join(parts, " and "))
}

func (f *Failure) move(move trace.Move, e *trace.Entry) string {
	action := strings.TrimSpace(e.Verb + " " + e.Key.Kind)
	switch {
	case e.Subresource != "":
		action = e.Verb + " " + e.Subresource + " of " + e.Key.Kind
	case e.Verb == trace.VerbDeliver:
		action = "event for " + e.Key.Kind
	case e.Verb == trace.VerbStep:
		action = e.Text
	case e.Verb == trace.VerbTask:
		action = "step of the " + e.Actor
	case e.Verb == trace.VerbProcess:
		action = "start"
	}
	if e.Role == trace.Controller && e.Site != "" {
		action += " at " + e.Site
	}
	return strings.Replace(moveWords[move].cause, "%", action, 1)
}
