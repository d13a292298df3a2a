package search

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/seatrial-dev/seatrial/internal/engine/checks"
	"github.com/seatrial-dev/seatrial/internal/engine/findings"
	"github.com/seatrial-dev/seatrial/internal/engine/story"
	"github.com/seatrial-dev/seatrial/internal/engine/trace"
)

// A referenceSet holds the runs without faults for one order of the steps.
type referenceSet struct {
	order int
	// first is the verdict on the first of them.
	first Result
	// alike take the steps as written, each with a seed of its own.
	alike []*checks.Outcome
	plain *checks.References
	deep  bool
	// stopped holds the runs with the controller down across some gaps or with longer rests, and covering the
	// references for each race.
	stopped  map[string]*checks.Outcome
	covering map[string]*checks.References
	// fresh holds, for some counts of steps, runs in which the controller sees only what those steps leave.
	fresh map[int][]*checks.Outcome
}

// A width is what a run's references cover. Each includes those before it.
type width int

const (
	// races covers the ways in which the controller may have missed the states between early steps.
	races width = iota
	// many shows the values that vary only now and then.
	many
	// timing covers what a timer does in the time that the run's faults took.
	timing
)

const (
	// thoroughReferences is how many alike references must agree before a difference is
	// reported. A value that is one of two at random then passes for fixed once in 2,048 times.
	thoroughReferences = 12
	// exhaustiveReferences is how many must agree on a difference that does not repeat. Go puts
	// a map of two keys in its rarer order one time in eight, which these miss once in 5,000 times.
	exhaustiveReferences = 64
)

var errNoReference = errors.New("no reference covers this race")

// referencePlan returns the plan of the nth alike reference. Its seed does not
// depend on the search's, so that a replay file is judged the same everywhere.
func (x *Explorer) referencePlan(order, n int) trace.Plan {
	return trace.Plan{Seed: uint64(n + 1), Order: order, Slow: n == 1 && x.traits.Exact}
}

// References returns the fault-free runs made so far.
func (x *Explorer) References() []*trace.Run {
	var runs []*trace.Run
	for _, set := range x.references {
		for _, o := range slices.AppendSeq(slices.Clone(set.alike), maps.Values(set.stopped)) {
			runs = append(runs, o.Run)
		}
	}
	return runs
}

// referencesFor returns the references for an order, or nil and the first of them that does not reach its end.
func (x *Explorer) referencesFor(order int) (*referenceSet, Result) {
	if set := x.references[order]; set != nil {
		return set, Result{}
	}
	var results [2]Result
	for n := range results {
		results[n] = x.single(story.Request{Plan: x.referencePlan(order, n), Logs: true}, nil)
		if order == 0 {
			x.summary.cover(results[n])
		}
		if n > 0 && (!results[n].complete() || undone(results[0].Run, results[n].Run) != nil) {
			if err := x.checkForgets(results[0].Run); err != nil {
				return nil, Result{Run: results[n].Run, Err: err}
			}
		}
		if !results[n].complete() {
			return nil, results[n]
		}
		if x.learn(results[n].Run); n == 0 {
			x.beginSample()
			results[n].Run.Outlast()
		}
	}
	if x.names == nil {
		x.names = checks.LearnNames(results[0].Run, results[1].Run)
		x.chooseUIDs(results[0].Run)
	}
	set := &referenceSet{
		order: order, first: results[0], stopped: map[string]*checks.Outcome{},
		covering: map[string]*checks.References{}, fresh: map[int][]*checks.Outcome{},
	}
	for _, result := range results {
		set.alike = append(set.alike, checks.Digest(result.Run, x.names))
		if order == 0 {
			x.noteFaultless(result)
		}
	}
	set.plain = checks.NewReferences(set.alike)
	x.references[order] = set
	return set, Result{}
}

// noteFaultless keeps what a run breaks with no fault, so that it is told once and blamed on no fault.
func (x *Explorer) noteFaultless(result Result) {
	if result.Violations = x.news(result.Violations); len(result.Violations) > 0 {
		x.faultless = append(x.faultless, result)
	}
	for _, v := range result.Violations {
		x.known = append(x.known, findings.SymptomOf(v))
	}
}

// covering returns the references for a run.
func (x *Explorer) covering(set *referenceSet, run *trace.Run, w width) (*checks.References, error) {
	if w >= many && !set.deep {
		if err := x.deepen(set, thoroughReferences); err != nil {
			return nil, err
		}
	}
	var requests []story.Request
	for _, stopped := range stoppings(run.Raced) {
		requests = append(requests, story.Request{Stopped: stopped})
	}
	// Faults cost time, and what a timer does by then, such as an expiry, is no fault's doing.
	var until map[int]time.Duration
	if w == timing && x.traits.Exact {
		until = map[int]time.Duration{}
		for _, rest := range run.Rests {
			until[rest.Steps] = rest.At.Truncate(time.Second) + time.Second
		}
		requests = append(requests, story.Request{Stopped: run.Raced, RestUntil: until})
	}
	var ids []string
	var outcomes []*checks.Outcome
	for _, req := range requests {
		id := fmt.Sprint(req.Stopped, req.RestUntil)
		if set.stopped[id] == nil {
			req.Plan = x.referencePlan(set.order, exhaustiveReferences+len(req.Stopped))
			set.stopped[id] = checks.Digest(x.run(x.unhurried(set, req)), x.names)
		}
		if err := set.stopped[id].Run.Err; err != nil {
			return nil, fmt.Errorf("%w: %s, %s", errNoReference, describe(req.Stopped), err.Error())
		}
		ids, outcomes = append(ids, id), append(outcomes, set.stopped[id])
	}
	key := fmt.Sprint(ids)
	if set.covering[key] == nil {
		refs := checks.NewReferences(set.alike, outcomes...)
		for _, rest := range run.Rests {
			if slices.Contains(run.Raced, rest.Steps-1) {
				if fresh := x.fresh(set, rest.Steps, until[rest.Steps]); fresh != nil {
					refs.AddFresh(rest.Steps, fresh...)
				}
			}
		}
		set.covering[key] = refs
	}
	return set.covering[key], nil
}

// freshReferences is how many fresh runs must agree, since each puts the objects in another order.
const freshReferences = 8

// fresh returns runs in which the controller is down until the first n steps have been taken, as if their
// outcome had been created at once. It returns nil if one of the steps is more than a write or a look.
// If until is not zero, one more of them rests for that long.
func (x *Explorer) fresh(set *referenceSet, n int, until time.Duration) []*checks.Outcome {
	steps := story.Arrange(x.Steps, set.order)[:n]
	var gaps []int
	for i, step := range steps {
		if step.Timing != story.Races && step.Timing != story.Observes {
			return nil
		}
		if gaps = append(gaps, i); step.Timing == story.Observes {
			steps[i] = story.Step{Name: step.Name}
		}
	}
	wanted := 1
	if set.deep && x.traits.Exact {
		wanted = freshReferences
	}
	another := func(restUntil map[int]time.Duration) *checks.Outcome {
		req := story.Request{
			Plan: x.referencePlan(set.order, 2+len(set.fresh[n])), Steps: steps, Stopped: gaps[1:], RestUntil: restUntil,
		}
		return checks.Digest(x.run(x.unhurried(set, req)), x.names)
	}
	for len(set.fresh[n]) < wanted {
		set.fresh[n] = append(set.fresh[n], another(nil))
	}
	all := set.fresh[n]
	if until > 0 {
		all = append(slices.Clip(all), another(map[int]time.Duration{n: until}))
	}
	if slices.ContainsFunc(all, func(o *checks.Outcome) bool { return o.Run.Err != nil || o.Run.Violation != nil }) {
		return nil
	}
	return all
}

// unhurried gives a further reference twice the patience that the first ones have shown to be enough.
// On a real clock the thorough references wait in full.
func (x *Explorer) unhurried(set *referenceSet, req story.Request) story.Request {
	if x.traits.Exact {
		req.Patience = min(2*x.patience, story.FullPatience)
	} else if !set.deep {
		req.Patience, req.Pause = realPatience, *x.pause
	}
	return req
}

// deepen adds alike references until there are as many as wanted. On a real clock it replaces
// those whose rests were cut short, and adds none.
func (x *Explorer) deepen(set *referenceSet, wanted int) error {
	alike := set.alike
	if set.deep = true; !x.traits.Exact {
		alike, wanted = nil, 2
		clear(set.stopped)
	}
	for len(alike) < wanted {
		run := x.run(x.unhurried(set, story.Request{Plan: x.referencePlan(set.order, len(alike)), Reference: true}))
		if set.deep = run.Err == nil; !set.deep {
			return fmt.Errorf("in one of the runs without faults: %w", run.Err)
		}
		alike = append(alike, checks.Digest(run, x.names))
		run.Outlast()
	}
	set.alike, set.plain = alike, checks.NewReferences(alike)
	clear(set.covering)
	return nil
}

func describe(stopped []int) string {
	steps := slices.Clone(stopped)
	for i := range steps {
		steps[i]++
	}
	return fmt.Sprint("with the controller stopped before steps ", steps)
}

// stoppings lists the ways in which a controller can miss the states between raced
// steps: any subset of the gaps, or for many gaps any stretch of them.
func stoppings(raced []int) [][]int {
	if len(raced) == 0 {
		return nil
	}
	ways := [][]int{{}}
	if len(raced) > 5 {
		for i := range raced {
			for j := i; j < len(raced); j++ {
				ways = append(ways, raced[i:j+1])
			}
		}
		return ways
	}
	for _, gap := range raced {
		for _, way := range ways {
			ways = append(ways, append(way[:len(way):len(way)], gap))
		}
	}
	return ways
}
