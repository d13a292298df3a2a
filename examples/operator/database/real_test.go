//go:build real

package database_test

import (
	"testing"

	_ "github.com/seatrial-dev/seatrial/fixtures/envtest"
)

func TestReal(t *testing.T) {
	for _, story := range stories {
		t.Run(story.name, func(t *testing.T) {
			s := scenario(story.steps)
			s.Cluster.Backend = "envtest"
			s.Run(t)
		})
	}
}
