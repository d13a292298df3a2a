package search

import (
	"slices"

	"github.com/seatrial-dev/seatrial/internal/engine/trace"
)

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
			// A list that is slow and empty holds the start up, and changes no decision.
			if rest.Probed > rest.Entries && (kind == "" || holds(rest, kind)) {
				tasks = append(tasks, Task{
					Plan: trace.Plan{
						Seed: base.Plan.Seed, Probe: trace.ProbeRestart, ProbeAfter: rest.Steps, SlowList: kind,
					},
				})
			}
		}
	}
	return tasks
}

func holds(rest *trace.Rest, kind string) bool {
	for key := range rest.Objects {
		if key.Kind == kind {
			return true
		}
	}
	return false
}

// atEveryRest makes one run of the restarts that have the same slow list. They are about a race at the start, and what
// an earlier one could repair is still shown by the clean restarts, which keep their own runs.
func atEveryRest(restarts []Task) []Task {
	var fewer []Task
	for _, t := range restarts {
		if t.Plan.SlowList != "" {
			t.Plan.ProbeAfter = 0
		}
		if !slices.ContainsFunc(fewer, func(other Task) bool {
			return t.Plan.SlowList != "" && other.Plan.SlowList == t.Plan.SlowList
		}) {
			fewer = append(fewer, t)
		}
	}
	return fewer
}
