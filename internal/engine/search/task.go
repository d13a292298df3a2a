package search

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/seatrial-dev/seatrial/internal/engine/findings"
	"github.com/seatrial-dev/seatrial/internal/engine/story"
	"github.com/seatrial-dev/seatrial/internal/engine/trace"
)

// A Task is a piece of the search that any process can carry out.
type Task struct {
	// Number is its place in the search, which counts the first references too.
	Number int
	Plan   trace.Plan
	// Burst is how many further steps follow the plan's choices at once.
	Burst int `json:",omitempty"`
	// Mix, if not 0, is the seed from which the whole run is drawn.
	Mix uint64 `json:",omitempty"`
	// Parts, if there are any, are tasks after different steps that share one run.
	// They get runs of their own if that does not pass.
	Parts []Task `json:",omitempty"`
	// Covers is how many entries of the sweep it stands for.
	Covers int `json:",omitempty"`
	// Field is the field that the plan's story edits, if any. Fault, if not nil, takes the place of the mix where it can.
	Field string `json:",omitempty"`
	Fault *Fault `json:",omitempty"`
	// Spell, if not 0, numbers the stretch of work without a pause in which a light entry of the sweep strikes.
	// Such an entry changes little, and its effects end with the stretch: a short delay, or an error that is a
	// variant of one that gets a run.
	Spell int `json:",omitempty"`
	// saved is 1 more than the index of the saved plan that it is.
	saved int
}

// A Report is what came of a task.
type Report struct {
	Sightings []Sighting `json:",omitempty"`
	Summary   Summary
	// Err says why the search cannot go on.
	Err string `json:",omitempty"`
	// stopped is the run that Err is about, in the process that made it.
	stopped Result
}

// A Sighting is one cause that a run showed.
type Sighting struct {
	findings.Occurrence
	Plan trace.Plan
	// Confirmed is set if the run was judged in full, and not only seen to be like an earlier one.
	Confirmed bool
	// result is kept in the process that made the run.
	result Result
}

// A Worker carries out tasks in another process, one at a time.
type Worker interface {
	Do(Task) (Report, error)
}

// Prepare makes the runs that all tasks build on. It returns the first of them that leaves nothing to search, or nil.
func (x *Explorer) Prepare(seed uint64) *Result {
	if set, failure := x.referencesFor(0); set == nil {
		return &failure
	}
	req := story.Request{Plan: trace.Plan{Seed: seed, Probe: trace.ProbeReconcile}, Logs: true}
	result := x.discountChance(req, x.try(req))
	x.summary.cover(result)
	if x.base = result.Run; !result.complete() {
		return &result
	}
	x.noteFaultless(result)
	return nil
}

// Do carries out a task, after [Explorer.Prepare].
func (x *Explorer) Do(t Task) Report {
	var r Report
	x.label = fmt.Sprintf("run %d of SEATRIAL_SEED=%d", t.Number, x.base.Plan.Seed)
	x.carryOut(t, &r)
	if r.Err == "" {
		r.Summary.Swept = t.Covers
	}
	return r
}

func (x *Explorer) carryOut(t Task, r *Report) {
	if x.carryOutDerived(t, r) {
		return
	}
	req := story.Request{Plan: t.Plan}
	if t.Mix != 0 {
		req.Plan, req.Strategy = randomRun(x.base, len(x.Steps), story.Orders(x.Steps), t.Mix)
	} else {
		req.Strategy = strategyOf(t)
	}
	result := x.glance(x.waiting(req))
	again, judged := unsettled(t, result), result.judgedUntil()
	defer func() {
		later := x.unjudged(t, min(judged, result.judgedUntil()))
		for _, part := range slices.Concat(again, outlasting(t, result), later) {
			if r.Err == "" {
				x.carryOut(part, r)
			}
		}
	}()
	if len(t.Parts) > 0 && !result.Passed() {
		return
	}
	familiar := len(result.Violations) > 0 && !slices.ContainsFunc(result.causes(), x.unfamiliar)
	if !familiar {
		result = x.discountChance(req, x.confirm(req, result))
	}
	r.Summary.cover(result)
	if result.Err != nil && !Inconclusive(result.Err) {
		r.Err, r.stopped = result.Err.Error(), result
		return
	}
	x.sight(result, !familiar, r)
}

// unfamiliar reports whether this process has yet to confirm a cause's symptom, and the user has not accepted the cause.
func (x *Explorer) unfamiliar(cause Result) bool {
	o := cause.occurrence()
	return x.Accepted.Index(o) < 0 && !slices.ContainsFunc(x.confirmed, o.Symptom.Like)
}

// outlasting returns a longer delay for each of a task's delays that the controller sat out, reading its cache again and
// again within one reconcile. It will give up in the end, and what it does then is rarely tested.
func outlasting(t Task, result Result) (longer []Task) {
	const between, enough = 20 * time.Second, 3
	if t.Mix != 0 || t.saved != 0 || !result.Passed() {
		return nil
	}
	for _, c := range t.Plan.Choices {
		if c.Do != trace.Delay || c.For.Duration == 0 || c.For.Duration >= trace.MaxDelay ||
			!strings.HasPrefix(c.Name, "event ") {
			continue
		}
		// It waits if one reconcile makes stale reads for most of the delay.
		first, reads, waits := map[*trace.Pass]time.Duration{}, map[*trace.Pass]int{}, false
		for _, e := range result.Run.History {
			if e.Steps == c.After && e.Stale != "" && e.Pass != nil {
				if reads[e.Pass]++; reads[e.Pass] == 1 {
					first[e.Pass] = e.At
				}
				waits = waits || reads[e.Pass] >= enough && e.At-first[e.Pass] >= c.For.Duration/2
			}
		}
		if waits {
			if c.For.Duration < between {
				c.For.Duration = between
			} else {
				c.For.Duration = trace.MaxDelay
			}
			longer = append(longer, Task{Plan: trace.Plan{Seed: t.Plan.Seed, Choices: []trace.Choice{c}}})
		}
	}
	return longer
}
