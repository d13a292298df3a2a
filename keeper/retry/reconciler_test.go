package retry_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/seatrial-dev/seatrial/faults"
	"github.com/seatrial-dev/seatrial/keeper/internal/testbed"
	"github.com/seatrial-dev/seatrial/keeper/retry"
)

func reconcileWith(ctx context.Context, name string, err error) (reconcile.Result, error) {
	inner := reconcile.Func(func(context.Context, reconcile.Request) (reconcile.Result, error) {
		return reconcile.Result{}, err
	})
	return retry.Reconciler(inner, retry.ReconcilerOptions{}).Reconcile(ctx,
		reconcile.Request{NamespacedName: client.ObjectKey{Name: name}})
}

func TestRetriableErrorsBecomeRequeuesWithJitter(t *testing.T) {
	g, cause := NewWithT(t), errors.New("not yet")
	for want, err := range map[time.Duration]error{
		time.Second:      fmt.Errorf("wrapped: %w", retry.After(time.Second, cause)),
		10 * time.Minute: retry.After(0, cause),
		2 * time.Second: errors.Join(retry.After(0, cause),
			retry.After(time.Hour, cause), retry.After(2*time.Second, cause)),
	} {
		delays := map[time.Duration]bool{}
		for i := range 50 {
			result, err := reconcileWith(t.Context(), fmt.Sprint(i), err)
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(float64(result.RequeueAfter) / float64(want)).To(BeNumerically("~", 1.03, 0.0201))
			delays[result.RequeueAfter] = true
		}
		g.Expect(len(delays)).To(BeNumerically(">", 10))
	}
}

func TestARealFailureBesideARetriableErrorIsReported(t *testing.T) {
	b := testbed.New(t)
	b.Faults.Add(faults.On(faults.Create, testbed.ConfigMap("a")).Conflict(),
		faults.On(faults.Create, testbed.ConfigMap("b")).Forbidden())
	c := retry.New(b.Client, retry.Options{})
	passing, lasting := c.Create(b.Ctx, testbed.ConfigMap("a")), c.Create(b.Ctx, testbed.ConfigMap("b"))
	for _, joined := range []error{
		errors.Join(passing, lasting), fmt.Errorf("sync: %w", errors.Join(lasting, passing)),
		utilerrors.NewAggregate([]error{passing, lasting}), reconcile.TerminalError(passing),
	} {
		b.Expect(reconcileWith(b.Ctx, "a", joined)).Error().To(MatchError(joined))
	}
}
