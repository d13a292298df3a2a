package inject

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/internal/kube/versions"
)

// Client applies the rules to the calls of c. Watch fails if c cannot watch.
func (in *Injector) Client(c client.Client) client.WithWatch {
	in.learn(c.Scheme())
	return &faultyClient{Client: c, injector: in}
}

type faultyClient struct {
	client.Client
	injector *Injector
	// resources holds a *Call with the names of a kind, by Go type or by GroupVersionKind.
	resources sync.Map
}

func (c *faultyClient) Get(ctx context.Context, key client.ObjectKey, obj client.Object, opts ...client.GetOption) error {
	return c.do(ctx, &clientCall{call: Call{Verb: Get, Namespace: key.Namespace, Name: key.Name}, obj: obj,
		perform: func(ctx context.Context, _ *payload) error { return c.Client.Get(ctx, key, obj, opts...) }})
}

func (c *faultyClient) List(ctx context.Context, list client.ObjectList, opts ...client.ListOption) error {
	return c.do(ctx, onCollection(List, list, opts, func(ctx context.Context, _ *payload) error {
		return c.Client.List(ctx, list, opts...)
	}))
}

func (c *faultyClient) Watch(
	ctx context.Context, list client.ObjectList, opts ...client.ListOption,
) (watch.Interface, error) {
	watcher, ok := c.Client.(client.WithWatch)
	if !ok {
		return nil, fmt.Errorf("watch with a %T: %w", c.Client, errors.ErrUnsupported)
	}
	var source watch.Interface
	call := onCollection(Watch, list, opts, func(ctx context.Context, _ *payload) (err error) {
		source, err = watcher.Watch(ctx, list, opts...)
		return err
	})
	if err := c.do(ctx, call); err != nil {
		return nil, err
	}
	return c.injector.relay(ctx, call.call, source), nil
}

func (c *faultyClient) Create(ctx context.Context, obj client.Object, opts ...client.CreateOption) error {
	dry := len(opts) > 0 && len(new(client.CreateOptions).ApplyOptions(opts).DryRun) > 0
	return c.do(ctx, onObject(Create, obj, dry, func(ctx context.Context, p *payload) error {
		return c.Client.Create(ctx, p.object, opts...)
	}))
}

func (c *faultyClient) Update(ctx context.Context, obj client.Object, opts ...client.UpdateOption) error {
	dry := len(opts) > 0 && len(new(client.UpdateOptions).ApplyOptions(opts).DryRun) > 0
	return c.do(ctx, onObject(Update, obj, dry, func(ctx context.Context, p *payload) error {
		return c.Client.Update(ctx, p.object, opts...)
	}))
}

func (c *faultyClient) Patch(
	ctx context.Context, obj client.Object, patch client.Patch, opts ...client.PatchOption,
) error {
	dry := len(opts) > 0 && len(new(client.PatchOptions).ApplyOptions(opts).DryRun) > 0
	return c.do(ctx, onPatch(obj, patch, dry, func(ctx context.Context, p *payload) error {
		return c.Client.Patch(ctx, p.object, p.patch, opts...)
	}))
}

func (c *faultyClient) Apply(ctx context.Context, config runtime.ApplyConfiguration, opts ...client.ApplyOption) error {
	dry := len(new(client.ApplyOptions).ApplyOptions(opts).DryRun) > 0
	return c.do(ctx, onApply(config, dry, func(ctx context.Context, p *payload) error {
		return c.Client.Apply(ctx, p.config, opts...)
	}))
}

func (c *faultyClient) Delete(ctx context.Context, obj client.Object, opts ...client.DeleteOption) error {
	dry := len(opts) > 0 && len(new(client.DeleteOptions).ApplyOptions(opts).DryRun) > 0
	return c.do(ctx, onObject(Delete, obj, dry, func(ctx context.Context, p *payload) error {
		return c.Client.Delete(ctx, p.object, opts...)
	}))
}

func (c *faultyClient) DeleteAllOf(ctx context.Context, obj client.Object, opts ...client.DeleteAllOfOption) error {
	options := new(client.DeleteAllOfOptions).ApplyOptions(opts)
	call := onObject(DeleteAllOf, obj, len(options.DryRun) > 0, func(ctx context.Context, p *payload) error {
		return c.Client.DeleteAllOf(ctx, p.object, opts...)
	})
	call.call.Namespace, call.call.Name, call.listOptions = options.Namespace,
		"", []client.ListOption{&options.ListOptions}
	return c.do(ctx, call)
}

func (c *faultyClient) Status() client.SubResourceWriter {
	return versions.SubResourceClient(&faultySubresource{client: c, name: "status", writer: c.Client.Status()})
}

func (c *faultyClient) SubResource(name string) client.SubResourceClient {
	inner := c.Client.SubResource(name)
	return versions.SubResourceClient(&faultySubresource{client: c, name: name, writer: inner, reader: inner})
}

type faultySubresource struct {
	client *faultyClient
	name   string
	reader client.SubResourceReader
	writer client.SubResourceWriter
}

// do takes the subresource's own object as body, or nil if the call has none.
func (s *faultySubresource) do(ctx context.Context, call *clientCall, body client.Object) error {
	call.call.Subresource, call.body = s.name, body
	return s.client.do(ctx, call)
}

func (s *faultySubresource) Get(ctx context.Context, obj, body client.Object, opts ...client.SubResourceGetOption) error {
	return s.do(ctx, onObject(Get, obj, false, func(ctx context.Context, _ *payload) error {
		return s.reader.Get(ctx, obj, body, opts...)
	}), nil)
}

func (s *faultySubresource) Create(
	ctx context.Context, obj, body client.Object, opts ...client.SubResourceCreateOption,
) error {
	dry := len(new(client.SubResourceCreateOptions).ApplyOptions(opts).DryRun) > 0
	return s.do(ctx, onObject(Create, obj, dry, func(ctx context.Context, p *payload) error {
		return s.writer.Create(ctx, p.object, p.body, opts...)
	}), body)
}

func (s *faultySubresource) Update(ctx context.Context, obj client.Object, opts ...client.SubResourceUpdateOption) error {
	options := new(client.SubResourceUpdateOptions).ApplyOptions(opts)
	return s.do(ctx, onObject(Update, obj, len(options.DryRun) > 0, func(ctx context.Context, p *payload) error {
		return s.writer.Update(ctx, p.object, withOwnBody(opts, p.body)...)
	}), options.SubResourceBody)
}

func (s *faultySubresource) Patch(
	ctx context.Context, obj client.Object, patch client.Patch, opts ...client.SubResourcePatchOption,
) error {
	options := new(client.SubResourcePatchOptions).ApplyOptions(opts)
	return s.do(ctx, onPatch(obj, patch, len(options.DryRun) > 0, func(ctx context.Context, p *payload) error {
		return s.writer.Patch(ctx, p.object, p.patch, withOwnBody(opts, p.body)...)
	}), options.SubResourceBody)
}

func (s *faultySubresource) Apply(
	ctx context.Context, config runtime.ApplyConfiguration, options versions.SubResourceApplyOptions,
) error {
	return s.do(ctx, onApply(config, len(options.DryRun) > 0, func(ctx context.Context, p *payload) error {
		return versions.ApplySubResource(ctx, s.writer, p.config, options)
	}), nil)
}

// withOwnBody overrides the body named in opts, which a lost reply must not reach.
func withOwnBody[Option any](opts []Option, body client.Object) []Option {
	if body == nil {
		return opts
	}
	return append(opts[:len(opts):len(opts)], client.WithSubResourceBody(body).(Option))
}
