package search

import (
	"fmt"
	"time"

	"github.com/seatrial-dev/seatrial/internal/engine/checks"
	"github.com/seatrial-dev/seatrial/internal/engine/story"
	"github.com/seatrial-dev/seatrial/internal/engine/trace"
)

// A book holds the references for one order of the steps.
type book struct {
	order int
	// alike take the steps as written, each with a seed of its own.
	alike    []*checks.Outcome
	plain    *checks.References
	thorough bool
	// stopped holds the runs with the controller down across some gaps or with longer rests, and sets the references for each race.
	stopped map[string]*checks.Outcome
	sets    map[string]*checks.References
}

// thoroughReferences is how many alike references must agree before a difference is
// reported. A value that is one of two at random then passes for fixed once in 2,048 times.
const thoroughReferences = 12

// referencePlan returns the plan of the nth alike reference. Its seed does not
// depend on the search's, so that a replay file is judged the same everywhere.
func (x *Explorer) referencePlan(order, n int) trace.Plan {
	return trace.Plan{Seed: uint64(n + 1), Order: order, Slow: n == 1 && x.traits.Exact}
}

// book returns the references for an order, or nil and the first of them that fails.
func (x *Explorer) book(order int, logs bool) (*book, Result) {
	if b := x.books[order]; b != nil {
		return b, Result{}
	}
	var runs [2]*trace.Run
	for n := range runs {
		result := x.single(story.Request{Plan: x.referencePlan(order, n), Logs: logs}, nil)
		if runs[n] = result.Run; !result.Passed() {
			return nil, result
		}
		x.learn(runs[n])
	}
	if x.names == nil {
		x.names = checks.LearnNames(runs[0], runs[1])
	}
	b := &book{order: order, stopped: map[string]*checks.Outcome{}, sets: map[string]*checks.References{}}
	for _, run := range runs {
		b.alike = append(b.alike, checks.Digest(run, x.names))
	}
	b.plain = checks.NewReferences(b.alike)
	x.books[order] = b
	return b, Result{}
}

// references returns the references that cover a run's races. The thorough ones also cover its timing.
func (x *Explorer) references(b *book, run *trace.Run, thorough bool) (*checks.References, error) {
	if thorough && !b.thorough {
		if err := x.deepen(b); err != nil {
			return nil, err
		}
	}
	var requests []story.Request
	for _, stopped := range stoppings(run.Raced) {
		requests = append(requests, story.Request{Stopped: stopped})
	}
	// Faults cost time, and what a timer does by then, such as an expiry, is no fault's doing.
	if thorough && x.traits.Exact {
		until := map[int]time.Duration{}
		for _, rest := range run.Rests {
			until[rest.Steps] = rest.At.Truncate(time.Second) + time.Second
		}
		requests = append(requests, story.Request{Stopped: run.Raced, RestUntil: until})
	}
	var ids []string
	var outcomes []*checks.Outcome
	for _, req := range requests {
		id := fmt.Sprint(req.Stopped, req.RestUntil)
		if b.stopped[id] == nil {
			if req.Plan = x.referencePlan(b.order, thoroughReferences+len(req.Stopped)); !x.traits.Exact && !b.thorough {
				req.Patience, req.Pause = realPatience, *x.pause
			}
			b.stopped[id] = checks.Digest(x.runner.Run(req), x.names)
		}
		if err := b.stopped[id].Run.Err; err != nil {
			return nil, fmt.Errorf("%w: %s, %s", errNoReference, describe(req.Stopped), err.Error())
		}
		ids, outcomes = append(ids, id), append(outcomes, b.stopped[id])
	}
	key := fmt.Sprint(ids)
	if b.sets[key] == nil {
		b.sets[key] = checks.NewReferences(b.alike, outcomes...)
	}
	return b.sets[key], nil
}

// deepen adds the references that must agree before a difference is reported.
// On a real clock it replaces those whose rests were cut short.
func (x *Explorer) deepen(b *book) error {
	alike, wanted := b.alike, thoroughReferences
	if !x.traits.Exact {
		alike, wanted = nil, 2
		clear(b.stopped)
	}
	for len(alike) < wanted {
		run := x.runner.Run(story.Request{Plan: x.referencePlan(b.order, len(alike)), Reference: true})
		if run.Err != nil {
			return fmt.Errorf("in one of the runs without faults: %w", run.Err)
		}
		alike = append(alike, checks.Digest(run, x.names))
	}
	b.alike, b.plain, b.thorough = alike, checks.NewReferences(alike), true
	clear(b.sets)
	return nil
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
