package tracker_test

import (
	"fmt"
	"slices"
	"testing"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"pgregory.net/rapid"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/faults"
	"github.com/seatrial-dev/seatrial/fixtures/sample"
	"github.com/seatrial-dev/seatrial/keeper/internal/testbed"
	"github.com/seatrial-dev/seatrial/keeper/tracker"
	"github.com/seatrial-dev/seatrial/keeper/tracker/policy"
)

func TestCollectOptions(t *testing.T) {
	for _, test := range []struct {
		options   tracker.CollectOptions
		confirmed bool
		done      bool
		left      []string
		records   int
	}{
		{tracker.CollectOptions{}, true, true, []string{"kept"}, 1},
		{tracker.CollectOptions{}, false, false, []string{"dropped", "kept"}, 3},
		{tracker.CollectOptions{DespiteFailure: true}, false, true, []string{"kept"}, 1},
		{tracker.CollectOptions{SkipMark: true}, true, true, []string{"dropped", "kept"}, 3},
		{tracker.CollectOptions{Passive: true}, true, true, []string{"dropped", "kept"}, 2},
		{tracker.CollectOptions{Release: true}, true, true, []string{"dropped", "kept"}, 1},
	} {
		b := newBed(t)
		b.rollOut(cm("kept"), cm("dropped"))
		b.rollOut(cm("kept"))
		b.nextGeneration()
		b.Must(b.dispatch(tracker.DispatchOptions{Complete: test.confirmed}, cm("kept")))
		b.Expect(b.collect(test.options).Done).To(Equal(test.done), "%+v", test)
		b.Expect(b.names()).To(Equal(test.left), "%+v", test)
		b.Expect(b.records()).To(HaveLen(test.records), "%+v", test)
	}
}

func TestCollectNamesWhatItAwaits(t *testing.T) {
	b := newBed(t)
	b.rollOut(cm("slow"), cm("quick"))
	b.Patch(cm("slow"), `{"metadata":{"finalizers":["example.com/hold"]}}`)
	b.Must(b.dispatch(complete)) // the same generation
	b.Expect(b.collect(tracker.CollectOptions{})).
		To(Equal(tracker.Progress{Awaited: []tracker.Ref{{Kind: "ConfigMap", Namespace: "default", Name: "slow"}}}))
	b.Expect(b.names()).To(HaveExactElements("slow"))
}

func TestDeletingARecordInUseDeletesNothing(t *testing.T) {
	b := newBed(t)
	b.rollOut(cm("a"))
	b.Must(b.dispatch(tracker.DispatchOptions{Retention: policy.UntilOwnerDeleted}, cm("b")))
	for _, record := range b.records() {
		b.Must(b.Admin.Delete(b.Ctx, &record))
	}
	b.collect(tracker.CollectOptions{})
	b.nextGeneration()
	b.Must(b.dispatch(tracker.DispatchOptions{}, cm("c")))
	b.collect(tracker.CollectOptions{})
	b.Expect(b.names()).To(HaveExactElements("a", "b", "c"))
}

func TestAnObjectOutlivesItsAPIVersionButNotItsKind(t *testing.T) {
	b := newBed(t)
	crd := sample.CRD()
	crd.Name, crd.Spec.Group = "widgets.example.com", "example.com"
	crd.Spec.Versions = append(crd.Spec.Versions, crd.Spec.Versions[0])
	crd.Spec.Versions[1].Name, crd.Spec.Versions[1].Storage = "v1beta1", false
	testbed.Create(b.Bed, crd)
	widget := func(version, name string) *unstructured.Unstructured {
		return &unstructured.Unstructured{Object: map[string]any{
			"apiVersion": "example.com/" + version, "kind": "Widget",
			"metadata": map[string]any{"namespace": "default", "name": name},
		}}
	}
	var err error
	b.Client, err = client.NewWithWatch(b.Cluster.Config(), client.Options{Scheme: sample.Scheme()}) // its mapper goes stale
	b.Must(err)
	b.rollOut(widget("v1beta1", "a"), widget("v1", "b"))
	crd = testbed.Live(b.Bed, crd)
	crd.Spec.Versions[1].Served = false
	b.Must(b.Admin.Update(b.Ctx, crd))
	b.rollOut(widget("v1", "b"))
	b.Expect(b.collect(tracker.CollectOptions{}).Done).To(BeTrue())
	b.Expect(b.Exists(widget("v1", "a"))).To(BeFalse())

	b.Must(b.Admin.Delete(b.Ctx, crd))
	b.Eventually(func() bool { return b.Exists(crd) }, "1m").Should(BeFalse())
	b.Expect(b.end()).To(BeTrue())
}

func TestRevisions(t *testing.T) {
	b := newBed(t)
	revise := func(component string, n int) *appsv1.ControllerRevision {
		revision, err := b.set().Revise(b.Ctx, component, fmt.Appendf(nil, `{"spec":{"n":%d}}`, n))
		b.Must(err)
		return revision
	}
	numbers := func() (numbers []int64) {
		var list appsv1.ControllerRevisionList
		b.Must(b.Admin.List(b.Ctx, &list))
		for _, revision := range list.Items {
			numbers = append(numbers, revision.Revision)
		}
		return slices.Sorted(slices.Values(numbers))
	}
	pinned, second := revise("web", 1), revise("web", 2)
	revise("web", 3)
	revise("web", 4)
	b.Expect(revise("web", 2)).To(And(HaveField("Name", second.Name), HaveField("Revision", int64(5))))
	b.Expect(b.Calls(faults.Write, func() { revise("web", 2) })).To(BeEmpty())
	revise("gone", 1)
	b.collect(tracker.CollectOptions{RevisionLimit: 3})
	b.Expect(numbers()).To(HaveLen(5), "the rollout is not confirmed")

	_, err := b.set().Dispatch(b.Ctx,
		[]tracker.Manifest{{Object: cm("a"), Component: tracker.Component{Name: "web", Revision: pinned.Name}}}, complete)
	b.Must(err)
	b.collect(tracker.CollectOptions{RevisionLimit: 3, KeepRevisions: true})
	b.Expect(numbers()).To(HaveLen(5))
	b.collect(tracker.CollectOptions{RevisionLimit: 3})
	b.Expect(numbers()).To(Equal([]int64{1, 4, 5}))
	b.Expect(b.end()).To(BeTrue())
	b.Expect(numbers()).To(BeEmpty())
	b.Expect(b.records()).To(BeEmpty())
}

func TestConfirmationWaitsForTheLifelongRecord(t *testing.T) {
	b := newBed(t)
	b.rollOut(cm("a"))
	b.nextGeneration()
	b.Faults.Add(faults.On(faults.Create, nil).Name(fmt.Sprintf("keeper-%s-lifelong", b.owner.UID)).Timeout())
	b.Expect(b.dispatch(tracker.DispatchOptions{Complete: true, Retention: policy.Forever}, cm("a"))).NotTo(Succeed())
	b.collect(tracker.CollectOptions{})
	b.Expect(b.names()).To(HaveExactElements("a"))
}

// Whatever fails, an object that every later manifest wants is never deleted, a
// clean pass gives exactly what is wanted, and nothing outlives the owner.
func TestRandomHistoriesWithFaults(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		b := newBed(t)
		b.WithT, b.options.Parallelism = NewWithT(r), 1
		var wanted []string
		pass := func(o tracker.DispatchOptions, value string) error {
			objects := []client.Object{cm("always", "k", value)}
			for _, name := range wanted {
				objects = append(objects, cm(name, "k", value))
			}
			err := b.dispatch(o, objects...)
			_, _ = b.set().Repair(b.Ctx) // these may fail too
			_, _ = b.set().Collect(b.Ctx, tracker.CollectOptions{})
			return err
		}
		b.Must(pass(complete, "0"))
		always := testbed.Live(b.Bed, cm("always")).UID
		for range rapid.IntRange(1, 5).Draw(r, "passes") {
			if rapid.Bool().Draw(r, "new generation") {
				b.nextGeneration()
			}
			wanted = rapid.SliceOfDistinct(rapid.SampledFrom([]string{"x", "y", "z"}), rapid.ID).Draw(r, "wanted")
			failing := faults.On(faults.Write, nil).Probability(0.2, rapid.Uint64().Draw(r, "seed"))
			b.Faults.Add(
				rapid.SampledFrom([]faults.Rule{failing.Timeout(), failing.Timeout().Stored(), failing.Conflict()}).
					Draw(r, "fault").Optional())
			retention := rapid.SampledFrom([]policy.Retention{policy.UntilSuperseded, policy.UntilOwnerDeleted}).
				Draw(r, "retention")
			_ = pass(tracker.DispatchOptions{Complete: true, Retention: retention},
				rapid.SampledFrom([]string{"0", "1"}).Draw(r, "value"))
			b.Faults.Heal()
		}
		b.Must(b.dispatch(complete, cm("always", "k", "0"), cm("x"), cm("y"), cm("z"))) // none is lifelong now
		b.Expect(b.data("always")["k"]).To(Equal("0"))
		b.Must(pass(complete, "0"))
		b.Expect(b.names()).To(ConsistOf(append(wanted, "always")))
		b.Expect(testbed.Live(b.Bed, cm("always")).UID).To(Equal(always))
		b.Expect(b.end()).To(BeTrue())
		b.Expect(b.names()).To(BeEmpty())
		b.Expect(b.records()).To(BeEmpty())
	})
}

func TestTheOrphanFinalizerReleases(t *testing.T) {
	b := newBed(t)
	b.rollOut(cm("a"))
	b.Terminate(b.owner)
	b.owner.Finalizers = append(b.owner.Finalizers, "orphan")
	b.Expect(b.collect(tracker.CollectOptions{}).Done).To(BeTrue())
	b.Expect(testbed.Live(b.Bed, cm("a"))).To(released())
}

// A ConfigMap has no generation, so all of its states are one version.
func TestAStaleOwnerDropsNothingWithinAVersion(t *testing.T) {
	b := newBed(t)
	owner := testbed.Create(b.Bed, cm("site", "pages", "a"))
	stale := owner.DeepCopy()
	b.Patch(owner, `{"data":{"pages":"a,b"}}`)
	tracked, err := tracker.New(b.Client, b.options)
	b.Must(err)
	b.Expect(tracked.For(owner, b.scope).Dispatch(b.Ctx, manifests(cm("a"), cm("b")), complete)).To(HaveLen(2))
	b.Expect(tracked.For(stale, b.scope).Dispatch(b.Ctx, manifests(cm("a")), complete)).Error().
		To(MatchError(tracker.ErrStaleOwner))
	b.Expect(tracked.For(stale, b.scope).Collect(b.Ctx, tracker.CollectOptions{})).To(HaveField("Done", true))
	b.Expect(b.names()).To(HaveExactElements("a", "b", "site"))
}
