package manual_test

import (
	"context"
	"fmt"
	"testing"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/faults"
	"github.com/seatrial-dev/seatrial/fixtures"
	"github.com/seatrial-dev/seatrial/fixtures/sample"
	"github.com/seatrial-dev/seatrial/matchers"
	"github.com/seatrial-dev/seatrial/scenarios"
)

func TestScenarios(t *testing.T) {
	t.Setenv("SEATRIAL_RUNS", "40")

	widget := sample.NewWidget("default", "w")
	s := scenarios.Scenario{
		Cluster: fixtures.Options{Scheme: scheme, CRDs: []string{crds}},
		Setup: func(mgr ctrl.Manager) error { // called again at each restart
			return (&Reconciler{Client: mgr.GetClient()}).SetupWithManager(mgr)
		},
		Steps: []scenarios.Step{
			scenarios.Create(widget),
			scenarios.Update(widget, func(w *sample.Widget) { w.Spec.Size = 3 }),
			scenarios.Expect(scenarios.Child(widget, &appsv1.Deployment{}), HaveField("Spec.Replicas", HaveValue(BeEquivalentTo(3)))),
			scenarios.Delete(widget),
		},
	}
	s.Run(t)     // once, resting after each step
	s.Explore(t) // many schedules and faults

	s.Steps = []scenarios.Step{
		scenarios.Hold(faults.Create, &appsv1.Deployment{}),
		scenarios.Create(widget), // the reconcile stops just before its create
		scenarios.Delete(widget),
		scenarios.Heal(), // now it creates a child for an owner that is gone
		scenarios.Expect(fixtures.Deployment("default", "w", 1), matchers.BeGone()),
	}
	s.Run(t)

	s.Invariants = []scenarios.Invariant{{Name: "one Deployment", Check: func(ctx context.Context, c client.Reader) error {
		var all appsv1.DeploymentList
		if err := c.List(ctx, &all); err != nil || len(all.Items) <= 1 {
			return err
		}
		return fmt.Errorf("there are %d", len(all.Items))
	}}}
	s.Waivers = []scenarios.Waiver{
		{Check: "no-leaks", Kind: "PersistentVolumeClaim", Name: "data-*", Reason: "volumes outlive the cluster"},
		{Check: "same-outcome", Kind: "Widget", Fields: []string{"status.lastError"}, Reason: "kept for the user to read"},
	}
	s.Explore(t)

	ctx := t.Context()
	s.Ends = []scenarios.End{scenarios.StopsWith(widget, HaveField("Status.Phase", "NeedsAttention"))}
	result := s.Evaluate(ctx, scenarios.Exploring)
	for _, finding := range result.Findings {
		fmt.Println(finding.Check, finding.Harm, finding.Sentence)
	}
	NewWithT(t).Expect(result.Passed).To(BeTrue(), result.Text)
}
