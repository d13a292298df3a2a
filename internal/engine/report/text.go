package report

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/seatrial-dev/seatrial/internal/engine/trace"
	"github.com/seatrial-dev/seatrial/internal/kube/leaves"
)

// The most symptoms of one finding, and differences in one object, that a report spells out.
const (
	maxSymptoms = 4
	maxDiffs    = 8
)

// Text renders the failure: what went wrong, the history, the difference from
// the expected state, and the command that replays it.
func (f *Failure) Text() string {
	var b strings.Builder
	fmt.Fprintln(&b, f.Headline())
	for _, line := range f.details() {
		fmt.Fprintln(&b, "  "+line)
	}
	if f.Run == nil {
		return b.String()
	}
	if lines := f.story(); len(lines) > 0 {
		fmt.Fprintf(&b, "\nHistory (%s):\n", f.Origin)
		writeLines(&b, lines)
	}
	f.writeOutput(&b)
	if differences := f.differences(); len(differences) > 0 {
		fmt.Fprintln(&b, "\nDifference from the expected state:")
		for _, d := range differences {
			fmt.Fprintf(&b, "  %s\n", d.Object)
			for _, field := range d.Fields {
				fmt.Fprintf(&b, "    %swant %s, got %s\n",
					strings.TrimPrefix(field.Path+": ", ": "), field.Want, field.Got)
			}
			if d.More > 0 {
				fmt.Fprintf(&b, "    and %d more\n", d.More)
			}
		}
	}
	b.WriteString(f.script())
	if waivers := f.waivers(); len(waivers) > 0 {
		fmt.Fprintf(&b, "\nIf this is meant, add to the scenario's waivers:\n  %s\n", strings.Join(waivers, "\n  "))
	}
	if f.Unsteady != "" {
		fmt.Fprintf(&b, "\n%s\n", f.Unsteady)
	}
	if f.Command != "" {
		fmt.Fprintf(&b, "\nReplay:\n  %s\n", f.Command)
	}
	return b.String()
}

// Brief renders the failure without its history.
func (f *Failure) Brief() string {
	if f.Command == "" {
		return f.Headline() + "\n"
	}
	return f.Headline() + "\n  " + f.Command + "\n"
}

// shown returns the violations that the report spells out.
func (f *Failure) shown() []trace.Violation {
	return f.Violations[:min(len(f.Violations), maxSymptoms)]
}

func writeLines(b *strings.Builder, lines []line) {
	const widest = 72 // longer texts push their site out, and not everyone's
	var actorWidth, textWidth int
	for _, l := range lines {
		actorWidth = max(actorWidth, utf8.RuneCountInString(l.actor))
		if n := utf8.RuneCountInString(l.text); l.site != "" && n <= widest {
			textWidth = max(textWidth, n)
		}
	}
	for i, l := range lines {
		row := fmt.Sprintf("%4d  %-*s  %-*s  %s", i+1, actorWidth, l.actor, textWidth, l.text, l.site)
		fmt.Fprintln(b, strings.TrimRight(row, " "))
		for _, mark := range l.marks {
			indent := len(l.text) - len(strings.TrimLeft(l.text, " "))
			fmt.Fprintf(b, "%*s^ %s\n", 8+actorWidth+indent, "", mark)
		}
	}
}

// A difference is how one object departs from the expected state.
type difference struct {
	Object string
	Fields []leaves.Difference
	More   int
}

func (f *Failure) differences() []difference {
	var all []difference
	for _, v := range f.shown() {
		object := f.name(v.Key.String())
		if !f.Names.Stable(v.Key.Name) && len(v.Diffs) > 0 && v.Diffs[0].Path == "" {
			object = f.name(trace.Key{Kind: v.Key.Kind, Namespace: v.Key.Namespace, Cluster: v.Key.Cluster}.String())
		}
		// A second check on the same object would only say the same again.
		if len(v.Diffs) == 0 ||
			v.Diffs[0].Path == "" && slices.ContainsFunc(all, func(d difference) bool { return d.Object == object }) {
			continue
		}
		d := difference{Object: object, More: max(len(v.Diffs)-maxDiffs, 0)}
		for _, field := range v.Diffs[:len(v.Diffs)-d.More] {
			d.Fields = append(d.Fields, f.diff(v.Key, field))
		}
		all = append(all, d)
	}
	return all
}
