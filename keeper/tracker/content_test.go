package tracker_test

import (
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/seatrial-dev/seatrial/faults"
	"github.com/seatrial-dev/seatrial/fixtures/sample"
	"github.com/seatrial-dev/seatrial/keeper/internal/testbed"
	"github.com/seatrial-dev/seatrial/keeper/tracker"
	"github.com/seatrial-dev/seatrial/keeper/tracker/policy"
)

// respelled has a quantity that the server rewrites, and values that it drops.
func (b *bed) respelled(replicas int64) *unstructured.Unstructured {
	u := &unstructured.Unstructured{}
	b.Must(u.UnmarshalJSON([]byte(
		`{"apiVersion":"apps/v1","kind":"Deployment","metadata":{"namespace":"default","name":"web"},"spec":{
		"selector":{"matchLabels":{"app":"web"}},"template":{"metadata":{"labels":{"app":"web"}},"spec":{"hostNetwork":false,
		"containers":[{"name":"web","image":"example.com/web:1","env":[{"name":"A","value":""}],"resources":{"requests":{"cpu":"0.5"}}}]}}}}`)))
	b.Must(unstructured.SetNestedField(u.Object, replicas, "spec", "replicas"))
	return u
}

func TestWhatTheServerRewritesIsNotDrift(t *testing.T) {
	for name, update := range map[string]policy.Update{
		"patch": {}, "replace": {Replace: true}, "recreate": {RecreateOn: []string{"spec.template"}},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBed(t)
			update.Selector = named("web")
			b.scope.Policies.Update = []policy.Update{update}
			b.rollOut(b.respelled(1))
			uid := testbed.Live(b.Bed, deployment(0)).UID
			b.rollOut(b.respelled(2))
			b.Expect(b.Calls(faults.Write, func() {
				b.Must(b.dispatch(tracker.DispatchOptions{Complete: true, Repair: true}, b.respelled(2)))
				b.repair()
			})).To(BeEmpty())
			b.Patch(deployment(0), `{"spec":{"replicas":7}}`)
			b.repair()
			b.Expect(testbed.Live(b.Bed, deployment(0))).
				To(And(HaveField("UID", uid), HaveField("Spec.Replicas", HaveValue(BeEquivalentTo(2)))))
		})
	}
}

func TestACustomResourceKeepsTheFinalizersAndOwnersOfOthers(t *testing.T) {
	b := newBed(t)
	ref := func(name string) metav1.OwnerReference {
		return metav1.OwnerReference{
			APIVersion: "v1", Kind: "ConfigMap", Name: name, UID: testbed.Create(b.Bed, cm(name)).UID,
		}
	}
	ours, theirs, child := ref("ours"), ref("theirs"), sample.NewWidget("default", "child")
	child.Finalizers, child.OwnerReferences = []string{"example.com/ours"}, []metav1.OwnerReference{ours}
	b.rollOut(child)
	live := testbed.Live(b.Bed, child)
	live.Finalizers, live.OwnerReferences = append(live.Finalizers,
		"example.com/theirs"), append(live.OwnerReferences, theirs)
	b.Must(b.Admin.Update(b.Ctx, live))
	b.Expect(b.Calls(faults.Write, b.repair)).To(BeEmpty())

	b.rollOut(sample.NewWidget("default", "child"))
	live = testbed.Live(b.Bed, child)
	b.Expect(live.Finalizers).To(HaveExactElements("example.com/theirs"))
	b.Expect(live.OwnerReferences).To(ConsistOf(theirs, HaveField("UID", b.owner.UID)))
}
