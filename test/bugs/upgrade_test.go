package bugs

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/seatrial-dev/seatrial/scenarios"
)

// release is a version of an operator that keeps a Deployment with the selector and arguments.
func release(selector string, args ...string) func(ctrl.Manager) error {
	return operator(func(ctx context.Context, k kit, w *widget) error {
		_, err := k.deploy(ctx, w, labelled(selector), func(d *appsv1.Deployment) {
			d.Spec.Template.Spec.Containers[0].Args = args
		})
		return err
	}, &appsv1.Deployment{})
}

func TestAnUpgradeIsJudged(t *testing.T) {
	elected := ctrl.Options{LeaderElection: true, LeaderElectionNamespace: "default"}
	failing := operator(func(context.Context, kit, *widget) error { return errors.New("unknown format") })
	for name, c := range map[string]struct {
		to     scenarios.Version
		passes bool
		says   string
	}{
		"that changes nothing": {scenarios.Version{Setup: release("one")}, true, "runs passed"},
		"to another selector":  {scenarios.Version{Setup: release("two")}, false, "field is immutable"},
		"to a lasting error":   {scenarios.Version{Setup: failing}, false, "converges failed"},
		"to other arguments": {
			scenarios.Version{Setup: release("one", "-v")}, true,
			"restarts the Pods of Deployment default/app at unwritten_test.go",
		},
		"with a fight": {
			scenarios.Version{Setup: release("one", "-v"), Overlap: time.Minute}, false, "writes never stop",
		},
		"with a leader": {
			scenarios.Version{Setup: release("one", "-v"), Overlap: time.Minute, Manager: elected},
			true, "because of spec.template.spec.containers[0].args[0]",
		},
		"to nothing":            {scenarios.Version{}, false, "needs either Setup or Start"},
		"of an unknown process": {scenarios.Version{Of: "other", Setup: failing}, false, `no process named "other"`},
	} {
		t.Run(name, func(t *testing.T) {
			got := scenarios.Scenario{
				Cluster: cluster, Setup: release("one"), Manager: c.to.Manager,
				MaxWrites: 50, Search: scenarios.Search{Runs: 12},
				Steps: steps{scenarios.Create(cr), scenarios.Upgrade(c.to), scenarios.Delete(cr)},
			}.Evaluate(t.Context(), scenarios.Exploring)
			if got.Passed != c.passes || !strings.Contains(got.Text, c.says) {
				t.Errorf("want passed to be %v, and %q, got:\n%s", c.passes, c.says, got.Text)
			}
		})
	}
}
