package operator_test

import (
	"testing"

	"github.com/seatrial-dev/seatrial/fixtures/sample"
	"github.com/seatrial-dev/seatrial/scenarios"
)

// TestExplore makes a few runs of each story. SEATRIAL_RUNS raises the number.
func TestExplore(t *testing.T) {
	for _, story := range stories {
		t.Run(story.name, func(t *testing.T) {
			e := &edge{}
			s := scenario(e, story.steps(e))
			s.Search.Runs = 30
			s.Explore(t)
		})
	}
}

func TestConform(t *testing.T) {
	w, s := idle("a", "gold"), scenario(&edge{}, nil)
	s.Steps, s.Search.Runs = nil, 10
	s.Conform(t, w, scenarios.Update(w, func(w *sample.Widget) { w.Spec.Size = 1 }))
}
