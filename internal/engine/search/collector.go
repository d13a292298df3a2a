package search

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/seatrial-dev/seatrial/internal/engine/findings"
	"github.com/seatrial-dev/seatrial/internal/engine/story"
	"github.com/seatrial-dev/seatrial/internal/engine/trace"
)

// repeats is how often a run is made again, to see that what it showed was no chance.
const repeats = 3

// A Finding is one defect, with the shortest run that shows it.
type Finding struct {
	findings.Finding
	Result
	// Number is that of the run in which it was first seen, or 0 if it took no search.
	Number int
	// Saved is the index in Options.Saved of the plan that showed it, or -1.
	Saved int
	// Unshrunk is the number of choices before shrinking.
	Unshrunk int
	// Unlike is a run of the same plan that did not show it, if there was one.
	Unlike *trace.Run
}

// A Collector gathers the findings of one verdict.
type Collector struct {
	x       *Explorer
	options Options
	// shrinking ends when the user will wait no longer.
	shrinking context.Context
	found     []*Finding
	occurred  []bool
	stopped   *Result
}

// NewCollector returns a collector that has found nothing yet.
func (x *Explorer) NewCollector(o Options) *Collector {
	return &Collector{x: x, options: o, shrinking: context.Background(), occurred: make([]bool, len(o.Accepted))}
}

// Add takes in a run as it is, with no shrinking.
func (c *Collector) Add(result Result) {
	for _, cause := range result.causes() {
		if f, o := (&Finding{Result: cause, Saved: -1}), cause.occurrence(); f.Blocks() || !c.accepted(o) {
			c.file(o, f)
		}
	}
	if result.Err != nil {
		c.stopped = &Result{Run: result.Run, Err: result.Err}
	}
}

// Blocks reports whether the finding ends even the runs without faults.
// That leaves nothing to judge, so it cannot be accepted.
func (f *Finding) Blocks() bool {
	return len(f.Run.Plan.Choices) == 0 && f.Run.Plan.Story == nil &&
		slices.ContainsFunc(f.Violations, func(v trace.Violation) bool { return v.Fatal })
}

func (c *Collector) accepted(o findings.Occurrence) bool {
	i := c.options.Accepted.Index(o)
	if i >= 0 {
		c.occurred[i] = true
	}
	return i >= 0
}

// file adds an occurrence to the finding that it belongs to, and reports whether that is f, as a new one.
func (c *Collector) file(o findings.Occurrence, f *Finding) bool {
	i := slices.IndexFunc(c.found, func(f *Finding) bool { return f.Shows(o) })
	if i < 0 {
		i = slices.IndexFunc(c.found, func(f *Finding) bool { return f.Shares(o) })
	}
	if i >= 0 {
		c.found[i].Add(o)
		return false
	}
	f.Finding, c.found = findings.New(o), append(c.found, f)
	return true
}

func (c *Collector) done() bool {
	return c.stopped != nil ||
		c.options.StopAtFirst &&
			slices.ContainsFunc(c.found, func(f *Finding) bool { return !f.Advice || c.options.Strict })
}

// take takes in the report on a task.
func (c *Collector) take(t Task, r Report) {
	for _, s := range r.Sightings {
		if !c.done() && !c.accepted(s.Occurrence) &&
			!slices.ContainsFunc(c.found, func(f *Finding) bool { return f.Explains(s.Occurrence) }) {
			c.examine(t, s)
		}
	}
	if r.Err != "" {
		c.stopped = &r.stopped
	}
}

// examine finds out what a sighting is: it shrinks the run, to see which of its choices matter.
func (c *Collector) examine(t Task, s Sighting) {
	x := c.x
	if i := slices.IndexFunc(c.found, func(f *Finding) bool { return f.Shows(s.Occurrence) }); i >= 0 &&
		(!x.traits.Exact || len(s.Provocations) == 1 || s.Advice && len(s.Plan.Choices) <= len(x.Steps)+1) {
		c.found[i].Add(s.Occurrence)
		return
	}
	result, seen := s.result, s.Confirmed && s.result.Run != nil
	for i := 0; !seen && (i == 0 || s.Confirmed && i < 4*repeats); i++ {
		result, seen = x.try(story.Request{Plan: s.Plan}).showing(s.Occurrence)
	}
	if !seen {
		if s.Confirmed && !slices.ContainsFunc(c.found, func(f *Finding) bool { return f.Shows(s.Occurrence) }) {
			c.stopped = &Result{
				Err: fmt.Errorf("in another process, run %d broke the check %s, and it does not in this one. "+
					"Search with SEATRIAL_PROCESSES=1 to see it", t.Number, s.Symptom.Check),
			}
		}
		return
	}
	f := &Finding{Result: result, Number: t.Number, Saved: t.saved - 1, Unshrunk: len(result.Run.Plan.Choices)}
	if t.saved == 0 && (s.Plan.Story == nil || len(s.Plan.Choices) > 0) { // a story is as short as it can be
		f.Result = x.Shrink(c.shrinking, result)
	}
	if o := f.occurrence(); !c.accepted(o) && c.file(o, f) {
		c.repeat(f)
	}
}

// repeat runs a new finding again, to get the controller's log and to see that it replays.
func (c *Collector) repeat(f *Finding) {
	o, plan := f.occurrence(), f.Run.Plan
	for i := 0; i < repeats && c.x.traits.Exact && (i == 0 || len(f.Run.History) < longRun/2); i++ {
		// On a real clock a patient run has already repeated it.
		again := c.x.glance(story.Request{Plan: plan, Logs: true})
		if _, same := again.showing(o); !same {
			again = c.x.try(story.Request{Plan: plan, Logs: true})
		}
		if cause, same := again.showing(o); same {
			f.Result = cause
		} else {
			f.Unlike = again.Run
		}
	}
}

// checkForgets ends the search if the controller has come to remember earlier runs.
// Only what needed no fault then stands.
func (c *Collector) checkForgets() {
	if !c.x.traits.Exact || c.stopped != nil && !errors.Is(c.stopped.Err, trace.ErrOutlived) {
		return
	}
	if err := c.x.checkForgets(c.x.references[0].first.Run); err != nil {
		c.stopped = &Result{Err: err}
		c.found = slices.DeleteFunc(c.found, func(f *Finding) bool { return f.Number > 0 || f.Saved >= 0 })
	}
}

// Outcome returns what has been gathered.
func (c *Collector) Outcome() Outcome {
	worse := []findings.Cause{}
	for i, e := range c.options.Accepted {
		if c.occurred[i] {
			worse = append(worse, e.Cause)
		}
	}
	for _, f := range c.found {
		if !f.Advice {
			worse = append(worse, f.Causes...)
		}
	}
	found := slices.DeleteFunc(slices.Clone(c.found), func(f *Finding) bool {
		return slices.ContainsFunc(worse, f.Milder)
	})
	slices.SortStableFunc(found, func(a, b *Finding) int { return a.Compare(&b.Finding) })
	return Outcome{Findings: found, Occurred: c.occurred, Stopped: c.stopped}
}
