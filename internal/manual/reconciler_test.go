package manual_test

import (
	"context"
	"testing"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/seatrial-dev/seatrial/fixtures"
	"github.com/seatrial-dev/seatrial/fixtures/sample"
)

var (
	scheme = sample.Scheme()
	crds   = "../../fixtures/sample/crds"
)

func TestMain(m *testing.M) {
	ctrl.SetLogger(logr.Discard())
	SetDefaultEventuallyTimeout(time.Minute)
	m.Run()
}

// Reconciler is the controller that the pages test: it keeps a Deployment for each Widget.
type Reconciler struct{ client.Client }

func (r *Reconciler) SetupWithManager(mgr ctrl.Manager) error {
	return ctrl.NewControllerManagedBy(mgr).For(&sample.Widget{}).Owns(&appsv1.Deployment{}).Complete(r)
}

func (r *Reconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	widget := new(sample.Widget)
	if err := r.Get(ctx, req.NamespacedName, widget); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	deployment := fixtures.Deployment(req.Namespace, req.Name, 0)
	if _, err := controllerutil.CreateOrUpdate(ctx, r.Client, deployment, func() error {
		deployment.Spec.Replicas = &widget.Spec.Size
		return ctrl.SetControllerReference(widget, deployment, r.Scheme())
	}); err != nil {
		return ctrl.Result{}, err
	}
	ready := metav1.Condition{Type: "Ready", Status: metav1.ConditionTrue, Reason: "Deployed", ObservedGeneration: widget.Generation}
	if !meta.SetStatusCondition(&widget.Status.Conditions, ready) {
		return ctrl.Result{}, nil
	}
	return ctrl.Result{}, r.Status().Update(ctx, widget)
}

// stage is what the pages take for granted.
func stage(t *testing.T) (g *WithT, cluster *fixtures.Cluster, widget *sample.Widget, req ctrl.Request) {
	g, widget = NewWithT(t), sample.NewWidget("default", "w")
	g.SetDefaultEventuallyTimeout(time.Minute)
	cluster = fixtures.New(t, fixtures.Options{Scheme: scheme, CRDs: []string{crds}})
	cluster.Create(t, widget)
	return g, cluster, widget, ctrl.Request{NamespacedName: client.ObjectKeyFromObject(widget)}
}
