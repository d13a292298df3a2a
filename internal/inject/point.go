package inject

import (
	"context"
	"errors"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Interceptor stands between a point and its work, which is do.
type Interceptor = func(ctx context.Context, call Call, do func() error) error

type interceptorKey struct{}

// WithInterceptor returns a context whose points go through i, and from there
// through any interceptor that ctx already carries.
func WithInterceptor(ctx context.Context, i Interceptor) context.Context {
	outer, ok := ctx.Value(interceptorKey{}).(Interceptor)
	if !ok {
		return context.WithValue(ctx, interceptorKey{}, i)
	}
	return context.WithValue(ctx, interceptorKey{}, func(ctx context.Context, call Call, do func() error) error {
		return i(ctx, call, func() error { return outer(ctx, call, do) })
	})
}

// Point runs do through the context's interceptor, if it has one.
func Point(ctx context.Context, operation, subject string, do func() error) error {
	if i, ok := ctx.Value(interceptorKey{}).(Interceptor); ok {
		return i(ctx, Call{Verb: Outside, Kind: operation, Resource: operation, Name: subject}, do)
	}
	return do()
}

// Do applies the rules to a point. It is an [Interceptor].
func (in *Injector) Do(ctx context.Context, call Call, do func() error) error {
	return in.handle(ctx, &call, work(do), nil)
}

// Do applies the fault to a point. With [StoredLater], do runs on another goroutine.
func (f Fault) Do(ctx context.Context, call Call, do func() error) error {
	return (&passage{call: call, exchange: work(do)}).run(ctx, []Fault{f})
}

// work is the exchange of a point, which has no object to read or write.
type work func() error

func (w work) send(context.Context) error                   { return w() }
func (w work) detach() (func(context.Context) error, error) { return w.send, nil }
func (work) inspect(*Request)                               {}
func (work) serve(*unstructured.Unstructured) error         { return errors.ErrUnsupported }
func (work) merge(context.Context, []byte) error            { return errors.ErrUnsupported }
func (work) read(context.Context) (*unstructured.Unstructured, error) {
	return nil, errors.ErrUnsupported
}
