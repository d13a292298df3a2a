package scenarios_test

import (
	"context"
	"fmt"

	"github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/examples/quickstart"
	"github.com/seatrial-dev/seatrial/faults"
	"github.com/seatrial-dev/seatrial/fixtures"
	"github.com/seatrial-dev/seatrial/fixtures/sample"
	"github.com/seatrial-dev/seatrial/scenarios"
)

// The quickstart's controller creates a Secret with a generated name whenever its cache shows none.
// A search finds that it can make two. In a test, call s.Explore(t) in place of Evaluate.
func Example() {
	widget := sample.NewWidget("default", "demo")
	s := scenarios.Scenario{
		Cluster: fixtures.Options{Scheme: sample.Scheme(), Objects: []client.Object{sample.CRD()}},
		Setup: func(mgr ctrl.Manager) error {
			return (&quickstart.Reconciler{Client: mgr.GetClient()}).SetupWithManager(mgr)
		},
		Steps:  []scenarios.Step{scenarios.Create(widget), scenarios.Delete(widget)},
		Search: scenarios.Search{StopAtFirst: true},
	}

	finding := s.Evaluate(context.Background(), scenarios.Exploring).Findings[0]
	fmt.Println(finding.Check, finding.Kind, finding.Harm)
	// Output: no-duplicates Secret duplicated
}

// A scenario that checks nothing does not pass. Here no step writes a kind that the controller watches.
func ExampleScenario_Evaluate() {
	s := scenarios.Scenario{
		Cluster: fixtures.Options{Scheme: sample.Scheme(), Objects: []client.Object{sample.CRD()}},
		Setup: func(mgr ctrl.Manager) error {
			return (&quickstart.Reconciler{Client: mgr.GetClient()}).SetupWithManager(mgr)
		},
		Steps: []scenarios.Step{scenarios.Create(fixtures.Deployment("default", "web", 1))},
	}
	result := s.Evaluate(context.Background(), scenarios.Once)
	fmt.Println("judged:", result.Judged, "passed:", result.Passed)

	s.Steps = []scenarios.Step{scenarios.Create(sample.NewWidget("default", "demo"))}
	result = s.Evaluate(context.Background(), scenarios.Once)
	fmt.Println("judged:", result.Judged, "passed:", result.Passed)
	// Output:
	// judged: false passed: false
	// judged: true passed: true
}

// An expectation waits until the controller has finished its work, so it needs no Eventually.
func ExampleExpect() {
	widget := sample.NewWidget("default", "demo")
	s := scenarios.Scenario{
		Cluster: fixtures.Options{Scheme: sample.Scheme(), Objects: []client.Object{sample.CRD()}},
		Setup: func(mgr ctrl.Manager) error {
			return (&quickstart.Reconciler{Client: mgr.GetClient()}).SetupWithManager(mgr)
		},
		Steps: []scenarios.Step{
			scenarios.Create(widget),
			scenarios.Expect(widget, gomega.HaveField("Status.Phase", "Ready")),
			scenarios.Expect(scenarios.Child(widget, &corev1.Secret{}),
				gomega.HaveField("Data", gomega.HaveKey("password"))),
		},
	}

	fmt.Println(s.Evaluate(context.Background(), scenarios.Once).Passed)
	// Output: true
}

// Holding back the watch events of Secrets makes the cache stale, which scripts the race with no search.
func ExampleHold() {
	s := scenarios.Scenario{
		Cluster: fixtures.Options{Scheme: sample.Scheme(), Objects: []client.Object{sample.CRD()}},
		Setup: func(mgr ctrl.Manager) error {
			return (&quickstart.Reconciler{Client: mgr.GetClient()}).SetupWithManager(mgr)
		},
		Steps: []scenarios.Step{
			scenarios.Hold(faults.Watch, &corev1.Secret{}),
			scenarios.Create(sample.NewWidget("default", "demo")),
			scenarios.Heal(),
			scenarios.Verify("count the Secrets", func(ctx context.Context, c client.Client) error {
				var secrets corev1.SecretList
				err := c.List(ctx, &secrets)
				fmt.Println("Secrets:", len(secrets.Items))
				return err
			}),
		},
	}

	s.Evaluate(context.Background(), scenarios.Once)
	// Output: Secrets: 2
}

// The first two creates fail, and the controller gets there by trying again.
func ExampleInject() {
	widget := sample.NewWidget("default", "demo")
	s := scenarios.Scenario{
		Cluster: fixtures.Options{Scheme: sample.Scheme(), Objects: []client.Object{sample.CRD()}},
		Setup: func(mgr ctrl.Manager) error {
			return (&quickstart.Reconciler{Client: mgr.GetClient(), Fixed: true}).SetupWithManager(mgr)
		},
		Steps: []scenarios.Step{
			scenarios.Inject(faults.On(faults.Create, &corev1.Secret{}).Times(2).ServerError()),
			scenarios.Create(widget),
			scenarios.Expect(widget, gomega.HaveField("Status.Phase", "Ready")),
		},
	}

	fmt.Println(s.Evaluate(context.Background(), scenarios.Once).Passed)
	// Output: true
}

// An invariant is checked after every write. This one breaks, since the controller reports Ready
// and never makes a Deployment.
func ExampleInvariant() {
	widget := sample.NewWidget("default", "demo")
	s := scenarios.Scenario{
		Cluster: fixtures.Options{Scheme: sample.Scheme(), Objects: []client.Object{sample.CRD()}},
		Setup: func(mgr ctrl.Manager) error {
			return (&quickstart.Reconciler{Client: mgr.GetClient(), Fixed: true}).SetupWithManager(mgr)
		},
		Steps: []scenarios.Step{scenarios.Create(widget)},
		Invariants: []scenarios.Invariant{{
			Name: "a ready Widget has a Deployment",
			Check: func(ctx context.Context, c client.Reader) error {
				var live sample.Widget
				key := client.ObjectKeyFromObject(widget)
				if err := c.Get(ctx, key, &live); err != nil || live.Status.Phase != "Ready" {
					return client.IgnoreNotFound(err)
				}
				return c.Get(ctx, key, &appsv1.Deployment{})
			},
		}},
	}

	finding := s.Evaluate(context.Background(), scenarios.Once).Findings[0]
	fmt.Println(finding.Check, finding.Fields)
	// Output: invariant [a ready Widget has a Deployment]
}
