//go:build real

package operator_test

import (
	"context"
	"testing"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/seatrial-dev/seatrial/examples/operator"
	"github.com/seatrial-dev/seatrial/fixtures"
	_ "github.com/seatrial-dev/seatrial/fixtures/envtest"
	"github.com/seatrial-dev/seatrial/keeper/tracker"
	"github.com/seatrial-dev/seatrial/scenarios"
)

// The edge is a second real control plane.
func TestReal(t *testing.T) {
	second := fixtures.New(t, fixtures.Options{Backend: "envtest", Bare: true})
	e := func(name string, verify func(context.Context, client.Client) error) step {
		return scenarios.Verify(name, func(ctx context.Context, _ client.Client) error {
			return verify(ctx, second.Client())
		})
	}
	connector := tracker.Connect(map[string]*rest.Config{operator.Edge: second.Config()})
	for _, story := range stories {
		t.Run(story.name, func(t *testing.T) {
			s := scenario(e, story.steps(e))
			s.Cluster.Backend, s.Clusters = "envtest", nil
			s.Setup = func(mgr manager.Manager) error {
				return operator.Operator{Namespace: home, Connector: connector}.SetupWithManager(mgr)
			}
			s.Run(t)
		})
	}
}
