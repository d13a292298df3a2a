package manual_test

import (
	"testing"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/gomega"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/fixtures"
	"github.com/seatrial-dev/seatrial/fixtures/sample"
	"github.com/seatrial-dev/seatrial/internal/testutil/widgets"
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

// Reconciler is the controller that the pages test.
type Reconciler = widgets.Reconciler

// stage is what the pages take for granted.
func stage(t *testing.T) (g *WithT, cluster *fixtures.Cluster, widget *sample.Widget, req ctrl.Request) {
	g, widget = NewWithT(t), sample.NewWidget("default", "w")
	g.SetDefaultEventuallyTimeout(time.Minute)
	cluster = fixtures.New(t, fixtures.Options{Scheme: scheme, CRDs: []string{crds}})
	cluster.Create(t, widget)
	return g, cluster, widget, ctrl.Request{NamespacedName: client.ObjectKeyFromObject(widget)}
}
