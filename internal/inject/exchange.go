package inject

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
)

// exchange is one call in an adapter's own terms: all that a fault can do with it.
type exchange interface {
	// send makes the call, and hands its result to the caller.
	send(ctx context.Context) error
	// detach returns a func that makes a copy of the write as it is now, and
	// leaves the caller's objects alone.
	detach() (func(context.Context) error, error)
	// inspect fills in the content of the request.
	inspect(*Request)
	// read returns what a list would, and for other verbs the stored object.
	read(ctx context.Context) (*unstructured.Unstructured, error)
	// serve hands an earlier result of read to the caller, in place of send.
	serve(*unstructured.Unstructured) error
	// merge applies a JSON merge patch to the stored object, as another writer.
	merge(ctx context.Context, patch []byte) error
}

// passage is a call on its way through its faults.
type passage struct {
	call     Call
	exchange exchange
	injector *Injector // nil for a fault applied on its own
	content  *Request
	stale    *answer // what a stale read would give
}

func (p *passage) request() Request {
	if p.content == nil {
		p.content = &Request{Call: p.call}
		p.exchange.inspect(p.content)
	}
	return *p.content
}

// run applies faults from the outside in, and sends the call if they let it through.
func (p *passage) run(ctx context.Context, faults []Fault) error {
	if len(faults) == 0 {
		return p.exchange.send(ctx)
	}
	f := faults[0]
	return kinds[f.Kind].act(ctx, f, p, func() error { return p.run(ctx, faults[1:]) })
}

// closed is nil, and so never ready, for a fault applied on its own.
func (p *passage) closed() <-chan struct{} {
	if p.injector == nil {
		return nil
	}
	return p.injector.closed
}

// wait blocks until ready, or until the injector closes. It fails as a client
// does if ctx ends first.
func wait[T any](ctx context.Context, p *passage, ready <-chan T) error {
	select {
	case <-ready:
	case <-p.closed():
	case <-ctx.Done():
		return networkError(p.call, ctx.Err())
	}
	return nil
}

// A Postponer has a write stored after a delay. It must not block.
type Postponer func(delay time.Duration, store func(context.Context) error)

type postponerKey struct{}

// WithPostponer returns a context whose late writes are left to p, in place of a timer.
func WithPostponer(ctx context.Context, p Postponer) context.Context {
	return context.WithValue(ctx, postponerKey{}, p)
}

// later stores a write after d, unless the injector has closed by then.
func (p *passage) later(ctx context.Context, d time.Duration, store func(context.Context) error) {
	if postpone, ok := ctx.Value(postponerKey{}).(Postponer); ok {
		postpone(d, store)
		return
	}
	time.AfterFunc(d, func() {
		select {
		case <-p.closed():
		default:
			_ = store(context.WithoutCancel(ctx)) // nobody waits for the reply
		}
	})
}

// toUnstructured copies obj, or gives nil for what is not an object.
func toUnstructured(obj any) *unstructured.Unstructured {
	if u, ok := obj.(runtime.Unstructured); ok {
		obj = u.DeepCopyObject()
	}
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(obj)
	if err != nil {
		return nil
	}
	return &unstructured.Unstructured{Object: content}
}
