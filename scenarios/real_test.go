//go:build real

package scenarios_test

import (
	"testing"

	. "github.com/onsi/gomega"

	"github.com/seatrial-dev/seatrial/faults"
	_ "github.com/seatrial-dev/seatrial/fixtures/envtest"
	"github.com/seatrial-dev/seatrial/matchers"
	"github.com/seatrial-dev/seatrial/scenarios"
)

func TestRealControlPlaneRunsAScenario(t *testing.T) {
	t.Setenv("SEATRIAL_BACKEND", "envtest")
	s := scenario(t, correct,
		scenarios.Inject(faults.On(faults.Update, widget).Subresource("status").Times(2).Conflict()),
		scenarios.Create(widget),
		scenarios.Expect(widget, hasSize(1)),
		scenarios.Hold(faults.Watch, widget),
		resize(2),
		scenarios.Expect(widget, hasSize(1)),
		scenarios.Heal(),
		scenarios.Restart(),
		scenarios.Expect(configOf(widget), HaveField("Data", HaveKeyWithValue("size", "2"))),
		scenarios.Delete(widget),
		scenarios.Expect(configOf(widget), matchers.BeGone()),
	)
	wantPass(t, run(t, s), "the collector's steps are not scheduled")
}

func TestRealControlPlaneRunsTheCatalogue(t *testing.T) {
	s := withRoles(t, conformance(t, conforming), ", update")
	s.Cluster.Backend, s.Search.Runs = "envtest", 0
	s.Conform(t, widget, resize(2))
}
