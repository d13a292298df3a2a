package manual_test

import (
	"context"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/envtest/komega"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/seatrial-dev/seatrial/faults"
	"github.com/seatrial-dev/seatrial/fixtures"
	"github.com/seatrial-dev/seatrial/fixtures/sample"
	"github.com/seatrial-dev/seatrial/matchers"
)

func TestFromTheFakeClient(t *testing.T) {
	widget := sample.NewWidget("default", "w")
	reconciles := func(c client.Client) {
		req := ctrl.Request{NamespacedName: client.ObjectKeyFromObject(widget)}
		NewWithT(t).Expect((&Reconciler{Client: c}).Reconcile(t.Context(), req)).NotTo(matchers.Requeue())
		NewWithT(t).Expect(komega.New(c).Object(widget.DeepCopy())()).To(matchers.HaveCondition("Ready", "True"))
	}
	{
		c := fake.NewClientBuilder().WithScheme(scheme).WithObjects(widget).WithStatusSubresource(widget).Build()
		reconciles(c)
	}
	{
		c := fixtures.New(t, fixtures.Options{Scheme: scheme, CRDs: []string{crds}, Objects: []client.Object{widget}}).Client()
		reconciles(c)
	}
}

func TestFromEnvtest(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "from envtest")
}

var _ = Describe("Widget", func() {
	var (
		cluster  *fixtures.Cluster
		injector *faults.Injector
	)
	BeforeEach(func() {
		cluster = fixtures.New(GinkgoT(), fixtures.Options{Scheme: scheme, CRDs: []string{crds}})
		injector = faults.New(GinkgoT())

		mgr, err := ctrl.NewManager(injector.Config(cluster.Config()), ctrl.Options{
			Scheme:     scheme,
			Metrics:    metrics.Options{BindAddress: "0"},
			Controller: config.Controller{SkipNameValidation: new(true)}, // each spec has a manager
		})
		Expect(err).NotTo(HaveOccurred())
		Expect((&Reconciler{Client: mgr.GetClient()}).SetupWithManager(mgr)).To(Succeed())

		ctx, stop := context.WithCancel(context.Background())
		stopped := make(chan error)
		go func() { stopped <- mgr.Start(ctx) }()
		DeferCleanup(func() error {
			stop()
			return <-stopped
		})
	})

	It("outlasts a conflict and an expired watch, and takes its Deployment with it", func(ctx context.Context) {
		c, widget := cluster.Client(), sample.NewWidget("default", "w")
		injector.Add(
			faults.On(faults.Watch, widget).Times(1).ExpireWatch(),
			faults.On(faults.Update, widget).Times(1).CompetingWrite(),
		)
		Expect(c.Create(ctx, widget)).To(Succeed())
		Eventually(komega.New(c).Object(widget)).Should(matchers.HaveCondition("Ready", "True"))

		Expect(c.Delete(ctx, widget)).To(Succeed())
		Eventually(widget).Should(matchers.LeaveNothingBehind().In(c))
	})
})
