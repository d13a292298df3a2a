package search

import (
	"slices"

	"github.com/seatrial-dev/seatrial/internal/engine/checks"
	"github.com/seatrial-dev/seatrial/internal/engine/story"
	"github.com/seatrial-dev/seatrial/internal/engine/trace"
)

// patiently takes the verdict on a run, and gives one that owes nothing to waiting too little.
func (x *Explorer) patiently(req story.Request, result Result, verdict func(*trace.Run) Result) Result {
	result = x.withoutShortCuts(req, result, verdict)
	if x.traits.Exact {
		return result
	}
	// The controller may only have put its retry off.
	// The run waits for that where it has failed, and if it then fails elsewhere, everywhere.
	req.Strategy, req.Patience, req.MaxWrites, req.AwaitRequeue = nil, 0, 0, nil
	for {
		step, curable := mayBeEarly(result)
		switch {
		case !curable || slices.Contains(req.AwaitRequeue, step):
			return result
		case req.AwaitRequeue == nil && !result.Violations[0].Fatal:
			req.AwaitRequeue = []int{step}
		default:
			for i := range max(len(x.Steps), len(req.Steps), step) + 1 {
				req.AwaitRequeue = append(req.AwaitRequeue, i)
			}
		}
		req.Plan = result.Run.Plan
		result = verdict(x.run(req))
	}
}

// mayBeEarly reports whether a late retry could put right what a run fails on, and after which step it fails.
func mayBeEarly(result Result) (step int, curable bool) {
	if !checks.Fails(result.Violations) {
		return 0, false
	}
	v := result.Violations[0]
	history := result.Run.History[:min(v.Entries, len(result.Run.History))]
	if v.Fatal && v.Check != trace.Expect && v.Check != trace.Invariant ||
		v.Check == trace.NoWrongDelete || trace.LastSetback(history) == nil {
		return 0, false
	}
	return history[len(history)-1].Steps, true
}

// shrinkOnRealClock shrinks by quick verdicts, and then confirms the outcome once, since that can take minutes.
func (s *shrinker) shrinkOnRealClock() Result {
	failure := s.best
	if s.shrink(); s.best.Run == failure.Run {
		return failure
	}
	if best, ok := s.x.confirm(story.Request{Plan: s.best.Run.Plan}, s.best, nil).showing(s.wanted); ok {
		return best
	}
	return failure
}
