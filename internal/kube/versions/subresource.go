package versions

import (
	"context"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// SubResourceApplyOptions is client.SubResourceApplyOptions, which came with controller-runtime 0.23.
type SubResourceApplyOptions struct {
	client.ApplyOptions
	SubResourceBody runtime.ApplyConfiguration
}

// A SubResource is a client.SubResourceClient whose Apply has the same signature on every version.
type SubResource interface {
	client.SubResourceReader
	Create(ctx context.Context, obj, body client.Object, opts ...client.SubResourceCreateOption) error
	Update(ctx context.Context, obj client.Object, opts ...client.SubResourceUpdateOption) error
	Patch(ctx context.Context, obj client.Object, patch client.Patch, opts ...client.SubResourcePatchOption) error
	Apply(ctx context.Context, obj runtime.ApplyConfiguration, options SubResourceApplyOptions) error
}

// SubResourceClient adapts s to the interface of the controller-runtime that is linked.
func SubResourceClient(s SubResource) client.SubResourceClient { return adapt(writer.Apply, s) }

// HasSubResourceApply reports whether controller-runtime can apply a subresource, as it can from 0.23 on.
func HasSubResourceApply() bool {
	_, lacks := any(writer{}).(interface {
		Apply(context.Context, runtime.ApplyConfiguration, ...applyOption[SubResourceApplyOptions]) error
	})
	return !lacks
}

// ApplySubResource calls w.Apply. On controller-runtime 0.22, which has no such method, it returns
// [errors.ErrUnsupported].
func ApplySubResource(
	ctx context.Context, w client.SubResourceWriter, obj runtime.ApplyConfiguration, options SubResourceApplyOptions,
) error {
	return callApply(ctx, writer{SubResourceWriter: w}.Apply, obj, options)
}

// A writer has the Apply of client.SubResourceWriter if there is one, and that of noApply otherwise.
type writer struct {
	client.SubResourceWriter
	deeperApply
}

type deeperApply struct{ noApply }

type noApply struct{}

func (noApply) Apply(context.Context, runtime.ApplyConfiguration, ...applyOption[SubResourceApplyOptions]) error {
	return fmt.Errorf("applying a subresource needs controller-runtime 0.23: %w", errors.ErrUnsupported)
}

// applyOption and applyOptions describe client.SubResourceApplyOption and its struct without naming them.
type (
	applyOption[S any] interface{ ApplyToSubResourceApply(*S) }
	applyOptions       interface {
		~struct {
			client.ApplyOptions
			SubResourceBody runtime.ApplyConfiguration
		}
	}
)

// adapt takes a method only to infer the types of its options.
func adapt[O applyOption[S], S applyOptions](
	_ func(writer, context.Context, runtime.ApplyConfiguration, ...O) error, s SubResource,
) adapter[O, S] {
	return adapter[O, S]{s}
}

type adapter[O applyOption[S], S applyOptions] struct{ SubResource }

func (a adapter[O, S]) Apply(ctx context.Context, obj runtime.ApplyConfiguration, opts ...O) error {
	var options S
	for _, o := range opts {
		o.ApplyToSubResourceApply(&options)
	}
	return a.SubResource.Apply(ctx, obj, SubResourceApplyOptions(options))
}

func callApply[O applyOption[S], S applyOptions](
	ctx context.Context, apply func(context.Context, runtime.ApplyConfiguration, ...O) error,
	obj runtime.ApplyConfiguration, options SubResourceApplyOptions,
) error {
	return apply(ctx, obj, any(allOptions[S](options)).(O))
}

// allOptions is the option that sets every field.
type allOptions[S applyOptions] SubResourceApplyOptions

func (o allOptions[S]) ApplyToSubResourceApply(target *S) { *target = S(o) }
