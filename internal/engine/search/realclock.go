package search

import (
	"math"
	"slices"

	"github.com/seatrial-dev/seatrial/internal/engine/checks"
	"github.com/seatrial-dev/seatrial/internal/engine/story"
	"github.com/seatrial-dev/seatrial/internal/engine/trace"
)

// waiting lets a run of the written story on a real clock wait in full at a rest that would break a check, and only
// there. The controller may be slow, or have put its retry off, and one run then does the work of three.
func (x *Explorer) waiting(req story.Request) story.Request {
	if x.traits.Exact || req.Plan.Story != nil {
		return req
	}
	req.Fails = func(run *trace.Run) bool {
		if len(run.Raced) > 0 { // its references would take runs of their own
			return false
		}
		found := checks.Verdict(checks.Digest(run, x.names), x.references[req.Plan.Order].plain, x.news)
		return slices.ContainsFunc(Result{Run: run, Violations: found}.causes(), func(cause Result) bool {
			v := cause.Violations[0]
			return !v.Advice && v.Entries == len(run.History) && !v.Irreversible && x.unfamiliar(cause)
		})
	}
	return req
}

// awaited reports whether the run has waited in full at the rest where it breaks its first check.
func (r Result) awaited() bool {
	return len(r.Violations) > 0 && slices.ContainsFunc(r.Run.Rests, func(rest *trace.Rest) bool {
		return rest.Awaited && rest.Entries == r.Violations[0].Entries
	})
}

// hasty reports whether the result may be due to a rest that was cut short.
func (r Result) hasty() bool { return r.Run.Hurried && !r.awaited() }

// judgedUntil returns the step after which a run on a real clock has failed, or has waited in full because it seemed to.
// The run takes no fault after such a wait, even if more references then show that nothing was wrong.
func (r Result) judgedUntil() int {
	step := math.MaxInt
	if checks.Fails(r.Violations) {
		step = r.brokenAfter()
	}
	if r.Run != nil {
		if i := slices.IndexFunc(r.Run.Rests, func(rest *trace.Rest) bool { return rest.Awaited }); i >= 0 {
			step = min(step, r.Run.Rests[i].Steps)
		}
	}
	return step
}

// unjudged returns, for a run on a real clock that carries a fault after each step, a task for the faults
// after the last step that was judged. A finding, even an accepted one, must not hide what they would show.
func (x *Explorer) unjudged(t Task, last int) []Task {
	if x.traits.Exact || t.saved != 0 {
		return nil
	}
	plan := t.Plan
	plan.Choices = slices.DeleteFunc(slices.Clone(plan.Choices), func(c trace.Choice) bool { return c.After <= last })
	if len(plan.Choices) == 0 || len(plan.Choices) == len(t.Plan.Choices) {
		return nil
	}
	return []Task{{Plan: plan}}
}

// patiently takes the verdict on a run, and gives one that owes nothing to waiting too little.
func (x *Explorer) patiently(req story.Request, result Result, verdict func(*trace.Run) Result) Result {
	result = x.withoutShortCuts(req, result, verdict)
	if x.traits.Exact {
		return result
	}
	// The controller may only have put its retry off.
	// The run waits for that where it has failed, and if it then fails elsewhere, everywhere.
	req.Strategy, req.Patience, req.MaxWrites, req.Awaits = nil, 0, 0, nil
	for {
		step, curable := mayBeEarly(result)
		switch {
		case !curable || slices.Contains(req.Awaits, step):
			return result
		case req.Awaits == nil && !result.Violations[0].Fatal:
			req.Awaits = []int{step}
		default:
			for i := range max(len(x.Steps), len(req.Steps), step) + 1 {
				req.Awaits = append(req.Awaits, i)
			}
		}
		req.Plan = result.Run.Plan
		result = verdict(x.run(req))
	}
}

// mayBeEarly reports whether a late retry could put right what a run fails on, and after which step it fails.
func mayBeEarly(result Result) (step int, curable bool) {
	if !checks.Fails(result.Violations) || result.awaited() {
		return 0, false
	}
	v := result.Violations[0]
	history := result.Run.History[:min(v.Entries, len(result.Run.History))]
	if v.Fatal && v.Check != trace.Expect && v.Check != trace.Invariant ||
		v.Irreversible || trace.LastSetback(history) == nil {
		return 0, false
	}
	return result.brokenAfter(), true
}

// shrinkOnRealClock shrinks by quick verdicts, and then confirms the outcome once, since that can take minutes.
func (s *shrinker) shrinkOnRealClock() Result {
	failure := s.best
	if s.shrink(); s.best.Run == failure.Run {
		return failure
	}
	if best, ok := s.x.try(story.Request{Plan: s.best.Run.Plan}).showing(s.wanted); ok {
		return best
	}
	return failure
}
