package syncer_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/tools/events"

	"github.com/seatrial-dev/seatrial/faults"
	"github.com/seatrial-dev/seatrial/fixtures/sample"
	"github.com/seatrial-dev/seatrial/keeper/internal/testbed"
	"github.com/seatrial-dev/seatrial/keeper/syncer"
)

// The pitfalls are checked in package conformance.

func TestOperations(t *testing.T) {
	b := testbed.New(t)
	for _, step := range []struct {
		mode   syncer.Mode
		size   int32
		phase  string
		want   syncer.Operation
		writes int
		diff   string
	}{
		{syncer.PatchIfPresent, 1, "a", syncer.Skipped, 0, ""},
		{syncer.CreateOrPatch, 1, "a", syncer.Created, 2, `status.phase: (absent) -> "a"`},
		{syncer.CreateOrPatch, 1, "a", syncer.Unchanged, 0, ""},
		{syncer.CreateOrPatch, 1, "b", syncer.StatusUpdated, 1, `status.phase: "a" -> "b"`},
		{syncer.PatchIfPresent, 2, "b", syncer.Updated, 1, "spec.size: 1 -> 2"},
		{syncer.CreateOrPatch, 3, "c", syncer.UpdatedWithStatus, 2, "spec.size: 2 -> 3\nstatus.phase: \"b\" -> \"c\""},
		{syncer.UpdateIfPresent, 4, "c", syncer.Updated, 1, "spec.size: 3 -> 4"},
		{syncer.CreateOrUpdate, 4, "d", syncer.Unchanged, 1, ""}, // an update does not carry status
		{syncer.Remove, 0, "", syncer.Deleted, 1, ""},
		{syncer.Remove, 0, "", syncer.Unchanged, 0, ""},
	} {
		b.Expect(b.Calls(faults.Write, func() {
			result, err := syncer.Syncer[*sample.Widget]{
				Client: b.Client, Object: sample.NewWidget("default", "w"), Mode: step.mode,
				Mutate: func(w *sample.Widget) error { w.Spec.Size, w.Status.Phase = step.size, step.phase; return nil },
			}.Sync(b.Ctx)
			b.Must(err)
			b.Expect(result.Operation).To(Equal(step.want), "%+v", step)
			b.Expect(result.Diff.String()).To(HaveSuffix(step.diff))
			b.Expect(result.Event == syncer.Event{}).
				To(Equal(step.want == syncer.Unchanged || step.want == syncer.Skipped))
		})).To(HaveLen(step.writes), "%+v", step)
	}
}

func TestACacheThatMissesTheObjectIsNoFailure(t *testing.T) {
	b := testbed.New(t)
	cm := testbed.Create(b, testbed.ConfigMap("a", "generated", "once"))
	b.Faults.Add(faults.On(faults.Get, cm).Nth(1).NotFound())
	result, err := syncer.Syncer[*corev1.ConfigMap]{
		Client: b.Client, Object: testbed.ConfigMap("a", "generated", "twice"),
	}.Sync(b.Ctx)
	b.Must(err)
	b.Expect(result).To(And(HaveField("Operation", syncer.Unchanged), HaveField("Object.Data", cm.Data)))
}

func TestAStaleOwnerDoesNotTakeBackWhatItOrphaned(t *testing.T) {
	b := testbed.New(t)
	owner, child := testbed.Create(b, sample.NewWidget("default", "owner")), testbed.Create(b, testbed.ConfigMap("child"))
	b.Faults.Add(faults.On(faults.Get, owner).Forbidden().Optional()) // only the Reader may be asked
	b.Terminate(owner.DeepCopy())
	s := syncer.Syncer[*corev1.ConfigMap]{
		Client: b.Client, Reader: b.Admin, Owner: owner, Object: testbed.ConfigMap("child"),
	}
	_, err := s.Sync(b.Ctx)
	b.Expect(err).To(MatchError(syncer.ErrStaleOwner))
	b.Expect(testbed.Live(b, child).OwnerReferences).To(BeEmpty())
}

func TestStatusWithoutASubresource(t *testing.T) {
	b := testbed.New(t)
	w := testbed.Create(b, sample.NewWidget("default", "w"))
	crd := testbed.Live(b, sample.CRD())
	crd.Spec.Versions[0].Subresources = nil
	b.Must(b.Admin.Update(b.Ctx, crd))
	result, err := syncer.Syncer[*sample.Widget]{Client: b.Client, Object: w, Mode: syncer.CreateOrPatch,
		Mutate: func(w *sample.Widget) error { w.Status.Phase = "Ready"; return nil }}.Sync(b.Ctx)
	b.Must(err)
	b.Expect(result.Operation).To(Equal(syncer.StatusUpdated))
	b.Expect(testbed.Live(b, w).Status.Phase).To(Equal("Ready"))
}

func TestUnstructuredLiteralsMayHoldGoTypes(t *testing.T) {
	b := testbed.New(t)
	u := &unstructured.Unstructured{
		Object: map[string]any{"spec": map[string]any{"size": 3, "data": map[string]string{"k": "v"}}},
	}
	u.SetGroupVersionKind(sample.GroupVersion.WithKind("Widget"))
	u.SetNamespace("default")
	u.SetName("w")
	b.Expect(syncer.Syncer[*unstructured.Unstructured]{Client: b.Client, Object: u}.Sync(b.Ctx)).
		To(HaveField("Operation", syncer.Created))
	b.Expect(testbed.Live(b, sample.NewWidget("default", "w")).Spec.Size).To(BeEquivalentTo(3))
}

func TestIgnoreSkipsUnlessAFailureIsJoined(t *testing.T) {
	b := testbed.New(t)
	sync := func(err error) (syncer.Result[*corev1.ConfigMap], error) {
		return syncer.Syncer[*corev1.ConfigMap]{
			Client: b.Client, Object: testbed.ConfigMap("a"), Mutate: func(*corev1.ConfigMap) error { return err },
		}.Sync(b.Ctx)
	}
	b.Expect(sync(fmt.Errorf("not ours: %w", syncer.ErrIgnore))).To(HaveField("Operation", syncer.Skipped))
	_, err := sync(errors.Join(syncer.ErrIgnore, errors.New("broken")))
	b.Expect(err).To(MatchError(ContainSubstring("broken")))
	b.Expect(b.Exists(testbed.ConfigMap("a"))).To(BeFalse())
}

func TestExternalReportsLikeASyncer(t *testing.T) {
	g, recorder := NewWithT(t), events.NewFakeRecorder(10)
	sync := func(operation syncer.Operation, err error) error {
		_, err = syncer.External{Kind: "Bucket", Name: "logs", Owner: testbed.ConfigMap("owner"), Recorder: recorder,
			Converge: func(context.Context) (syncer.Operation, error) { return operation, err }}.Sync(t.Context())
		return err
	}
	g.Expect(sync(syncer.Unchanged, nil)).To(Succeed())
	g.Expect(sync(syncer.Unchanged, syncer.ErrIgnore)).To(Succeed())
	g.Expect(sync(syncer.Created, nil)).To(Succeed())
	g.Expect(recorder.Events).To(Receive(Equal("Normal BucketCreated Bucket logs: Created")))
	g.Expect(sync(syncer.Unchanged, errors.New(strings.Repeat("é", 1000)))).NotTo(Succeed())
	g.Expect(recorder.Events).To(Receive(And(HaveSuffix("é"), HaveLen(len("Warning BucketSyncFailed ")+1024))))
}

func BenchmarkUnchanged(bench *testing.B) {
	b := testbed.New(bench)
	s := syncer.Syncer[*corev1.ConfigMap]{
		Client: b.Client, Object: testbed.ConfigMap("a", "k", "v"), Owner: testbed.Create(b, testbed.ConfigMap("owner")),
	}
	sync := func() { _, err := s.Sync(b.Ctx); b.Must(err) }
	sync()
	b.Measure(bench, sync)
}
