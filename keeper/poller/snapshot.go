package poller

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/keeper/internal/object"
)

const pageSize = 500

// Snapshot reads objects for one round, on one goroutine.
type Snapshot interface {
	// Get returns an object, or nil if it does not exist.
	Get(ctx context.Context, kind schema.GroupVersionKind, key client.ObjectKey) (*unstructured.Unstructured, error)
	// Children returns the objects of a kind that parent controls. The parent's
	// selector may be used to narrow the search.
	Children(
		ctx context.Context, kind schema.GroupVersionKind, parent client.Object, selector labels.Selector,
	) ([]*unstructured.Unstructured, error)
}

// Direct reads each object with a request of its own. It suits a few objects in
// large namespaces, and needs no permission to list them.
func Direct(r client.Reader) Snapshot { return direct{r} }

// Listed reads each kind and namespace with one paginated list.
func Listed(r client.Reader) Snapshot { return &listed{r, map[scope]*listing{}} }

type direct struct{ reader client.Reader }

func (d direct) Get(
	ctx context.Context, kind schema.GroupVersionKind, key client.ObjectKey,
) (*unstructured.Unstructured, error) {
	obj := object.OfKind(kind)
	if err := d.reader.Get(ctx, key, obj); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return obj, nil
}

func (d direct) Children(
	ctx context.Context, kind schema.GroupVersionKind, parent client.Object, selector labels.Selector,
) ([]*unstructured.Unstructured, error) {
	l := list(ctx, d.reader, scope{kind, parent.GetNamespace()}, selector)
	return l.byController[parent.GetUID()], l.err
}

type scope struct {
	kind      schema.GroupVersionKind
	namespace string
}

type listed struct {
	reader client.Reader
	lists  map[scope]*listing
}

func (s *listed) in(ctx context.Context, where scope) *listing {
	if s.lists[where] == nil {
		s.lists[where] = list(ctx, s.reader, where, labels.Everything())
	}
	return s.lists[where]
}

func (s *listed) Get(
	ctx context.Context, kind schema.GroupVersionKind, key client.ObjectKey,
) (*unstructured.Unstructured, error) {
	l := s.in(ctx, scope{kind, key.Namespace})
	return l.byName[key.Name], l.err
}

func (s *listed) Children(
	ctx context.Context, kind schema.GroupVersionKind, parent client.Object, _ labels.Selector,
) ([]*unstructured.Unstructured, error) {
	l := s.in(ctx, scope{kind, parent.GetNamespace()})
	return l.byController[parent.GetUID()], l.err
}

// listing is a whole list, or an error and nothing.
type listing struct {
	byName       map[string]*unstructured.Unstructured
	byController map[types.UID][]*unstructured.Unstructured
	err          error
}

func list(ctx context.Context, r client.Reader, where scope, selector labels.Selector) *listing {
	l := &listing{
		byName: map[string]*unstructured.Unstructured{}, byController: map[types.UID][]*unstructured.Unstructured{},
	}
	for next := ""; ; {
		page := &unstructured.UnstructuredList{}
		page.SetGroupVersionKind(where.kind.GroupVersion().WithKind(where.kind.Kind + "List"))
		options := &client.ListOptions{
			Namespace: where.namespace, LabelSelector: selector, Limit: pageSize, Continue: next,
		}
		if err := r.List(ctx, page, options); err != nil {
			return &listing{err: err}
		}
		for i := range page.Items {
			obj := &page.Items[i]
			l.byName[obj.GetName()] = obj
			if ref := metav1.GetControllerOfNoCopy(obj); ref != nil {
				l.byController[ref.UID] = append(l.byController[ref.UID], obj)
			}
		}
		if next = page.GetContinue(); next == "" {
			return l
		}
	}
}

// bounded gives each request a deadline, so that one that hangs is counted as a
// failure rather than stalling the stream.
type bounded struct {
	reader  client.Reader
	timeout time.Duration
}

func (b bounded) Get(ctx context.Context, key client.ObjectKey, obj client.Object, opts ...client.GetOption) error {
	ctx, cancel := context.WithTimeout(ctx, b.timeout)
	defer cancel()
	return b.reader.Get(ctx, key, obj, opts...)
}

func (b bounded) List(ctx context.Context, list client.ObjectList, opts ...client.ListOption) error {
	ctx, cancel := context.WithTimeout(ctx, b.timeout)
	defer cancel()
	return b.reader.List(ctx, list, opts...)
}
