package search

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/seatrial-dev/seatrial/internal/engine/findings"
	"github.com/seatrial-dev/seatrial/internal/engine/story"
	"github.com/seatrial-dev/seatrial/internal/engine/trace"
)

const (
	shrinkRuns = 2000
	shrinkTime = 30 * time.Second
	// fewChoices is the size below which a plan is not worth searching around.
	fewChoices = 2
)

type shrinker struct {
	x      *Explorer
	best   Result
	wanted findings.Occurrence
	depth  depth
	runs   int
	// ended returns an error once the time is up or the user has interrupted.
	ended func() error
}

// Shrink returns the smallest plan that it finds, before ctx ends, to show the first symptom of failure.
func (x *Explorer) Shrink(ctx context.Context, failure Result) Result {
	ctx, cancel := context.WithTimeout(ctx, shrinkTime)
	defer cancel()
	failure = failure.causes()[0]
	s := &shrinker{x: x, best: failure, wanted: failure.occurrence(), ended: ctx.Err}
	if !x.traits.Exact {
		return s.shrinkOnRealClock()
	}
	s.shrink()
	if s.best.Run == failure.Run {
		return s.best
	}
	// Quick verdicts can lead to a plan that only a timer makes fail.
	if best, ok := x.confirm(story.Request{Plan: s.best.Run.Plan}, s.best).showing(s.wanted); ok {
		return best
	}
	s.best, s.depth = failure, full
	s.shrink()
	return s.best
}

func (s *shrinker) shrink() {
	for s.dropChoices() || s.simplify() || s.trade() {
		// Each success may allow another.
	}
}

// plainer holds, for some moves, one that is easier to follow and often does the same.
var plainer = map[trace.Move]trace.Move{
	trace.LateWrite: trace.LostReply, trace.SlowLostReply: trace.LostReply,
	trace.ExpireWatch: trace.Delay, trace.Shutdown: trace.Crash,
	trace.ConnectionReset: trace.ServerError, trace.Deadline: trace.ServerError, trace.Throttled: trace.ServerError,
	trace.Unavailable: trace.ServerError, trace.WebhookDown: trace.ServerError, trace.Unreachable: trace.ServerError,
}

// cost orders plans: fewer choices first, then plainer ones.
func cost(p trace.Plan) int {
	total := 0
	add := func(weight int, present bool) {
		if present {
			total += weight
		}
	}
	add(10, p.Probe != "")
	add(10, p.Probe == trace.ProbeRestart)
	add(10, p.Probe != "" && p.ProbeAfter == 0)
	add(10, p.SlowList != "")
	add(10, p.Slow)
	add(10, p.Order != 0)
	for _, c := range p.Choices {
		total += 1000 + min(c.Skip, 5)
		add(10, c.Turns != 0)
		add(10, c.For.Duration != 0)
		add(20, plainer[c.Do] != "")
	}
	return total
}

// attempt runs the best plan with an edit, and keeps the result if it is smaller and fails alike.
func (s *shrinker) attempt(edit func(*trace.Plan)) bool {
	plan := s.best.Run.Plan
	plan.Choices = slices.Clone(plan.Choices)
	edit(&plan)
	if cost(plan) >= cost(s.best.Run.Plan) || s.spent() {
		return false
	}
	s.runs++
	req := story.Request{Plan: plan}
	result := s.x.glance(req)
	if s.depth == full {
		result = s.x.confirm(req, result)
	}
	result, same := result.showing(s.wanted)
	if !same || cost(result.Run.Plan) >= cost(s.best.Run.Plan) {
		return false
	}
	s.best = result
	return true
}

func (s *shrinker) spent() bool { return s.runs >= shrinkRuns || s.ended() != nil }

func (s *shrinker) choices() []trace.Choice { return s.best.Run.Plan.Choices }

// dropChoices removes stretches of choices, from all of them down to one.
func (s *shrinker) dropChoices() (shrunk bool) {
	for size := len(s.choices()); size > 0; size /= 2 {
		for end := len(s.choices()); end >= size; end = min(end-size, len(s.choices())) {
			drop := func(p *trace.Plan) { p.Choices = slices.Delete(p.Choices, end-size, end) }
			// A dropped fault takes its retry with it, so the actions after it are numbered lower.
			renumber := func(p *trace.Plan) {
				drop(p)
				for i := end - size; i < len(p.Choices); i++ {
					p.Choices[i].Skip = max(p.Choices[i].Skip-1, 0)
				}
			}
			numbered := slices.ContainsFunc(s.choices()[end:], func(c trace.Choice) bool { return c.Skip > 0 })
			if s.attempt(drop) || size == 1 && numbered && s.attempt(renumber) {
				shrunk = true
			}
		}
	}
	return shrunk
}

// simplify makes the plan and each choice plainer.
func (s *shrinker) simplify() (shrunk bool) {
	edits := []func(*trace.Plan){
		func(p *trace.Plan) { p.Probe, p.ProbeAfter, p.SlowList = "", 0, "" },
		func(p *trace.Plan) {
			if end := s.best.Violations[0].Entries; p.Probe != "" && end > 0 {
				p.ProbeAfter = s.best.Run.History[end-1].Steps
			}
		},
		func(p *trace.Plan) { p.SlowList = "" },
		func(p *trace.Plan) { p.Slow = false },
		func(p *trace.Plan) { p.Order = 0 },
	}
	for i := range s.choices() {
		for _, edit := range []func(*trace.Choice){
			func(c *trace.Choice) { c.Turns = 0 },
			func(c *trace.Choice) { c.For.Duration = 0 },
			func(c *trace.Choice) { c.Skip = 0 },
			func(c *trace.Choice) {
				c.Do = cmp.Or(plainer[c.Do], c.Do)
			},
		} {
			edits = append(edits, func(p *trace.Plan) {
				if i < len(p.Choices) {
					edit(&p.Choices[i])
				}
			})
		}
	}
	for _, edit := range edits {
		shrunk = s.attempt(edit) || shrunk
	}
	return shrunk
}

// trade looks for one new choice that does the work of several. Delays that a
// random schedule spread over many actions are often one long delay elsewhere.
func (s *shrinker) trade() bool {
	current := s.choices()
	if len(current) <= fewChoices {
		return false
	}
	keeps := [][]trace.Choice{
		slices.DeleteFunc(slices.Clone(current), func(c trace.Choice) bool { return c.Do == trace.Delay }),
	}
	for size := len(current) - 1; size >= 2; size-- {
		for i := 0; i+size <= len(current); i++ {
			keeps = append(keeps, slices.Delete(slices.Clone(current), i, i+size))
		}
	}
	for _, keep := range keeps {
		if len(keep)+1 >= len(current) || s.spent() {
			continue
		}
		plan := s.best.Run.Plan
		plan.Choices = keep
		s.runs++
		for _, o := range s.x.run(s.x.hurried(story.Request{Plan: plan})).Offers {
			if o.After < current[0].After || o.After > current[len(current)-1].After {
				continue
			}
			for _, move := range []trace.Move{trace.Delay, trace.NextStep} {
				if !slices.Contains(o.Moves, move) || move == trace.Delay && len(o.Rivals) < 2 {
					continue
				}
				if s.attempt(func(p *trace.Plan) {
					p.Choices = append([]trace.Choice{{Do: move, Point: o.Point}}, keep...)
				}) {
					return true
				}
			}
		}
	}
	return false
}
