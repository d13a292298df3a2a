package apiserver

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/seatrial-dev/seatrial/internal/kube/versions"
)

// Client returns an administrator's client that passes Go objects to the server
// without serialising them. It gives what a client over HTTP would.
func (s *Server) Client() client.WithWatch { return s.ClientFor(s.options.Scheme) }

// ClientFor is Client with other Go types than those of Options.Scheme.
func (s *Server) ClientFor(scheme *runtime.Scheme) client.WithWatch { return &direct{s, scheme} }

// direct is the door that takes Go objects.
type direct struct {
	server *Server
	scheme *runtime.Scheme
}

var programName = sync.OnceValue(func() string { return managerOf(rest.DefaultKubernetesUserAgent()) })

// spareRequests holds the requests of finished gets, where one would be a tenth of the cost.
var spareRequests = sync.Pool{New: func() any { return &request{} }}

// A call is what a method of the client asks for.
type call struct {
	verb, subresource string
	key               client.ObjectKey
}

// on returns the request for a call about obj, which may be a list.
func (c *direct) on(ctx context.Context, obj runtime.Object, what call) (*request, error) {
	kind, err := c.GroupVersionKindFor(obj)
	if err != nil {
		return nil, err
	}
	if what.verb == "list" || what.verb == "watch" {
		kind.Kind = strings.TrimSuffix(kind.Kind, "List")
	}
	return c.request(ctx, kind, what)
}

// request refuses what client-go would refuse before sending, and then begins the request.
func (c *direct) request(ctx context.Context, kind schema.GroupVersionKind, what call) (*request, error) {
	resource, err := c.server.resourceOf(kind)
	if err != nil {
		return nil, err
	}
	r := spareRequests.Get().(*request)
	*r = request{
		ctx: ctx, user: administrator, verb: what.verb, resource: resource,
		name: what.key.Name, subresource: what.subresource,
		managedFields: c.server.options.ManagedFields, manager: programName(),
	}
	if resource.Namespaced {
		r.namespace = what.key.Namespace
	}
	reads := r.verb == "list" || r.verb == "watch"
	named := !reads && r.verb != "deletecollection" && (r.verb != "create" || r.subresource != "")
	homeless := resource.Namespaced && r.namespace == ""
	switch {
	case named && r.name == "":
		return nil, errors.New("resource name may not be empty")
	case len(rest.IsValidPathSegmentName(r.name)) > 0:
		return nil, fmt.Errorf("invalid resource name %q: %v", r.name, rest.IsValidPathSegmentName(r.name))
	case len(rest.IsValidPathSegmentName(r.namespace)) > 0:
		return nil, fmt.Errorf("invalid namespace %q: %v", r.namespace, rest.IsValidPathSegmentName(r.namespace))
	case homeless && r.verb == "create":
		return nil, errors.New("an empty namespace may not be set during creation")
	case homeless && named:
		return nil, errors.New("an empty namespace may not be set when a resource name is provided")
	case homeless && !reads:
		return nil, c.finish(r, errMethod)
	case ctx.Err() != nil:
		return nil, ctx.Err()
	}
	if err := c.server.begin(r); err != nil {
		return nil, c.finish(r, err)
	}
	return r, nil
}

// finish logs a request's warnings, and returns its error as it would arrive over HTTP.
func (c *direct) finish(r *request, err error) error {
	for _, text := range r.warnings {
		log.FromContext(r.ctx).Info(text)
	}
	if err == nil || err == r.ctx.Err() { //nolint:errorlint // only the caller's own cancellation passes as it is
		return err
	}
	return &apierrors.StatusError{ErrStatus: *statusFor(err).DeepCopy()}
}

func (c *direct) Scheme() *runtime.Scheme     { return c.scheme }
func (c *direct) RESTMapper() meta.RESTMapper { return c.server.RESTMapper() }

func (c *direct) GroupVersionKindFor(obj runtime.Object) (schema.GroupVersionKind, error) {
	return apiutil.GVKForObject(obj, c.scheme)
}

func (c *direct) IsObjectNamespaced(obj runtime.Object) (bool, error) {
	return apiutil.IsObjectNamespaced(obj, c.scheme, c.RESTMapper())
}

func (c *direct) Status() client.SubResourceWriter { return c.SubResource("status") }

func (c *direct) SubResource(name string) client.SubResourceClient {
	return versions.SubResourceClient(part{c, name})
}

func (c *direct) Get(ctx context.Context, key client.ObjectKey, obj client.Object, opts ...client.GetOption) error {
	options := &metav1.GetOptions{}
	if len(opts) > 0 {
		options = (&client.GetOptions{}).ApplyOptions(opts).AsGetOptions()
	}
	return part{direct: c}.get(ctx, key, obj, obj, options)
}

func (c *direct) Create(ctx context.Context, obj client.Object, opts ...client.CreateOption) error {
	return part{direct: c}.create(ctx, obj, obj, (&client.CreateOptions{}).ApplyOptions(opts))
}

func (c *direct) Update(ctx context.Context, obj client.Object, opts ...client.UpdateOption) error {
	return part{direct: c}.update(ctx, obj, obj, (&client.UpdateOptions{}).ApplyOptions(opts))
}

func (c *direct) Patch(ctx context.Context, obj client.Object, patch client.Patch, opts ...client.PatchOption) error {
	return part{direct: c}.patch(ctx, obj, obj, patch, (&client.PatchOptions{}).ApplyOptions(opts))
}

func (c *direct) Apply(ctx context.Context, obj runtime.ApplyConfiguration, opts ...client.ApplyOption) error {
	return part{direct: c}.apply(ctx, obj, obj, (&client.ApplyOptions{}).ApplyOptions(opts))
}

func (c *direct) Delete(ctx context.Context, obj client.Object, opts ...client.DeleteOption) error {
	r, err := c.on(ctx, obj, call{verb: "delete", key: client.ObjectKeyFromObject(obj)})
	if err != nil {
		return err
	}
	_, _, err = c.server.delete(r, (&client.DeleteOptions{}).ApplyOptions(opts).AsDeleteOptions())
	return c.finish(r, err)
}

func (c *direct) DeleteAllOf(ctx context.Context, obj client.Object, opts ...client.DeleteAllOfOption) error {
	options := (&client.DeleteAllOfOptions{}).ApplyOptions(opts)
	r, err := c.on(ctx, obj, call{verb: "deletecollection", key: client.ObjectKey{Namespace: options.Namespace}})
	if err != nil {
		return err
	}
	_, err = c.server.deleteCollection(r, options.AsListOptions(), options.AsDeleteOptions())
	return c.finish(r, err)
}

func (c *direct) List(ctx context.Context, list client.ObjectList, opts ...client.ListOption) error {
	options := (&client.ListOptions{}).ApplyOptions(opts)
	r, err := c.on(ctx, list, call{verb: "list", key: client.ObjectKey{Namespace: options.Namespace}})
	if err != nil {
		return err
	}
	p, err := c.server.list(r, options.AsListOptions())
	if err == nil {
		err = c.deliverList(r, p, list)
	}
	return c.finish(r, err)
}

func metadataOnly(obj runtime.Object) bool {
	_, ok := obj.(*metav1.PartialObjectMetadata)
	return ok
}
