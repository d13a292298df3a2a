package manual_test

import (
	"context"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/tools/events"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/seatrial-dev/seatrial/fixtures"
	"github.com/seatrial-dev/seatrial/fixtures/sample"
	"github.com/seatrial-dev/seatrial/keeper"
	"github.com/seatrial-dev/seatrial/keeper/claimer"
	"github.com/seatrial-dev/seatrial/keeper/conformance"
	"github.com/seatrial-dev/seatrial/keeper/poller"
	"github.com/seatrial-dev/seatrial/keeper/retry"
	"github.com/seatrial-dev/seatrial/keeper/syncer"
	"github.com/seatrial-dev/seatrial/keeper/tracker"
	"github.com/seatrial-dev/seatrial/matchers"
	"github.com/seatrial-dev/seatrial/scenarios"
)

func siteSystem() client.Object {
	return &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "site-system"}}
}

func deploymentFor(site *sample.Widget) client.Object {
	return fixtures.Deployment(site.Namespace, site.Name, site.Spec.Size)
}

func serviceFor(site *sample.Widget) client.Object {
	return fixtures.Service(site.Namespace, site.Name, 80)
}

// runSite shows that a controller gives a Widget its Deployment, and takes it away.
func runSite(t *testing.T, setup func(ctrl.Manager) error) {
	site := sample.NewWidget("default", "w")
	scenarios.Scenario{
		Cluster: fixtures.Options{Scheme: scheme, CRDs: []string{crds}, Objects: []client.Object{siteSystem()}, Workloads: true},
		Setup:   setup,
		Steps: []scenarios.Step{
			scenarios.Create(site), scenarios.Expect(deploymentFor(site), matchers.BeReady()),
			scenarios.Delete(site), scenarios.Expect(deploymentFor(site), matchers.BeGone()),
		},
	}.Run(t)
}

func TestKeeper(t *testing.T) {
	runSite(t, func(mgr ctrl.Manager) error {
		err := keeper.Setup(mgr, keeper.Options[*sample.Widget]{
			Name:    "site",
			Tracker: tracker.Options{Namespace: "site-system"}, // the controller's own namespace
			Watch:   []client.Object{&appsv1.Deployment{}, &corev1.Service{}},
			Declare: func(ctx context.Context, site *sample.Widget, children *keeper.Children) error {
				children.Add(deploymentFor(site), serviceFor(site))
				return nil
			},
			Report: func(site *sample.Widget, state keeper.State) {
				meta.SetStatusCondition(&site.Status.Conditions, state.Condition())
			},
		})
		return err
	})
}

func TestRetry(t *testing.T) {
	runSite(t, func(mgr ctrl.Manager) error {
		r := &Reconciler{}
		c := retry.ForCluster(mgr, "site", retry.Options{})
		err := builder.ControllerManagedBy(mgr).For(&sample.Widget{}).Complete(retry.Reconciler(r, retry.ReconcilerOptions{}))
		r.Client = c
		return err
	})
}

func TestSyncer(t *testing.T) {
	g, cluster, site, _ := stage(t)
	ctx, c, recorder, credentials := t.Context(), cluster.Client(), events.NewFakeRecorder(1), map[string]string{"password": "hunter2"}
	result, err := syncer.Syncer[*corev1.Secret]{
		Client: c, Owner: site, Recorder: recorder, Mode: syncer.CreateOrPatch,
		Object: &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: site.Namespace, Name: "db"}},
		Mutate: func(s *corev1.Secret) error { s.StringData = credentials; return nil },
	}.Sync(ctx)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(result.Diff.String()).To(ContainSubstring("data.password: (absent) -> (redacted)"))
}

func TestClaimer(t *testing.T) {
	g, cluster, site, _ := stage(t)
	ctx, c, selector := t.Context(), cluster.Client(), labels.SelectorFromSet(labels.Set{"site": "w"})
	pods := []*corev1.Pod{fixtures.Pod("default", "p", fixtures.Label("site", "w"))}
	cluster.Create(t, pods[0])
	owned, err := claimer.Claimer[*corev1.Pod]{Client: c, Owner: site, Selector: selector}.Claim(ctx, pods)
	g.Expect(owned, err).To(HaveExactElements(matchers.BeControlledBy(site)))
}

func TestPoller(t *testing.T) {
	g, cluster, _, _ := stage(t)
	ctx, c, refs := t.Context(), cluster.Client(), []poller.Ref{{Kind: "Namespace", Name: "default"}}
	wait := func() ([]poller.Report, error) {
		p, err := poller.New(c, poller.Options{Strict: true})
		if err != nil {
			return nil, err
		}
		return p.Wait(ctx, 2*time.Second, poller.Current, refs)
	}
	g.Expect(wait()).To(HaveExactElements(HaveField("Status", poller.Current)))
}

func TestConformance(t *testing.T) {
	g, cluster, _, _ := stage(t)
	ctx := t.Context()
	err := conformance.Syncer(ctx, cluster.Client(), func(s syncer.Syncer[client.Object]) func(context.Context) (string, error) {
		return func(ctx context.Context) (diff string, err error) {
			if s.Mode == syncer.Remove {
				return "", s.Client.Delete(ctx, s.Object)
			}
			_, err = controllerutil.CreateOrUpdate(ctx, s.Client, s.Object, func() error { return s.Mutate(s.Object) })
			return "", err
		}
	})
	g.Expect(err).To(MatchError(ContainSubstring(`pitfall terminating-owner (the owner terminates: update, but neither create nor adopt): under a terminating owner, "new" is there`)))
}

func TestTracker(t *testing.T) {
	g, cluster, site, _ := stage(t)
	ctx, c, manifests := t.Context(), cluster.Client(), []tracker.Manifest{{Object: serviceFor(site)}}
	cluster.Create(t, siteSystem())
	converge := func() (bool, error) {
		t, err := tracker.New(c, tracker.Options{Namespace: "site-system"})
		if err != nil {
			return false, err
		}
		set := t.For(site, tracker.Scope{})
		if site.DeletionTimestamp == nil { // and the site has your finalizer
			if _, err := set.Dispatch(ctx, manifests, tracker.DispatchOptions{Complete: true, Repair: true}); err != nil {
				return false, err
			}
		}
		progress, err := set.Collect(ctx, tracker.CollectOptions{Grace: time.Minute})
		return progress.Done, err // requeue until done; then a terminating site may lose its finalizer
	}
	g.Expect(converge()).To(BeTrue())
	g.Expect(serviceFor(site)).NotTo(matchers.BeGone().In(c))
}
