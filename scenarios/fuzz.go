package scenarios

import (
	"testing"

	"github.com/seatrial-dev/seatrial/internal/engine/search"
	"github.com/seatrial-dev/seatrial/internal/engine/story"
	"github.com/seatrial-dev/seatrial/internal/engine/trace"
)

// Fuzz lets go test -fuzz make the choices that Explore draws from its seed, guided
// by the coverage of the controller's code. Without -fuzz it runs the corpus.
func (s Scenario) Fuzz(f *testing.F) {
	f.Helper()
	ses := s.open(f, false)
	if ses == nil {
		return
	}
	f.Add(uint8(0), make([]byte, 64))
	f.Fuzz(func(t *testing.T, seed uint8, choices []byte) {
		t.Helper()
		ses.t = t
		plan := trace.Plan{Seed: uint64(seed) + 1, Order: int(seed) % story.Orders(ses.cfg.Steps), Probe: trace.ProbeReconcile}
		result := ses.Try(plan, search.FromBytes(choices))
		if len(result.Violations) > 0 {
			result = ses.Shrink(t.Context(), result)
		}
		if !result.Passed() && !search.Inconclusive(result.Err) {
			ses.fail(ses.describe(result, "from the fuzzer, which prints the command that replays it"))
		}
	})
}
