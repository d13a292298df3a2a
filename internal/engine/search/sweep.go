package search

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/seatrial-dev/seatrial/internal/engine/story"
	"github.com/seatrial-dev/seatrial/internal/engine/trace"
)

// longDelay outlasts short back-offs and the polls of a starting cache.
const longDelay = 3 * time.Second

// A single is one entry of the sweep: one fault, delay or early step at one action.
type single struct {
	// tier orders the sweep: a lower one is likelier to find a bug.
	tier    int
	choices []trace.Choice
	// burst is how many further steps follow the choices at once.
	burst int
	// like is the same for entries that are equivalent, so that only one of them is run.
	like  situation
	spell int
}

func (s single) light() bool {
	c := s.choices[0]
	variant := c.Do.Family() == trace.Errors && c.Do != trace.ServerError && c.Do != trace.Conflict
	return len(s.choices) == 1 && s.burst == 0 && (variant || c.Do.Basic() == trace.Delay && c.For.Duration == 0)
}

// sweep lists each single fault at each action of the base run, and each step at each point.
// Those likeliest to find a bug come first, so that a small budget is well spent.
//
// In a large sweep, the moves that are variants or pairs of others are made once at each line after each step.
func sweep(base *trace.Run, steps []story.Step, large bool) []Task {
	var all []single
	for _, a := range describeActions(base, steps) {
		a.large, a.stepsLeft = large, len(steps)-a.After
		for _, move := range trace.Moves {
			if slices.Contains(a.Moves, move) {
				all = append(all, a.singles(move)...)
			}
		}
	}
	slices.SortStableFunc(all, func(a, b single) int { return cmp.Compare(a.tier, b.tier) })

	var tasks []Task
	first := map[situation]int{}
	for _, s := range all {
		if i, tried := first[s.like]; tried {
			tasks[i].Covers++
			continue
		}
		first[s.like] = len(tasks)
		tasks = append(tasks, Task{Plan: trace.Plan{Seed: base.Plan.Seed, Choices: s.choices}, Burst: s.burst, Covers: 1})
		if s.light() {
			tasks[len(tasks)-1].Spell = s.spell
		}
	}
	return tasks
}

// singles returns the entries that make one move at the action.
func (a action) singles(move trace.Move) (all []single) {
	add := func(tier, burst int, like situation, moves ...trace.Move) *single {
		s := single{tier: tier + min(a.Skip, 2), burst: burst, like: like, spell: a.spell}
		for _, m := range moves {
			s.choices = append(s.choices, trace.Choice{Do: m, Point: a.Point})
		}
		all = append(all, s)
		return &all[len(all)-1]
	}
	name, mayStep := string(move), slices.Contains(a.Moves, trace.NextStep)
	switch move {
	case trace.Delay:
		if len(a.Rivals) > 1 {
			add(0, 0, a.amongRivals(), move)
		}
		if mayWait(a.Class) {
			add(1, 0, a.waiting(), move).choices[0].For.Duration = longDelay
		}
		if a.Class == trace.ClassEvent && mayStep {
			add(2, 0, a.variant("delay and step"), move, trace.NextStep)
		}
	case trace.NextStep:
		add(1, 0, a.beforeStep(name), move)
		if a.stepsLeft > 1 {
			add(2, 1, a.beforeTwoSteps(), move)
		}
	case trace.Crash:
		switch a.Class {
		case trace.ClassRest:
			add(0, 0, a.inState(name), move)
			if a.stepsLeft > 1 {
				add(1, 1, a.inState("crash and steps"), move)
			}
		case trace.ClassCall:
			add(3, 0, a.crashed(0), move)
		}
	case trace.CrashAfter:
		add(0, 0, a.crashed(a.effects), move)
	case trace.Shutdown:
		if a.Class == trace.ClassCall {
			add(2, 0, a.atLine(name), move)
		}
	case trace.RestartOlder:
		for back := 1; back <= a.Changes && a.Class == trace.ClassRest; back++ {
			add(0, 0, a.inState(fmt.Sprint(name, back)), move).choices[0].Back = back
		}
	case trace.LoseLease:
		if a.Class == trace.ClassRest || a.Class == trace.ClassReconcile {
			add(0, 0, a.inState(name), move)
		}
	case trace.ExpireWatch:
		add(0, 0, a.inState(name), move)
		if a.stepsLeft > 0 {
			add(2, 1, a.variant("expiry and step"), move)
		}
	case trace.CloseWatch:
		add(3, 0, a.onWatch(name), move)
	case trace.ServerError:
		if s := add(0, 0, a.inState(name), move); a.Class == trace.ClassList {
			s.tier += 2
		}
		if a.Skip == 0 && a.Class == trace.ClassCall {
			add(1, 0, a.variant("outage"), move).choices = outage(a.Point)
		}
	case trace.Timeout, trace.ConnectionReset, trace.Deadline, trace.Throttled, trace.Unavailable:
		add(3, 0, a.atLine(name), move)
	case trace.Unreachable:
		add(1, 0, a.variant(name), move)
	case trace.WebhookDown:
		if a.Entry.Hooked {
			add(3, 0, a.atLine(name), move)
		}
	case trace.LostReply, trace.SlowLostReply, trace.LateWrite:
		if a.effects == 0 { // nothing is stored, so it is a plain timeout
			add(3, 0, a.atLine(string(trace.Timeout)), move)
			break
		}
		if move != trace.LostReply {
			if s := add(1, 0, a.variant(name), move); move == trace.LateWrite {
				s.tier++
			}
			break
		}
		add(0, 0, a.inState(name), move)
		if mayStep { // other work gets in before the retry
			add(3, 0, a.variant("step and lost reply"), trace.NextStep, move)
		}
	case trace.LateReply:
		if a.effects > 0 { // otherwise no event overtakes it, and it is a delay of what the caller does next
			add(1, 0, a.variant(name), move)
		}
	case trace.LateHandler:
		if len(a.Rivals) > 1 { // otherwise nothing runs before the handlers do
			add(1, 0, a.variant(name), move)
		}
	default:
		add(0, 0, a.inState(name), move)
	}
	return all
}

// shortSweep is the sweep for a real clock. It gives each distinct write its main faults, and each kind
// a late event. What follows one step is judged at its own rest, so a run carries one fault after every step.
// It carries only one outage, each of whose failures the controller may take a minute to get over.
func shortSweep(base *trace.Run) []Task {
	var tasks []Task
	for _, o := range base.Offers {
		moves := []trace.Move{trace.ServerError, trace.LostReply, trace.CrashAfter, trace.Conflict}
		if o.Class == trace.ClassEvent && len(o.Rivals) > 1 {
			moves = []trace.Move{trace.Delay}
		}
		for _, move := range moves {
			if o.Skip > 0 || o.Class == trace.ClassList || !slices.Contains(o.Moves, move) {
				continue
			}
			choices := []trace.Choice{{Do: move, Point: o.Point}}
			if move == trace.ServerError {
				choices = outage(o.Point)
			}
			i := slices.IndexFunc(tasks, func(t Task) bool {
				return !slices.ContainsFunc(t.Plan.Choices, func(c trace.Choice) bool {
					return c.After == o.After || c.Do == trace.ServerError && move == trace.ServerError
				})
			})
			if i < 0 {
				i, tasks = len(tasks), append(tasks, Task{Plan: trace.Plan{Seed: base.Plan.Seed}})
			}
			tasks[i].Plan.Choices, tasks[i].Covers = append(tasks[i].Plan.Choices, choices...), tasks[i].Covers+1
		}
	}
	return tasks
}

// outage fails a call and its first retries. An error that is swallowed does no harm
// the first time if the reconcile's own earlier writes have already queued another.
func outage(first trace.Point) []trace.Choice {
	choices := slices.Repeat([]trace.Choice{{Do: trace.ServerError, Point: first}}, 3)
	for i := range choices {
		choices[i].Skip += i
	}
	return choices
}

// mayWait reports whether the clock may run while an action of this class is delayed.
// A call may not: its caller could hold a mutex, or rightly give up on it.
func mayWait(class trace.Class) bool {
	return class != trace.ClassCall && class != trace.ClassRead && class != trace.ClassLateWrite
}

// A burst takes further user steps as soon as it can, once its strategy has made a choice.
type burst struct {
	trace.Strategy
	// after holds how many steps follow a choice that is made after each step.
	after map[int]int
	steps int
}

// strategyOf returns the strategy that follows a task's choices and bursts.
func strategyOf(t Task) trace.Strategy {
	b := &burst{Strategy: trace.Follow(t.Plan.Choices), after: map[int]int{}}
	for _, part := range append([]Task{t}, t.Parts...) {
		if part.Burst > 0 {
			b.after[part.Plan.Choices[0].After] = part.Burst
		}
	}
	return b
}

func (b *burst) Choose(o *trace.Offer) (trace.Choice, bool) {
	if b.steps > 0 && slices.Contains(o.Moves, trace.NextStep) {
		b.steps--
		return trace.Choice{Do: trace.NextStep}, true
	}
	if o.Class == trace.ClassRest {
		b.steps = 0
	}
	c, ok := b.Strategy.Choose(o)
	if ok {
		b.steps += b.after[o.After]
		delete(b.after, o.After)
	}
	return c, ok
}
