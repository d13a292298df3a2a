package retry

import (
	"cmp"
	"context"
	"fmt"
	"hash/fnv"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

const defaultFallback = 10 * time.Minute

// ReconcilerOptions configure [Reconciler].
type ReconcilerOptions struct {
	// Fallback is the delay for retriable errors that set none (10 minutes).
	Fallback time.Duration
}

// Reconciler converts the retriable errors of r into error-free requeues after
// their delay plus 1 to 5% of jitter. Other results pass through.
func Reconciler[R comparable](r reconcile.TypedReconciler[R], o ReconcilerOptions) reconcile.TypedReconciler[R] {
	fallback := cmp.Or(max(o.Fallback, 0), defaultFallback)
	return reconcile.TypedFunc[R](func(ctx context.Context, request R) (reconcile.Result, error) {
		result, err := r.Reconcile(ctx, request)
		delay, retriable := Delay(err)
		if !retriable {
			return result, err
		}
		delay = cmp.Or(delay, fallback)
		result.RequeueAfter = sooner(result.RequeueAfter, delay+jitter(request, delay))
		log.FromContext(ctx).V(1).Info("Requeueing", "after", result.RequeueAfter, "reason", err.Error())
		return result, nil
	})
}

// jitter returns 1 to 5% of delay. It hashes the request and the time rather
// than drawing a random number, so that runs on a virtual clock repeat exactly.
func jitter[R comparable](request R, delay time.Duration) time.Duration {
	h := fnv.New64a()
	fmt.Fprint(h, time.Now().UnixNano(), request)
	return time.Duration(float64(delay) * (0.01 + 0.04*float64(h.Sum64()%1000)/1000))
}
