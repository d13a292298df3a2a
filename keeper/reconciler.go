package keeper

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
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

// PausedAnnotation has the keeper leave an owner's children alone, if it is
// set to "true" on that owner. The owner can still be deleted.
const PausedAnnotation = marks.PausedKey

type reconciler[T client.Object] struct {
	Options[T]
	client  *retry.Client
	tracker *tracker.Tracker
	cache   *cache // nil without a manager
	watched map[schema.GroupKind]bool
	reads   reads
	notes   sync.Map // of client.ObjectKey to *notes
}

// notes are what is kept of an owner between its reconciles, which never overlap.
type notes struct {
	reason  string // as counted in the metrics
	failure string // as last told in an event
	looks   map[tracker.Ref]look
}

func (r *reconciler[T]) retrying() reconcile.Reconciler {
	return retry.Reconciler[reconcile.Request](r, retry.ReconcilerOptions{Fallback: r.Interval})
}

func (r *reconciler[T]) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	key, owner := request.NamespacedName, object.Blank(r.Owner)
	ctx, journal := withJournal(ctx, r.Name)
	if err := r.client.Get(ctx, key, owner); apierrors.IsNotFound(err) {
		r.forget(key)
		return reconcile.Result{}, r.tidy(ctx, key, nil)
	} else if err != nil {
		return reconcile.Result{}, err
	}
	p := &pass[T]{reconciler: r, owner: owner, state: State{Status: poller.Unknown, Generation: owner.GetGeneration()}}
	p.resumed = p.has(r.finalizer())
	if object.Terminating(owner) && !p.resumed && !p.has(r.hookFinalizer()) {
		return reconcile.Result{}, nil
	}
	if !object.Terminating(owner) {
		if err := p.setFinalizers(ctx, true, r.Finalize != nil); err != nil {
			return reconcile.Result{}, client.IgnoreNotFound(err)
		}
	}
	kept, _ := r.notes.LoadOrStore(key, &notes{})
	p.notes = kept.(*notes)
	done, err := p.run(ctx)
	journal.publish(r.client.Recorder(), p.owner)
	if done {
		return reconcile.Result{}, client.IgnoreNotFound(p.setFinalizers(ctx, false, false))
	}
	if ctx.Err() == nil && p.state.fail(err) { // a shutdown is no failure of the owner's
		p.announce()
		err = errors.Join(err, p.report(ctx))
	}
	if err != nil {
		return reconcile.Result{}, err
	}
	return reconcile.Result{RequeueAfter: p.nextLook()}, nil
}

func (r *reconciler[T]) forget(key client.ObjectKey) {
	r.reads.replace(key, nil)
	if kept, ok := r.notes.LoadAndDelete(key); ok {
		countOwner(r.Name, kept.(*notes).reason, "")
	}
}

// tidy deals with the records of the owners that had this name before the present
// one, which may be nil.
func (r *reconciler[T]) tidy(ctx context.Context, key client.ObjectKey, present client.Object) error {
	var errs []error
	for _, record := range r.cache.predecessors(key, present) {
		settled, err := r.tracker.Tidy(ctx, record)
		if err == nil && !settled {
			err = Waiting("waiting for the children of an earlier owner of this name to go")
		}
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

func (r *reconciler[T]) finalizer() string { return marks.Prefix + r.Tracker.Name }

// hookFinalizer is on an owner until Options.Finalize has succeeded.
func (r *reconciler[T]) hookFinalizer() string { return "finalize." + r.finalizer() }

func (p *pass[T]) has(finalizer string) bool {
	return controllerutil.ContainsFinalizer(p.owner, finalizer)
}

func (p *pass[T]) setFinalizers(ctx context.Context, main, hook bool) error {
	if p.has(p.finalizer()) == main && p.has(p.hookFinalizer()) == hook {
		return nil
	}
	owner, err := object.Edit(ctx, p.client, p.owner, func(owner T) {
		set := func(finalizer string, wanted bool) {
			if wanted {
				controllerutil.AddFinalizer(owner, finalizer)
			} else {
				controllerutil.RemoveFinalizer(owner, finalizer)
			}
		}
		set(p.finalizer(), main)
		set(p.hookFinalizer(), hook)
	})
	if err != nil {
		return fmt.Errorf("edit finalizer %s: %w", p.finalizer(), err)
	}
	p.owner = owner
	return nil
}

// nextLook returns when to reconcile again without being woken, or zero for never.
func (p *pass[T]) nextLook() time.Duration {
	switch {
	case p.state.Paused:
		return 0
	case p.state.Status != poller.Current:
		next := p.Interval
		for _, l := range p.notes.looks {
			if wait := time.Until(l.due); wait > 0 {
				next = min(next, wait)
			}
		}
		return next
	case p.readUnwatched || slices.ContainsFunc(p.children.seen, p.unwatched):
		return p.Resync
	}
	return 0
}

// unwatched reports whether a child could change without waking its owner. A
// read-only child bears no sign of the owner.
func (p *pass[T]) unwatched(child tracker.Result) bool {
	if child.Object == nil {
		return false
	}
	held, _ := marks.Read(child.Object)
	linked := metav1.IsControlledBy(child.Object, p.owner) ||
		slices.ContainsFunc(held.Holders, func(h marks.Holder) bool {
			return h.Tracker == p.Tracker.Name && h.Namespace == p.owner.GetNamespace() && h.Name == p.owner.GetName()
		})
	return !linked || child.Ref.Cluster != "" ||
		!p.watched[schema.GroupKind{Group: child.Ref.Group, Kind: child.Ref.Kind}]
}

func (p *pass[T]) report(ctx context.Context) error {
	if p.Report == nil {
		return nil
	}
	edited := object.Copy(p.owner)
	if p.Report(edited, p.state); equality.Semantic.DeepEqual(p.owner, edited) {
		return nil
	}
	// The cache often lags behind our last report, which would make this one conflict.
	_, err := syncer.Syncer[T]{Client: uncached{p.client}, Object: p.owner, Mode: syncer.PatchIfPresent, Mutate: func(
		latest T,
	) error {
		if latest.GetUID() != p.owner.GetUID() || latest.GetGeneration() != p.owner.GetGeneration() {
			return syncer.ErrIgnore // the change has a reconcile of its own coming
		}
		p.Report(latest, p.state)
		return nil
	}}.Sync(ctx)
	return err
}

type uncached struct{ *retry.Client }

func (c uncached) Get(ctx context.Context, key client.ObjectKey, obj client.Object, opts ...client.GetOption) error {
	return c.GetAPIReader().Get(ctx, key, obj, opts...)
}
