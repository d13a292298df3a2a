package report

import (
	"bytes"
	_ "embed" // for the page
	"fmt"
	"html/template"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/seatrial-dev/seatrial/internal/engine/trace"
)

//go:embed page.html
var pageSource string

var pageTemplate = sync.OnceValue(func() *template.Template { return template.Must(template.New("page").Parse(pageSource)) })

// The minor rows of history that a page holds, those that each finding gets at least, and the most fields of one change.
const (
	minRows   = 300
	maxRows   = 2000
	maxFields = 60
)

// A section is the part of the page that tells one finding.
type section struct {
	*Failure
	Number      int
	Title       string
	Details     []string
	Differences []difference
	Waivers     []string
	Lanes       []string
	Rows        []row
	Omitted     int
	Tree        []*node
	Logs        []string
}

type row struct {
	Number, Lane int
	At           time.Duration
	Text, Site   string
	Marks        []string
	// Minor rows are those that the text report leaves out.
	Minor, Fault, Stale, Rest bool
	Changes                   []difference
	Logs                      []string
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
		Failure: f, Number: number, Title: strings.TrimPrefix(f.Headline(), "seatrial: "), Details: f.details(),
		Differences: f.differences(), Waivers: f.waivers(), Tree: f.tree(), Lanes: []string{"user"},
	}
	major := map[*trace.Entry]bool{}
	for _, l := range f.story() {
		major[l.entry] = true
	}
	history := f.Run.History[:f.end()]
	for i, e := range history {
		if !major[e] && i < len(history)-rows {
			p.Omitted++
			continue
		}
		r := f.row(e, &p.Lanes)
		r.Number, r.Minor = i+1, !major[e]
		p.Rows = append(p.Rows, r)
		for _, text := range r.Logs {
			p.Logs = append(p.Logs, fmt.Sprintf("%4d  %s", r.Number, text))
		}
	}
	return p
}

func (f *Failure) row(e *trace.Entry, lanes *[]string) row {
	l := f.line(e)
	r := row{
		At: e.At.Round(time.Millisecond), Text: strings.TrimSpace(l.text), Site: l.site, Marks: l.marks,
		Fault: len(e.Moves)+len(e.Injected) > 0, Stale: e.Stale != "", Rest: l.actor == "",
	}
	lane := l.actor
	if e.Verb == trace.VerbProcess {
		lane, r.Text = "processes", l.actor+" "+r.Text
	}
	if !r.Rest {
		if !slices.Contains(*lanes, lane) {
			*lanes = append(*lanes, lane)
		}
		r.Lane = slices.Index(*lanes, lane)
	}
	for _, c := range e.Changes {
		diffs := c.Diffs()
		d := difference{Object: changeVerb(c) + " " + f.name(c.Key.String()), More: max(len(diffs)-maxFields, 0)}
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
