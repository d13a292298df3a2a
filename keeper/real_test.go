//go:build real

package keeper_test

import (
	"testing"

	_ "github.com/seatrial-dev/seatrial/fixtures/envtest"
)

func TestRealOrphaning(t *testing.T) {
	s := orphanStory()
	s.Cluster.Backend = "envtest"
	s.Run(t)
}
