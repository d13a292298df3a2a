package tracker_test

import (
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/seatrial-dev/seatrial/faults"
	"github.com/seatrial-dev/seatrial/keeper/tracker"
	"github.com/seatrial-dev/seatrial/keeper/tracker/policy"
)

// A request that times out may be stored later, after others have overtaken it.

func TestGraceOutlastsALateCreate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, patient := newBed(t), tracker.CollectOptions{Grace: time.Minute}
		b.Faults.Add(faults.On(faults.Create, cm("late")).Nth(1).Timeout().StoredAfter(30 * time.Second))
		b.Expect(b.dispatch(tracker.DispatchOptions{SkipDryRun: true}, cm("late"))).NotTo(Succeed())
		b.rollOut(cm("late"), cm("prompt"))
		b.Terminate(b.owner)
		b.Expect(b.collect(patient).Awaited).To(HaveExactElements(HaveField("Name", "late")))
		time.Sleep(61 * time.Second)
		b.Expect(b.names()).To(HaveExactElements("late"))
		b.Expect(b.collect(patient).Done).To(BeTrue())
		b.Expect(b.names()).To(BeEmpty())
	})
}

func TestWaitingToRecreateLeavesNoCreateInDoubt(t *testing.T) {
	b := newBed(t)
	b.scope.Policies.Update = []policy.Update{{Selector: named("a"), RecreateOn: []string{"data"}}}
	b.rollOut(cm("a", "k", "1"))
	b.Patch(cm("a"), `{"metadata":{"finalizers":["example.com/hold"]}}`)
	b.Expect(b.dispatch(complete, cm("a", "k", "2"))).NotTo(Succeed())
	b.Patch(cm("a"), `{"metadata":{"finalizers":null}}`)
	b.rollOut(cm("a", "k", "2"))
	b.Terminate(b.owner)
	b.Expect(b.collect(tracker.CollectOptions{Grace: time.Minute}).Awaited).To(BeEmpty())
}

func TestALateRecordNeverOvertakesTheNextVersion(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBed(t)
		b.Must(b.dispatch(complete, cm("a", "k", "2")))
		b.scope.Version = "first"
		b.Faults.Add(faults.On(faults.Create, &corev1.Secret{}).Nth(1).Timeout().StoredAfter(time.Second))
		b.Expect(b.dispatch(complete, cm("a", "k", "1"))).NotTo(Succeed())
		b.scope.Version = "second"
		b.Must(b.dispatch(complete, cm("a", "k", "2")))
		time.Sleep(time.Minute)
		b.Expect(b.records()).To(HaveLen(3))
		b.Expect(b.collect(tracker.CollectOptions{}).Done).To(BeTrue())
		b.repair()
		b.Expect(b.data("a")["k"]).To(Equal("2"))
		b.Expect(b.records()).To(HaveLen(1))
	})
}
