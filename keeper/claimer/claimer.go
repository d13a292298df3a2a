package claimer

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/seatrial-dev/seatrial/keeper/internal/object"
)

var (
	// ErrEmptySelector rejects a selector with no requirement, which would adopt
	// or release everything.
	ErrEmptySelector = errors.New("the selector is empty")
	// ErrStaleOwner reports that adoption was blocked because the owner has been
	// deleted or recreated since it was read.
	ErrStaleOwner = object.ErrStaleOwner
)

// Claimer claims objects of type T for one owner. It keeps no state, and is
// safe for concurrent use.
type Claimer[T client.Object] struct {
	Client client.Client
	// Reader reads the owner past the cache. The default reads it unstructured
	// through Client, which a manager's client does not cache.
	Reader client.Reader
	Owner  client.Object
	// Selector and every one of Filters must match an object.
	Selector labels.Selector
	Filters  []func(T) bool
	// Finalizers are added on adoption and removed on release.
	Finalizers []string
}

// Claim adopts and releases candidates, and returns those that the owner
// controls and that match. Pass every object that could be the owner's, not
// only those that match, or none is ever released.
//
// A failure does not stop the pass: errors are joined, and the objects are
// returned with them. Candidates are never modified, so they may be a cache's.
// The owner is read once, before the first adoption.
func (c Claimer[T]) Claim(ctx context.Context, candidates []T) ([]T, error) {
	if err := c.validate(); err != nil {
		return nil, err
	}
	if c.Selector == nil || c.Selector.String() == "" {
		return nil, fmt.Errorf("claim: %w", ErrEmptySelector)
	}
	var owned []T
	var errs []error
	// An object adopted by an owner that has gone would be garbage-collected.
	mayAdopt := sync.OnceValue(func() bool {
		_, err := object.LiveOwner(ctx, c.Client, c.Reader, c.Owner)
		errs = append(errs, err)
		return err == nil
	})
	for _, obj := range candidates {
		if err := ctx.Err(); err != nil {
			return owned, errors.Join(append(errs, err)...)
		}
		if object.IsNil(obj) || c.Owner.GetNamespace() != "" && obj.GetNamespace() != c.Owner.GetNamespace() {
			continue
		}
		controller := metav1.GetControllerOfNoCopy(obj)
		switch {
		case controller != nil && controller.UID != c.Owner.GetUID():
		case controller != nil && c.matches(obj):
			owned = append(owned, obj)
		case object.Terminating(c.Owner):
		case controller != nil:
			errs = append(errs, c.Release(ctx, obj))
		case obj.GetUID() != c.Owner.GetUID() && !object.Terminating(obj) && c.matches(obj) && mayAdopt():
			adopted, err := c.adopt(ctx, obj)
			if err == nil {
				owned = append(owned, adopted)
			}
			errs = append(errs, client.IgnoreNotFound(err))
		}
	}
	return owned, errors.Join(errs...)
}

// Release removes the owner's reference and the claimer's finalizers from obj,
// if the owner controls it. Use it to let go of an object that is terminating.
func (c Claimer[T]) Release(ctx context.Context, obj T) error {
	if err := c.validate(); err != nil || !metav1.IsControlledBy(obj, c.Owner) {
		return err
	}
	_, err := object.Edit(ctx, c.Client, obj, func(obj T) {
		obj.SetOwnerReferences(c.otherOwners(obj))
		for _, finalizer := range c.Finalizers {
			controllerutil.RemoveFinalizer(obj, finalizer)
		}
	})
	return client.IgnoreNotFound(report(ctx, "release", obj, err))
}

func (c Claimer[T]) adopt(ctx context.Context, obj T) (T, error) {
	kind, err := c.Client.GroupVersionKindFor(c.Owner)
	if err != nil {
		return obj, err
	}
	adopted, err := object.Edit(ctx, c.Client, obj, func(obj T) {
		obj.SetOwnerReferences(append(c.otherOwners(obj), *metav1.NewControllerRef(c.Owner, kind)))
		for _, finalizer := range c.Finalizers {
			controllerutil.AddFinalizer(obj, finalizer)
		}
	})
	return adopted, report(ctx, "adopt", obj, err)
}

func (c Claimer[T]) validate() error {
	if c.Client == nil || object.IsNil(c.Owner) || c.Owner.GetUID() == "" && c.Owner.GetResourceVersion() == "" {
		return errors.New("claim: a client and an owner read from the cluster are required")
	}
	return nil
}

func (c Claimer[T]) matches(obj T) bool {
	return c.Selector.Matches(labels.Set(obj.GetLabels())) &&
		!slices.ContainsFunc(c.Filters, func(accepts func(T) bool) bool { return !accepts(obj) })
}

func (c Claimer[T]) otherOwners(obj T) []metav1.OwnerReference {
	return slices.DeleteFunc(obj.GetOwnerReferences(), func(ref metav1.OwnerReference) bool {
		return ref.UID == c.Owner.GetUID()
	})
}

func report(ctx context.Context, action string, obj client.Object, err error) error {
	key := client.ObjectKeyFromObject(obj)
	switch {
	case err == nil:
		log.FromContext(ctx).Info("Changed controller reference", "action", action, "object", key)
	case !apierrors.IsNotFound(err):
		err = fmt.Errorf("%s %s: %w", action, key, err)
	}
	return err
}
