package engine

import (
	"fmt"
	"slices"

	"github.com/seatrial-dev/seatrial/internal/backend"
	"github.com/seatrial-dev/seatrial/internal/engine/trace"
)

// departure says at which step a run that did not fail left the one that a replay file stands for.
func (s *session) departure(file trace.File, run *trace.Run) string {
	for _, choice := range file.Plan.Choices {
		if !run.Plan.Has(choice) {
			return fmt.Sprintf("the run first differs from the file in that the %s at %v never came up",
				choice.Do, choice.Point)
		}
	}
	const made = "every choice of the file was made"
	if backend.Choose(s.spec.Cluster.Backend) == backend.Sim {
		return made + ", so the run differs only in what the controller did after them"
	}
	// A file holds no history, so the run to compare with is made again.
	spec := s.spec
	spec.Cluster.Backend = backend.Sim
	inMemory, err := open(s.ctx, spec)
	if err != nil {
		return fmt.Sprintf("%s, and it cannot be replayed in memory for comparison: %v", made, err)
	}
	result := inMemory.Replay(file)
	if !breaks(result.Violations, file.Check) {
		return made + ", and this time it does not fail in memory either"
	}
	return made + ". " + inMemory.describe(result, "").Parting(run)
}

func breaks(violations []trace.Violation, check trace.Check) bool {
	return slices.ContainsFunc(violations, func(v trace.Violation) bool { return v.Check == check })
}
