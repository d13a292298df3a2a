package matchers

import (
	"fmt"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// RequeueMatcher is the matcher of [Requeue].
type RequeueMatcher struct {
	base
	timed       bool
	least, most time.Duration
}

// Requeue matches a reconcile.Result that asks to be run again. Since Gomega
// itself fails on a non-nil error, Expect(r.Reconcile(ctx, req)).NotTo(Requeue())
// says that a reconcile is done.
func Requeue() *RequeueMatcher {
	m := new(RequeueMatcher)
	m.init("Requeue", m.describe, m.judge)
	return m
}

// After wants RequeueAfter to be exactly d.
func (m *RequeueMatcher) After(d time.Duration) *RequeueMatcher { return m.Between(d, d) }

// Between wants RequeueAfter to be from least to most, as for a delay with jitter.
func (m *RequeueMatcher) Between(least, most time.Duration) *RequeueMatcher {
	m.timed, m.least, m.most = true, least, most
	return m
}

func (m *RequeueMatcher) describe() string {
	switch {
	case !m.timed:
		return "requeue"
	case m.least == m.most:
		return fmt.Sprintf("requeue after %s", m.least)
	}
	return fmt.Sprintf("requeue after %s to %s", m.least, m.most)
}

func (m *RequeueMatcher) judge(actual any) (verdict, error) {
	if pointer, ok := actual.(*reconcile.Result); ok && pointer != nil {
		actual = *pointer
	}
	result, ok := actual.(reconcile.Result)
	switch {
	case !ok:
		return verdict{}, fmt.Errorf("got %T, want a reconcile.Result", actual)
	case m.timed && (m.least > m.most || m.most <= 0):
		return verdict{}, fmt.Errorf("no result can %s", m.describe())
	case result.RequeueAfter > 0:
		inRange := !m.timed || m.least <= result.RequeueAfter && result.RequeueAfter <= m.most
		return verdict{inRange, "the reconcile", fmt.Sprintf("it requeues after %s", result.RequeueAfter)}, nil
	case result.Requeue: //nolint:staticcheck // deprecated, and still obeyed
		return verdict{!m.timed, "the reconcile", "it requeues with backoff"}, nil
	}
	return verdict{false, "the reconcile", "it is done"}, nil
}
