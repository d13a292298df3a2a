package keeper

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/metadata/metadatainformer"
	"sigs.k8s.io/controller-runtime/pkg/builder"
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

// watchRecords tidies each record that appears, and returns a way to hear of
// them. A request that timed out can create a record at any later moment.
//
// The informer is its own, so that it holds only the metadata of the tracker's
// Secrets and needs no right outside their namespace.
func watchRecords(mgr manager.Manager, name string, t *tracker.Tracker, o tracker.Options, interval time.Duration) (func(handler.EventHandler) source.Source, error) {
	secrets, err := metadata.NewForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient())
	if err != nil {
		return nil, err
	}
	records := metadatainformer.NewFilteredMetadataInformer(secrets, corev1.SchemeGroupVersion.WithResource("secrets"), o.Namespace, 0, nil,
		func(list *metav1.ListOptions) { list.LabelSelector = record.TrackerLabel + "=" + o.Name }).Informer()
	if err := mgr.Add(manager.RunnableFunc(func(ctx context.Context) error { records.RunWithContext(ctx); return nil })); err != nil {
		return nil, err
	}
	appeared := func(h handler.EventHandler) source.Source {
		return &source.Informer{Informer: records, Handler: h, Predicates: []predicate.Predicate{predicate.Funcs{
			// A relist shows a namesake as an update.
			UpdateFunc: func(e event.UpdateEvent) bool { return e.ObjectOld.GetUID() != e.ObjectNew.GetUID() },
			DeleteFunc: func(event.DeleteEvent) bool { return false },
		}}}
	}
	tidy := reconcile.Func(func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
		item, _, err := records.GetStore().GetByKey(request.String())
		secret, exists := item.(metav1.Object)
		if !exists {
			return reconcile.Result{}, err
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
