package tracker_test

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/faults"
	"github.com/seatrial-dev/seatrial/fixtures"
	"github.com/seatrial-dev/seatrial/internal/kube/marks"
	"github.com/seatrial-dev/seatrial/keeper/internal/testbed"
	"github.com/seatrial-dev/seatrial/keeper/tracker"
	"github.com/seatrial-dev/seatrial/keeper/tracker/policy"
	"github.com/seatrial-dev/seatrial/matchers"
)

func TestADryRunDoesNotBlockAValidBatch(t *testing.T) {
	b, pod := newBed(t), fixtures.Pod("default", "pod")
	pod.Spec.PriorityClassName = "urgent"
	b.Expect(b.dispatch(complete, pod, cm("a"))).To(MatchError(ContainSubstring("dry run")))
	b.rollOut(pod, &schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: "urgent"}, Value: 1})

	// A webhook wants another object of the batch.
	b.Faults.Add(faults.On(faults.Create, cm("page")).DryRun().Error(apierrors.NewBadRequest(`denied: no theme "dark"`)))
	b.rollOut(cm("page"), cm("dark"))

	// The node port is free once the old Service has gone.
	for _, name := range []string{"old", "new"} {
		service := fixtures.Service("default", name, 80)
		service.Spec.Type, service.Spec.Ports[0].NodePort = corev1.ServiceTypeNodePort, 30001
		b.rollOut(service)
	}

	// The first volume source is gone once the real apply has removed it.
	web := deployment(1)
	for _, source := range []corev1.VolumeSource{
		{EmptyDir: &corev1.EmptyDirVolumeSource{}}, {Secret: &corev1.SecretVolumeSource{SecretName: "a"}},
	} {
		web.Spec.Template.Spec.Volumes = []corev1.Volume{{Name: "v", VolumeSource: source}}
		b.rollOut(web)
	}
}

func TestARefusalStopsChangesButNotRepairs(t *testing.T) {
	b := newBed(t)
	b.rollOut(cm("changed", "k", "1"), cm("drifted", "k", "1"), deployment(1))
	b.Patch(cm("drifted"), `{"data":{"k":"drift"}}`)
	b.nextGeneration()
	b.Expect(b.dispatch(tracker.DispatchOptions{Complete: true, Repair: true},
		cm("changed", "k", "2"), cm("drifted", "k", "1"), cm("new"),
		deployment(-1))).To(MatchError(apierrors.IsInvalid, "IsInvalid"))
	b.Expect(b.names()).To(HaveExactElements("changed", "drifted"))
	b.Expect([]string{b.data("changed")["k"], b.data("drifted")["k"]}).To(HaveEach("1"))
}

func TestAnEmptyBatchRemovesNothing(t *testing.T) {
	b := newBed(t)
	b.Must(b.dispatch(tracker.DispatchOptions{Complete: true}))
	b.rollOut(cm("a"))
	b.nextGeneration()
	b.Expect(b.dispatch(tracker.DispatchOptions{Complete: true})).To(MatchError(tracker.ErrEmpty))
	b.collect(tracker.CollectOptions{})
	b.Expect(b.names()).To(HaveExactElements("a"))
}

func TestOrphaningIsSeenAfterTheCollectorHasFinished(t *testing.T) {
	for _, children := range [][]client.Object{{cm("beside"), abroad(cm("abroad"))}, {abroad(cm("abroad"))}} {
		b := newBed(t)
		b.Patch(b.owner, `{"metadata":{"finalizers":["example.com/hold"]}}`)
		b.rollOut(children...)
		stale := b.set()
		b.Must(b.Admin.Delete(b.Ctx, b.owner, client.PropagationPolicy(metav1.DeletePropagationOrphan)))
		b.Eventually(b.owner, "1m").ShouldNot(matchers.HaveFinalizer("orphan").In(b.Admin))
		_, _ = stale.Dispatch(b.Ctx, manifests(children...), tracker.DispatchOptions{Repair: true}) // it must not refer to the owner again

		b.owner = testbed.Live(b.Bed, b.owner)
		b.Expect(b.set().Orphaned(b.Ctx)).To(BeTrue())
		b.Expect(b.collect(tracker.CollectOptions{}).Done).To(BeTrue())
		for _, child := range children {
			b.Expect(testbed.Live(b.Bed, child)).To(released())
		}
	}
}

func TestANamespaceThatHoldsWhatStaysGetsNoReference(t *testing.T) {
	b := newBed(t)
	owner, precious := testbed.Create(b.Bed, namespace("owner")), cm("precious")
	precious.Namespace = "kept"
	tracked, err := tracker.New(b.Client, b.options)
	b.Must(err)
	batch := manifests(namespace("kept"), namespace("plain"), precious)
	batch[2].Policy.Retention = policy.Forever
	b.Expect(tracked.For(owner, b.scope).Dispatch(b.Ctx, batch, complete)).To(HaveLen(3))
	b.Expect(namespace("plain")).To(matchers.BeControlledBy(owner).In(b.Admin))
	b.Expect(namespace("kept")).To(matchers.BeOrphaned().In(b.Admin))
}

func TestTidyWaitsUntilTheOwnerHasGone(t *testing.T) {
	b := newBed(t)
	b.rollOut(cm("a"))
	tidy := func() bool {
		t, err := tracker.New(b.Client, b.options)
		b.Must(err)
		settled, err := t.Tidy(b.Ctx, &b.records()[0])
		b.Must(err)
		return settled
	}
	b.Expect(b.Calls(faults.Write, func() { b.Expect(tidy()).To(BeTrue()) })).To(BeEmpty())
	b.Terminate(b.owner)
	b.Expect(tidy()).To(BeFalse())
	b.Patch(b.owner, `{"metadata":{"finalizers":null}}`)
	b.Expect(tidy()).To(BeTrue())
	b.Expect(b.records()).To(BeEmpty())
}

func TestALeftoverIsNotDeletedToMakeWayUnderRelease(t *testing.T) {
	b := newBed(t)
	old, next := fixtures.Service("default", "old", 80), fixtures.Service("default", "new", 80)
	for _, service := range []*corev1.Service{old, next} {
		service.Spec.Type, service.Spec.Ports[0].NodePort = corev1.ServiceTypeNodePort, 30001
	}
	b.rollOut(old)
	b.nextGeneration()
	b.Expect(b.dispatch(tracker.DispatchOptions{Complete: true, Release: true}, next)).
		To(MatchError(ContainSubstring("already allocated")))
	b.Expect(b.Exists(old)).To(BeTrue())
}

func TestADeclaredPauseReachesTheObject(t *testing.T) {
	b, paused := newBed(t), cm("a")
	paused.Annotations = map[string]string{marks.PausedKey: "true"}
	b.rollOut(paused)
	b.Expect(testbed.Live(b.Bed, paused).Annotations).To(HaveKeyWithValue(marks.PausedKey, "true"))
}
