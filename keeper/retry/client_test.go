package retry_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	corev1apply "k8s.io/client-go/applyconfigurations/core/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/faults"
	"github.com/seatrial-dev/seatrial/fixtures/sample"
	"github.com/seatrial-dev/seatrial/internal/kube/versions"
	"github.com/seatrial-dev/seatrial/keeper/internal/testbed"
	"github.com/seatrial-dev/seatrial/keeper/retry"
)

func onVirtualClock(t *testing.T, test func(*testbed.Bed, *retry.Client)) {
	synctest.Test(t, func(t *testing.T) {
		b := testbed.New(t)
		test(b, retry.New(b.Client, retry.Options{}))
	})
}

func retriable(err error) bool {
	_, ok := retry.Delay(err)
	return ok
}

func TestConflictsAt0And1And61Seconds(t *testing.T) {
	onVirtualClock(t, func(b *testbed.Bed, c *retry.Client) {
		cm, other := testbed.Create(b, testbed.ConfigMap("a")), testbed.Create(b, testbed.ConfigMap("b"))
		b.Faults.Add(faults.On(faults.Update, nil).Conflict())
		first := c.Update(b.Ctx, cm)
		delay, _ := retry.Delay(first)
		b.Expect(delay).To(Equal(time.Second))
		b.Expect(apierrors.IsConflict(first)).To(BeTrue())

		time.Sleep(time.Second)
		b.Expect(retriable(c.Update(b.Ctx, other))).To(BeTrue(), "another object, whose conflict prunes")
		second := c.Update(b.Ctx, cm)
		b.Expect(retriable(second)).To(BeFalse())
		b.Expect(first).To(MatchError(second.Error()))

		time.Sleep(time.Minute)
		b.Expect(retriable(c.Update(b.Ctx, cm))).To(BeTrue())
	})
}

func TestObjectsWithoutUIDHaveWindowsOfTheirOwn(t *testing.T) {
	onVirtualClock(t, func(b *testbed.Bed, c *retry.Client) {
		b.Faults.Add(faults.On(faults.Write, nil).Conflict())
		elsewhere := testbed.ConfigMap("a")
		elsewhere.Namespace = testbed.Home
		objects := []client.Object{
			testbed.ConfigMap("a"), testbed.ConfigMap("b"), elsewhere, &corev1.Secret{ObjectMeta: testbed.Named("a")},
		}
		for _, want := range []bool{true, false} {
			for _, obj := range objects {
				b.Expect(retriable(c.Create(b.Ctx, obj))).To(Equal(want), "%T %s", obj, client.ObjectKeyFromObject(obj))
			}
		}
	})
}

func TestWhichCallsQualify(t *testing.T) {
	onVirtualClock(t, func(b *testbed.Bed, c *retry.Client) {
		ctx, n := b.Ctx, 0
		w := func() *sample.Widget { n++; return sample.NewWidget("default", fmt.Sprint("w", n)) }
		b.Faults.Add(faults.On(faults.Any, nil).
			Error(apierrors.NewConflict(corev1.Resource("any"), "", errors.New("lost"))))
		for i, err := range []error{
			c.Create(ctx, w()), c.Update(ctx, w()), c.Patch(ctx, w(), client.Merge), c.Delete(ctx, w()),
			c.Apply(ctx, corev1apply.ConfigMap("a", "default")),
			c.Status().Update(ctx, w()), c.Status().Patch(ctx, w(), client.Merge),
			c.SubResource("eviction").Create(ctx, w(), w()),
		} {
			b.Expect(retriable(err)).To(BeTrue(), "write %d: %v", i, err)
		}
		if versions.HasSubResourceApply() {
			err := versions.ApplySubResource(ctx, c.Status(),
				corev1apply.Pod("a", "default"), versions.SubResourceApplyOptions{})
			b.Expect(retriable(err)).To(BeTrue(), "applying a status: %v", err)
		}
		for i, err := range []error{
			c.Get(ctx, client.ObjectKeyFromObject(w()), w()), c.List(ctx, &sample.WidgetList{}),
			c.SubResource("scale").Get(ctx, w(), w()), c.DeleteAllOf(ctx, w()),
		} {
			b.Expect(apierrors.IsConflict(err) && !retriable(err)).To(BeTrue(), "call %d: %v", i, err)
		}
	})
}

func TestFieldManagerConflictIsOrdinary(t *testing.T) {
	onVirtualClock(t, func(b *testbed.Bed, c *retry.Client) {
		apply := func(c client.Client, manager string) error {
			return c.Apply(b.Ctx, corev1apply.ConfigMap("a", "default").WithData(map[string]string{"k": manager}),
				client.FieldOwner(manager))
		}
		b.Faults.Add(faults.On(faults.Apply, nil).Nth(1).Before(func(context.Context, faults.Request) {
			b.Must(apply(b.Admin, "theirs"))
		}))
		err := apply(c, "ours")
		b.Expect(apierrors.IsConflict(err)).To(BeTrue())
		b.Expect(retriable(err)).To(BeFalse())
	})
}

func TestAWriteInDoubtIsNotResent(t *testing.T) {
	creates := faults.On(faults.Create, nil).Nth(1)
	for _, rule := range []faults.Rule{
		creates.Timeout(), creates.EtcdTimeout(), creates.DeadlineExceeded(),
		creates.ConnectionReset(), creates.ServerError(),
	} {
		onVirtualClock(t, func(b *testbed.Bed, c *retry.Client) {
			b.Faults.Add(rule.Stored())
			cm := testbed.ConfigMap("")
			cm.GenerateName = "a-"
			b.Expect(c.Create(b.Ctx, cm)).NotTo(Succeed(), "%v", rule)
			b.Expect(b.Faults.Calls()).To(HaveLen(1))
		})
	}
}

func TestResendsInPlace(t *testing.T) {
	create := func(b *testbed.Bed, c *retry.Client) error { return c.Create(b.Ctx, testbed.ConfigMap("a")) }
	list := func(b *testbed.Bed, c *retry.Client) error {
		return c.GetAPIReader().List(b.Ctx, &corev1.ConfigMapList{})
	}
	every := faults.On(faults.Any, nil)
	for _, test := range []struct {
		rule     faults.Rule
		call     func(*testbed.Bed, *retry.Client) error
		succeeds bool
		waits    time.Duration // on the virtual clock
	}{
		{every.Times(2).Throttled(0), create, true, 300 * time.Millisecond},
		{every.Times(2).Throttled(3 * time.Second), create, true, 6 * time.Second},
		{every.Throttled(time.Hour), create, false, 0},
		{every.Times(1).EtcdTimeout(), list, true, 100 * time.Millisecond},
		{every.Times(1).ConnectionReset(), list, true, 100 * time.Millisecond},
		{every.ServerError(), list, false, 1500 * time.Millisecond},
		{every.Forbidden(), list, false, 0},
	} {
		onVirtualClock(t, func(b *testbed.Bed, c *retry.Client) {
			b.Faults.Add(test.rule)
			start := time.Now()
			b.Expect(test.call(b, c) == nil).To(Equal(test.succeeds), "%v", test.rule)
			b.Expect(time.Since(start)).To(Equal(test.waits), "%v", test.rule)
		})
	}
}

func TestBackoffIsCappedAndCancellable(t *testing.T) {
	onVirtualClock(t, func(b *testbed.Bed, _ *retry.Client) {
		b.Faults.Add(faults.On(faults.List, nil).ServerError())
		c := retry.New(b.Client, retry.Options{Attempts: 1000, Backoff: time.Second, MaxBackoff: 2 * time.Second})
		ctx, cancel := context.WithTimeout(b.Ctx, 10*time.Second)
		defer cancel()
		b.Expect(c.List(ctx, &corev1.ConfigMapList{})).To(MatchError(context.DeadlineExceeded))
		b.Expect(b.Faults.Calls()).To(HaveLen(6)) // at 0, 1, 3, 5, 7 and 9 seconds
	})
}

func TestMutateEditsAFreshCopyAfterAConflict(t *testing.T) {
	onVirtualClock(t, func(b *testbed.Bed, c *retry.Client) {
		w := testbed.Create(b, sample.NewWidget("default", "w"))
		b.Faults.Add(faults.On(faults.Update, w).Nth(1).CompetingPatch(`{"spec":{"size":5}}`))
		b.Must(retry.Mutate(b.Ctx, c, w, func(w *sample.Widget) error { w.Spec.Size++; return nil },
			retry.MutateOptions{}))
		b.Expect(w.Spec.Size).To(BeEquivalentTo(6))

		ready := func() {
			b.Must(retry.Mutate(b.Ctx, b.Client, sample.NewWidget("default", "w"),
				func(w *sample.Widget) error { w.Status.Phase = "Ready"; return nil }, retry.MutateOptions{Status: true}))
		}
		ready()
		b.Expect(testbed.Live(b, w).Status.Phase).To(Equal("Ready"))
		b.Expect(b.Calls(faults.Write, ready)).To(BeEmpty())
	})
}

func TestMutateStopsAtARecreatedNamesake(t *testing.T) {
	onVirtualClock(t, func(b *testbed.Bed, c *retry.Client) {
		cm := testbed.Create(b, testbed.ConfigMap("a", "k", "old"))
		b.Faults.Add(faults.On(faults.Update, cm).Nth(1).Before(func(context.Context, faults.Request) {
			b.Must(b.Admin.Delete(b.Ctx, testbed.ConfigMap("a")))
			testbed.Create(b, testbed.ConfigMap("a", "k", "theirs"))
		}))
		err := retry.Mutate(b.Ctx, c, cm, func(cm *corev1.ConfigMap) error { cm.Data["k"] = "ours"; return nil },
			retry.MutateOptions{})
		b.Expect(err).To(MatchError(retry.ErrRecreated))
		b.Expect(testbed.Live(b, cm).Data["k"]).To(Equal("theirs"))
		b.Expect(cm.Data["k"]).To(Equal("old"))
	})
}

func TestDiscovery(t *testing.T) {
	b := testbed.New(t)
	b.Expect(retry.New(b.Client, retry.Options{}).Discovery()).Error().To(MatchError(ContainSubstring("Options.Config")))
	httpClient, err := rest.HTTPClientFor(b.Cluster.Config())
	b.Must(err)
	discovery, err := retry.New(b.Client, retry.Options{Config: b.Cluster.Config(), HTTPClient: httpClient}).Discovery()
	b.Must(err)
	b.Expect(discovery.ServerResourcesForGroupVersion(sample.GroupVersion.String())).
		To(HaveField("APIResources", ContainElement(HaveField("Kind", "Widget"))))
}
