package manual_test

import (
	"cmp"
	"context"
	"crypto/rand"
	"maps"
	"os"
	"path/filepath"
	"sync"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/seatrial-dev/seatrial/examples/quickstart"
	"github.com/seatrial-dev/seatrial/faults"
	"github.com/seatrial-dev/seatrial/fixtures"
	"github.com/seatrial-dev/seatrial/fixtures/sample"
	"github.com/seatrial-dev/seatrial/scenarios"
)

func reportedRace(fixed bool) scenarios.Scenario {
	widget := sample.NewWidget("default", "demo")
	s := scenarios.Scenario{
		Cluster: fixtures.Options{Scheme: scheme, CRDs: []string{crds}},
		Setup: func(mgr ctrl.Manager) error {
			return (&quickstart.Reconciler{Client: mgr.GetClient(), Fixed: fixed}).SetupWithManager(mgr)
		},
		Steps: []scenarios.Step{scenarios.Create(widget)},
	}
	return s
}

func TestGuideToAReportedRace(t *testing.T) {
	g, widget := NewWithT(t), sample.NewWidget("default", "demo")
	script := func(s scenarios.Scenario) scenarios.Scenario {
		s.Steps = []scenarios.Step{
			scenarios.Hold(faults.Watch, &corev1.Secret{}), // the cache hears nothing about Secrets
			scenarios.Create(widget),
			scenarios.Heal(), // now it catches up
			scenarios.Expect(&corev1.SecretList{}, HaveField("Items", HaveLen(1))),
		}
		return s
	}
	g.Expect(script(reportedRace(false)).Evaluate(t.Context(), scenarios.Once).Findings).To(ConsistOf(HaveField("Check", "expect")))
	script(reportedRace(true)).Run(t)
}

func TestGuideToAdoption(t *testing.T) {
	g, s := NewWithT(t), reportedRace(false)
	s.Search = scenarios.Search{Runs: 60, Derive: []string{"off"}, Dir: t.TempDir()}
	g.Expect(s.Evaluate(t.Context(), scenarios.Exploring).Findings).To(ContainElement(HaveField("Check", "no-duplicates")))

	t.Setenv("SEATRIAL_ACCEPT", "1")
	s.Evaluate(t.Context(), scenarios.Exploring)
	t.Setenv("SEATRIAL_ACCEPT", "")
	accepted, err := os.ReadFile(filepath.Join(s.Search.Dir, "accepted.yaml"))
	g.Expect(string(accepted), err).To(ContainSubstring("{check: no-duplicates, harm: duplicated, kind: Secret"))
	s.Explore(t)
}

type fakeBuckets struct {
	mu      sync.Mutex
	buckets map[string]string
}

func (f *fakeBuckets) Ensure(ctx context.Context, name string) error {
	return faults.Point(ctx, "EnsureBucket", name, func() error {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.buckets[name] = "exists"
		return nil
	})
}

func (f *fakeBuckets) Delete(ctx context.Context, name string) error {
	return faults.Point(ctx, "DeleteBucket", name, func() error {
		f.mu.Lock()
		defer f.mu.Unlock()
		delete(f.buckets, name)
		return nil
	})
}

func (f *fakeBuckets) state() map[string]string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return maps.Clone(f.buckets)
}

// A bucketReconciler keeps a bucket for each Widget, and its name in the Widget's status.
type bucketReconciler struct {
	client.Client
	Cloud *fakeBuckets
	Name  func(*sample.Widget) string
}

func (r *bucketReconciler) SetupWithManager(mgr ctrl.Manager) error {
	return ctrl.NewControllerManagedBy(mgr).For(&sample.Widget{}).Complete(r)
}

func (r *bucketReconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	const finalizer = "example.com/bucket"
	w := new(sample.Widget)
	if err := r.Get(ctx, req.NamespacedName, w); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	name := cmp.Or(w.Status.Phase, r.Name(w))
	switch {
	case w.DeletionTimestamp != nil:
		if err := r.Cloud.Delete(ctx, name); err != nil {
			return ctrl.Result{}, err
		}
		controllerutil.RemoveFinalizer(w, finalizer)
		return ctrl.Result{}, client.IgnoreNotFound(r.Update(ctx, w))
	case controllerutil.AddFinalizer(w, finalizer):
		return ctrl.Result{}, r.Update(ctx, w)
	case w.Status.Phase != "":
		return ctrl.Result{}, nil
	}
	if err := r.Cloud.Ensure(ctx, name); err != nil {
		return ctrl.Result{}, err
	}
	w.Status.Phase = name
	return ctrl.Result{}, r.Status().Update(ctx, w)
}

func withCloud(name func(*sample.Widget) string) scenarios.Scenario {
	widget := sample.NewWidget("default", "demo")
	var cloud *fakeBuckets
	s := scenarios.Scenario{
		Cluster: fixtures.Options{Scheme: scheme, CRDs: []string{crds}},
		Reset:   func() { cloud = &fakeBuckets{buckets: map[string]string{}} },
		Outside: func() map[string]string { return cloud.state() },
		Setup: func(mgr ctrl.Manager) error {
			return (&bucketReconciler{Client: mgr.GetClient(), Cloud: cloud, Name: name}).SetupWithManager(mgr)
		},
		Steps: []scenarios.Step{scenarios.Create(widget), scenarios.Delete(widget)},
	}
	return s
}

func TestGuideToACloudAPI(t *testing.T) {
	t.Setenv("SEATRIAL_RUNS", "80")
	t.Setenv("SEATRIAL_STOP_AT_FIRST", "1")
	result := withCloud(func(*sample.Widget) string { return rand.Text() }).Evaluate(t.Context(), scenarios.Exploring)
	NewWithT(t).Expect(result.Text).To(ContainSubstring("check same-outcome failed: Outside has 2 items, and at most 1 without faults"))

	s := withCloud(func(w *sample.Widget) string { return "widget-" + string(w.UID) })
	s.Explore(t)

	s.Steps = append([]scenarios.Step{
		scenarios.Inject(faults.At("EnsureBucket").Times(1).DeadlineExceeded().Stored()),
	}, s.Steps...)
	s.Run(t)
}
