//go:build real

package keeper_test

import (
	"testing"

	_ "github.com/seatrial-dev/seatrial/fixtures/envtest"
	"github.com/seatrial-dev/seatrial/scenarios"
)

func TestRealOrphaning(t *testing.T) {
	s := orphanStory()
	s.Cluster.Backend = "envtest"
	// A real collector may remove the orphan finalizer before the run has seen it.
	s.Waivers = []scenarios.Waiver{{Check: "no-leaks", Kind: "ConfigMap", Name: "tracked", Reason: "it is orphaned on request"}}
	s.Run(t)
}
