package matchers_test

import (
	"fmt"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"pgregory.net/rapid"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/envtest/komega"

	"github.com/seatrial-dev/seatrial/fixtures"
	"github.com/seatrial-dev/seatrial/fixtures/sample"
	"github.com/seatrial-dev/seatrial/internal/cluster/memory"
	"github.com/seatrial-dev/seatrial/matchers"
)

const cleanup = "example.com/cleanup"

// drawFamily creates objects with any references among them, cycles included.
func drawFamily(t *rapid.T, c client.Client) []*corev1.ConfigMap {
	family := make([]*corev1.ConfigMap, rapid.IntRange(2, 6).Draw(t, "objects"))
	for i := range family {
		family[i] = fixtures.ConfigMap("default", fmt.Sprint("o", i), nil)
		family[i].Finalizers = rapid.SampledFrom([][]string{
			nil, nil, {cleanup}, {metav1.FinalizerOrphanDependents}, {metav1.FinalizerDeleteDependents},
		}).Draw(t, "finalizers")
		must(0, c.Create(t.Context(), family[i]))
	}
	for i, obj := range family {
		for _, j := range rapid.SliceOfNDistinct(rapid.IntRange(0, len(family)-1), 0, 2, rapid.ID).Draw(t, "owners") {
			if j != i {
				fixtures.With(obj, fixtures.OwnedBy(family[j]))
				obj.OwnerReferences[len(obj.OwnerReferences)-1].BlockOwnerDeletion = new(rapid.Bool().Draw(t, "blocks"))
			}
		}
		must(0, c.Update(t.Context(), obj))
	}
	return family
}

func TestPredictionsAreWhatTheCollectorDoes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		cluster := must(memory.New(memory.Options{}))
		defer cluster.Close()
		c := cluster.Client()
		family := drawFamily(t, c)
		policy := rapid.SampledFrom([]metav1.DeletionPropagation{"", "Background", "Foreground", "Orphan"}).
			Draw(t, "policy")
		obj := rapid.SampledFrom(family).Draw(t, "object")
		predicted, undecided := matchers.BeCollectedWith(family[0]).Under(policy).In(c).Match(obj)

		options := &client.DeleteOptions{}
		if policy != "" {
			options.PropagationPolicy = &policy
		}
		must(0, c.Delete(t.Context(), family[0], options))
		for range family { // each round, the finalizers of one more generation finish
			cluster.Controllers.Drain(t.Context())
			for _, member := range family {
				live := new(corev1.ConfigMap)
				if c.Get(t.Context(), client.ObjectKeyFromObject(member), live) == nil &&
					live.DeletionTimestamp != nil && controllerutil.RemoveFinalizer(live, cleanup) {
					must(0, c.Update(t.Context(), live))
				}
			}
		}
		cluster.Controllers.Drain(t.Context())

		live := new(corev1.ConfigMap)
		gone := must(matchers.BeGone().Match(c.Get(t.Context(), client.ObjectKeyFromObject(obj), live)))
		if stuck := live.DeletionTimestamp != nil; gone != predicted || stuck != (undecided != nil) {
			t.Fatalf("%s: predicted to go: %v, %v; gone: %v, stuck: %v", obj.Name, predicted, undecided, gone, stuck)
		}
	})
}

func TestPollingALiveCluster(t *testing.T) {
	g := NewWithT(t)
	g.SetDefaultEventuallyTimeout(time.Minute)
	// The scheme lacks Widget, so the matchers must find its kind from the CRD.
	cluster := fixtures.New(t, fixtures.Options{Objects: []client.Object{sample.CRD()}})
	c, k, ns := cluster.Client(), komega.New(cluster.Client()), cluster.Namespace(t)
	owner, widget, pod := fixtures.ConfigMap(ns, "owner",
		nil), forms(sample.NewWidget(ns, "w"))[1].(*unstructured.Unstructured), fixtures.Pod(ns,
		"p", fixtures.Finalizer(cleanup))
	cluster.Create(t, fixtures.Tree(owner, fixtures.Tree(widget, fixtures.Tree(pod)))...)

	g.Expect(owner).To(matchers.OwnTree(matchers.Child(&sample.Widget{}, matchers.Child(pod))).In(c))
	g.Expect(pod).To(And(matchers.BeDescendantOf(owner).In(c),
		matchers.HaveValidOwners().In(c), matchers.BeCollectedWith(owner).In(c)))
	g.Consistently(k.Get(pod), 20*time.Millisecond).ShouldNot(matchers.BeGone())

	g.Expect(c.Delete(t.Context(), owner)).To(Succeed())
	g.Eventually(k.Get(widget)).Should(matchers.BeGone())
	g.Eventually(k.Object(pod)).Should(And(matchers.BeTerminating(), Not(matchers.HaveValidOwners().In(c))))
	check(t, row{
		matchers.LeaveNothingBehind().In(c), owner,
		"fail: /p (has lost its owner Widget w; terminating, held by example.com/cleanup)",
	})

	g.Eventually(k.Update(pod, func() { pod.Finalizers = nil })).Should(Succeed())
	g.Eventually(owner).Should(matchers.LeaveNothingBehind().In(c).WithContext(t.Context()))
}
