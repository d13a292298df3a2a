package scenarios_test

import (
	"context"
	"errors"
	"strconv"
	"testing"
	"time"

	"github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/tools/clientcmd"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrlcluster "sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/seatrial-dev/seatrial/faults"
	"github.com/seatrial-dev/seatrial/fixtures"
	"github.com/seatrial-dev/seatrial/fixtures/sample"
	"github.com/seatrial-dev/seatrial/matchers"
	"github.com/seatrial-dev/seatrial/scenarios"
)

// An edgePass reconciles a Widget of the first cluster, with a client for each cluster.
type edgePass func(ctx context.Context, home, edge client.Client, w *sample.Widget) error

var edgeSecret = &corev1.Secret{
	ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "edge-kubeconfig"},
	Data:       map[string][]byte{"value": scenarios.Kubeconfig("edge")},
}

// twoClusters has the pass reach the edge through a kubeconfig Secret, by the rules of Cluster API: it takes no
// plugins, sets a timeout, and first asks for the root path.
func twoClusters(t testing.TB, p edgePass, story ...scenarios.Step) scenarios.Scenario {
	s := scenario(t, func(ctx context.Context, c client.Client, w *sample.Widget) (ctrl.Result, error) {
		secret := &corev1.Secret{}
		if err := c.Get(ctx, client.ObjectKeyFromObject(edgeSecret), secret); err != nil {
			return ctrl.Result{}, err
		}
		config, err := clientcmd.RESTConfigFromKubeConfig(secret.Data["value"])
		if err != nil {
			return ctrl.Result{}, err
		}
		if config.AuthProvider != nil || config.ExecProvider != nil {
			return ctrl.Result{}, errors.New("the kubeconfig has a plugin")
		}
		config.Timeout = 10 * time.Second
		if _, err := discovery.NewDiscoveryClientForConfigOrDie(config).RESTClient().Get().AbsPath("/").
			DoRaw(ctx); err != nil {
			return ctrl.Result{}, err
		}
		edge, err := client.New(config, client.Options{})
		if err != nil {
			return ctrl.Result{}, err
		}
		return ctrl.Result{}, p(ctx, c, edge, w)
	}, story...)
	s.Cluster.Objects = []client.Object{edgeSecret}
	s.Clusters = map[string]fixtures.Options{"edge": {}}
	return s
}

func copySize(ctx context.Context, _, edge client.Client, w *sample.Widget) error {
	config := configOf(w)
	_, err := controllerutil.CreateOrUpdate(ctx, edge, config, func() error {
		config.Data = map[string]string{"size": strconv.Itoa(int(w.Spec.Size))}
		return nil
	})
	return err
}

// copyAndCleanUp is copySize with a finalizer.
func copyAndCleanUp(ctx context.Context, home, edge client.Client, w *sample.Widget) error {
	const finalizer = "sample.seatrial.dev/edge"
	if w.DeletionTimestamp != nil {
		if err := edge.Delete(ctx, configOf(w)); client.IgnoreNotFound(err) != nil {
			return err
		}
		controllerutil.RemoveFinalizer(w, finalizer)
		return client.IgnoreNotFound(home.Update(ctx, w))
	}
	if controllerutil.AddFinalizer(w, finalizer) {
		if err := home.Update(ctx, w); err != nil {
			return err
		}
	}
	return copySize(ctx, home, edge, w)
}

func edgeHasSize(size string) scenarios.Step {
	return scenarios.In("edge",
		scenarios.Expect(configOf(widget), gomega.HaveField("Data", gomega.HaveKeyWithValue("size", size))))
}

func TestALeakInAFurtherClusterIsFound(t *testing.T) {
	s := twoClusters(t, func(ctx context.Context, home, edge client.Client, w *sample.Widget) error {
		_, err := correct(ctx, home, w) // its ConfigMap has the same name, and does go
		return errors.Join(err, copySize(ctx, home, edge, w))
	}, scenarios.Create(widget), scenarios.Delete(widget))
	wantFailure(t, run(t, s), "check no-leaks failed: ConfigMap default/app in cluster edge, created at ",
		"outlives Widget default/app")
}

func TestALostReplyInAFurtherClusterDuplicatesAndReplays(t *testing.T) {
	s := twoClusters(t, func(ctx context.Context, home, edge client.Client, w *sample.Widget) error {
		if w.Status.Phase != "" {
			return nil
		}
		secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: w.Namespace, GenerateName: w.Name + "-"}}
		if err := edge.Create(ctx, secret); err != nil {
			return err
		}
		w.Status.Phase = "Made"
		return home.Status().Update(ctx, w)
	})
	s.Search.Without = []string{
		"delay", "crash", "crash-after", "conflict", "server-error", "timeout", "timeout-stored-later",
	}
	s.Search.StopAtFirst = true
	story := []string{
		"check no-duplicates failed", "create Secret default/app-",
		" in cluster edge", "timeout, but the write was stored",
	}
	wantFailure(t, explore(t, s), story...)
	s.Search.Replay = savedFile(t, s)
	wantFailure(t, explore(t, s), story...)
}

func TestACorrectControllerOfTwoClustersPasses(t *testing.T) {
	s := twoClusters(t, copyAndCleanUp,
		scenarios.Create(widget), resize(2), edgeHasSize("2"),
		scenarios.Expect(configOf(widget), matchers.BeGone()),
		scenarios.Disconnect("edge"), resize(3), edgeHasSize("2"),
		scenarios.ExpectError(widget, gomega.MatchError(gomega.ContainSubstring("connection refused"))),
		scenarios.Heal(), edgeHasSize("3"),
		scenarios.Delete(widget), scenarios.In("edge", scenarios.Expect(configOf(widget), matchers.BeGone())))
	s.Search.Runs = *runs / 3
	wantPass(t, explore(t, s))
}

// watching gives the pass a client that reads from a cache of the edge, whose ConfigMaps wake it.
func watching(mgr ctrl.Manager, p edgePass) error {
	edge, err := ctrlcluster.New(scenarios.ClusterConfig("edge"))
	if err != nil {
		return err
	}
	return errors.Join(mgr.Add(edge), ctrl.NewControllerManagedBy(mgr).For(&sample.Widget{}).
		WatchesRawSource(source.Kind(edge.GetCache(), &corev1.ConfigMap{},
			&handler.TypedEnqueueRequestForObject[*corev1.ConfigMap]{})).
		Complete(reconcile.Func(func(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
			w := &sample.Widget{}
			if err := mgr.GetClient().Get(ctx, req.NamespacedName, w); err != nil {
				return ctrl.Result{}, client.IgnoreNotFound(err)
			}
			return ctrl.Result{}, p(ctx, mgr.GetClient(), edge.GetClient(), w)
		})))
}

func TestAWatchOfAFurtherClusterCatchesUpAfterAnOutage(t *testing.T) {
	spoil := scenarios.In("edge",
		scenarios.Update(configOf(widget), func(cm *corev1.ConfigMap) { cm.Data["size"] = "9" }))
	s := twoClusters(t, nil, scenarios.Create(widget), spoil, edgeHasSize("1"),
		scenarios.Disconnect("edge"), spoil, scenarios.Advance(time.Hour),
		edgeHasSize("9"), scenarios.Heal(), edgeHasSize("1"))
	s.Setup = func(mgr ctrl.Manager) error { return watching(mgr, copySize) }
	s.Horizon, s.OlderView, s.Search.Runs = 10*time.Second, true, *runs/3
	wantPass(t, explore(t, s))
}

func TestWhatIsSharedThroughACacheOfAFurtherClusterLeaksOnlyWithItsLastUser(t *testing.T) {
	other := sample.NewWidget("default", "other")
	s := twoClusters(t, nil, scenarios.Create(widget), scenarios.Create(other), scenarios.Delete(widget))
	s.Setup = func(mgr ctrl.Manager) error {
		return watching(mgr, func(ctx context.Context, home, edge client.Client, _ *sample.Widget) error {
			return copySize(ctx, home, edge, sample.NewWidget("default", "shared"))
		})
	}
	wantPass(t, run(t, s))
	s.Steps = append(s.Steps, scenarios.Delete(other))
	wantFailure(t, run(t, s), "check no-leaks failed: ConfigMap default/shared in cluster edge")
}

func TestAProcessMayExitWhileAFurtherClusterIsUnreachable(t *testing.T) {
	s := twoClusters(t, nil)
	s.Setup = func(mgr ctrl.Manager) error {
		edge, err := client.New(scenarios.ClusterConfig("edge"), client.Options{})
		if err == nil {
			err = edge.List(scenarios.Context(mgr), &corev1.NodeList{})
		}
		return errors.Join(err, setup(1, correct)(mgr))
	}
	s.Search.Without = []string{
		"delay", "crash", "crash-after", "timeout", "timeout-stored", "timeout-stored-later", "conflict",
	}
	s.Search.Runs = 60
	wantPass(t, explore(t, s), "cluster-unreachable")
}

func TestTheSearchMakesAFurtherClusterUnreachable(t *testing.T) {
	s := twoClusters(t, func(ctx context.Context, home, edge client.Client, w *sample.Widget) error {
		for range 20 { // and then it gives up
			if copySize(ctx, home, edge, w) == nil {
				break
			}
			time.Sleep(time.Second)
		}
		return nil
	})
	s.Search.StopAtFirst, s.Search.Without = true, []string{"delay", "crash", "crash-after", "timeout", "timeout-stored"}
	wantFailure(t, explore(t, s), "ConfigMap default/app in cluster edge", "the cluster is unreachable for 30 seconds")
}

func TestAFurtherClusterHasItsOwnBuiltInControllers(t *testing.T) {
	labels := map[string]string{"app": "web"}
	web := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Name: "web"}, Spec: appsv1.DeploymentSpec{
		Selector: &metav1.LabelSelector{MatchLabels: labels},
		Template: corev1.PodTemplateSpec{
			ObjectMeta: metav1.ObjectMeta{Labels: labels},
			Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "web", Image: "web"}}},
		},
	}}
	s := twoClusters(t, copySize, scenarios.Create(widget), scenarios.In("edge",
		scenarios.Create(web), scenarios.Expect(web, gomega.HaveField("Status.ReadyReplicas", int32(1))),
		scenarios.Delete(web), scenarios.Expect(&corev1.PodList{}, gomega.HaveField("Items", gomega.BeEmpty()))))
	s.Clusters["edge"] = fixtures.Options{Workloads: true}
	wantPass(t, run(t, s))
}

func TestAnOwnerInAnotherClusterIsFound(t *testing.T) {
	s := twoClusters(t, func(ctx context.Context, home, edge client.Client, w *sample.Widget) error {
		config := configOf(w)
		return errors.Join(ctrl.SetControllerReference(w, config, home.Scheme()),
			client.IgnoreAlreadyExists(edge.Create(ctx, config)))
	})
	wantFailure(t, run(t, s), "check valid-owners failed", "is in another cluster")
}

func TestAnInvariantReadsTheClusterThatItNames(t *testing.T) {
	s := twoClusters(t, copySize)
	s.Invariants = []scenarios.Invariant{{Name: "no copy", Check: func(ctx context.Context, c client.Reader) error {
		if c.Get(ctx, client.ObjectKeyFromObject(widget), &corev1.ConfigMap{}) == nil {
			return errors.New("there is one")
		}
		return nil
	}}}
	wantPass(t, run(t, s))
	s.Invariants[0].Cluster = "edge"
	wantFailure(t, run(t, s), "no copy: there is one")
}

func TestMistakesWithClustersAreNamed(t *testing.T) {
	add := func(step scenarios.Step) func(*scenarios.Scenario) {
		return func(s *scenarios.Scenario) { s.Steps = append(s.Steps, step) }
	}
	stray := scenarios.In("egde", scenarios.Create(configOf(widget)))
	for _, c := range []struct {
		want string
		edit func(*scenarios.Scenario)
	}{
		{"only in memory, and not on envtest", func(s *scenarios.Scenario) { s.Cluster.Backend = "envtest" }},
		{
			"only in memory, and not on kind",
			func(s *scenarios.Scenario) { s.Clusters["edge"] = fixtures.Options{Backend: "kind"} },
		},
		{`"Far Away" cannot name a cluster`, func(s *scenarios.Scenario) { s.Clusters["Far Away"] = fixtures.Options{} }},
		{
			"has a Scheme of its own",
			func(s *scenarios.Scenario) { s.Clusters["edge"] = fixtures.Options{Scheme: runtime.NewScheme()} },
		},
		{
			"cluster core: ", func(s *scenarios.Scenario) {
				s.Clusters["core"] = fixtures.Options{CRDs: []string{"nowhere"}}
			},
		},
		{"has no cluster named", func(s *scenarios.Scenario) { s.Clusters = map[string]fixtures.Options{"other": {}} }},
		{"has no cluster named", func(s *scenarios.Scenario) { s.Clusters = nil }},
		{`no cluster named "egde"`, add(stray)},
		{`no cluster named "egde"`, add(scenarios.Rejected(stray, gomega.HaveOccurred()))},
		{`no cluster named "egde"`, add(scenarios.Disconnect("egde"))},
		{"cannot also be in cluster edge", add(scenarios.In("edge", stray))},
		{"every cluster", add(scenarios.In("edge", scenarios.Hold(faults.Watch, widget)))},
	} {
		s := twoClusters(t, copySize)
		c.edit(&s)
		wantFailure(t, run(t, s), c.want)
	}
}

func TestAFurtherClusterWorksOnTheRealClock(t *testing.T) {
	s := twoClusters(t, copySize, scenarios.Create(widget), edgeHasSize("1"))
	s.RealClock, s.Horizon = true, 300*time.Millisecond
	wantPass(t, run(t, s))
}
