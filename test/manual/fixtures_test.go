package manual_test

import (
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/fake"
	"sigs.k8s.io/controller-runtime/pkg/envtest/komega"

	"github.com/seatrial-dev/seatrial/fixtures"
	"github.com/seatrial-dev/seatrial/fixtures/sample"
	"github.com/seatrial-dev/seatrial/matchers"
)

func TestFixtures(t *testing.T) {
	g, _, _, _ := stage(t)
	ctx := t.Context()

	cluster := fixtures.New(t, fixtures.Options{Scheme: scheme, CRDs: []string{crds}})
	c, ns := cluster.Client(), cluster.Namespace(t)

	widget, pod := sample.NewWidget(ns, "w"), fixtures.Pod(ns, "web-0")
	cluster.Create(t, fixtures.Tree(widget,
		fixtures.Tree(fixtures.Secret(ns, "tls", map[string]string{"key": "value"})),
		fixtures.Tree(fixtures.Deployment(ns, "web", 1), fixtures.Tree(pod)),
	)...)

	g.Expect(c.Delete(ctx, widget)).To(Succeed())
	g.Eventually(pod).Should(matchers.BeGone().In(c))
}

func TestWorkloads(t *testing.T) {
	g, _, _, _ := stage(t)

	cluster := fixtures.New(t, fixtures.Options{Workloads: true})
	k, web := komega.New(cluster.Client()), fixtures.Deployment("default", "web", 2)

	cluster.HoldPods(web)
	cluster.Create(t, web)
	g.Eventually(k.Object(web)).Should(matchers.HaveCondition("Available", "False"))
	cluster.RunPods(web)
	g.Eventually(k.Object(web)).Should(matchers.BeReady())
}

func TestClientset(t *testing.T) {
	g, cluster, _, _ := stage(t)
	ctx := t.Context()

	clientset := fake.NewClientset()
	cluster.Connect(&clientset.Fake)

	cluster.Create(t, fixtures.Pod("default", "web"))
	g.Expect(clientset.CoreV1().Pods("default").Get(ctx, "web", metav1.GetOptions{})).To(HaveField("UID", Not(BeEmpty())))
}
