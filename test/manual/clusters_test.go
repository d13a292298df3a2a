package manual_test

import (
	"context"
	"strconv"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/seatrial-dev/seatrial/fixtures"
	"github.com/seatrial-dev/seatrial/fixtures/sample"
	"github.com/seatrial-dev/seatrial/scenarios"
)

// setupCopier adds a controller that copies each Widget's size into a ConfigMap in another cluster.
func setupCopier(mgr ctrl.Manager, config *rest.Config) error {
	edge, err := client.New(config, client.Options{})
	if err != nil {
		return err
	}
	return ctrl.NewControllerManagedBy(mgr).For(&sample.Widget{}).
		Complete(reconcile.AsReconciler(mgr.GetClient(), copier{edge}))
}

type copier struct{ edge client.Client }

func (c copier) Reconcile(ctx context.Context, w *sample.Widget) (ctrl.Result, error) {
	copied := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: w.Namespace, Name: w.Name}}
	_, err := controllerutil.CreateOrUpdate(ctx, c.edge, copied, func() error {
		copied.Data = map[string]string{"size": strconv.Itoa(int(w.Spec.Size))}
		return nil
	})
	return ctrl.Result{}, err
}

func TestClusters(t *testing.T) {
	t.Setenv("SEATRIAL_RUNS", "10")
	t.Setenv("SEATRIAL_DERIVE", "off") // the copier is too short to clean up after a deletion

	widget := sample.NewWidget("default", "w")
	copied := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "w"}}
	s := scenarios.Scenario{
		Cluster:  fixtures.Options{Scheme: scheme, CRDs: []string{crds}},
		Clusters: map[string]fixtures.Options{"edge": {}},
		Setup: func(mgr ctrl.Manager) error {
			return setupCopier(mgr, scenarios.ClusterConfig("edge"))
		},
		Steps: []scenarios.Step{
			scenarios.Create(widget),
			scenarios.In("edge", scenarios.Expect(copied, HaveField("Data", HaveKeyWithValue("size", "1")))),
		},
	}
	s.Explore(t)

	s.Cluster.Objects = []client.Object{&corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "edge-kubeconfig"},
		Data:       map[string][]byte{"value": scenarios.Kubeconfig("edge")},
	}}
	s.Setup = func(mgr ctrl.Manager) error {
		secret, name := &corev1.Secret{}, client.ObjectKey{Namespace: "default", Name: "edge-kubeconfig"}
		if err := mgr.GetAPIReader().Get(scenarios.Context(mgr), name, secret); err != nil {
			return err
		}
		config, err := clientcmd.RESTConfigFromKubeConfig(secret.Data["value"])
		if err != nil {
			return err
		}
		return setupCopier(mgr, config)
	}

	s.Steps = []scenarios.Step{
		scenarios.Create(widget),
		scenarios.Disconnect("edge"),
		scenarios.Update(widget, func(w *sample.Widget) { w.Spec.Size = 3 }),
		scenarios.ExpectError(widget, MatchError(ContainSubstring("connection refused"))),
		scenarios.Heal(),
		scenarios.In("edge", scenarios.Expect(copied, HaveField("Data", HaveKeyWithValue("size", "3")))),
	}
	s.Run(t)
}
