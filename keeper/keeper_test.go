package keeper_test

import (
	"context"
	"errors"
	"os/exec"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/seatrial-dev/seatrial/faults"
	"github.com/seatrial-dev/seatrial/fixtures/sample"
	"github.com/seatrial-dev/seatrial/keeper"
	"github.com/seatrial-dev/seatrial/keeper/internal/object"
	"github.com/seatrial-dev/seatrial/keeper/internal/testbed"
	"github.com/seatrial-dev/seatrial/keeper/tracker"
)

type bed struct {
	*testbed.Bed
	owner   *sample.Widget
	options keeper.Options[*sample.Widget]
}

func newBed(t *testing.T, declare func(context.Context, *keeper.Children) error) *bed {
	b := &bed{Bed: testbed.New(t), options: keeper.Options[*sample.Widget]{
		Name: "test", Tracker: tracker.Options{Namespace: testbed.Home}, Watch: []client.Object{&corev1.ConfigMap{}},
		Declare: func(ctx context.Context, _ *sample.Widget, c *keeper.Children) error { return declare(ctx, c) },
		Report:  func(w *sample.Widget, s keeper.State) { meta.SetStatusCondition(&w.Status.Conditions, s.Condition()) },
	}}
	b.owner = testbed.Create(b.Bed, sample.NewWidget("default", "owner"))
	return b
}

func (b *bed) reconcile() (time.Duration, error) {
	r, err := keeper.NewReconciler(b.Client, b.options)
	b.Must(err)
	result, err := r.Reconcile(b.Ctx, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(b.owner)})
	return result.RequeueAfter, err
}

func (b *bed) ready() string {
	c := testbed.Live(b.Bed, b.owner).Status.Conditions[0]
	return c.Reason + ": " + c.Message
}

func TestLifeOfAnOwner(t *testing.T) {
	children, failure := []client.Object{testbed.ConfigMap("a"), testbed.ConfigMap("b")}, error(nil)
	b := newBed(t, func(_ context.Context, c *keeper.Children) error { c.Add(children...); return failure })
	b.Expect(b.reconcile()).To(BeZero())
	b.Expect(b.ready()).To(Equal("Current: "))
	b.Expect(b.Calls(faults.Write, func() { b.Expect(b.reconcile()).To(BeZero()) })).To(BeEmpty())

	// The declaration changes with no new generation, as when the operator is upgraded.
	children, failure = children[:1], errors.New("no template")
	b.Expect(b.reconcile()).Error().To(MatchError(failure))
	b.Expect(b.ready()).To(Equal("ReconcileFailed: no template"))
	b.Patch(testbed.ConfigMap("b"), `{"metadata":{"finalizers":["example.com/hold"]}}`)
	failure = nil
	b.Expect(b.reconcile()).To(Equal(10 * time.Second))
	b.Expect(b.ready()).To(Equal("InProgress: ConfigMap default/b has yet to go"))

	b.Must(b.Admin.Delete(b.Ctx, b.owner))
	b.Expect(b.reconcile()).To(Equal(10 * time.Second))
	b.Expect(b.ready()).To(HavePrefix("Terminating: "))
	b.Patch(testbed.ConfigMap("b"), `{"metadata":{"finalizers":null}}`)
	b.Expect(b.reconcile()).To(BeZero())
	b.Expect(b.Exists(b.owner) || b.Exists(testbed.ConfigMap("a"))).To(BeFalse())
}

func TestUnwatchedChildrenAreResynced(t *testing.T) {
	b := newBed(t, func(_ context.Context, c *keeper.Children) error { c.Add(testbed.ConfigMap("a")); return nil })
	b.options.Watch = nil
	b.Expect(b.reconcile()).To(Equal(10 * time.Minute))
}

func TestAFirstConflictIsAQuietRequeue(t *testing.T) {
	b := newBed(t, func(context.Context, *keeper.Children) error { return nil })
	b.Faults.Add(faults.On(faults.Patch, b.owner).Nth(1).CompetingWrite())
	b.Expect(b.reconcile()).To(BeNumerically("~", time.Second, 100*time.Millisecond))
}

func TestAStaleCacheDoesNotMakeTheReportConflict(t *testing.T) {
	b := newBed(t, func(context.Context, *keeper.Children) error { return nil })
	b.options.Retry.Reader = b.Admin
	b.Patch(b.owner, `{"metadata":{"finalizers":["keeper.seatrial.dev/test"]}}`)
	b.Faults.Add(faults.On(faults.Get, b.owner).StaleRead())
	for range 2 {
		b.Expect(b.reconcile()).To(BeZero())
	}
}

func TestAReusedVersionIsReported(t *testing.T) {
	b := newBed(t, func(context.Context, *keeper.Children) error { return nil })
	b.options.Collect.SkipMark = true
	var err error
	for _, version := range []string{"blue", "green", "blue"} {
		b.Must(err)
		b.options.Scope = func(*sample.Widget) tracker.Scope { return tracker.Scope{Version: version} }
		_, err = b.reconcile()
	}
	b.Expect(err).To(MatchError(tracker.ErrStaleOwner))
	b.Expect(b.ready()).To(ContainSubstring(`a version later than "blue"`))
}

func TestClaimLeavesDeclaredAndSyncedChildrenAlone(t *testing.T) {
	selected, claimed := labels.Set{"app": "web"}, &corev1.ConfigMapList{}
	labelled := func(name string) *corev1.ConfigMap { cm := testbed.ConfigMap(name); cm.Labels = selected; return cm }
	b := newBed(t, func(ctx context.Context, c *keeper.Children) error {
		c.Add(labelled("declared"))
		_, err := keeper.Sync(ctx, c, testbed.ConfigMap("synced"), nil)
		return errors.Join(err, c.Claim(ctx, claimed, selected.AsSelector()))
	})
	testbed.Create(b.Bed, labelled("orphan"))
	b.Expect(b.reconcile()).To(BeZero())
	b.Expect(b.Calls(faults.Write, func() { b.Expect(b.reconcile()).To(BeZero()) })).To(BeEmpty())
	b.Expect(claimed.Items).To(HaveExactElements(HaveField("Name", "orphan")))
}

func TestAnUnstructuredOwner(t *testing.T) {
	b := newBed(t, nil)
	o := keeper.Options[*unstructured.Unstructured]{Name: "test", Tracker: b.options.Tracker,
		Declare: func(_ context.Context, owner *unstructured.Unstructured, c *keeper.Children) error {
			c.Add(testbed.ConfigMap(owner.GetName()))
			return nil
		}}
	b.Expect(keeper.NewReconciler(b.Client, o)).Error().To(HaveOccurred(), "it has no kind")
	o.Owner = object.OfKind(sample.GroupVersion.WithKind("Widget"))
	r, err := keeper.NewReconciler(b.Client, o)
	b.Must(err)
	b.Expect(r.Reconcile(b.Ctx, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(b.owner)})).Error().
		NotTo(HaveOccurred())
	b.Expect(b.Exists(testbed.ConfigMap("owner"))).To(BeTrue())
}

func TestLinksNoTestLibraryAndNoSimulator(t *testing.T) {
	const module = "github.com/seatrial-dev/seatrial/"
	g := NewWithT(t)
	out, err := exec.Command("go", "list", "-deps", ".").Output()
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(string(out)).To(ContainSubstring(module + "keeper/tracker"))
	for _, dependency := range strings.Fields(string(out)) {
		if !strings.HasPrefix(dependency, module+"keeper") && !strings.HasPrefix(dependency, module+"internal/kube/") {
			g.Expect(dependency).NotTo(
				MatchRegexp(`^testing$|seatrial|/onsi/|testify|rapid|kubectl|k8s.io/apiserver|client/fake`))
		}
	}
}
