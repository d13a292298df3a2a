package search

import (
	"cmp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/seatrial-dev/seatrial/internal/engine/trace"
)

// longDelay outlasts short back-offs and the polls of a starting cache.
const longDelay = 3 * time.Second

// sweep lists each single fault at each action of the base run, and each step at each point.
// Those likeliest to find a bug come first, so that a small budget is well spent.
func sweep(base *trace.Run) []Task {
	type candidate struct {
		tier    int
		choices []trace.Choice
		// burst is how many further steps follow the choices at once.
		burst int
	}
	var all []candidate
	for _, o := range base.Offers {
		add := func(tier, burst int, choices ...trace.Choice) {
			for i := range choices {
				choices[i].Point = o.Point
			}
			all = append(all, candidate{tier + min(o.Skip, 2), choices, burst})
		}
		for _, move := range trace.Moves {
			if !slices.Contains(o.Moves, move) {
				continue
			}
			switch move {
			case trace.Delay:
				if len(o.Rivals) > 1 {
					add(0, 0, trace.Choice{Do: move})
				}
				if mayWait(o.Class) {
					add(1, 0, trace.Choice{Do: move, For: metav1.Duration{Duration: longDelay}})
				}
				if o.Class == trace.ClassEvent && slices.Contains(o.Moves, trace.NextStep) {
					add(2, 0, trace.Choice{Do: move}, trace.Choice{Do: trace.NextStep})
				}
			case trace.NextStep:
				add(1, 0, trace.Choice{Do: move})
				add(2, 1, trace.Choice{Do: move})
			case trace.Crash:
				switch o.Class {
				case trace.ClassRest:
					add(0, 0, trace.Choice{Do: move})
					add(1, 1, trace.Choice{Do: move})
				case trace.ClassCall:
					add(3, 0, trace.Choice{Do: move})
				}
			case trace.RestartOlder:
				for back := 1; back <= o.Changes && o.Class == trace.ClassRest; back++ {
					add(0, 0, trace.Choice{Do: move, Back: back})
				}
			case trace.LoseLease:
				if o.Class == trace.ClassRest || o.Class == trace.ClassReconcile {
					add(0, 0, trace.Choice{Do: move})
				}
			case trace.ExpireWatch:
				add(0, 0, trace.Choice{Do: move})
				add(2, 1, trace.Choice{Do: move})
			case trace.ServerError:
				add(0, 0, trace.Choice{Do: move})
				if o.Skip == 0 {
					all = append(all, candidate{tier: 1, choices: outage(o.Point)})
				}
			case trace.LostReply:
				add(0, 0, trace.Choice{Do: move})
				if slices.Contains(o.Moves, trace.NextStep) { // other work gets in before the retry
					add(3, 0, trace.Choice{Do: trace.NextStep}, trace.Choice{Do: move})
				}
			case trace.LateWrite:
				add(2, 0, trace.Choice{Do: move})
			case trace.Timeout, trace.CloseWatch:
				add(3, 0, trace.Choice{Do: move})
			default:
				add(0, 0, trace.Choice{Do: move})
			}
		}
	}
	slices.SortStableFunc(all, func(a, b candidate) int { return cmp.Compare(a.tier, b.tier) })

	tasks := make([]Task, len(all))
	for i, c := range all {
		tasks[i] = Task{Plan: base.Plan, Burst: c.burst, Covers: 1}
		tasks[i].Plan.Choices = c.choices
	}
	return tasks
}

// shortSweep is the sweep for a real clock. It gives each distinct write its main faults, and each kind
// a late event. What follows one step is judged at its own rest, so a run carries one fault after every step.
func shortSweep(base *trace.Run) []Task {
	var tasks []Task
	placed := map[int]int{}
	for _, o := range base.Offers {
		moves := []trace.Move{trace.LostReply, trace.CrashAfter, trace.Conflict, trace.ServerError}
		if o.Class == trace.ClassEvent && len(o.Rivals) > 1 {
			moves = []trace.Move{trace.Delay}
		}
		for _, move := range moves {
			if o.Skip > 0 || !slices.Contains(o.Moves, move) {
				continue
			}
			if placed[o.After] == len(tasks) {
				tasks = append(tasks, Task{Plan: trace.Plan{Seed: base.Plan.Seed}})
			}
			plan := &tasks[placed[o.After]].Plan
			if move == trace.ServerError {
				plan.Choices = append(plan.Choices, outage(o.Point)...)
			} else {
				plan.Choices = append(plan.Choices, trace.Choice{Do: move, Point: o.Point})
			}
			tasks[placed[o.After]].Covers++
			placed[o.After]++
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
	steps int
	begun bool
}

func (b *burst) Choose(o *trace.Offer) (trace.Choice, bool) {
	if b.begun && b.steps > 0 && slices.Contains(o.Moves, trace.NextStep) {
		b.steps--
		return trace.Choice{Do: trace.NextStep}, true
	}
	if o.Class == trace.ClassRest && b.begun {
		b.steps = 0
	}
	c, ok := b.Strategy.Choose(o)
	b.begun = b.begun || ok
	return c, ok
}

// probes lists the fault-free runs with a restart at one rest: a clean one, and one for each kind with a slow first list.
func probes(base *trace.Run) []Task {
	kinds := []string{""}
	for _, e := range base.History {
		if e.Role == trace.Cache && e.Verb != trace.VerbDeliver && !slices.Contains(kinds, e.Key.Kind) {
			kinds = append(kinds, e.Key.Kind)
		}
	}
	var tasks []Task
	for _, kind := range kinds {
		// The last rest comes first: an earlier restart could repair what a later one would show.
		for _, rest := range slices.Backward(base.Rests) {
			if rest.Probed > rest.Entries {
				tasks = append(tasks, Task{Plan: trace.Plan{Seed: base.Plan.Seed, Probe: trace.ProbeRestart, ProbeAfter: rest.Steps, SlowList: kind}})
			}
		}
	}
	return tasks
}
