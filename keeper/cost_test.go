package keeper_test

import (
	"context"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/seatrial-dev/seatrial/examples/operator/database"
	"github.com/seatrial-dev/seatrial/faults"
	"github.com/seatrial-dev/seatrial/fixtures/sample"
	"github.com/seatrial-dev/seatrial/keeper"
	"github.com/seatrial-dev/seatrial/matchers"
)

func TestSetupMakesFewRequests(t *testing.T) {
	t.Run("prompt cache", func(t *testing.T) { countRequests(t, nil) })
	t.Run("lagging cache", func(t *testing.T) {
		countRequests(t, []client.Object{
			&corev1.ConfigMap{}, &corev1.Service{}, &appsv1.StatefulSet{}, &appsv1.Deployment{},
		})
	})
}

// countRequests brings the database up, while the events of each lagging kind come later than those of the one before.
func countRequests(t *testing.T, lagging []client.Object) {
	onSite(t, func(s *site) {
		for i, kind := range lagging {
			s.faults.Add(faults.On(faults.Watch, kind).WatchLag(time.Duration(i+1) * 20 * time.Millisecond))
		}
		o := s.declaring(func(ctx context.Context, c *keeper.Children) error {
			c.Add(s.Declared()...)
			_, err := keeper.Sync(ctx, c, s.Password, database.EnsurePassword)
			return err
		})
		o.Interval = 300 * time.Millisecond
		s.upgrade(o)
		made := s.requests(func() {
			s.Expect(s.c.Create(s.ctx, s.db)).To(Succeed())
			s.Eventually(s.ready).Should(Equal("True"))
			s.rest()
		})
		s.t.Logf("%d requests: %v", len(made), made)
		s.Expect(len(made)).To(BeNumerically("<", 60))
		s.Expect(s.requests(s.poke)).To(BeEmpty())
		s.Expect(s.requests(func() {
			s.patch("autoscaler", s.Pooler, `{"spec":{"replicas":2}}`)
			s.rest()
		})).NotTo(matchers.HaveWritten(faults.Write, s.Pooler))
		s.Expect(s.requests(func() { s.upgrade(o) })).NotTo(ContainElement(HaveField("Verb", Not(Equal(faults.List)))),
			"a restart only fills caches")
	})
}

func TestTheStockFakeClient(t *testing.T) {
	g, ctx, db := NewWithT(t), t.Context(), sample.NewWidget("default", "db")
	c := fake.NewClientBuilder().WithScheme(sample.Scheme()).WithObjects(db).WithStatusSubresource(db).Build()
	recorder, o := faults.New(t), database.Options("own", "dashboards")
	objects := database.ObjectsOf(db, "dashboards")
	o.Declare = func(ctx context.Context, _ *sample.Widget, children *keeper.Children) error {
		children.Add(objects.Declared()...)
		_, err := keeper.Sync(ctx, children, objects.Password, database.EnsurePassword)
		return err
	}
	r, err := keeper.NewReconciler(recorder.Client(c), o)
	g.Expect(err).NotTo(HaveOccurred())
	run := func() {
		t.Helper()
		recorder.ClearCalls()
		g.Expect(r.Reconcile(ctx, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(db)})).Error().
			NotTo(HaveOccurred())
	}
	run()
	g.Expect(objects.Server).To(matchers.BeControlledBy(db).In(c))
	g.Expect(objects.Role).To(matchers.BeCollectedWith(db).In(c))
	run()
	g.Expect(recorder).To(matchers.HaveWrites())

	objects.Config.Data, objects.Pooler.Spec.Template.Spec.Containers[0].Image = map[string]string{"new": "v"}, "next"
	run()
	g.Expect(objects.Config).To(matchers.ContainYAML("data: {new: v, db.conf: null}").In(c))
	g.Expect(objects.Pooler).To(matchers.ContainYAML("spec: {template: {spec: {containers: [{image: next}]}}}").In(c))
	g.Expect(c.Get(ctx, client.ObjectKeyFromObject(db), db)).To(Succeed())
	g.Expect(meta.FindStatusCondition(db.Status.Conditions, "Ready")).To(HaveField("Reason", "InProgress"))

	g.Expect(c.Delete(ctx, db)).To(Succeed())
	run()
	g.Expect(db).To(matchers.LeaveNothingBehind().In(c))
}
