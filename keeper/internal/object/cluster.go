package object

import (
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
)

// ErrStaleOwner reports that the caller's copy of an owner has been overtaken.
var ErrStaleOwner = errors.New("the owner is out of date")

// Uncached returns the reader to use where a stale answer would do harm:
// chosen if it is set, then the API reader that c carries, and otherwise c made
// to read Untyped.
func Uncached(c client.Client, chosen client.Reader) client.Reader {
	if chosen != nil {
		return chosen
	}
	if carrier, ok := c.(interface{ GetAPIReader() client.Reader }); ok {
		return carrier.GetAPIReader()
	}
	return Untyped(c, c.Scheme())
}

// Untyped reads the typed objects of a scheme through r as unstructured ones,
// which a manager's client does not cache unless it is told to.
func Untyped(r client.Reader, scheme *runtime.Scheme) client.Reader { return untyped{r, scheme} }

type untyped struct {
	next   client.Reader
	scheme *runtime.Scheme
}

func (r untyped) Get(ctx context.Context, key client.ObjectKey, obj client.Object, opts ...client.GetOption) error {
	if _, ok := obj.(runtime.Unstructured); ok {
		return r.next.Get(ctx, key, obj, opts...)
	}
	u := &unstructured.Unstructured{}
	return r.through(u, obj, func() error { return r.next.Get(ctx, key, u, opts...) })
}

func (r untyped) List(ctx context.Context, list client.ObjectList, opts ...client.ListOption) error {
	if _, ok := list.(runtime.Unstructured); ok {
		return r.next.List(ctx, list, opts...)
	}
	u := &unstructured.UnstructuredList{}
	return r.through(u, list, func() error { return r.next.List(ctx, u, opts...) })
}

func (r untyped) through(u runtime.Unstructured, typed runtime.Object, read func() error) error {
	kind, err := apiutil.GVKForObject(typed, r.scheme)
	if err != nil {
		return err
	}
	u.GetObjectKind().SetGroupVersionKind(kind)
	if err := read(); err != nil {
		return err
	}
	return runtime.DefaultUnstructuredConverter.FromUnstructured(u.UnstructuredContent(), typed)
}

// Get reads the present state of like's namesake through the Uncached reader.
func Get[T client.Object](ctx context.Context, c client.Client, chosen client.Reader, like T) (T, error) {
	fresh := Blank(like)
	return fresh, Uncached(c, chosen).Get(ctx, client.ObjectKeyFromObject(like), fresh)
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
func Edit[T client.Object](
	ctx context.Context, c client.Writer, read T, edit func(T), opts ...client.PatchOption,
) (T, error) {
	edited, stored := Copy(read), Blank(read)
	edit(edited)
	patch, err := GuardedPatch(read, read, edited)
	if err != nil {
		return stored, err
	}
	stored.SetNamespace(read.GetNamespace())
	stored.SetName(read.GetName())
	return stored, c.Patch(ctx, stored, patch, opts...)
}
