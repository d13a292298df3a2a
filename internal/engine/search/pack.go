package search

import (
	"cmp"
	"slices"
	"strings"

	"github.com/seatrial-dev/seatrial/internal/engine/trace"
)

// packFrom is the size of a sweep, in actions over all its runs, from which runs are shared. A smaller one takes a few seconds as it is.
const packFrom = 60_000

// pack lets one run carry an entry of the sweep after each step. What follows a step is judged at its own rest, before
// the next entry strikes. A crash would wipe out what an earlier fault has left in memory, so crashes share runs only with each other.
func pack(tasks []Task) []Task {
	type run struct {
		Task
		crashes bool
		// taken holds the steps whose aftermath an entry uses.
		taken map[int]bool
	}
	var runs []*run
	// full holds, for each sort of run and step, how many runs from the start are known to have no room there.
	type place struct {
		crashes     bool
		first, last int
	}
	full := map[place]int{}
	for _, t := range tasks {
		first := t.Plan.Choices[0]
		p := place{first.Do.Family() == trace.Crashes, first.After, first.After + t.Burst}
		// An early step takes the place of the rest, and so does one after a crash at rest.
		if slices.ContainsFunc(t.Plan.Choices, func(c trace.Choice) bool { return c.Do == trace.NextStep }) || p.crashes && strings.HasPrefix(first.Name, "rest") {
			p.last++
		}
		fits := func(r *run) bool {
			for step := p.first; step <= p.last; step++ {
				if r.taken[step] {
					return false
				}
			}
			return r.crashes == p.crashes
		}
		for full[p] < len(runs) && !fits(runs[full[p]]) {
			full[p]++
		}
		if full[p] == len(runs) {
			runs = append(runs, &run{Task: Task{Plan: trace.Plan{Seed: t.Plan.Seed}}, crashes: p.crashes, taken: map[int]bool{}})
		}
		r := runs[full[p]]
		for step := p.first; step <= p.last; step++ {
			r.taken[step] = true
		}
		r.Plan.Choices, r.Parts, r.Covers = append(r.Plan.Choices, t.Plan.Choices...), append(r.Parts, t), r.Covers+t.Covers
	}
	packed := make([]Task, len(runs))
	for i, r := range runs {
		if packed[i] = r.Task; len(r.Parts) == 1 {
			packed[i] = r.Parts[0]
		}
	}
	return packed
}

// unsettled returns the parts of a task that its shared run has not settled. If it passed, those are the ones whose first choice
// never came up. If it broke a check, the last part before that is the suspect, and is run alone. The others share a run again.
func unsettled(t Task, shared Result) []Task {
	if len(t.Parts) == 0 || shared.Err != nil {
		return t.Parts
	}
	if shared.Passed() {
		return slices.DeleteFunc(slices.Clone(t.Parts), func(part Task) bool { return shared.Run.Plan.Has(part.Plan.Choices[0]) })
	}
	broken := shared.Run.History[max(shared.Violations[0].Entries, 1)-1].Steps
	parts := slices.SortedFunc(slices.Values(t.Parts), func(a, b Task) int { return cmp.Compare(a.Plan.Choices[0].After, b.Plan.Choices[0].After) })
	suspect := 0
	for i, part := range parts {
		if part.Plan.Choices[0].After <= broken {
			suspect = i
		}
	}
	return append([]Task{parts[suspect]}, pack(slices.Concat(parts[:suspect], parts[suspect+1:]))...)
}
