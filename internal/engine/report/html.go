package report

import (
	"bytes"
	_ "embed" // for the page
	"fmt"
	"html/template"
	"strings"
	"sync"
	"time"

	"github.com/seatrial-dev/seatrial/internal/engine/trace"
)

//go:embed page.html
var pageSource string

var pageTemplate = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("page").Parse(pageSource))
})

// The minor rows of history that a page holds, those that each finding gets at least, and the most fields of one change.
const (
	minRows   = 300
	maxRows   = 2000
	maxFields = 60
)

// A section is the part of the page that tells one finding.
type section struct {
	*Failure
	Number int
	// Open is true for the findings whose history shows without a click.
	Open        bool
	Details     []string
	Differences []difference
	Waivers     []string
	// Derived holds the steps of a derived story.
	Derived string
	// Lanes counts the actors.
	Lanes   int
	Rows    []row
	Omitted int
	Tree    []*node
	Logs    []string
}

type row struct {
	Number, Lane int
	At           time.Duration
	// Actor is empty for a row that belongs to no lane, such as a rest.
	Actor, Text, Site string
	// Gap stands for the lines after this row that the text report cuts.
	Gap   string
	Marks []string
	// Minor rows are those that the text report leaves out.
	Minor, Fault, Stale bool
	Changes             []difference
	Logs                []string
}

// HTML renders the findings as one page that needs no script, file or network.
func (r *Report) HTML() ([]byte, error) {
	page := struct {
		*Report
		Sections []section
	}{Report: r}
	for i, f := range r.Findings {
		page.Sections = append(page.Sections, f.section(i+1, max(maxRows/len(r.Findings), minRows)))
	}
	var out bytes.Buffer
	err := pageTemplate().Execute(&out, page)
	return out.Bytes(), err
}

func (f *Failure) section(number, rows int) section {
	p := section{
		Failure: f, Number: number, Open: number <= maxInFull, Details: f.details(),
		Differences: f.differences(), Waivers: f.waivers(), Tree: f.tree(), Derived: strings.TrimSpace(f.script()),
	}
	major, gaps := map[*trace.Entry]bool{}, map[*trace.Entry]string{}
	var latest *trace.Entry
	for _, l := range f.story() {
		if l.entry == nil {
			gaps[latest] = l.text
			continue
		}
		major[l.entry], latest = true, l.entry
	}
	history := f.Run.History[:f.end()]
	for i, e := range history {
		if !major[e] && i < len(history)-rows {
			p.Omitted++
			continue
		}
		r := f.row(e)
		r.Number, r.Minor, r.Gap = i+1, !major[e], gaps[e]
		p.Rows = append(p.Rows, r)
		for _, text := range r.Logs {
			p.Logs = append(p.Logs, fmt.Sprintf("%4d  %s", r.Number, text))
		}
	}
	p.Lanes = assignLanes(p.Rows)
	return p
}

// assignLanes gives each actor a lane, and returns their number. Actors that have only minor rows
// come last, so that they leave no empty lanes in the short history.
func assignLanes(rows []row) int {
	lanes := map[string]int{}
	for _, minor := range []bool{false, true} {
		for i, r := range rows {
			if r.Minor != minor || r.Actor == "" {
				continue
			}
			if _, known := lanes[r.Actor]; !known {
				lanes[r.Actor] = len(lanes)
			}
			rows[i].Lane = lanes[r.Actor]
		}
	}
	return len(lanes)
}

func (f *Failure) row(e *trace.Entry) row {
	l := f.line(e)
	r := row{
		At: e.At.Round(time.Millisecond), Text: strings.TrimSpace(l.text), Site: l.site, Marks: l.marks,
		Fault: len(e.Moves)+len(e.Injected) > 0, Stale: e.Stale != "", Actor: l.actor,
	}
	for _, c := range e.Changes {
		diffs := c.Diffs()
		d := difference{Object: "changes to " + f.name(c.Key.String()), More: max(len(diffs)-maxFields, 0)}
		for _, field := range diffs[:len(diffs)-d.More] {
			d.Fields = append(d.Fields, f.diff(c.Key, field))
		}
		r.Changes = append(r.Changes, d)
	}
	for _, text := range e.Logs {
		r.Logs = append(r.Logs, f.clean(f.secretsSeen().logLine(e.Pass, text)))
	}
	return r
}
