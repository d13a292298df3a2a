package keeper

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/seatrial-dev/seatrial/internal/kube/marks"
	"github.com/seatrial-dev/seatrial/keeper/internal/object"
	"github.com/seatrial-dev/seatrial/keeper/poller"
	"github.com/seatrial-dev/seatrial/keeper/retry"
	"github.com/seatrial-dev/seatrial/keeper/syncer"
	"github.com/seatrial-dev/seatrial/keeper/tracker"
)

type reconciler[T client.Object] struct {
	Options[T]
	client    *retry.Client
	tracker   *tracker.Tracker
	witnesses *witnesses
	finalizer string
	watched   map[schema.GroupKind]bool
}

func (r *reconciler[T]) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	owner := object.Blank(r.Owner)
	if err := r.client.Get(ctx, request.NamespacedName, owner); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	if !controllerutil.ContainsFinalizer(owner, r.finalizer) {
		if object.Terminating(owner) {
			return reconcile.Result{}, nil
		}
		var err error
		if owner, err = r.editFinalizers(ctx, owner, controllerutil.AddFinalizer); err != nil {
			return reconcile.Result{}, client.IgnoreNotFound(err)
		}
	}
	var scope tracker.Scope
	if r.Scope != nil {
		scope = r.Scope(object.Copy(owner))
	}
	children := &Children{client: r.client, owner: owner}
	state := State{Status: poller.Unknown, Generation: owner.GetGeneration()}
	var done bool
	state.Err = r.tracker.For(owner, scope).Batch(ctx, func(set *tracker.Set) (err error) {
		children.set = set
		done, err = r.converge(ctx, owner, children, &state)
		return err
	})
	if done && object.Terminating(owner) {
		_, err := r.editFinalizers(ctx, owner, controllerutil.RemoveFinalizer)
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	if err := errors.Join(state.Err, r.report(ctx, owner, state)); err != nil {
		return reconcile.Result{}, err
	}
	switch {
	case state.Status != poller.Current:
		return reconcile.Result{RequeueAfter: r.Interval}, nil
	case slices.ContainsFunc(children.seen, func(child tracker.Result) bool { return r.unwatched(owner, child) }):
		return reconcile.Result{RequeueAfter: r.Resync}, nil
	}
	return reconcile.Result{}, nil
}

// converge fills in the state, and reports whether collection is done.
func (r *reconciler[T]) converge(ctx context.Context, owner T, children *Children, state *State) (done bool, err error) {
	if object.Terminating(owner) {
		state.Status = poller.Terminating
		return r.finalize(ctx, owner, children.set, state)
	}
	if err := r.deploy(ctx, owner, children); err != nil {
		return false, r.quietIfStale(ctx, owner, err)
	}
	progress, err := children.set.Collect(ctx, r.Collect)
	if state.Awaited = progress.Awaited; err != nil {
		return progress.Done, r.quietIfStale(ctx, owner, err)
	}
	if state.Children, err = children.readiness(ctx, r.Poller); err != nil {
		return progress.Done, err
	}
	if state.Status = poller.Aggregate(state.Children, poller.Current); state.Status == poller.Current && !progress.Done {
		state.Status = poller.InProgress
	}
	return progress.Done, nil
}

// finalize collects the children of a terminating owner, or releases them if it
// was deleted with the Orphan policy.
func (r *reconciler[T]) finalize(ctx context.Context, owner T, set *tracker.Set, state *State) (done bool, err error) {
	witness, err := r.witnesses.find(ctx, owner)
	if err != nil {
		return false, err
	}
	o := r.Collect
	o.Release = o.Release || witness != nil && len(witness.GetOwnerReferences()) == 0
	progress, err := set.Collect(ctx, o)
	if state.Awaited = progress.Awaited; !progress.Done {
		return false, err
	}
	err = r.witnesses.dismiss(ctx, witness)
	return err == nil, err
}

func (r *reconciler[T]) deploy(ctx context.Context, owner T, children *Children) error {
	if err := r.witnesses.place(ctx, owner); err != nil {
		return err
	}
	if err := r.Declare(ctx, object.Copy(owner), children); err != nil {
		return err
	}
	results, err := children.set.Dispatch(ctx, children.manifests, tracker.DispatchOptions{Complete: true, Repair: true, Creator: r.Name})
	children.seen = append(children.seen, results...)
	return err
}

// quietIfStale makes a stale owner retriable when the cache is merely behind.
// Otherwise a version name has been reused, which its author must hear of.
func (r *reconciler[T]) quietIfStale(ctx context.Context, owner T, err error) error {
	if !errors.Is(err, tracker.ErrStaleOwner) {
		return err
	}
	if live, readErr := object.Get(ctx, r.client, nil, owner); readErr == nil && live.GetResourceVersion() == owner.GetResourceVersion() {
		return err
	}
	return retry.After(r.Interval, err)
}

func (r *reconciler[T]) editFinalizers(ctx context.Context, owner T, edit func(client.Object, string) bool) (T, error) {
	owner, err := object.Edit(ctx, r.client, owner, func(owner T) { edit(owner, r.finalizer) })
	if err != nil {
		return owner, fmt.Errorf("edit finalizer %s: %w", r.finalizer, err)
	}
	return owner, nil
}

func (r *reconciler[T]) report(ctx context.Context, owner T, state State) error {
	if _, passing := retry.Delay(state.Err); r.Report == nil || passing && !errors.Is(state.Err, tracker.ErrWaiting) {
		return nil
	}
	if errors.Is(state.Err, tracker.ErrWaiting) {
		state.Status = poller.InProgress
	}
	edited := object.Copy(owner)
	if r.Report(edited, state); equality.Semantic.DeepEqual(owner, edited) {
		return nil
	}
	// The cache often lags behind our last report, which would make this one conflict.
	_, err := syncer.Syncer[T]{Client: uncached{r.client}, Object: owner, Mode: syncer.PatchIfPresent, Mutate: func(latest T) error {
		if latest.GetUID() != owner.GetUID() || latest.GetGeneration() != owner.GetGeneration() {
			return syncer.ErrIgnore // the change has a reconcile of its own coming
		}
		r.Report(latest, state)
		return nil
	}}.Sync(ctx)
	return err
}

type uncached struct{ *retry.Client }

func (c uncached) Get(ctx context.Context, key client.ObjectKey, obj client.Object, opts ...client.GetOption) error {
	return c.GetAPIReader().Get(ctx, key, obj, opts...)
}

// unwatched reports whether a child could change without waking its owner. A
// read-only child bears no sign of the owner.
func (r *reconciler[T]) unwatched(owner T, child tracker.Result) bool {
	held, _ := marks.Read(child.Object)
	linked := held.Index(marks.Holder{Tracker: r.Tracker.Name, UID: owner.GetUID()}) >= 0 || metav1.IsControlledBy(child.Object, owner)
	return !linked || child.Ref.Cluster != "" || !r.watched[schema.GroupKind{Group: child.Ref.Group, Kind: child.Ref.Kind}]
}
