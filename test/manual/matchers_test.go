package manual_test

import (
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/envtest/komega"

	"github.com/seatrial-dev/seatrial/faults"
	"github.com/seatrial-dev/seatrial/fixtures"
	"github.com/seatrial-dev/seatrial/matchers"
)

func TestMatchers(t *testing.T) {
	g, cluster, widget, req := stage(t)
	ctx, c, k := t.Context(), cluster.Client(), komega.New(cluster.Client())
	deployment := fixtures.Deployment("default", "w", 1)

	recorder := faults.New(t)
	r := &Reconciler{Client: recorder.Client(c)}
	g.Expect(r.Reconcile(ctx, req)).NotTo(matchers.Requeue())
	g.Expect(recorder).To(matchers.HaveWrites("create Deployment default/w", "update Widget default/w status"))

	recorder.ClearCalls()
	g.Expect(r.Reconcile(ctx, req)).NotTo(matchers.Requeue())
	g.Expect(recorder).To(matchers.HaveWrites()) // a second pass changes nothing

	g.Eventually(k.Object(deployment)).Should(matchers.ContainYAML(`
		spec:
		  replicas: 1
		  template:
		    spec:
		      containers: [{name: main}]
	`))

	g.Eventually(k.Object(widget)).Should(matchers.HaveCondition("Ready", "True").Current())
	g.Eventually(k.Object(deployment)).Should(matchers.BeControlledBy(widget))
	g.Expect(widget).To(matchers.OwnTree(matchers.Child(deployment)).In(c))
	g.Expect(deployment).To(matchers.SurviveDeletionOf(widget).Under(metav1.DeletePropagationOrphan).In(c))

	g.Expect(c.Delete(ctx, widget)).To(Succeed())
	g.Eventually(widget).Should(matchers.LeaveNothingBehind().In(c))
}
