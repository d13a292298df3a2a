package keeper

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/seatrial-dev/seatrial/keeper/internal/record"
	"github.com/seatrial-dev/seatrial/keeper/retry"
	"github.com/seatrial-dev/seatrial/keeper/tracker"
)

func secretMetadata() *metav1.PartialObjectMetadata {
	secret := &metav1.PartialObjectMetadata{}
	secret.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("Secret"))
	return secret
}

// watchRecords tidies each record that appears, and returns a way to hear of
// them. A request that timed out can create a record at any later moment.
//
// The cache is its own, so that it holds only the metadata of the tracker's
// Secrets and needs no right outside their namespace.
func watchRecords(mgr manager.Manager, name string, t *tracker.Tracker, o tracker.Options, interval time.Duration) (func(handler.EventHandler) source.Source, error) {
	records, err := cache.New(mgr.GetConfig(), cache.Options{
		HTTPClient: mgr.GetHTTPClient(), Scheme: mgr.GetScheme(), Mapper: mgr.GetRESTMapper(),
		DefaultNamespaces:    map[string]cache.Config{o.Namespace: {}},
		DefaultLabelSelector: labels.Set{record.TrackerLabel: o.Name}.AsSelector(),
		SyncPeriod:           new(time.Duration(0)),
	})
	if err != nil {
		return nil, err
	}
	if err := mgr.Add(records); err != nil {
		return nil, err
	}
	appeared := func(h handler.EventHandler) source.Source {
		return source.Kind[client.Object](records, secretMetadata(), h, predicate.Funcs{
			// A relist shows a namesake as an update.
			UpdateFunc: func(e event.UpdateEvent) bool { return e.ObjectOld.GetUID() != e.ObjectNew.GetUID() },
			DeleteFunc: func(event.DeleteEvent) bool { return false },
		})
	}
	tidy := reconcile.Func(func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
		secret := secretMetadata()
		if err := records.Get(ctx, request.NamespacedName, secret); err != nil {
			return reconcile.Result{}, client.IgnoreNotFound(err)
		}
		if settled, err := t.Tidy(ctx, secret); settled || err != nil {
			return reconcile.Result{}, err
		}
		return reconcile.Result{RequeueAfter: interval}, nil
	})
	return appeared, builder.ControllerManagedBy(mgr).Named(name + "-records").
		WatchesRawSource(appeared(&handler.EnqueueRequestForObject{})).
		Complete(retry.Reconciler(tidy, retry.ReconcilerOptions{}))
}
