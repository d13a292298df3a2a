package keeper

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// place is an object or, without a name, all of a kind in one namespace or in every one.
type place struct {
	kind schema.GroupKind
	client.ObjectKey
}

// read is a get or a list that Declare made.
type read struct {
	place
	selector labels.Selector
}

// reads knows which owners read what, to wake them when it changes. The zero value is
// ready for use.
type reads struct {
	mu      sync.Mutex
	byOwner map[client.ObjectKey][]read
	byPlace map[place]map[client.ObjectKey]bool
}

// add must be called before the read is made, or a change just after it could be missed.
func (r *reads) add(owner client.ObjectKey, one read) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.index(owner, one)
}

// replace forgets all that an owner has read, but for what it read last.
func (r *reads) replace(owner client.ObjectKey, latest []read) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, old := range r.byOwner[owner] {
		if delete(r.byPlace[old.place], owner); len(r.byPlace[old.place]) == 0 {
			delete(r.byPlace, old.place)
		}
	}
	delete(r.byOwner, owner)
	for _, one := range latest {
		r.index(owner, one)
	}
}

func (r *reads) index(owner client.ObjectKey, one read) {
	if r.byOwner == nil {
		r.byOwner, r.byPlace = map[client.ObjectKey][]read{}, map[place]map[client.ObjectKey]bool{}
	}
	if r.byPlace[one.place] == nil {
		r.byPlace[one.place] = map[client.ObjectKey]bool{}
	}
	r.byOwner[owner], r.byPlace[one.place][owner] = append(r.byOwner[owner], one), true
}

// handler enqueues the owners that read an object of the given kind.
func (r *reads) handler(kind schema.GroupKind) handler.EventHandler {
	return handler.EnqueueRequestsFromMapFunc(func(_ context.Context, obj client.Object) (requests []reconcile.Request) {
		r.mu.Lock()
		defer r.mu.Unlock()
		for _, key := range []client.ObjectKey{client.ObjectKeyFromObject(obj), {Namespace: obj.GetNamespace()}, {}} {
			where := place{kind, key}
			covers := func(one read) bool {
				return one.place == where && one.selector.Matches(labels.Set(obj.GetLabels()))
			}
			byName := func(a, b client.ObjectKey) int { return strings.Compare(a.String(), b.String()) }
			for _, owner := range slices.SortedFunc(maps.Keys(r.byPlace[where]), byName) {
				if slices.ContainsFunc(r.byOwner[owner], covers) {
					requests = append(requests, reconcile.Request{NamespacedName: owner})
				}
			}
		}
		return requests
	})
}

// notingClient notes the reads of one call to Declare.
type notingClient struct {
	client.Client
	reads *reads
	owner client.ObjectKey

	mu   sync.Mutex
	made []read
}

func (c *notingClient) Get(ctx context.Context, key client.ObjectKey, obj client.Object, opts ...client.GetOption) error {
	if namespaced, err := c.IsObjectNamespaced(obj); err == nil && !namespaced {
		key.Namespace = ""
	}
	c.note(obj, "", key, labels.Everything())
	return c.Client.Get(ctx, key, obj, opts...)
}

func (c *notingClient) List(ctx context.Context, list client.ObjectList, opts ...client.ListOption) error {
	o := new(client.ListOptions).ApplyOptions(opts)
	if o.LabelSelector == nil {
		o.LabelSelector = labels.Everything()
	}
	c.note(list, "List", client.ObjectKey{Namespace: o.Namespace}, o.LabelSelector)
	return c.Client.List(ctx, list, opts...)
}

func (c *notingClient) note(obj runtime.Object, suffix string, key client.ObjectKey, selector labels.Selector) {
	kind, err := c.GroupVersionKindFor(obj)
	if err != nil {
		return // the read will say so
	}
	one := read{place{schema.GroupKind{Group: kind.Group, Kind: strings.TrimSuffix(kind.Kind, suffix)}, key}, selector}
	c.reads.add(c.owner, one)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.made = append(c.made, one)
}

// finish forgets the reads of earlier calls, and returns the kinds that this one read.
func (c *notingClient) finish() (kinds []schema.GroupKind) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.reads.replace(c.owner, c.made)
	for _, one := range c.made {
		kinds = append(kinds, one.kind)
	}
	return kinds
}
