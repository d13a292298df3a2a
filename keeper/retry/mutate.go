package retry

import (
	"context"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/keeper/internal/object"
)

// ErrRecreated reports that another object has taken the name of the one that
// [Mutate] was editing.
var ErrRecreated = errors.New("the object has been recreated")

// MutateOptions configure [Mutate].
type MutateOptions struct {
	// Status writes through the status subresource.
	Status bool
}

// Mutate applies edit to a copy of obj and updates the object if that changes
// it. After a conflict it reads the object past the cache and runs edit again,
// so edit must not depend on its earlier runs. An obj without a resourceVersion
// only names the object, which is read first.
//
// On success obj holds the stored object; on failure it is unchanged. If c is
// a [Client], its attempts, backoff and reader apply.
func Mutate[T client.Object](ctx context.Context, c client.Client, obj T, edit func(T) error, o MutateOptions) error {
	if object.IsNil(obj) {
		return errors.New("mutate: the object is nil")
	}
	retrying, ok := c.(*Client)
	if !ok {
		retrying = New(c, Options{})
	}
	m := mutation[T]{c: retrying, current: obj, stale: obj.GetResourceVersion() == ""}
	err := retrying.resend(ctx, func(error) bool { return m.conflicted }, func() error { return m.try(ctx, edit, o) })
	if m.conflicted && ctx.Err() == nil {
		err = retrying.classify(m.current, err)
	}
	if err != nil {
		return fmt.Errorf("mutate %q: %w", obj.GetName(), err)
	}
	object.Assign(obj, m.current)
	return nil
}

type mutation[T client.Object] struct {
	c          *Client
	current    T
	stale      bool // current must be read again
	conflicted bool // the last try ended in a conflict
}

func (m *mutation[T]) try(ctx context.Context, edit func(T) error, o MutateOptions) error {
	m.conflicted = false
	if m.stale {
		fresh, err := object.Get(ctx, m.c, nil, m.current)
		if err != nil {
			return err
		}
		if uid := m.current.GetUID(); uid != "" && uid != fresh.GetUID() {
			return ErrRecreated
		}
		m.current = fresh
	}
	edited := object.Copy(m.current)
	if err := edit(edited); err != nil {
		return err
	}
	if client.ObjectKeyFromObject(edited) != client.ObjectKeyFromObject(m.current) {
		return errors.New("the edit renamed the object")
	}
	edited.SetUID(m.current.GetUID())
	edited.SetResourceVersion(m.current.GetResourceVersion())
	if equality.Semantic.DeepEqual(m.current, edited) {
		return nil
	}
	err := m.c.resend(ctx, apierrors.IsTooManyRequests, func() error {
		if o.Status {
			return m.c.Client.Status().Update(ctx, edited)
		}
		return m.c.Client.Update(ctx, edited)
	})
	if err == nil {
		m.current = edited
	}
	m.stale, m.conflicted = true, apierrors.IsConflict(err)
	return err
}
