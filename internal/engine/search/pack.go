package search

import (
	"cmp"
	"slices"
	"strings"

	"github.com/seatrial-dev/seatrial/internal/engine/trace"
)

// packFrom is the size of a sweep, in actions over all its runs, from which runs are shared.
// A smaller one takes a few seconds as it is.
const packFrom = 60_000

// maxLight is how many light entries may follow one step in a shared run.
const maxLight = 4

// A shared is a run that carries several entries of the sweep.
type shared struct {
	Task
	crashes bool
	// after holds the entries that use the aftermath of each step.
	after map[int][]Task
}

// steps returns the first and the last step whose aftermath an entry uses.
// An early step takes the place of a rest, and so does one after a crash at rest.
func (t Task) steps() (first, last int) {
	c := t.Plan.Choices[0]
	if slices.ContainsFunc(t.Plan.Choices, func(c trace.Choice) bool { return c.Do == trace.NextStep }) ||
		t.crashes() && strings.HasPrefix(c.Name, "rest") {
		return c.After, c.After + t.Burst + 1
	}
	return c.After, c.After + t.Burst
}

func (t Task) crashes() bool { return t.Plan.Choices[0].Do.Family() == trace.Crashes }

func (s *shared) fits(t Task) bool {
	apart := func(other Task) bool {
		a, b := t.Plan.Choices[0], other.Plan.Choices[0]
		return t.Spell != 0 && other.Spell != 0 && t.Spell != other.Spell &&
			a.Do.Family() == b.Do.Family() && a.Name != b.Name
	}
	for step, last := t.steps(); step <= last; step++ {
		if others := s.after[step]; len(others) >= maxLight ||
			slices.ContainsFunc(others, func(other Task) bool { return !apart(other) }) {
			return false
		}
	}
	return s.crashes == t.crashes()
}

// pack lets one run carry an entry of the sweep after each step, or a few light ones. What follows a step is judged at
// its own rest, before the next entry strikes. A crash would wipe out what an earlier fault has left in memory, so
// crashes share runs only with each other.
func pack(tasks []Task) []Task {
	var runs []*shared
	for _, t := range tasks {
		i := slices.IndexFunc(runs, func(s *shared) bool { return s.fits(t) })
		if i < 0 {
			i, runs = len(runs), append(runs,
				&shared{Task: Task{Plan: trace.Plan{Seed: t.Plan.Seed}}, crashes: t.crashes(), after: map[int][]Task{}})
		}
		s := runs[i]
		for step, last := t.steps(); step <= last; step++ {
			s.after[step] = append(s.after[step], t)
		}
		s.Plan.Choices, s.Parts, s.Covers = append(s.Plan.Choices,
			t.Plan.Choices...), append(s.Parts, t), s.Covers+t.Covers
	}
	packed := make([]Task, len(runs))
	for i, r := range runs {
		if packed[i] = r.Task; len(r.Parts) == 1 {
			packed[i] = r.Parts[0]
		}
	}
	return packed
}

// unsettled returns the parts of a task that its shared run has not settled. If it passed, those are the ones whose
// first choice never came up. If it broke a check, the last part before that is the suspect, and is run alone. The
// others share a run again.
func unsettled(t Task, result Result) []Task {
	if len(t.Parts) == 0 || result.Err != nil {
		return t.Parts
	}
	if result.Passed() {
		return slices.DeleteFunc(slices.Clone(t.Parts), func(part Task) bool {
			return result.Run.Plan.Has(part.Plan.Choices[0])
		})
	}
	broken := result.brokenAfter()
	parts := slices.SortedFunc(slices.Values(t.Parts), func(a, b Task) int {
		return cmp.Compare(a.Plan.Choices[0].After, b.Plan.Choices[0].After)
	})
	suspect := 0
	for i, part := range parts {
		if part.Plan.Choices[0].After <= broken {
			suspect = i
		}
	}
	return append([]Task{parts[suspect]}, pack(slices.Concat(parts[:suspect], parts[suspect+1:]))...)
}
