package keeper

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/seatrial-dev/seatrial/keeper/claimer"
	"github.com/seatrial-dev/seatrial/keeper/internal/object"
	"github.com/seatrial-dev/seatrial/keeper/poller"
	"github.com/seatrial-dev/seatrial/keeper/retry"
	"github.com/seatrial-dev/seatrial/keeper/tracker"
)

// Options describe a controller for owners of type T. Name, Declare and
// Tracker.Namespace are required.
type Options[T client.Object] struct {
	// Name is a DNS label that names the controller, its events and its metrics.
	// Unless Tracker.Name is set, it also names its records, its field manager and its
	// finalizer, keeper.seatrial.dev/NAME.
	Name string
	// Owner gives the kind when T is *unstructured.Unstructured.
	Owner T
	// Declare says what the owner should have. It is given a copy of the owner, and
	// is not called for one that is terminating. If it fails, nothing is dispatched
	// or collected. See [Waiting] for a failure that is only a matter of time.
	Declare func(ctx context.Context, owner T, children *Children) error
	// Finalize, if set, cleans up what a terminating owner has outside the cluster.
	// It is called until it succeeds, before the keeper deletes any child. If orphaned
	// is true, the user has asked for what the owner has to be kept.
	Finalize func(ctx context.Context, owner T, orphaned bool) error
	// Report, if set, edits the owner's status, which is written if it changed. It
	// may be called twice in one reconcile.
	Report func(owner T, state State)
	// Scope, if set, gives an owner's version, policies and identity.
	Scope func(owner T) tracker.Scope

	// Watch lists the kinds that are read from the manager's cache, and whose changes
	// wake the owner at once: those of its children, and of what Declare reads.
	Watch []client.Object
	// NameLabel, if set, is a label by which an orphan of a watched kind names the
	// owner that may claim it.
	NameLabel string
	// Interval is how often children that are not ready, or not yet gone, are
	// looked at again (10 seconds).
	Interval time.Duration
	// Resync is how often an owner is reconciled if a child of it, or something that
	// Declare read, is not watched, such as one in another cluster (10 minutes).
	Resync time.Duration

	// IgnoreOrphaning sets Tracker.IgnoreOrphaning.
	IgnoreOrphaning bool

	// Setup supplies Tracker.Cache.
	Tracker tracker.Options
	// Collect.Grace defaults to a minute here, and a negative one is none. The keeper sets Collect.Unready and
	// Collect.SkipForbidden itself.
	Collect    tracker.CollectOptions
	Poller     poller.Options
	Retry      retry.Options
	Controller controller.Options
}

// Setup adds the controller to the manager.
func Setup[T client.Object](mgr manager.Manager, o Options[T]) error {
	_, err := setup(mgr, o)
	return err
}

func setup[T client.Object](mgr manager.Manager, o Options[T]) (*reconciler[T], error) {
	cache, err := newCache(mgr, cmp.Or(o.Tracker.Name, o.Name), o.Tracker.Namespace, o.Watch)
	if err != nil {
		return nil, fmt.Errorf("keeper %s: %w", o.Name, err)
	}
	o.Tracker.Cache = cache
	r, err := newReconciler(retry.ForCluster(mgr, o.Name, o.Retry), o)
	if err != nil {
		return nil, err
	}
	r.cache = cache
	byMarks, err := r.tracker.Handler(r.Owner)
	if err != nil {
		return nil, err
	}
	byReference, err := claimer.Handler(mgr.GetClient(), r.Owner, o.NameLabel)
	if err != nil {
		return nil, err
	}
	b := builder.ControllerManagedBy(mgr).Named(o.Name).WithOptions(o.Controller).For(r.Owner)
	for _, blank := range o.Watch {
		kind, _ := mgr.GetClient().GroupVersionKindFor(blank) // newReconciler has checked it
		for _, h := range []handler.EventHandler{byMarks, byReference, r.reads.handler(kind.GroupKind())} {
			b = b.Watches(blank, h, builder.WithPredicates(notARecord))
		}
	}
	if err := mgr.Add(manager.RunnableFunc(cache.run)); err != nil {
		return nil, err
	}
	return r, b.WatchesRawSource(cache.recordEvents(byMarks)).Complete(r.retrying())
}

// NewReconciler returns the reconciler that Setup would run, for a controller
// that you build yourself. It reads no child from a cache. Watching the kinds in
// Options.Watch, and calling Tracker.Tidy, are up to you.
func NewReconciler[T client.Object](c client.Client, o Options[T]) (reconcile.Reconciler, error) {
	if c == nil {
		return nil, errors.New("keeper: the client is nil")
	}
	retrying, ok := c.(*retry.Client)
	if !ok {
		retrying = retry.New(c, o.Retry)
	}
	r, err := newReconciler(retrying, o)
	if err != nil {
		return nil, err
	}
	return r.retrying(), nil
}

func newReconciler[T client.Object](c *retry.Client, o Options[T]) (*reconciler[T], error) {
	if o.Name == "" || o.Declare == nil {
		return nil, errors.New("keeper: Name and Declare are required")
	}
	if object.IsNil(o.Owner) {
		if reflect.TypeFor[T]().Kind() != reflect.Pointer {
			return nil, errors.New("keeper: Owner is required when T is not a pointer")
		}
		o.Owner = reflect.New(reflect.TypeFor[T]().Elem()).Interface().(T)
	}
	o.Tracker.Name = cmp.Or(o.Tracker.Name, o.Name)
	o.Interval = cmp.Or(max(o.Interval, 0), 10*time.Second)
	o.Collect.Grace = cmp.Or(o.Collect.Grace, time.Minute)
	o.Resync = cmp.Or(max(o.Resync, 0), 10*time.Minute)
	o.Tracker.IgnoreOrphaning = o.Tracker.IgnoreOrphaning || o.IgnoreOrphaning
	o.Tracker.OnChange = journalling(o.Tracker.OnChange)
	o.Collect.SkipForbidden = true
	r := &reconciler[T]{Options: o, client: c, watched: map[schema.GroupKind]bool{}}
	_, ownerErr := c.GroupVersionKindFor(o.Owner)
	_, pollerErr := poller.New(c, o.Poller)
	var trackerErr error
	r.tracker, trackerErr = tracker.New(c, o.Tracker)
	errs := []error{ownerErr, pollerErr, trackerErr, registerMetrics()}
	for _, obj := range o.Watch {
		kind, err := c.GroupVersionKindFor(obj)
		r.watched[kind.GroupKind()], errs = true, append(errs, err)
	}
	if err := errors.Join(errs...); err != nil {
		return nil, fmt.Errorf("keeper %s: %w", o.Name, err)
	}
	return r, nil
}
