package operator_test

import (
	"testing"

	"github.com/seatrial-dev/seatrial/examples/operator"
	"github.com/seatrial-dev/seatrial/fixtures/sample"
	"github.com/seatrial-dev/seatrial/scenarios"
)

// TestExplore makes a few runs of each story. SEATRIAL_RUNS raises the number.
func TestExplore(t *testing.T) {
	for _, story := range stories {
		t.Run(story.name, func(t *testing.T) {
			s := scenario(inMemory, story.steps(inMemory))
			s.Search.Runs = 30
			s.Explore(t)
		})
	}
}

// The edge is out of reach while a Widget changes, and again while it is deleted.
func TestOutage(t *testing.T) {
	w := idle("a", "")
	w.Spec.Data = map[string]string{"old": "1"}
	s := scenario(inMemory, []step{
		scenarios.Create(w),
		scenarios.Disconnect(operator.Edge),
		scenarios.Update(w, func(w *sample.Widget) { w.Spec.Data = map[string]string{"new": "2"} }),
		expectPages(inMemory, map[string]string{"a-old": "1"}),
		scenarios.Heal(),
		expectPages(inMemory, map[string]string{"a-new": "2"}),
		scenarios.Disconnect(operator.Edge),
		scenarios.Delete(w),
		scenarios.Heal(),
	})
	s.Run(t)
}

func TestConform(t *testing.T) {
	w, s := idle("a", "gold"), scenario(inMemory, nil)
	s.Steps, s.Search.Runs = nil, 10
	s.Conform(t, w, scenarios.Update(w, func(w *sample.Widget) { w.Spec.Size = 1 }))
}
