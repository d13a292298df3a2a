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
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/seatrial-dev/seatrial/internal/kube/marks"
	"github.com/seatrial-dev/seatrial/keeper/claimer"
	"github.com/seatrial-dev/seatrial/keeper/internal/object"
	"github.com/seatrial-dev/seatrial/keeper/poller"
	"github.com/seatrial-dev/seatrial/keeper/retry"
	"github.com/seatrial-dev/seatrial/keeper/tracker"
)

// Options describe a controller for owners of type T. Name, Declare and
// Tracker.Namespace are required.
type Options[T client.Object] struct {
	// Name is a DNS label that names the controller, its events and, unless
	// Tracker.Name is set, its records and its finalizer, keeper.seatrial.dev/NAME.
	Name string
	// Owner gives the kind when T is *unstructured.Unstructured.
	Owner T
	// Declare says what the owner should have. It is given a copy of the owner, and
	// is not called for one that is terminating. If it fails, nothing is dispatched
	// or collected.
	Declare func(ctx context.Context, owner T, children *Children) error
	// Report, if set, edits the owner's status, which is written if it changed. It
	// may be called twice in one reconcile.
	Report func(owner T, state State)
	// Scope, if set, gives an owner's version, policies and identity.
	Scope func(owner T) tracker.Scope

	// Watch lists the kinds of children whose changes wake the owner at once.
	Watch []client.Object
	// NameLabel, if set, is a label by which an orphan of a watched kind names the
	// owner that may claim it.
	NameLabel string
	// Interval is how often children that are not ready, or not yet gone, are
	// looked at again (10 seconds).
	Interval time.Duration
	// Resync is how often an owner is reconciled if a child of it is not watched,
	// such as one in another cluster (10 minutes).
	Resync time.Duration

	// IgnoreOrphaning does without the ControllerRevision beside each owner that
	// shows whether it was deleted with the Orphan policy. Tracked children may
	// then be deleted whatever the policy.
	IgnoreOrphaning bool

	Tracker tracker.Options
	// Collect.Grace defaults to a minute here. A negative one is none.
	Collect    tracker.CollectOptions
	Poller     poller.Options
	Retry      retry.Options
	Controller controller.Options
}

// Setup adds the controller to the manager, and a small one that removes records
// which have outlived their owner and hold nothing.
func Setup[T client.Object](mgr manager.Manager, o Options[T]) error {
	r, err := newReconciler(retry.ForCluster(mgr, o.Name, o.Retry), o)
	if err != nil {
		return err
	}
	byMarks, err := r.tracker.Handler(r.Owner)
	if err != nil {
		return err
	}
	byReference, err := claimer.Handler(mgr.GetClient(), r.Owner, o.NameLabel)
	if err != nil {
		return err
	}
	b := r.witnesses.watch(builder.ControllerManagedBy(mgr).Named(o.Name).WithOptions(o.Controller).For(r.Owner))
	for _, kind := range o.Watch {
		b = b.Watches(kind, byMarks).Watches(kind, byReference)
	}
	records, err := watchRecords(mgr, o.Name, r.tracker, r.Tracker, r.Interval)
	if err != nil {
		return err
	}
	return b.WatchesRawSource(records(byMarks)).Complete(retry.Reconciler[reconcile.Request](r, retry.ReconcilerOptions{}))
}

// NewReconciler returns the reconciler that Setup would run, for a controller
// that you build yourself. Watching the kinds in Options.Watch, and calling
// Tracker.Tidy, are then up to you.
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
	return retry.Reconciler[reconcile.Request](r, retry.ReconcilerOptions{}), nil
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
	r := &reconciler[T]{Options: o, client: c, finalizer: marks.Prefix + o.Tracker.Name, watched: map[schema.GroupKind]bool{}}
	if !o.IgnoreOrphaning {
		r.witnesses = &witnesses{client: c, tracker: o.Tracker}
	}
	_, ownerErr := c.GroupVersionKindFor(o.Owner)
	_, pollerErr := poller.New(c, o.Poller)
	var trackerErr error
	r.tracker, trackerErr = tracker.New(c, o.Tracker)
	errs := []error{ownerErr, pollerErr, trackerErr}
	for _, obj := range o.Watch {
		kind, err := c.GroupVersionKindFor(obj)
		r.watched[kind.GroupKind()], errs = true, append(errs, err)
	}
	if err := errors.Join(errs...); err != nil {
		return nil, fmt.Errorf("keeper %s: %w", o.Name, err)
	}
	return r, nil
}
