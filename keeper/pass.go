package keeper

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/seatrial-dev/seatrial/keeper/internal/object"
	"github.com/seatrial-dev/seatrial/keeper/poller"
	"github.com/seatrial-dev/seatrial/keeper/retry"
	"github.com/seatrial-dev/seatrial/keeper/tracker"
)

// pass is one reconcile of one owner.
type pass[T client.Object] struct {
	*reconciler[T]
	owner         T
	notes         *notes
	resumed       bool // the owner had our finalizer already
	readUnwatched bool
	children      *declaration
	state         State
}

// run fills in the state, and reports whether a terminating owner may go.
func (p *pass[T]) run(ctx context.Context) (done bool, err error) {
	p.children = &declaration{client: p.client, owner: p.owner, options: tracker.DispatchOptions{
		Repair: true, Independent: true, Release: p.Collect.Release, Creator: p.Name,
	}}
	terminating := object.Terminating(p.owner)
	p.state.Paused = !terminating && p.owner.GetAnnotations()[PausedAnnotation] == "true"
	if p.state.Paused {
		return false, nil
	}
	var tidyErr error
	if !terminating {
		tidyErr = p.tidy(ctx, client.ObjectKeyFromObject(p.owner), p.owner)
	}
	var scope tracker.Scope
	if p.Scope != nil {
		scope = p.Scope(object.Copy(p.owner))
	}
	err = p.tracker.For(p.owner, scope).Batch(ctx, func(set *tracker.Set) (err error) {
		p.children.set = set
		if terminating {
			p.state.Status = poller.Terminating
			done, err = p.finalize(ctx)
			return err
		}
		return p.converge(ctx)
	})
	return done, p.quietIfStale(ctx, errors.Join(err, tidyErr))
}

func (p *pass[T]) converge(ctx context.Context) error {
	if err := p.recover(ctx); err != nil {
		return err
	}
	if err := cmp.Or(p.declare(ctx), p.children.refuseSynced()); err != nil {
		if p.children.syncErr != nil && errors.Is(err, p.children.syncErr) {
			// What Declare wants is not known, but one bad child must not stop the repair of the others.
			_, repairErr := p.children.set.Repair(ctx)
			return errors.Join(err, repairErr)
		}
		return err
	}
	o := p.children.options
	o.Complete, o.AllowEmpty = true, p.children.allowEmpty
	o.Ready = func(wave []tracker.Result) bool { return p.waveIsReady(ctx, wave) }
	results, dispatchErr := p.children.set.Dispatch(ctx, p.children.manifests, o)
	p.children.seen = append(p.children.seen, results...)
	unready, err := p.judge(ctx)
	if err := errors.Join(dispatchErr, err); err != nil {
		return err
	}
	collect := p.Collect
	collect.Unready = unready
	progress, err := p.children.set.Collect(ctx, collect)
	p.state.Awaited = progress.Awaited
	if err != nil {
		return err
	}
	if p.state.Status = poller.Aggregate(p.state.Children, poller.Current); p.state.Status == poller.Current &&
		!progress.Done {
		p.state.Status = poller.InProgress
	}
	return nil
}

// declare calls Options.Declare, and notes what it reads.
func (p *pass[T]) declare(ctx context.Context) error {
	reader := &notingClient{Client: p.client.Client, reads: &p.reads, owner: client.ObjectKeyFromObject(p.owner)}
	noting := *p.client
	noting.Client = reader
	p.children.noting = &noting
	err := p.Declare(ctx, object.Copy(p.owner), &Children{declaration: p.children})
	for _, kind := range reader.finish() {
		p.readUnwatched = p.readUnwatched || !p.watched[kind]
	}
	return err
}

func (p *pass[T]) finalize(ctx context.Context) (done bool, err error) {
	if err := p.recover(ctx); err != nil {
		return false, err
	}
	if err := p.callFinalize(ctx); err != nil {
		return false, err
	}
	progress, err := p.children.set.Collect(ctx, p.Collect)
	p.state.Awaited = progress.Awaited
	return progress.Done, err
}

func (p *pass[T]) callFinalize(ctx context.Context) error {
	if p.Finalize == nil || !p.has(p.hookFinalizer()) {
		return nil
	}
	// The cache may not show yet that it has succeeded.
	live, err := object.Get(ctx, p.client, nil, p.owner)
	if err != nil || live.GetUID() != p.owner.GetUID() || !controllerutil.ContainsFinalizer(live, p.hookFinalizer()) {
		return client.IgnoreNotFound(err)
	}
	orphaned, err := p.children.set.Orphaned(ctx)
	if err != nil {
		return err
	}
	if err := p.Finalize(ctx, object.Copy(live), orphaned); err != nil {
		return err
	}
	p.owner = live
	return p.setFinalizers(ctx, p.has(p.finalizer()), false)
}

// recover looks among the watched kinds for children whose records have been lost.
func (p *pass[T]) recover(ctx context.Context) error {
	if !p.resumed {
		return nil
	}
	return p.children.set.Recover(ctx,
		func(labels client.MatchingLabels) (found []*unstructured.Unstructured, err error) {
			for _, blank := range p.Watch {
				kind, _ := p.client.GroupVersionKindFor(blank) // newReconciler has checked it
				list, err := listOf(blank, kind, p.client.Scheme())
				if err == nil {
					err = p.client.List(ctx, list, labels)
				}
				if err == nil {
					err = meta.EachListItem(list, func(item runtime.Object) error {
						u, err := object.Unstructured(item, kind)
						found = append(found, u)
						return err
					})
				}
				if err != nil && !apierrors.IsForbidden(err) {
					return nil, fmt.Errorf("list %s: %w", kind.GroupKind(), err)
				}
			}
			return found, nil
		})
}

// listOf returns an empty list in the shape of blank, which the same informer serves.
func listOf(
	blank client.Object, kind schema.GroupVersionKind, scheme *runtime.Scheme,
) (list client.ObjectList, err error) {
	kind.Kind += "List"
	switch blank.(type) {
	case runtime.Unstructured:
		list = &unstructured.UnstructuredList{}
	case *metav1.PartialObjectMetadata:
		list = &metav1.PartialObjectMetadataList{}
	default:
		typed, err := scheme.New(kind)
		if list, _ = typed.(client.ObjectList); list == nil {
			return nil, fmt.Errorf("its list is not in the scheme: %w", err)
		}
	}
	list.GetObjectKind().SetGroupVersionKind(kind)
	return list, nil
}

// quietIfStale makes a stale owner retriable when the cache is merely behind.
// Otherwise a version name has been reused, which its author must hear of.
func (p *pass[T]) quietIfStale(ctx context.Context, err error) error {
	if !errors.Is(err, tracker.ErrStaleOwner) {
		return err
	}
	live, readErr := object.Get(ctx, p.client, nil, p.owner)
	if readErr == nil && live.GetResourceVersion() == p.owner.GetResourceVersion() {
		return err
	}
	return retry.After(p.Interval, err)
}
