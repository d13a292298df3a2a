package manual_test

import (
	"context"
	"testing"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/seatrial-dev/seatrial/faults"
	"github.com/seatrial-dev/seatrial/matchers"
)

func TestFaults(t *testing.T) {
	g, cluster, widget, req := stage(t)
	ctx, c := t.Context(), cluster.Client()

	injector := faults.New(t,
		faults.On(faults.Create, &appsv1.Deployment{}).Times(1).Timeout().Stored(),
		faults.On(faults.Update, widget).Subresource("status").Times(1).Conflict(),
	)
	r := &Reconciler{Client: injector.Client(c)}

	g.Expect(r.Reconcile(ctx, req)).Error().To(MatchError(apierrors.IsTimeout, "IsTimeout"))
	g.Expect(r.Reconcile(ctx, req)).Error().To(MatchError(apierrors.IsConflict, "IsConflict"))
	g.Expect(r.Reconcile(ctx, req)).NotTo(matchers.Requeue())
	g.Expect(injector).To(matchers.HaveWritten(faults.Create, &appsv1.Deployment{}).Attempted().Times(1))
}

func TestHold(t *testing.T) {
	g, cluster, widget, req := stage(t)
	ctx, c := t.Context(), cluster.Client()

	gate := faults.NewGate()
	r := &Reconciler{Client: faults.New(t, faults.On(faults.Create, nil).Hold(gate)).Client(c)}
	done := make(chan error)
	go func() {
		_, err := r.Reconcile(ctx, req)
		done <- err
	}()

	<-gate.Reached() // the reconciler has read the Widget, and is about to create its child
	g.Expect(c.Delete(ctx, widget)).To(Succeed())
	gate.Release()
	g.Expect(<-done).To(MatchError(apierrors.IsNotFound, "IsNotFound"))
	g.Eventually(widget).Should(matchers.LeaveNothingBehind().In(c))
}

type fakeCloud struct{ buckets []string }

func (f *fakeCloud) CreateBucket(ctx context.Context, name string) error {
	return faults.Point(ctx, "CreateBucket", name, func() error {
		f.buckets = append(f.buckets, name)
		return nil
	})
}

func TestPoint(t *testing.T) {
	g, cloud := NewWithT(t), new(fakeCloud)

	injector := faults.New(t, faults.At("CreateBucket").Times(1).DeadlineExceeded().Stored())
	ctx := injector.Context(t.Context())
	g.Expect(cloud.CreateBucket(ctx, "logs")).To(MatchError(context.DeadlineExceeded))
	g.Expect(cloud.buckets).To(ConsistOf("logs"))
}
