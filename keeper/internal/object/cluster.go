package object

import (
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// ErrStaleOwner reports that the caller's copy of an owner has been overtaken.
var ErrStaleOwner = errors.New("the owner is out of date")

// Uncached returns the reader to use where a stale answer would do harm:
// chosen if it is set, then the API reader that c carries, then c itself. Read
// through it with Get or with unstructured objects, which a manager's client
// does not cache unless it is told to.
func Uncached(c client.Client, chosen client.Reader) client.Reader {
	if chosen != nil {
		return chosen
	}
	if carrier, ok := c.(interface{ GetAPIReader() client.Reader }); ok {
		return carrier.GetAPIReader()
	}
	return c
}

// Get reads the present state of like's namesake past the cache. See Uncached.
func Get[T client.Object](ctx context.Context, c client.Client, chosen client.Reader, like T) (T, error) {
	fresh := Blank(like)
	kind, err := c.GroupVersionKindFor(like)
	if err != nil {
		return fresh, err
	}
	u := OfKind(kind)
	if err := Uncached(c, chosen).Get(ctx, client.ObjectKeyFromObject(like), u); err != nil {
		return fresh, err
	}
	return fresh, Fill(fresh, u)
}

// Fill sets the blank object dst from src.
func Fill(dst client.Object, src *unstructured.Unstructured) error {
	if u, ok := dst.(runtime.Unstructured); ok {
		u.SetUnstructuredContent(src.Object)
		return nil
	}
	return runtime.DefaultUnstructuredConverter.FromUnstructured(src.Object, dst)
}

// LiveOwner reads owner past the cache, and fails with ErrStaleOwner if it has
// gone, has been recreated or is terminating.
func LiveOwner(ctx context.Context, c client.Client, chosen client.Reader, owner client.Object) (client.Object, error) {
	live, err := Get(ctx, c, chosen, owner)
	switch {
	case apierrors.IsNotFound(err):
		return nil, fmt.Errorf("%w: %q has been deleted", ErrStaleOwner, owner.GetName())
	case err != nil:
		return nil, fmt.Errorf("read owner %q: %w", owner.GetName(), err)
	case live.GetUID() != owner.GetUID():
		return nil, fmt.Errorf("%w: %q has been recreated", ErrStaleOwner, owner.GetName())
	case Terminating(live):
		return nil, fmt.Errorf("%w: %q is being deleted", ErrStaleOwner, owner.GetName())
	}
	return live, nil
}

// Edit applies edit to a copy of read, stores the difference with a
// GuardedPatch, and returns the stored object. It leaves read as it is.
func Edit[T client.Object](ctx context.Context, c client.Writer, read T, edit func(T)) (T, error) {
	edited, stored := Copy(read), Blank(read)
	edit(edited)
	patch, err := GuardedPatch(read, read, edited)
	if err != nil {
		return stored, err
	}
	stored.SetNamespace(read.GetNamespace())
	stored.SetName(read.GetName())
	return stored, c.Patch(ctx, stored, patch)
}
