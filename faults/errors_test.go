package faults_test

import (
	"context"
	"errors"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilnet "k8s.io/apimachinery/pkg/util/net"

	"github.com/seatrial-dev/seatrial/faults"
)

func TestErrorsAnswerAsInProduction(t *testing.T) {
	create := faults.On(faults.Create, &quota{}).Times(1)
	onEveryAdapter(t, func(x trial) {
		for _, c := range []struct {
			rule faults.Rule
			is   func(error) bool
			text string
		}{
			{create.Conflict(), apierrors.IsConflict, `Operation cannot be fulfilled on resourcequotas "a"`},
			{create.AlreadyExists(), apierrors.IsAlreadyExists, `resourcequotas "a" already exists`},
			{create.NotFound(), apierrors.IsNotFound, `resourcequotas "a" not found`},
			{create.Timeout(), apierrors.IsTimeout, "unable to return a response in the time allotted"},
			{
				create.EtcdTimeout(), func(err error) bool {
					return apierrors.IsInternalError(err) && !apierrors.IsTimeout(err)
				}, "etcdserver: request timed out",
			},
			{create.ServerError(), apierrors.IsInternalError, "Internal error occurred"},
			{create.Throttled(0), apierrors.IsTooManyRequests, "has asked us to try again later (post resourcequotas)"},
			{
				create.Unavailable(), apierrors.IsServiceUnavailable,
				"currently unable to handle the request (post resourcequotas)",
			},
			{
				create.Forbidden(), apierrors.IsForbidden,
				`cannot create resource "resourcequotas" in API group "" in the namespace "default"`,
			},
			{create.QuotaExceeded(), apierrors.IsForbidden, "exceeded quota"},
			{create.WebhookDown(), apierrors.IsInternalError, "failed calling webhook"},
			{create.ConnectionReset(), utilnet.IsConnectionReset, `Post "`},
			{create.Error(apierrors.NewBadRequest("mine")), apierrors.IsBadRequest, "mine"},
		} {
			x.in.Add(c.rule)
			x.Expect(errorOf(x.create(newQuota("a")))).
				To(And(MatchError(c.is, "its kind"), MatchError(ContainSubstring(c.text))), c.rule.String())
			x.Expect(x.list("")).To(BeEmpty(), c.rule.String())
		}
	})
}

func TestDeadlineIsTheClientsOwn(t *testing.T) {
	onEveryAdapter(t, func(x trial) {
		rule := faults.On(faults.Create, nil).DeadlineExceeded()
		x.in.Add(rule)
		// On a loaded machine the deadline can pass before the call reaches a proxy.
		for wait := 100 * time.Millisecond; x.in.Fired(rule) == 0; wait *= 2 {
			ctx, cancel := context.WithTimeout(x.ctx, wait)
			_, err := x.Create(ctx, newQuota("a"), metav1.CreateOptions{})
			cancel()
			x.Expect(errors.Is(err, context.DeadlineExceeded) && utilnet.IsTimeout(err) && !apierrors.IsTimeout(err)).
				To(BeTrue(), "%v", err)
		}
	})
}

func TestThrottlingSuggestsADelay(t *testing.T) {
	onEveryAdapter(t, func(x trial) {
		x.in.Add(faults.On(faults.Create, nil).Times(1).Throttled(time.Millisecond))
		_, err := x.create(newQuota("a"))
		if calls := x.in.Calls(); len(calls) == 2 { // over HTTP, client-go has waited and tried again
			x.Expect(err).NotTo(HaveOccurred())
			err = calls[0].Err
		}
		seconds, _ := apierrors.SuggestsClientDelay(err)
		x.Expect(seconds).To(Equal(1))
	})
}

func TestLostReplies(t *testing.T) {
	onEveryAdapter(t, func(x trial) {
		once := faults.On(faults.Write, nil).Times(1)
		x.in.Add(once.Timeout().Stored(), once.ConnectionReset().Stored(),
			once.EtcdTimeout().Stored(), once.ServerError().Stored())
		x.Expect(errorOf(x.create(newQuota("a")))).To(MatchError(apierrors.IsTimeout, "IsTimeout"))
		x.Expect(errorOf(x.label("a", "patched", "yes"))).To(MatchError(utilnet.IsConnectionReset, "IsConnectionReset"))
		x.Expect(errorOf(x.apply("a", "applied", "yes"))).To(HaveOccurred())
		x.Expect(x.must(x.get("a")).Labels).To(Equal(map[string]string{"patched": "yes", "applied": "yes"}))
		x.Expect(x.delete("a")).NotTo(Succeed())
		x.Expect(x.list("")).To(BeEmpty())

		x.in.Add(once.Timeout().StoredAfter(time.Hour), once.Timeout().StoredAfter(time.Millisecond))
		x.Expect(errorOf(x.create(newQuota("much-later")))).To(HaveOccurred())
		x.Expect(errorOf(x.create(newQuota("soon")))).To(HaveOccurred())
		x.Eventually(x.list, patience).WithArguments("").Should(ConsistOf(HaveField("Name", "soon")))
	})
}

func TestCompetingWrite(t *testing.T) {
	onEveryAdapter(t, func(x trial) {
		q := x.must(x.create(newQuota("a", "by", "me")))
		x.in.Add(faults.On(faults.Update, q).Times(1).CompetingWrite())
		x.Expect(errorOf(x.update(q))).To(MatchError(apierrors.IsConflict, "IsConflict"))
		q = x.must(x.get("a"))
		x.Expect(q.Labels).To(Equal(map[string]string{"by": "me"}))
		x.must(x.update(q))

		x.in.Add(faults.On(faults.Patch, q).Times(1).CompetingPatch(`{"metadata":{"labels":{"rival":"yes"}}}`))
		x.Expect(x.must(x.label("a", "by", "patch")).Labels).To(Equal(map[string]string{"by": "patch", "rival": "yes"}))
	})
}

func TestStaleRead(t *testing.T) {
	onEveryAdapter(t, func(x trial) {
		x.in.Add(faults.On(faults.Get, &quota{}).Times(2).StaleRead(),
			faults.On(faults.List, &quota{}).Times(2).StaleRead())
		x.Expect(x.list("v=1")).To(BeEmpty())
		x.must(x.create(newQuota("a", "v", "1")))
		x.Expect(errorOf(x.get("a"))).To(MatchError(apierrors.IsNotFound, "IsNotFound"))
		x.Expect(x.list("v=1")).To(BeEmpty())
		x.Expect(x.list("")).To(HaveLen(1), "this list has no past")

		x.must(x.label("a", "v", "2"))
		x.Expect(x.must(x.get("a")).Labels).To(HaveKeyWithValue("v", "1"))
		x.Expect(x.list("")).To(ConsistOf(HaveField("Labels", HaveKeyWithValue("v", "1"))))
		x.Expect(x.must(x.get("a")).Labels).To(HaveKeyWithValue("v", "2"))
	})
}
