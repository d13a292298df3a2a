package search

import (
	"errors"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"

	"github.com/seatrial-dev/seatrial/internal/engine/trace"
)

// inspect looks at a fault-free run for signs that it tested
// nothing, or less than its author thinks.
func (x *Explorer) inspect(run *trace.Run, passed bool) error {
	for _, rest := range run.Rests {
		if rest.Disturbed {
			continue
		}
		for _, p := range rest.Failing {
			if advice := misconfiguration(p.Err, rest.Final); advice != "" &&
				!slices.Contains(run.ExpectedErrors, p.Request) {
				return fmt.Errorf("after step %d, %s keeps failing to reconcile %s: %w; %s",
					rest.Steps, p.Controller, p.Request, p.Err, advice)
			}
		}
		for key, obj := range rest.Objects {
			if rest.Final && obj.GetDeletionTimestamp() != nil &&
				len(obj.GetFinalizers()) > 0 && x.summary.Runs() == 0 && passed {
				x.summary.note(fmt.Sprintf("the run ends with %s terminating on %q, "+
					"which finalizes leaves alone unless a tested controller added it", key, obj.GetFinalizers()))
			}
		}
		key, ok := unready(rest)
		ok = ok && x.summary.Runs() == 0 // a later run may only have another name for it
		if ok && !x.SkipWorkloadAdvice {
			x.summary.note("the run rests with " + key.String() +
				" never ready, so code that waits for it is not reached; set Cluster.Workloads to run it")
		} else if ok {
			x.summary.note("the run rests with " + key.String() + " never ready")
		}
	}
	if x.acts || !passed {
		return nil
	}
	if !x.traits.Exact && !slices.ContainsFunc(run.History, func(e *trace.Entry) bool {
		return e.Hooked || e.Role == trace.Controller && (len(e.Changes) > 0 || e.Pass != nil)
	}) && len(run.Rests[len(run.Rests)-1].Outside) == 0 {
		return errors.New("nothing was checked: the controller changed nothing. If it is only slow to act, " +
			"raise --horizon (Horizon in a Go scenario)")
	}
	return checkedNothing(run)
}

// misconfiguration returns advice if err says that the scenario lacks something.
func misconfiguration(err error, final bool) string {
	for cause := err; cause != nil; cause = errors.Unwrap(cause) {
		if runtime.IsNotRegisteredError(cause) {
			return "add the type to the cluster's Scheme"
		}
	}
	if meta.IsNoMatchError(err) && final {
		return "add the kind's CRD to the cluster's CRDs"
	}
	return ""
}

func checkedNothing(run *trace.Run) error {
	var failure error
	for _, e := range run.History {
		switch {
		case e.Role != trace.Controller:
		case len(e.Changes) > 0 || e.Pass == nil || e.Verb == trace.VerbReturn && e.Pass.Err == nil:
			return nil
		case e.Verb == trace.VerbReturn && slices.Contains(run.ExpectedErrors, e.Pass.Request):
			return nil
		case e.Verb == trace.VerbReturn:
			failure = e.Pass.Err
		}
	}
	if failure != nil {
		return fmt.Errorf("nothing was checked: no reconcile succeeded or wrote anything, and the last failed with: %w",
			failure)
	}
	return errors.New("nothing was checked: no controller reconciled anything. Is one registered, " +
		"and does it watch a kind that the steps write?")
}

// unready returns the first workload that a rest holds with fewer ready Pods than it wants.
func unready(rest *trace.Rest) (trace.Key, bool) {
	var keys []trace.Key
	for key, obj := range rest.Objects {
		var waiting bool
		switch o := obj.(type) {
		case *appsv1.Deployment:
			waiting = o.Status.ReadyReplicas < ptr.Deref(o.Spec.Replicas, 1)
		case *appsv1.StatefulSet:
			waiting = o.Status.ReadyReplicas < ptr.Deref(o.Spec.Replicas, 1)
		case *corev1.Pod:
			waiting = o.Status.Phase == corev1.PodPending
		}
		if waiting {
			keys = append(keys, key)
		}
	}
	if len(keys) == 0 {
		return trace.Key{}, false
	}
	return slices.MinFunc(keys, trace.Key.Compare), true
}
