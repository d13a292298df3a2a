package scenarios_test

import (
	"context"
	"flag"
	"os"
	"strconv"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/seatrial-dev/seatrial/fixtures"
	"github.com/seatrial-dev/seatrial/fixtures/sample"
	"github.com/seatrial-dev/seatrial/internal/testutil/spy"
	"github.com/seatrial-dev/seatrial/scenarios"
)

func TestMain(m *testing.M) {
	pages, err := os.MkdirTemp("", "pages")
	if err != nil || os.Setenv("SEATRIAL_PAGES", pages) != nil {
		panic(err)
	}
	defer os.RemoveAll(pages)
	m.Run()
}

var runs = flag.Int("runs", 150, "how many runs each correct controller must pass")

type steps = []scenarios.Step

var (
	cluster = fixtures.Options{Scheme: sample.Scheme(), CRDs: []string{"../fixtures/sample/crds"}}
	widget  = sample.NewWidget("default", "app")
)

func resize(size int32) scenarios.Step {
	return scenarios.Update(widget, func(w *sample.Widget) { w.Spec.Size = size })
}

// A pass reconciles a Widget that exists.
type pass func(ctx context.Context, c client.Client, w *sample.Widget) (ctrl.Result, error)

// setup wires a pass up as a controller of Widgets that owns ConfigMaps and Secrets.
func setup(workers int, p pass) func(ctrl.Manager) error {
	return func(mgr ctrl.Manager) error {
		c := mgr.GetClient()
		return ctrl.NewControllerManagedBy(mgr).For(&sample.Widget{}).Owns(&corev1.ConfigMap{}).Owns(&corev1.Secret{}).
			WithOptions(controller.Options{MaxConcurrentReconciles: workers}).
			Complete(reconcile.Func(func(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
				w := &sample.Widget{}
				if err := c.Get(ctx, req.NamespacedName, w); err != nil {
					return ctrl.Result{}, client.IgnoreNotFound(err)
				}
				return p(ctx, c, w)
			}))
	}
}

// scenario creates a Widget for the pass, unless other steps are given.
func scenario(t testing.TB, p pass, story ...scenarios.Step) scenarios.Scenario {
	if len(story) == 0 {
		story = steps{scenarios.Create(widget)}
	}
	return scenarios.Scenario{
		Cluster: cluster, Setup: setup(1, p), Steps: story,
		Search: scenarios.Search{Dir: t.TempDir(), Runs: 120, Derive: []string{"off"}},
	}
}

func configOf(w *sample.Widget) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: w.Namespace, Name: w.Name}}
}

// correct copies the Widget's size into a ConfigMap and into its status.
func correct(ctx context.Context, c client.Client, w *sample.Widget) (ctrl.Result, error) {
	config := configOf(w)
	_, err := controllerutil.CreateOrUpdate(ctx, c, config, func() error {
		config.Data = map[string]string{"size": strconv.Itoa(int(w.Spec.Size))}
		return ctrl.SetControllerReference(w, config, c.Scheme())
	})
	if err != nil || w.Status.Size == w.Spec.Size {
		return ctrl.Result{}, err
	}
	w.Status.Size = w.Spec.Size
	return ctrl.Result{}, c.Status().Update(ctx, w)
}

// duplicating creates a Secret with a generated name whenever the cache shows none.
func duplicating(ctx context.Context, c client.Client, w *sample.Widget) (ctrl.Result, error) {
	var secrets corev1.SecretList
	if err := c.List(ctx, &secrets); err != nil || len(secrets.Items) > 0 {
		return ctrl.Result{}, err
	}
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: w.Namespace, GenerateName: w.Name + "-"}}
	if err := ctrl.SetControllerReference(w, secret, c.Scheme()); err != nil {
		return ctrl.Result{}, err
	}
	return ctrl.Result{}, c.Create(ctx, secret)
}

func explore(t testing.TB, s scenarios.Scenario) spy.Result {
	return spy.Run(t, func(t spy.T) { s.Explore(t) })
}

func run(t testing.TB, s scenarios.Scenario) spy.Result {
	return spy.Run(t, func(t spy.T) { s.Run(t) })
}

// wantFailure checks that the failure holds the parts, in order.
func wantFailure(t testing.TB, got spy.Result, parts ...string) {
	t.Helper()
	wantInOrder(t, got.Failure, parts...)
}

func wantPass(t testing.TB, got spy.Result, logged ...string) {
	t.Helper()
	if got.Failure != "" {
		t.Fatalf("want a pass, got:\n%s", got.Failure)
	}
	wantInOrder(t, got.Log, logged...)
}

func wantInOrder(t testing.TB, text string, parts ...string) {
	t.Helper()
	rest := text
	for _, part := range parts {
		var found bool
		if _, rest, found = strings.Cut(rest, part); !found {
			t.Fatalf("want %q, in order, in:\n%s", part, text)
		}
	}
}

// lineOf returns the site of the line in file that ends with the comment.
func lineOf(t testing.TB, file, comment string) string {
	t.Helper()
	source, err := os.ReadFile(file)
	before, _, found := strings.Cut(string(source), "// "+comment+"\n")
	if err != nil || !found {
		t.Fatalf("no comment %q in %s: %v", comment, file, err)
	}
	return file + ":" + strconv.Itoa(1+strings.Count(before, "\n"))
}
