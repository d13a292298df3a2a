package remote_test

import (
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/fixtures"
	"github.com/seatrial-dev/seatrial/fixtures/sample"
	"github.com/seatrial-dev/seatrial/internal/backend/remote"
	"github.com/seatrial-dev/seatrial/internal/cluster/memory"
)

func TestOnlyTheClaimsOfATestsStatefulSetAreDeleted(t *testing.T) {
	g, ctx := NewWithT(t), t.Context()
	sim, err := memory.New(memory.Options{})
	g.Expect(err).NotTo(HaveOccurred())
	defer sim.Start()()
	visit, err := (&remote.Host{Config: sim.Config(), Tenure: remote.Borrowed}).Open(ctx,
		memory.Options{Scheme: clientgoscheme.Scheme})
	g.Expect(err).NotTo(HaveOccurred())

	set := fixtures.StatefulSet("default", "db", 3)
	set.Spec.VolumeClaimTemplates = []corev1.PersistentVolumeClaim{*fixtures.PersistentVolumeClaim("", "data")}
	claim := func(name string, labels map[string]string) {
		c := fixtures.PersistentVolumeClaim("default", name)
		c.Labels = labels
		g.Expect(sim.Client().Create(ctx, c)).To(Succeed())
	}
	claim("data-db-0", set.Spec.Selector.MatchLabels) // from an earlier life of the set
	g.Expect(visit.Client.Create(ctx, set)).To(Succeed())
	claim("data-db-1", set.Spec.Selector.MatchLabels) // as Kubernetes makes it
	claim("data-db-7", nil)
	claim("data-orders-db-0", set.Spec.Selector.MatchLabels)
	g.Expect(visit.Close(false)).To(Succeed())

	var left corev1.PersistentVolumeClaimList
	g.Expect(sim.Client().List(ctx, &left, client.InNamespace("default"))).To(Succeed())
	g.Expect(left.Items).To(ConsistOf(HaveField("Name", "data-db-0"),
		HaveField("Name", "data-db-7"), HaveField("Name", "data-orders-db-0")))
}

func TestAnOperatorInTheClusterFinalizesBeforeItGoes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, ctx := NewWithT(t), t.Context()
		sim, err := memory.New(memory.Options{Scheme: sample.Scheme(), Objects: []client.Object{sample.CRD()}})
		g.Expect(err).NotTo(HaveOccurred())
		defer sim.Start()()
		operator, widget := fixtures.Deployment("default", "operator", 1), sample.NewWidget("default", "w")
		host := &remote.Host{Config: sim.Config(), Tenure: remote.Borrowed}
		visit, err := host.Open(ctx, memory.Options{Scheme: sample.Scheme(), Objects: []client.Object{operator, widget}})
		g.Expect(err).NotTo(HaveOccurred())
		setFinalizers := func(list string) error {
			return sim.Client().Patch(ctx, widget,
				client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"finalizers":`+list+`}}`)))
		}
		g.Expect(setFinalizers(`["example.com/operator"]`)).To(Succeed())

		closed := make(chan error)
		go func() { closed <- visit.Close(false) }()
		time.Sleep(10 * time.Second)
		g.Expect(sim.Client().Get(ctx, client.ObjectKeyFromObject(operator), operator)).To(Succeed())
		g.Expect(setFinalizers("null")).To(Succeed())
		g.Expect(<-closed).To(Succeed())
		g.Expect(sim.Client().Get(ctx, client.ObjectKeyFromObject(operator), operator)).NotTo(Succeed())
	})
}
