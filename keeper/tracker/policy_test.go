package tracker_test

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/faults"
	"github.com/seatrial-dev/seatrial/fixtures/sample"
	"github.com/seatrial-dev/seatrial/keeper/internal/testbed"
	"github.com/seatrial-dev/seatrial/keeper/tracker"
	"github.com/seatrial-dev/seatrial/keeper/tracker/policy"
)

func TestRetention(t *testing.T) {
	b := newBed(t)
	b.scope.Policies.Collect = []policy.Collect{
		{Selector: named("forever"), Retention: policy.Forever},
		{Selector: named("lifelong", "forever"), Retention: policy.UntilOwnerDeleted},
	}
	b.rollOut(cm("brief"), cm("forever"), cm("late"), cm("lifelong"))
	b.scope.Policies.Collect = []policy.Collect{{Selector: named("late"), Retention: policy.UntilOwnerDeleted}}
	b.rollOut()
	b.Expect(b.collect(tracker.CollectOptions{}).Done).To(BeTrue())
	b.Expect(b.names()).To(HaveExactElements("forever", "late", "lifelong"))
	b.scope.Policies = policy.Set{}
	b.Expect(b.end()).To(BeTrue())
	b.Expect(b.names()).To(HaveExactElements("forever"))
	b.Expect(testbed.Live(b.Bed, cm("forever"))).To(released())
	b.Expect(b.records()).To(BeEmpty())
}

func TestOrphanLeavesChildren(t *testing.T) {
	b := newBed(t)
	b.scope.Policies.Collect = []policy.Collect{{Selector: named("parent"), Orphan: true}}
	b.rollOut(cm("parent"))
	child := cm("child")
	child.OwnerReferences = []metav1.OwnerReference{
		{APIVersion: "v1", Kind: "ConfigMap", Name: "parent", UID: testbed.Live(b.Bed, cm("parent")).UID},
	}
	testbed.Create(b.Bed, child)
	b.Eventually(b.end, "1m").Should(BeTrue())
	b.Expect(testbed.Live(b.Bed, child).OwnerReferences).To(BeEmpty())
}

func TestApplyOnce(t *testing.T) {
	once := func(during policy.Phase, paths ...string) policy.Set {
		return policy.Set{ApplyOnce: []policy.ApplyOnce{{Selector: configMaps, During: during, Paths: paths}}}
	}
	for _, test := range []struct {
		policies             policy.Set
		repaired, dispatched string // the values of a and b after drift to x
		recreated            bool
	}{
		{policy.Set{}, "11", "22", true},
		{policy.Set{NoRepair: true}, "xx", "22", false},
		{once(policy.Always), "xx", "22", false},
		{once(policy.Always, "*"), "xx", "xx", false},
		{once(policy.Always, "data.a"), "x1", "x2", false},
		{once(policy.OnRepair, `data["a"]`), "x1", "22", false},
		{once(policy.OnDispatch, "data.a"), "11", "x2", true},
	} {
		b := newBed(t)
		b.scope.Policies = test.policies
		afterDrift := func(act func()) string {
			b.Patch(cm("cm"), `{"data":{"a":"x","b":"x"}}`)
			act()
			return b.data("cm")["a"] + b.data("cm")["b"]
		}
		b.rollOut(cm("cm", "a", "1", "b", "1"))
		b.Expect(afterDrift(b.repair)).To(Equal(test.repaired), "%+v", test)
		b.Expect(afterDrift(func() { b.rollOut(cm("cm", "a", "2", "b", "2")) })).To(Equal(test.dispatched), "%+v", test)
		b.Must(b.Admin.Delete(b.Ctx, cm("cm")))
		b.repair()
		b.Expect(b.Exists(cm("cm"))).To(Equal(test.recreated), "%+v", test)
		b.Expect(b.set().Contains(b.Ctx, tracker.Ref{Kind: "ConfigMap", Namespace: "default", Name: "cm"})).
			To(Equal(test.recreated || test.policies.NoRepair))
	}
}

func TestReadOnly(t *testing.T) {
	b := newBed(t)
	b.rollOut(cm("once-ours"), cm("stuck"))
	b.Patch(cm("stuck"), `{"metadata":{"finalizers":["example.com/hold"]}}`)
	b.scope.Policies.ReadOnly = []policy.Selector{configMaps}
	b.Expect(b.dispatch(complete, cm("theirs"))).To(MatchError(apierrors.IsNotFound, "IsNotFound"))
	theirs := testbed.Create(b.Bed, cm("theirs", "k", "theirs"))
	b.rollOut(cm("theirs", "k", "ours"), cm("once-ours"))
	b.repair()
	b.Must(b.set().Delete(b.Ctx, manifests(theirs)))

	// The record that says "read-only" must outlast the older one that does not.
	b.scope.Policies = policy.Set{}
	b.Expect(b.end()).To(BeFalse())
	b.Patch(cm("stuck"), `{"metadata":{"finalizers":null}}`)
	b.Expect(b.end()).To(BeTrue())
	b.Expect(b.names()).To(HaveExactElements("once-ours", "theirs"))
	b.Expect(testbed.Live(b.Bed, theirs).ResourceVersion).To(Equal(theirs.ResourceVersion))
}

func TestSharingMustBeMutual(t *testing.T) {
	b := newBed(t)
	other := b.with("other")
	b.scope.Policies.Shared = []policy.Selector{configMaps}
	b.rollOut(cm("shared", "first", "v"))
	b.Expect(other.dispatch(complete, cm("shared"))).To(MatchError(tracker.ErrForeign))
	other.scope = b.scope
	other.rollOut(cm("shared", "second", "v"))
	b.Expect(b.Calls(faults.Write, func() { b.Must(other.dispatch(complete, cm("shared", "second", "v"))) })).
		To(BeEmpty())
	b.Expect(b.end()).To(BeTrue())
	b.Must(other.dispatch(complete, cm("shared", "second", "v")))
	b.Expect(b.data("shared")).To(Equal(map[string]string{"second": "v"}))
}

func TestReplace(t *testing.T) {
	b := newBed(t)
	b.scope.Policies.Update = []policy.Update{{Selector: configMaps, Replace: true}}
	b.rollOut(cm("a", "k", "v"))
	b.Expect(b.Calls(faults.Write, b.repair)).To(BeEmpty())
	b.Patch(cm("a"), `{"data":{"theirs":"v"},"metadata":{"finalizers":["example.com/hold"]}}`)
	b.repair()
	b.Expect(testbed.Live(b.Bed, cm("a"))).To(And(HaveField("Data", HaveLen(1)), HaveField("Finalizers", HaveLen(1))))
}

func TestRecreationOnlyForAValidChangeAtThePath(t *testing.T) {
	b := newBed(t)
	b.scope.Policies.Update = []policy.Update{{Selector: named("web"), RecreateOn: []string{"spec.template"}}}
	uid := func(obj client.Object) string { b.rollOut(obj); return string(testbed.Live(b.Bed, obj).GetUID()) }
	first := uid(deployment(1))
	b.Expect(uid(deployment(2))).To(Equal(first))
	b.Expect(b.dispatch(complete, deployment(-1, "NEW"))).NotTo(Succeed())
	b.Expect(uid(deployment(2))).To(Equal(first))
	second := uid(deployment(2, "NEW"))
	b.Expect(second).NotTo(Equal(first))
	b.Expect(uid(deployment(2))).NotTo(Equal(second), "a field that is no longer set is a change too")
}

func namespace(name string) *corev1.Namespace {
	return &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}
}

func TestANamespaceGoesLastOrNotAtAll(t *testing.T) {
	b := newBed(t)
	b.scope.Policies.Collect = []policy.Collect{{Selector: named("precious"), Retention: policy.Forever}}
	precious, slow := cm("precious"), cm("slow")
	precious.Namespace, slow.Namespace, slow.Finalizers = "kept", "doomed", []string{"example.com/hold"}
	b.rollOut(precious, slow, namespace("kept"), namespace("doomed"))
	b.Expect(b.end()).To(BeFalse())
	b.Expect(testbed.Live(b.Bed, namespace("doomed")).DeletionTimestamp).To(BeNil())
	b.Patch(slow, `{"metadata":{"finalizers":null}}`)
	b.Eventually(b.end, "1m").Should(BeTrue())
	b.Expect(b.Exists(namespace("doomed"))).To(BeFalse())
	b.Expect(testbed.Live(b.Bed, namespace("kept")).DeletionTimestamp).To(BeNil())
	b.Expect(b.names()).To(HaveExactElements("precious"))
}

func TestOnlyALivingNamesakeInherits(t *testing.T) {
	b := newBed(t)
	b.rollOut(abroad(cm("a", "k", "1", "old", "1")))
	uid := testbed.Live(b.Bed, abroad(cm("a"))).UID
	b.Expect(b.with("other").dispatch(complete, abroad(cm("a")))).To(MatchError(tracker.ErrForeign))

	b.Must(b.Admin.Delete(b.Ctx, b.owner))
	restored := b.with("owner")
	restored.rollOut(abroad(cm("a", "k", "2")))
	b.Expect(b.dispatch(complete, abroad(cm("a", "k", "1")))).To(MatchError(tracker.ErrStaleOwner),
		"the dead cannot take it back")
	b.Expect(testbed.Live(b.Bed, abroad(cm("a")))).
		To(And(HaveField("UID", uid), HaveField("Data", map[string]string{"k": "2"})))
	b.Expect(restored.end()).To(BeTrue())
	b.Expect(b.names()).To(BeEmpty())
}

func TestInAnotherClusterInheritingTakesAPolicy(t *testing.T) {
	b, edge := newBed(t), newBed(t)
	b.options.Connector = tracker.Connect(map[string]*rest.Config{"edge": edge.Cluster.Config()})
	dispatch := func(b *bed) error {
		_, err := b.set().Dispatch(b.Ctx, []tracker.Manifest{{Object: cm("a"), Cluster: "edge"}}, complete)
		return err
	}
	b.Must(dispatch(b))
	b.Must(b.Admin.Delete(b.Ctx, b.owner))
	namesake := b.with("owner")
	b.Expect(dispatch(namesake)).To(And(MatchError(tracker.ErrForeign), MatchError(ContainSubstring("inherit"))))
	namesake.scope.Policies.Inherit = []policy.Selector{{All: true}}
	b.Must(dispatch(namesake))
}

func TestTheNamespacesOfTheOwnerAndTheRecordsAreReleased(t *testing.T) {
	b := newBed(t)
	b.scope.Policies.TakeOver = []policy.Selector{{Kinds: []string{"Namespace"}}}
	tenant, home := testbed.Create(b.Bed, namespace("tenant")), namespace(testbed.Home)
	b.owner = testbed.Create(b.Bed, sample.NewWidget("tenant", "owner"))
	b.rollOut(tenant, home)
	b.Expect(b.end()).To(BeTrue())
	b.Expect(testbed.Live(b.Bed, tenant).DeletionTimestamp).To(BeNil())
	b.Expect(testbed.Live(b.Bed, home).DeletionTimestamp).To(BeNil())
}
