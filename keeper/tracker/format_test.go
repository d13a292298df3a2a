package tracker_test

import (
	"testing"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/seatrial-dev/seatrial/fixtures"
	"github.com/seatrial-dev/seatrial/fixtures/sample"
	"github.com/seatrial-dev/seatrial/keeper/internal/testbed"
	"github.com/seatrial-dev/seatrial/keeper/tracker"
	"github.com/seatrial-dev/seatrial/keeper/tracker/policy"
)

// The fixture has each role of record, each encoding, a record in two parts, and
// entries that are pending, dropped and tombstoned.
func TestFormat1IsStillUnderstood(t *testing.T) {
	stored := fixtures.Load(t, "testdata/format-1.yaml")
	owner := sample.NewWidget("default", "owner")
	owner.UID, owner.Generation = types.UID(stored[0].GetLabels()["keeper.seatrial.dev/owner-uid"]), 2
	b := &bed{Bed: testbed.New(t), options: tracker.Options{Namespace: testbed.Home}, owner: owner}
	// Only the fake client lets the owner have the UID that the records name.
	b.Admin = fake.NewClientBuilder().WithScheme(sample.Scheme()).WithObjects(append(stored, owner)...).Build()
	b.Client = b.Admin
	var revisions appsv1.ControllerRevisionList
	b.Must(b.Admin.List(b.Ctx, &revisions))
	ref := func(name string) tracker.Ref { return tracker.Ref{Kind: "ConfigMap", Namespace: "default", Name: name} }

	b.Expect(b.set().Entries(b.Ctx)).To(Equal([]tracker.Entry{
		{Ref: ref("forever"), Version: "v1", Retention: policy.Forever},
		{Ref: ref("pending"), Version: "v1", Pending: true},
		{Ref: ref("web"), Version: "v1", Role: "workload", Trait: "config", Creator: "site", Component: tracker.Component{
			Name: "web", Type: "service", DependsOn: []string{"db"}, Inputs: []string{"in"},
			Outputs: []string{"out"}, Revision: revisions.Items[0].Name,
		}},
	}))
	b.Expect(b.set().Revise(b.Ctx, "web", []byte(`{"image":"a"}`))).
		To(HaveField("ObjectMeta", revisions.Items[0].ObjectMeta),
			"names and hashes are as they were")
	b.Expect(b.records()).To(HaveEach(HaveField("Finalizers", BeEmpty())))

	b.Patch(cm("web"), `{"data":{"k":"drift"}}`)
	b.repair()
	b.Expect(b.data("web")["k"]).To(Equal("2"))
	b.Expect(b.names()).To(HaveExactElements("dropped", "forever", "superseded", "web"))
	b.Expect(b.collect(tracker.CollectOptions{}).Done).To(BeTrue())
	b.Expect(b.names()).To(HaveExactElements("forever", "web"))
	b.Must(b.dispatch(tracker.DispatchOptions{}, cm("web", "k", "3")))
	b.Expect(b.data("web")).To(Equal(map[string]string{"k": "3"}))

	b.owner.DeletionTimestamp = new(metav1.Now())
	b.Expect(b.collect(tracker.CollectOptions{}).Done).To(BeTrue())
	b.Expect(b.names()).To(HaveExactElements("forever"))
	b.Expect(b.Exists(&revisions.Items[0])).To(BeFalse())
	b.Expect(b.records()).To(BeEmpty())
}
