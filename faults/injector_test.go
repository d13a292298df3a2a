package faults_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/seatrial-dev/seatrial/faults"
	"github.com/seatrial-dev/seatrial/fixtures"
	"github.com/seatrial-dev/seatrial/fixtures/sample"
	"github.com/seatrial-dev/seatrial/internal/testutil/spy"
)

func failure(t *testing.T, body func(spy.T)) string {
	return strings.TrimSpace(spy.Run(t, body).Failure)
}

func TestRuleThatNeverFiredFailsTheTest(t *testing.T) {
	g := NewWithT(t)
	g.Expect(failure(t, func(inner spy.T) {
		in := faults.New(inner,
			faults.On(faults.Update, newQuota("a")).Subresource("status").Times(2).Conflict(),
			faults.On(faults.Create, nil).Nth(2).Timeout().Stored(),
			faults.On(faults.Delete, nil).Forbidden().Optional(),
		)
		g.Expect(in.Client(fake.NewClientBuilder().Build()).Create(t.Context(), newQuota("a"))).To(Succeed())
		in.Heal()
	})).To(Equal(`seatrial: fault rule never fired: conflict on update ResourceQuota default/a status, 2 times
  it selected no call; the nearest calls were:
    create ResourceQuota default/a
fault rule never fired: timeout-stored on create anything, at call 2
  calls that it selected: 1`))
}

func TestMalformedRuleFailsAtOnce(t *testing.T) {
	all := faults.On(faults.Any, nil)
	for want, rule := range map[string]faults.Rule{
		"fault rule is empty":                  {},
		"conflict happens only on write":       faults.On(faults.Get, nil).Conflict(),
		"timeout-stored happens only on write": faults.On(faults.List, nil).Timeout().Stored(),
		"gets forbidden is never stored":       all.Forbidden().Stored(),
		"Times takes a value above zero":       all.Times(0).Timeout(),
		"not between 0 and 1":                  all.Probability(50, 1).Timeout(),
		"nil pointer":                          faults.On(faults.Any, (*corev1.Pod)(nil)).Timeout(),
		"has no kind":                          faults.On(faults.Any, &unstructured.Unstructured{}).Timeout(),
		"not a JSON object":                    all.CompetingPatch("a: b"),
		"error is nil":                         all.Error(nil),
		"function is nil":                      all.Before(nil),
		"predicate is nil":                     all.Where(nil).Timeout(),
		"gate is nil":                          all.Hold(nil),
	} {
		NewWithT(t).Expect(failure(t, func(t spy.T) { faults.New(t, rule) })).To(ContainSubstring(want))
	}
}

func TestFailedCompetingWriteFailsTheTest(t *testing.T) {
	NewWithT(t).Expect(failure(t, func(inner spy.T) {
		in := faults.New(inner, faults.On(faults.Update, nil).CompetingPatch(`{"spec":7}`))
		_ = in.Client(fake.NewClientBuilder().WithObjects(newQuota("a")).Build()).Update(t.Context(), newQuota("a"))
	})).To(ContainSubstring("the competing write before update ResourceQuota default/a failed"))
}

func TestProbabilityFollowsItsSeed(t *testing.T) {
	pattern := func(seed uint64) (failed []int) {
		ctx := faults.New(t, faults.At("").Probability(0.25, seed).ServerError()).Context(t.Context())
		for i := range 1000 {
			if faults.Point(ctx, "op", "", func() error { return nil }) != nil {
				failed = append(failed, i)
			}
		}
		return failed
	}
	NewWithT(t).Expect(pattern(1)).To(And(Equal(pattern(1)), Not(Equal(pattern(2))),
		WithTransform(func(s []int) int { return len(s) }, BeNumerically("~", 250, 50))))
}

func TestHeldCallEndsWithItsContextOrTheTest(t *testing.T) {
	g := NewWithT(t)
	results := make(chan error)
	g.Expect(failure(t, func(inner spy.T) {
		first, second := faults.NewGate(), faults.NewGate()
		ctx := faults.New(inner, faults.At("first").Hold(first), faults.At("second").Hold(second)).Context(t.Context())
		cancelled, cancel := context.WithCancel(ctx)
		go func() { results <- faults.Point(cancelled, "first", "", func() error { return nil }) }()
		go func() { results <- faults.Point(ctx, "second", "", func() error { return nil }) }()
		<-first.Reached()
		<-second.Reached()
		cancel()
		g.Expect(<-results).To(MatchError(context.Canceled))
	})).To(BeEmpty())
	g.Expect(<-results).To(Succeed())
}

func TestHookCanRepeatItsOwnCall(t *testing.T) {
	in := faults.New(t)
	c := in.Client(fake.NewClientBuilder().Build())
	in.Add(faults.On(faults.Create, nil).Before(func(ctx context.Context, r faults.Request) {
		_ = c.Create(ctx, newQuota(r.Name))
	}))
	NewWithT(t).Expect(c.Create(t.Context(), newQuota("a"))).To(MatchError(apierrors.IsAlreadyExists, "IsAlreadyExists"))
}

func TestLostReplyLeavesTheCallersObjectsAlone(t *testing.T) {
	g := NewWithT(t)
	stored := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "web"}}
	c := faults.New(t, faults.On(faults.Write, nil).Timeout().Stored()).Client(fake.NewClientBuilder().Build())
	g.Expect(c.Create(t.Context(), stored)).NotTo(Succeed())
	g.Expect(stored.ResourceVersion).To(BeEmpty())

	scale := &autoscalingv1.Scale{Spec: autoscalingv1.ScaleSpec{Replicas: 3}}
	sent := scale.DeepCopy()
	g.Expect(c.SubResource("scale").Update(t.Context(), stored, client.WithSubResourceBody(scale))).NotTo(Succeed())
	g.Expect(scale).To(Equal(sent))
	g.Expect(c.SubResource("scale").Get(t.Context(), stored, scale)).To(Succeed())
	g.Expect(scale.Spec.Replicas).To(BeEquivalentTo(3))
}

// Service shares its name with a built-in kind, and has a plural that no rule of spelling gives.
type Service struct{ sample.Widget }

func TestCustomKindsAreToldApart(t *testing.T) {
	g := NewWithT(t)
	crd := sample.CRD()
	crd.Name, crd.Spec.Names.Plural = "offerings."+crd.Spec.Group, "offerings"
	crd.Spec.Names.Kind, crd.Spec.Names.ListKind, crd.Spec.Names.Singular = "Service", "ServiceList", "service"
	cluster := fixtures.New(t, fixtures.Options{Objects: []client.Object{crd}})
	in := faults.New(t, faults.On(faults.Get, &Service{}).Forbidden())
	overHTTP, err := client.New(in.Config(cluster.Config()), client.Options{})
	g.Expect(err).NotTo(HaveOccurred())

	for _, c := range []client.Client{overHTTP, in.Client(cluster.Client())} {
		for _, obj := range []client.Object{&unstructured.Unstructured{}, &metav1.PartialObjectMetadata{}} {
			key := client.ObjectKey{Namespace: namespace, Name: "a"}
			obj.GetObjectKind().SetGroupVersionKind(sample.GroupVersion.WithKind("Service"))
			g.Expect(c.Get(t.Context(), key, obj)).
				To(MatchError(ContainSubstring(`offerings.sample.seatrial.dev "a" is forbidden`)))
			obj.GetObjectKind().SetGroupVersionKind(schema.GroupVersionKind{Version: "v1", Kind: "Service"})
			g.Expect(c.Get(t.Context(), key, obj)).To(MatchError(apierrors.IsNotFound, "IsNotFound"))
		}
	}
}

func TestProxyWantsItsOwnToken(t *testing.T) {
	g := NewWithT(t)
	in := faults.New(t)
	config := rest.AnonymousClientConfig(in.Proxy(fixtures.New(t, fixtures.Options{}).Config()).Config)
	g.Expect(errorOf(configDoor(config).List(t.Context(), metav1.ListOptions{}))).
		To(MatchError(apierrors.IsUnauthorized, "IsUnauthorized"))
	g.Expect(in.Calls()).To(BeEmpty())
}

func TestWatchOnAClientThatCannot(t *testing.T) {
	c := faults.New(t).Client(client.NewDryRunClient(fake.NewClientBuilder().Build()))
	NewWithT(t).Expect(errorOf(c.Watch(t.Context(), &corev1.PodList{}))).To(MatchError(errors.ErrUnsupported))
}

func TestRecordsPrintAsText(t *testing.T) {
	in := faults.New(t)
	_ = faults.Point(in.Context(t.Context()), "op", "\x1b[2J", func() error { return errors.New("a secret value") })
	NewWithT(t).Expect(fmt.Sprint(in.Calls())).To(Equal(`[call op "\x1b[2J" [failed]]`))
}

func TestConcurrentCallsAreCountedExactly(t *testing.T) {
	in := faults.New(t, faults.On(faults.List, nil).Every(2).Times(50).Unavailable())
	c := in.Client(idleClient{fake.NewClientBuilder().Build()})
	results := make(chan error)
	for range 200 {
		go func() { results <- c.List(t.Context(), &corev1.PodList{}) }()
	}
	var errs []error
	for range 200 {
		errs = append(errs, <-results)
	}
	NewWithT(t).Expect([]int{
		len(slices.DeleteFunc(errs, func(err error) bool { return err == nil })), len(in.Injections()), len(in.Calls()),
	}).To(Equal([]int{50, 50, 200}))
}
