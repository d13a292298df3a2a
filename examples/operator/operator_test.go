package operator_test

import "testing"

// TestExplore makes a few runs of each story. SEATRIAL_RUNS raises the number.
func TestExplore(t *testing.T) {
	for _, story := range stories {
		t.Run(story.name, func(t *testing.T) {
			e := &edge{}
			s := scenario(e, story.steps(e))
			s.Search.Runs = 40
			s.Explore(t)
		})
	}
}
