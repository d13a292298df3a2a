package scenarios

import (
	"testing"

	"github.com/seatrial-dev/seatrial/internal/engine"
)

// Fuzz lets go test -fuzz make the choices that Explore draws from its seed, guided
// by the coverage of the controller's code. Without -fuzz it runs the corpus.
func (s Scenario) Fuzz(f *testing.F) {
	f.Helper()
	spec := s.spec()
	// The fuzzer prints the command that replays a failure.
	spec.Name, spec.Caller = f.Name(), engine.Caller{Scratch: caller(f, 0).Scratch}
	fuzzer, err := engine.NewFuzzer(spec)
	if err != nil {
		f.Fatalf("seatrial: %v", err)
	}
	f.Add(uint8(0), make([]byte, 64))
	f.Fuzz(func(t *testing.T, seed uint8, choices []byte) {
		t.Helper()
		conclude(t, fuzzer.Try(t.Context(), seed, choices))
	})
}
