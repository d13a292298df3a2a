//go:build demo

package quickstart

import (
	"testing"

	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/seatrial-dev/seatrial/fixtures"
	"github.com/seatrial-dev/seatrial/fixtures/sample"
	"github.com/seatrial-dev/seatrial/scenarios"
)

func TestRacy(t *testing.T) {
	widget := sample.NewWidget("default", "demo")
	scenarios.Scenario{
		Cluster: fixtures.Options{Scheme: sample.Scheme(), CRDs: []string{"../../fixtures/sample/crds"}},
		Setup: func(mgr ctrl.Manager) error {
			return (&Reconciler{Client: mgr.GetClient()}).SetupWithManager(mgr)
		},
		Steps: []scenarios.Step{
			scenarios.Create(widget),
			scenarios.Delete(widget),
		},
	}.Explore(t)
}
