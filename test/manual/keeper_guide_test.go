package manual_test

import (
	"context"
	"crypto/rand"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/fixtures"
	"github.com/seatrial-dev/seatrial/fixtures/sample"
	"github.com/seatrial-dev/seatrial/keeper"
	"github.com/seatrial-dev/seatrial/keeper/tracker"
	"github.com/seatrial-dev/seatrial/keeper/tracker/policy"
	"github.com/seatrial-dev/seatrial/matchers"
	"github.com/seatrial-dev/seatrial/scenarios"
)

func claimFor(site *sample.Widget) client.Object {
	return fixtures.PersistentVolumeClaim(site.Namespace, site.Name)
}

func migrationFor(site *sample.Widget) client.Object { return fixtures.Job(site.Namespace, site.Name) }

func statefulSetFor(site *sample.Widget) client.Object {
	return fixtures.StatefulSet(site.Namespace, site.Name+"-db", 1)
}

func declareAsInTheGuide(ctx context.Context, site *sample.Widget, children *keeper.Children) error {
	credentials := &corev1.Secret{}
	err := children.Client().Get(ctx, client.ObjectKey{Namespace: site.Namespace, Name: "credentials"}, credentials)
	if apierrors.IsNotFound(err) {
		return keeper.Waiting("the Secret credentials does not exist yet")
	}
	if err != nil {
		return err
	}
	children.With(policy.Object{Retention: policy.Forever}).Add(claimFor(site))
	children.With(policy.Object{RecreateOn: []string{"spec.volumeClaimTemplates"}}).Add(statefulSetFor(site))
	children.With(policy.Object{ApplyOnce: []string{"*"}}).Add(migrationFor(site))
	children.Wave(1).Add(deploymentFor(site))
	return syncPassword(ctx, site, children)
}

func syncPassword(ctx context.Context, site *sample.Widget, children *keeper.Children) error {
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: site.Name + "-password"}}
	_, err := keeper.Sync(ctx, children, secret, func(s *corev1.Secret) error {
		if len(s.Data["password"]) == 0 {
			s.StringData = map[string]string{"password": rand.Text()}
		}
		return nil
	})
	return err
}

func TestKeeperGuide(t *testing.T) {
	site, deleted := sample.NewWidget("default", "w"), map[string]bool{}
	deleteBucket := func(_ context.Context, name string) error { deleted[name] = true; return nil }
	options := keeper.Options[*sample.Widget]{
		Name: "site", Tracker: tracker.Options{Namespace: "site-system"}, Declare: declareAsInTheGuide,
		Watch: []client.Object{&corev1.Secret{}, migrationFor(site)},
	}
	options.Finalize = func(ctx context.Context, site *sample.Widget, orphaned bool) error {
		if orphaned { // kubectl delete --cascade=orphan
			return nil
		}
		return deleteBucket(ctx, site.Name)
	}
	scenarios.Scenario{
		Cluster: fixtures.Options{
			Scheme: scheme, CRDs: []string{crds}, Objects: []client.Object{siteSystem()}, Workloads: true, JobsSucceed: true,
		},
		Setup: func(mgr ctrl.Manager) error { return keeper.Setup(mgr, options) },
		Steps: []scenarios.Step{
			scenarios.Create(site), scenarios.Expect(claimFor(site), matchers.BeGone()),
			scenarios.Create(fixtures.Secret("default", "credentials", nil)),
			scenarios.Expect(deploymentFor(site), matchers.BeReady()),
			scenarios.Expect(fixtures.Secret("default", "w-password", nil), HaveField("Data", HaveKey("password"))),
			scenarios.Delete(site), scenarios.Expect(claimFor(site), matchers.BeOrphaned()),
		},
	}.Run(t)
	NewWithT(t).Expect(deleted).To(HaveKey("w"))
}
