package faults_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/seatrial-dev/seatrial/faults"
)

// onVirtualClock runs a test on each adapter that needs no socket, where durations are exact.
func onVirtualClock(t *testing.T, test func(trial)) {
	for _, name := range []string{"client on the fake", "clientset", "transport"} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				in := faults.New(t)
				test(trial{NewWithT(t), adapters[name](t, in), t.Context(), in})
			})
		})
	}
}

func TestLatencyAndPeriod(t *testing.T) {
	onVirtualClock(t, func(x trial) {
		x.in.Add(faults.On(faults.List, nil).For(time.Minute).Latency(25 * time.Second))
		start := time.Now()
		for range 5 {
			x.Expect(x.list("")).To(BeEmpty())
		}
		x.Expect(time.Since(start)).To(Equal(75 * time.Second))
	})
}

func TestLagDoesNotAddUp(t *testing.T) {
	onVirtualClock(t, func(x trial) {
		x.in.Add(faults.On(faults.Watch, nil).WatchLag(time.Second))
		w, err := x.Watch(x.ctx, metav1.ListOptions{})
		x.Expect(err).NotTo(HaveOccurred())
		defer w.Stop()
		start := time.Now()
		x.must(x.create(newQuota("a")))
		x.must(x.create(newQuota("b")))
		x.Expect(drain(w, 2)).To(Equal([]string{"a", "b"}))
		x.Expect(time.Since(start)).To(Equal(time.Second))
	})
}

func TestStoredLaterOutlivesTheCallersContext(t *testing.T) {
	onVirtualClock(t, func(x trial) {
		x.in.Add(faults.On(faults.Create, nil).Timeout().StoredAfter(time.Second))
		ctx, cancel := context.WithCancel(x.ctx)
		x.Expect(errorOf(x.Create(ctx, newQuota("a"), metav1.CreateOptions{}))).
			To(MatchError(apierrors.IsTimeout, "IsTimeout"))
		cancel()
		time.Sleep(time.Second - 1)
		x.Expect(x.list("")).To(BeEmpty())
		time.Sleep(2 * time.Nanosecond)
		x.Expect(x.list("")).To(HaveLen(1))
	})
}
