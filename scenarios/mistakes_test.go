package scenarios_test

import (
	"context"
	"errors"
	"net"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/faults"
	"github.com/seatrial-dev/seatrial/fixtures/sample"
	"github.com/seatrial-dev/seatrial/scenarios"
)

type unregistered struct{ corev1.ConfigMap }

func TestAMistakeInTheScenarioIsNamed(t *testing.T) {
	config := steps{scenarios.Create(configOf(widget))}
	for name, c := range map[string]struct {
		edit func(*scenarios.Scenario)
		says []string
	}{
		"missing CRD path": {
			func(s *scenarios.Scenario) { s.Cluster.CRDs = []string{"no/such/crds"} }, []string{"no/such/crds"},
		},
		"CRD not installed": {func(s *scenarios.Scenario) { s.Cluster.CRDs = nil }, []string{"Widget", "add its CRD"}},
		"step's type": {
			func(s *scenarios.Scenario) { s.Cluster.Scheme = nil },
			[]string{"step 1", "*sample.Widget is not registered"},
		},
		"controller's type": {
			func(s *scenarios.Scenario) { s.Cluster.Scheme, s.Steps = clientgoscheme.Scheme, config },
			[]string{"Setup", "Widget"},
		},
		"no Setup": {func(s *scenarios.Scenario) { s.Setup = nil }, []string{"needs either Setup or Start"}},
		"Setup fails": {
			func(s *scenarios.Scenario) { s.Setup = func(ctrl.Manager) error { return errors.New("no key") } },
			[]string{"Setup: no key"},
		},
		"no controller": {
			func(s *scenarios.Scenario) { s.Setup = func(ctrl.Manager) error { return nil } },
			[]string{"nothing was checked"},
		},
		"no steps": {func(s *scenarios.Scenario) { s.Steps = nil }, []string{"nothing was checked"}},
		"nil object": {
			func(s *scenarios.Scenario) { s.Steps = steps{scenarios.Delete((*sample.Widget)(nil))} },
			[]string{"the object is nil"},
		},
		"update of nothing": {
			func(s *scenarios.Scenario) { s.Steps = steps{resize(2)} },
			[]string{"step 1", "is not possible", "not found"},
		},
		"second create": {
			func(s *scenarios.Scenario) { s.Steps = append(s.Steps, s.Steps[0]) },
			[]string{"step 2", "it exists already"},
		},
		"invalid object": {
			func(s *scenarios.Scenario) { s.Steps = append(s.Steps, resize(-1)) },
			[]string{"step 2", "was refused", "spec.size"},
		},
		"waiver, no reason": {
			func(s *scenarios.Scenario) { s.Waivers = []scenarios.Waiver{{Check: "no-leaks"}} },
			[]string{"waiver 1", "Reason"},
		},
		"waiver, misspelt": {
			func(s *scenarios.Scenario) { s.Waivers = []scenarios.Waiver{{Check: "noleaks", Reason: "r"}} },
			[]string{`"noleaks" is not a check`},
		},
		"shard out of range": {func(s *scenarios.Scenario) { s.Search.Shard = "2/2" }, []string{`shard "2/2"`}},
		"rule never fires": {func(s *scenarios.Scenario) {
			s.Steps = append(steps{scenarios.Inject(faults.On(faults.Delete, widget).ServerError())}, s.Steps...)
		}, []string{"server-error on delete Widget"}},
		"hold catches nothing": {func(s *scenarios.Scenario) {
			s.Steps = append(s.Steps, scenarios.Hold(faults.Delete, widget), scenarios.Heal())
		}, []string{"never fired: hold on"}},
		"type written by the controller": {func(s *scenarios.Scenario) {
			s.Setup = setup(1, func(ctx context.Context, c client.Client, _ *sample.Widget) (ctrl.Result, error) {
				return ctrl.Result{}, c.Create(ctx, &unregistered{})
			})
		}, []string{"unregistered", "add the type to the cluster's Scheme"}},
		"a system with no fake": {func(s *scenarios.Scenario) {
			s.Setup = setup(1, func(context.Context, client.Client, *sample.Widget) (ctrl.Result, error) {
				return ctrl.Result{}, &net.OpError{
					Op: "dial", Net: "tcp", Err: &net.DNSError{Name: "db", Err: "no such host"},
				}
			})
		}, []string{"could not be judged", "calls a system that is not part of the test", "lookup db"}},
		"every reconcile fails": {func(s *scenarios.Scenario) {
			s.Setup = setup(1, func(context.Context, client.Client, *sample.Widget) (ctrl.Result, error) {
				return ctrl.Result{}, errors.New("IMAGE is not set")
			})
		}, []string{"check converges failed", "IMAGE is not set"}},
	} {
		t.Run(name, func(t *testing.T) {
			s := scenario(t, correct)
			c.edit(&s)
			wantFailure(t, run(t, s), c.says...)
			wantFailure(t, explore(t, s), c.says...)
		})
	}
}

func TestABadVariableIsNamed(t *testing.T) {
	for _, name := range []string{
		"SEATRIAL_RUNS", "SEATRIAL_SEED", "SEATRIAL_DURATION",
		"SEATRIAL_PROCESSES", "SEATRIAL_BACKEND", "SEATRIAL_WITHOUT",
	} {
		t.Run(name, func(t *testing.T) {
			t.Setenv(name, "many")
			wantFailure(t, explore(t, scenario(t, correct)), "many", "docs/troubleshooting.md")
		})
	}
}

func TestWhatABackendCannotDoIsReported(t *testing.T) {
	s := scenario(t, correct)
	s.Cluster.Backend = "fake"
	wantFailure(t, run(t, s), "needs an API server", "docs/troubleshooting.md")

	s.Cluster.Backend, s.RealClock, s.Steps = "", true, steps{scenarios.Advance(time.Hour)}
	wantFailure(t, run(t, s), "needs the virtual clock")
}
