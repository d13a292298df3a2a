package keeper_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/seatrial-dev/seatrial/faults"
	"github.com/seatrial-dev/seatrial/fixtures"
	"github.com/seatrial-dev/seatrial/fixtures/sample"
	"github.com/seatrial-dev/seatrial/keeper"
	"github.com/seatrial-dev/seatrial/keeper/internal/testbed"
	"github.com/seatrial-dev/seatrial/keeper/tracker"
	"github.com/seatrial-dev/seatrial/matchers"
	"github.com/seatrial-dev/seatrial/scenarios"
)

var orphaning = client.PropagationPolicy(metav1.DeletePropagationOrphan)

func TestOrphaningWhileTheControllerIsDown(t *testing.T) {
	abroad := testbed.ConfigMap("abroad")
	abroad.Namespace = testbed.Home
	for witnesses, children := range [][]client.Object{{abroad, testbed.ConfigMap("beside")}, {abroad}} {
		b := newBed(t, func(_ context.Context, c *keeper.Children) error { c.Add(children...); return nil })
		revisions := func() []appsv1.ControllerRevision {
			var list appsv1.ControllerRevisionList
			b.Must(b.Admin.List(b.Ctx, &list))
			return list.Items
		}
		b.Expect(b.reconcile()).To(BeZero())
		b.Expect(revisions()).To(HaveLen(witnesses), "a child that refers to the owner is witness enough")
		b.Must(b.Admin.Delete(b.Ctx, b.owner, orphaning))
		b.Eventually(b.owner, "1m").ShouldNot(matchers.HaveFinalizer("orphan").In(b.Admin))
		b.Expect(b.reconcile()).To(BeZero())
		b.Expect(b.owner).To(matchers.LeaveNothingBehind().In(b.Admin))
		b.Expect(children).To(HaveEach(matchers.BeOrphaned().In(b.Admin)))
		b.Expect(revisions()).To(BeEmpty())
	}
}

func TestAForbiddenWitnessNamesTheWayOut(t *testing.T) {
	role := &rbacv1.ClusterRole{ObjectMeta: testbed.Named("role")}
	b := newBed(t, func(_ context.Context, c *keeper.Children) error { c.Add(role); return nil })
	b.Faults.Add(faults.On(faults.Any, &appsv1.ControllerRevision{}).Forbidden())
	b.Expect(b.reconcile()).Error().To(MatchError(ContainSubstring("IgnoreOrphaning")))
	b.Expect(b.Exists(role)).To(BeTrue())
	b.options.IgnoreOrphaning = true
	b.Expect(b.reconcile()).Error().NotTo(HaveOccurred())
}

// orphanStory deletes an owner with a tracked child and a synced one.
func orphanStory() scenarios.Scenario {
	owner := sample.NewWidget("default", "owner")
	declare := func(ctx context.Context, _ *sample.Widget, c *keeper.Children) error {
		c.Add(testbed.ConfigMap("tracked"))
		_, err := keeper.Sync(ctx, c, testbed.ConfigMap("synced"), nil)
		return err
	}
	return scenarios.Scenario{
		Cluster: fixtures.Options{Scheme: sample.Scheme(), Objects: []client.Object{
			sample.CRD(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: testbed.Home}},
		}},
		Setup: func(mgr manager.Manager) error {
			return keeper.Setup(mgr, keeper.Options[*sample.Widget]{
				Name: "test", Declare: declare, Tracker: tracker.Options{Namespace: testbed.Home},
				Watch: []client.Object{&corev1.ConfigMap{}},
			})
		},
		Steps: []scenarios.Step{
			scenarios.Create(owner), scenarios.Settle(), scenarios.Delete(owner, orphaning),
			scenarios.Verify("the children stay, and no witness does", func(ctx context.Context, c client.Client) error {
				var children corev1.ConfigMapList
				var witnesses appsv1.ControllerRevisionList
				err := errors.Join(c.List(ctx, &children, client.InNamespace("default")), c.List(ctx, &witnesses))
				if err == nil && (len(children.Items) != 2 || len(witnesses.Items) != 0) {
					err = fmt.Errorf("%d children and %d witnesses are left", len(children.Items), len(witnesses.Items))
				}
				return err
			}),
		},
	}
}

func TestOrphaningUnderExploration(t *testing.T) {
	s := orphanStory()
	s.Search.Runs = 100
	s.Explore(t)
}
