package manual_test

import (
	"testing"

	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/seatrial-dev/seatrial/fixtures"
	"github.com/seatrial-dev/seatrial/fixtures/sample"
	"github.com/seatrial-dev/seatrial/scenarios"
)

func TestDerivedStoriesAndUpgrades(t *testing.T) {
	widget := sample.NewWidget("default", "w")
	oldSetup := func(mgr ctrl.Manager) error { return (&Reconciler{Client: mgr.GetClient()}).SetupWithManager(mgr) }
	newSetup := oldSetup
	s := scenarios.Scenario{Cluster: fixtures.Options{Scheme: scheme, CRDs: []string{crds}}, Search: scenarios.Search{Runs: 12}}

	s.Search.Derive = []string{"edit", "undo", "twin"}            // only these kinds
	s.Search.Values = map[string][]any{"spec.image": {"app:2.0"}} // values to try first
	s.Search.Exclude = []string{"Widget.spec.class"}              // fields to leave alone

	s.Setup = oldSetup
	s.Steps = []scenarios.Step{
		scenarios.Create(widget),
		scenarios.Upgrade(scenarios.Version{Setup: newSetup}),
		scenarios.Delete(widget),
	}
	s.Explore(t)

	s.Steps = nil
	s.Conform(t, widget, scenarios.Update(widget, func(w *sample.Widget) { w.Spec.Size = 3 }))
}
