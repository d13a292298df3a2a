package report

import (
	"bytes"
	_ "embed" // for the page
	"fmt"
	"html/template"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/internal/leaves"
	"github.com/seatrial-dev/seatrial/internal/trace"
)

//go:embed page.html
var pageSource string

var pageTemplate = sync.OnceValue(func() *template.Template { return template.Must(template.New("page").Parse(pageSource)) })

// The most rows of history, and fields of one change, that a page holds.
const (
	maxRows   = 2000
	maxFields = 60
)

type page struct {
	*Failure
	Headlines   []string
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

type node struct {
	Name     string
	Notes    []string
	AtFault  bool
	Children []*node
}

// HTML renders the failure as one page that needs no script, file or network.
func (f *Failure) HTML() ([]byte, error) {
	p := page{Failure: f, Headlines: f.headlines(), Differences: f.differences(), Waivers: f.waivers(), Tree: f.tree(), Lanes: []string{"user"}}
	major := map[*trace.Entry]bool{}
	for _, l := range f.story() {
		major[l.entry] = true
	}
	history := f.Run.History[:f.end()]
	for i, e := range history {
		if !major[e] && i < len(history)-maxRows {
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
	var out bytes.Buffer
	err := pageTemplate().Execute(&out, p)
	return out.Bytes(), err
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
		diffs := leaves.Changed(c)
		d := difference{Object: changeVerb(c) + " " + Printable(c.Key.String()), More: max(len(diffs)-maxFields, 0)}
		for _, field := range diffs[:len(diffs)-d.More] {
			d.Fields = append(d.Fields, f.diff(c.Key, field))
		}
		r.Changes = append(r.Changes, d)
	}
	for _, text := range e.Logs {
		r.Logs = append(r.Logs, f.clean(text))
	}
	return r
}

// tree returns who owns whom at the moment of the failure.
func (f *Failure) tree() []*node {
	objects := map[trace.Key]client.Object{}
	for _, obj := range f.Run.Initial {
		objects[obj.Key] = obj.Object
	}
	involved := map[trace.Key]bool{}
	for _, e := range f.Run.History[:f.end()] {
		involved[e.Key] = true
		for _, c := range e.Changes {
			involved[c.Key] = true
			if objects[c.Key] = c.New; c.New == nil {
				delete(objects, c.Key)
			}
		}
	}
	present := map[types.UID]bool{}
	for _, obj := range objects {
		present[obj.GetUID()] = true
	}
	keys := slices.SortedFunc(maps.Keys(objects), trace.Key.Compare)
	dependents := map[types.UID][]trace.Key{}
	var roots []trace.Key
	for _, key := range keys {
		owned := false
		for _, ref := range objects[key].GetOwnerReferences() {
			dependents[ref.UID], owned = append(dependents[ref.UID], key), owned || present[ref.UID]
		}
		if !owned {
			roots = append(roots, key)
		}
	}
	drawn := map[trace.Key]bool{}
	var draw func([]trace.Key) []*node
	draw = func(keys []trace.Key) (nodes []*node) {
		for _, key := range keys {
			obj := objects[key]
			if !drawn[key] && (involved[key] || len(obj.GetOwnerReferences())+len(dependents[obj.GetUID()]) > 0) {
				drawn[key] = true
				n := &node{Name: Printable(key.String()), AtFault: f.concerns(key), Notes: notesOn(objects[key], present)}
				n.Children = draw(dependents[objects[key].GetUID()])
				nodes = append(nodes, n)
			}
		}
		return nodes
	}
	return draw(append(roots, keys...)) // what is left after the roots lies in cycles
}

func notesOn(obj client.Object, present map[types.UID]bool) []string {
	var notes []string
	if obj.GetDeletionTimestamp() != nil {
		notes = append(notes, "terminating")
	}
	for _, finalizer := range obj.GetFinalizers() {
		notes = append(notes, "finalizer "+Printable(finalizer))
	}
	for _, ref := range obj.GetOwnerReferences() {
		if !present[ref.UID] {
			notes = append(notes, Printable("its owner "+ref.Kind+" "+ref.Name+" is gone"))
		}
	}
	return notes
}
