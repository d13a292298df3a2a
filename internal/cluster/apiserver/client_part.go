package apiserver

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/internal/cluster/apiserver/store"
	"github.com/seatrial-dev/seatrial/internal/kube/versions"
)

// A part is the client of one subresource, or of whole objects if its name is
// empty. In its methods obj names the object, and body is sent and overwritten.
type part struct {
	direct *direct
	name   string
}

func (p part) on(ctx context.Context, verb string, obj client.Object) (*request, error) {
	return p.direct.on(ctx, obj, call{verb: verb, subresource: p.name, key: client.ObjectKeyFromObject(obj)})
}

func (p part) Get(ctx context.Context, obj, body client.Object, opts ...client.SubResourceGetOption) error {
	options := (&client.SubResourceGetOptions{}).ApplyOptions(opts)
	return p.get(ctx, client.ObjectKeyFromObject(obj), obj, body, options.AsGetOptions())
}

func (p part) Create(ctx context.Context, obj, body client.Object, opts ...client.SubResourceCreateOption) error {
	if body.GetName() == "" {
		body.SetName(obj.GetName())
	}
	return p.create(ctx, obj, body, &(&client.SubResourceCreateOptions{}).ApplyOptions(opts).CreateOptions)
}

func (p part) Update(ctx context.Context, obj client.Object, opts ...client.SubResourceUpdateOption) error {
	options := (&client.SubResourceUpdateOptions{}).ApplyOptions(opts)
	body := cmp.Or(options.SubResourceBody, obj)
	body.SetName(cmp.Or(body.GetName(), obj.GetName()))
	body.SetNamespace(cmp.Or(body.GetNamespace(), obj.GetNamespace()))
	return p.update(ctx, obj, body, &options.UpdateOptions)
}

func (p part) Patch(
	ctx context.Context, obj client.Object, patch client.Patch, opts ...client.SubResourcePatchOption,
) error {
	options := (&client.SubResourcePatchOptions{}).ApplyOptions(opts)
	return p.patch(ctx, obj, cmp.Or(options.SubResourceBody, obj), patch, &options.PatchOptions)
}

func (p part) Apply(ctx context.Context, obj runtime.ApplyConfiguration, options versions.SubResourceApplyOptions) error {
	return p.apply(ctx, obj, cmp.Or(options.SubResourceBody, obj), &options.ApplyOptions)
}

func (p part) get(ctx context.Context, key client.ObjectKey, obj, body client.Object, options *metav1.GetOptions) error {
	r, err := p.direct.on(ctx, obj, call{verb: "get", subresource: p.name, key: key})
	if err != nil {
		return err
	}
	defer spareRequests.Put(r)
	record, err := p.direct.server.get(r, options)
	return p.reply(r, record, err, body)
}

func (p part) create(ctx context.Context, obj, body client.Object, options *client.CreateOptions) error {
	if metadataOnly(obj) {
		return errors.New("cannot create using only metadata")
	}
	what := call{verb: "create", subresource: p.name, key: client.ObjectKeyFromObject(obj)}
	if p.name == "" {
		what.key.Name = ""
	}
	r, err := p.direct.on(ctx, obj, what)
	if err != nil {
		return err
	}
	record, err := p.direct.server.create(r, options.AsCreateOptions(), r.sourceOf(body))
	return p.reply(r, record, err, body)
}

func (p part) update(ctx context.Context, obj, body client.Object, options *client.UpdateOptions) error {
	if metadataOnly(obj) {
		return errors.New("cannot update using only metadata -- did you mean to patch?")
	}
	r, err := p.on(ctx, "update", obj)
	if err != nil {
		return err
	}
	record, err := p.direct.server.update(r, options.AsUpdateOptions(), r.sourceOf(body))
	return p.reply(r, record, err, body)
}

func (p part) patch(
	ctx context.Context, obj, body client.Object, patch client.Patch, options *client.PatchOptions,
) error {
	r, err := p.on(ctx, "patch", obj)
	if err != nil {
		return err
	}
	data, err := patch.Data(body)
	if err != nil {
		return err
	}
	record, err := p.direct.server.patch(r, options.AsPatchOptions(), patch.Type(), data)
	return p.reply(r, record, err, body)
}

func (p part) apply(ctx context.Context, obj, body runtime.ApplyConfiguration, options *client.ApplyOptions) error {
	kind, key, err := targetOf(obj)
	var data []byte
	if err == nil {
		data, err = json.Marshal(body)
	}
	if err != nil {
		return fmt.Errorf("failed to create apply request: %w", err)
	}
	r, err := p.direct.request(ctx, kind, call{verb: "patch", subresource: p.name, key: key})
	if err != nil {
		return err
	}
	record, err := p.direct.server.patch(r, options.AsPatchOptions(), types.ApplyPatchType, data)
	if err == nil {
		data, err = (&encoder{server: p.direct.server, request: r, media: mediaJSON}).item(record)
	}
	if err := p.direct.finish(r, err); err != nil {
		return err
	}
	return json.Unmarshal(data, body)
}

// targetOf returns the object that an apply configuration is about.
func targetOf(obj runtime.ApplyConfiguration) (schema.GroupVersionKind, client.ObjectKey, error) {
	switch obj := obj.(type) {
	case client.Object:
		return obj.GetObjectKind().GroupVersionKind(), client.ObjectKeyFromObject(obj), nil
	case interface {
		GetAPIVersion() *string
		GetKind() *string
		GetNamespace() *string
		GetName() *string
	}:
		return schema.FromAPIVersionAndKind(ptr.Deref(obj.GetAPIVersion(), ""), ptr.Deref(obj.GetKind(), "")),
			client.ObjectKey{Namespace: ptr.Deref(obj.GetNamespace(), ""), Name: ptr.Deref(obj.GetName(), "")}, nil
	}
	return schema.GroupVersionKind{}, client.ObjectKey{},
		fmt.Errorf("%T is a runtime.ApplyConfiguration but not an applyConfiguration", obj)
}

// reply ends a request by writing its record, if it has one, to body.
func (p part) reply(r *request, record *store.Record, err error, body client.Object) error {
	if err == nil && record != nil {
		kind := body.GetObjectKind().GroupVersionKind()
		if err = p.direct.deliver(r, record, body); !kind.Empty() && (r.verb == "update" || r.verb == "patch") {
			body.GetObjectKind().SetGroupVersionKind(kind) // as controller-runtime's client does
		}
	}
	return p.direct.finish(r, err)
}
