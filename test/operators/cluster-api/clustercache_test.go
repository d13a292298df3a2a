package clusterapi

import (
	"context"
	"errors"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	clusterv1beta1 "sigs.k8s.io/cluster-api/api/core/v1beta1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/controllers/clustercache"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/seatrial-dev/seatrial/fixtures"
	"github.com/seatrial-dev/seatrial/internal/testutil/modules"
	"github.com/seatrial-dev/seatrial/scenarios"
)

var marker = &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "marker"}}

// setupMarker adds a controller that keeps a ConfigMap in each workload cluster, through Cluster API's cache of clusters.
func setupMarker(mgr ctrl.Manager) error {
	clusters, err := clustercache.SetupWithManager(scenarios.Context(mgr), mgr, clustercache.Options{
		SecretClient: mgr.GetClient(), Client: clustercache.ClientOptions{UserAgent: "marker"},
	}, controller.Options{})
	if err != nil {
		return err
	}
	var self controller.Controller
	mark := func(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
		workload, err := clusters.GetClient(ctx, req.NamespacedName)
		if errors.Is(err, clustercache.ErrClusterNotConnected) {
			return ctrl.Result{}, nil // the source below tells of the connection
		}
		if err := errors.Join(err,
			clusters.Watch(ctx, req.NamespacedName, clustercache.NewWatcher(clustercache.WatcherOptions{
				Name: "marker", Watcher: self, Kind: &corev1.ConfigMap{},
				EventHandler: handler.EnqueueRequestsFromMapFunc(func(context.Context, client.Object) []ctrl.Request {
					return []ctrl.Request{req}
				}),
			}))); err != nil {
			return ctrl.Result{}, err
		}
		return ctrl.Result{}, client.IgnoreAlreadyExists(workload.Create(ctx, marker.DeepCopy()))
	}
	self, err = ctrl.NewControllerManagedBy(mgr).Named("marker").
		WatchesRawSource(clusters.GetClusterSource("marker",
			func(_ context.Context, cluster client.Object) []ctrl.Request {
				return []ctrl.Request{{NamespacedName: client.ObjectKeyFromObject(cluster)}}
			})).Build(reconcile.Func(mark))
	return err
}

// Cluster API connects to a further cluster through its kubeconfig Secret, watches it, and connects
// again after an outage.
func TestClusterCache(t *testing.T) {
	scheme := runtime.NewScheme()
	if err := errors.Join(clientgoscheme.AddToScheme(scheme), clusterv1.AddToScheme(scheme),
		clusterv1beta1.AddToScheme(scheme)); err != nil {
		t.Fatal(err)
	}
	cluster := &clusterv1.Cluster{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "edge"},
		Spec:       clusterv1.ClusterSpec{Paused: new(false)},
	}
	cluster.Status.Initialization.InfrastructureProvisioned = new(true)
	secret := &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "edge-kubeconfig"},
		Data:       map[string][]byte{"value": scenarios.Kubeconfig("edge")},
	}
	marked := scenarios.In("edge",
		scenarios.Verify("the marker exists", func(ctx context.Context, c client.Client) error {
			return c.Get(ctx, client.ObjectKeyFromObject(marker), &corev1.ConfigMap{})
		}))
	unmark := scenarios.In("edge", scenarios.Delete(marker))
	scenarios.Scenario{
		Cluster: fixtures.Options{
			Scheme: scheme, CRDs: modules.Paths(t, module, "core/config/crd/bases/cluster.x-k8s.io_clusters.yaml"),
			Objects: []client.Object{cluster},
		},
		Clusters: map[string]fixtures.Options{"edge": {}},
		Setup:    setupMarker,
		Steps: []scenarios.Step{
			scenarios.Create(secret), marked,
			unmark, marked,
			scenarios.Disconnect("edge"), unmark, scenarios.Heal(), marked,
		},
		Search: scenarios.Search{Runs: 60},
	}.Explore(t)
}
