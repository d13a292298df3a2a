package inject

import (
	"cmp"
	"context"
	"errors"
	"reflect"
	"strconv"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// payload is what a write sends, and what its reply overwrites.
type payload struct {
	object, body client.Object
	patch        client.Patch
	config       runtime.ApplyConfiguration
}

type performer = func(context.Context, *payload) error

// clientCall is the exchange of a controller-runtime client.
type clientCall struct {
	payload
	call        Call
	client      client.Client
	obj         runtime.Object // the caller's object or list; nil for an apply configuration
	listOptions []client.ListOption
	perform     performer
}

func onObject(verb Verb, obj client.Object, dry bool, perform performer) *clientCall {
	return &clientCall{
		call: Call{
			Verb: verb, DryRun: dry, Namespace: obj.GetNamespace(), Name: cmp.Or(obj.GetName(), obj.GetGenerateName()),
		},
		obj: obj, payload: payload{object: obj}, perform: perform,
	}
}

func onPatch(obj client.Object, patch client.Patch, dry bool, perform performer) *clientCall {
	c := onObject(Patch, obj, dry, perform)
	c.patch, c.call.Verb = patch, patchVerb(patch.Type())
	return c
}

func patchVerb(t types.PatchType) Verb {
	if t == types.ApplyYAMLPatchType || t == types.ApplyCBORPatchType {
		return Apply
	}
	return Patch
}

func onCollection(verb Verb, list client.ObjectList, opts []client.ListOption, perform performer) *clientCall {
	c := &clientCall{call: Call{Verb: verb}, obj: list, listOptions: opts, perform: perform}
	var options client.ListOptions
	for _, opt := range opts {
		if _, costly := opt.(client.MatchingLabels); !costly {
			opt.ApplyToList(&options)
		}
	}
	c.call.Namespace = options.Namespace
	return c
}

func onApply(config runtime.ApplyConfiguration, dry bool, perform performer) *clientCall {
	c := &clientCall{call: Call{Verb: Apply, DryRun: dry}, payload: payload{config: config}, perform: perform}
	var gvk schema.GroupVersionKind
	switch config := config.(type) {
	case client.Object:
		gvk, c.call.Namespace, c.call.Name = config.GetObjectKind().
			GroupVersionKind(), config.GetNamespace(), config.GetName()
	case interface {
		GetAPIVersion() *string
		GetKind() *string
		GetNamespace() *string
		GetName() *string
	}:
		gvk = schema.FromAPIVersionAndKind(ptr.Deref(config.GetAPIVersion(), ""), ptr.Deref(config.GetKind(), ""))
		c.call.Namespace, c.call.Name = ptr.Deref(config.GetNamespace(), ""), ptr.Deref(config.GetName(), "")
	}
	c.call.Group, c.call.Version, c.call.Kind = gvk.Group, gvk.Version, gvk.Kind
	return c
}

// do fills in the call's kind and resource, and takes it through the rules.
func (c *faultyClient) do(ctx context.Context, ex *clientCall) error {
	ex.client = c.Client
	gvk := schema.GroupVersionKind{Group: ex.call.Group, Version: ex.call.Version, Kind: ex.call.Kind}
	var key any
	switch obj := ex.obj.(type) {
	case nil:
		key = gvk
	case runtime.Unstructured, *metav1.PartialObjectMetadata, *metav1.PartialObjectMetadataList:
		gvk = obj.GetObjectKind().GroupVersionKind()
		gvk.Kind = itemKind(obj, gvk.Kind)
		key = gvk
	default:
		key = reflect.TypeOf(obj)
	}
	cached, ok := c.resources.Load(key)
	if !ok {
		if ex.obj != nil {
			var err error
			if gvk, err = kindOf(ex.obj, c.Scheme()); err != nil {
				return ex.send(ctx) // the client has the right words for an unknown type
			}
		}
		cached = &Call{Group: gvk.Group, Version: gvk.Version, Kind: gvk.Kind, Resource: resourceOf(gvk, c.RESTMapper())}
		c.resources.Store(key, cached)
	}
	names := cached.(*Call)
	ex.call.Group, ex.call.Version, ex.call.Kind, ex.call.Resource = names.Group,
		names.Version, names.Kind, names.Resource
	return c.injector.handle(ctx, &ex.call, ex, nil)
}

// resourceOf guesses where the mapper does not know, as the fake client's does not.
func resourceOf(gvk schema.GroupVersionKind, mapper meta.RESTMapper) string {
	if mapper != nil {
		if mapping, err := mapper.RESTMapping(gvk.GroupKind(), gvk.Version); err == nil {
			return mapping.Resource.Resource
		}
	}
	return guessResource(gvk)
}

func (c *clientCall) send(ctx context.Context) error { return c.perform(ctx, &c.payload) }

func (c *clientCall) patchData() ([]byte, error) { return c.patch.Data(cmp.Or(c.body, c.object)) }

func (c *clientCall) detach() (func(context.Context) error, error) {
	var copied payload
	if c.object != nil {
		copied.object = c.object.DeepCopyObject().(client.Object)
	}
	if c.body != nil {
		copied.body = c.body.DeepCopyObject().(client.Object)
	}
	if c.patch != nil {
		data, err := c.patchData()
		if err != nil {
			return nil, err
		}
		copied.patch = client.RawPatch(c.patch.Type(), data)
	}
	if c.config != nil {
		content := toUnstructured(c.config)
		if content == nil {
			return nil, errors.New("the apply configuration is not an object")
		}
		copied.config = client.ApplyConfigurationFromUnstructured(content)
	}
	return func(ctx context.Context) error { return c.perform(ctx, &copied) }, nil
}

func (c *clientCall) inspect(req *Request) {
	switch {
	case c.config != nil:
		req.Object = toUnstructured(c.config)
	case c.patch != nil:
		data, _ := c.patchData() // the call itself reports a patch that cannot be made
		if c.call.Verb == Apply {
			req.Object = decodeObject(data)
		} else {
			req.Patch = data
		}
	case c.call.Verb == Create || c.call.Verb == Update:
		req.Object = toUnstructured(cmp.Or(c.body, c.object))
	default:
		options := new(client.ListOptions).ApplyOptions(c.listOptions).AsListOptions()
		req.setListOptions(*options)
	}
}

func (r *Request) setListOptions(o metav1.ListOptions) {
	r.LabelSelector, r.FieldSelector, r.page = o.LabelSelector, o.FieldSelector, o.Continue
	if o.Limit > 0 {
		r.page = strconv.FormatInt(o.Limit, 10) + o.Continue
	}
}

// blank returns an empty object for the call. It is of the caller's own type
// where that is whole, so that a cached client starts no further informer.
func (c *clientCall) blank() runtime.Object {
	gvk := schema.GroupVersionKind{Group: c.call.Group, Version: c.call.Version, Kind: c.call.Kind}
	var obj runtime.Object = new(unstructured.Unstructured)
	switch c.obj.(type) {
	case *unstructured.UnstructuredList, *metav1.PartialObjectMetadataList:
		obj, gvk.Kind = new(unstructured.UnstructuredList), gvk.Kind+"List"
	case nil, *unstructured.Unstructured, *metav1.PartialObjectMetadata:
	default:
		return reflect.New(reflect.TypeOf(c.obj).Elem()).Interface().(runtime.Object)
	}
	obj.GetObjectKind().SetGroupVersionKind(gvk)
	return obj
}

func (c *clientCall) read(ctx context.Context) (*unstructured.Unstructured, error) {
	obj, kind := c.blank(), c.call.Kind
	var err error
	if c.call.Verb == List {
		err, kind = c.client.List(ctx, obj.(client.ObjectList), c.listOptions...), kind+"List"
	} else {
		err = c.client.Get(ctx, client.ObjectKey{Namespace: c.call.Namespace, Name: c.call.Name}, obj.(client.Object))
	}
	if err != nil {
		return nil, err
	}
	return contentOf(obj, schema.GroupVersionKind{Group: c.call.Group, Version: c.call.Version, Kind: kind})
}

// contentOf copies an object or a list, with the type that typed objects leave out.
func contentOf(obj runtime.Object, gvk schema.GroupVersionKind) (*unstructured.Unstructured, error) {
	content := toUnstructured(obj)
	if content == nil {
		return nil, errors.New("the answer is not an object")
	}
	if gvk.Kind == "" {
		return content, nil
	}
	content.SetGroupVersionKind(gvk)
	if !meta.IsListType(obj) || !content.IsList() {
		return content, nil
	}
	gvk.Kind = itemKind(obj, gvk.Kind)
	return content, content.EachListItem(func(item runtime.Object) error {
		item.GetObjectKind().SetGroupVersionKind(gvk)
		return nil
	})
}

func (c *clientCall) serve(content *unstructured.Unstructured) error { return fill(c.obj, content) }

func fill(obj runtime.Object, content *unstructured.Unstructured) error {
	if u, ok := obj.(runtime.Unstructured); ok {
		u.SetUnstructuredContent(content.Object)
		return nil
	}
	reflect.ValueOf(obj).Elem().SetZero()
	return runtime.DefaultUnstructuredConverter.FromUnstructured(content.Object, obj)
}

func (c *clientCall) merge(ctx context.Context, patch []byte) error {
	obj := c.blank().(client.Object)
	obj.SetNamespace(c.call.Namespace)
	obj.SetName(c.call.Name)
	return c.client.Patch(ctx, obj, client.RawPatch(types.MergePatchType, patch), client.FieldOwner(competitor))
}
