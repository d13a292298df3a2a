package scheduler

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"github.com/seatrial-dev/seatrial/internal/engine/callsite"
	"github.com/seatrial-dev/seatrial/internal/engine/trace"
	"github.com/seatrial-dev/seatrial/internal/inject"
)

// A mortalCache counts as synced once its instance is dead. A manager that is
// cancelled while it waits for a cache spins until the cache says so.
type mortalCache struct {
	cache.Cache
	instance *instance
}

func (c *mortalCache) WaitForCacheSync(ctx context.Context) bool {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(c.instance.ctx, cancel)()
	return c.Cache.WaitForCacheSync(ctx) || c.instance.ctx.Err() != nil
}

// A gatedCache is the manager's real cache, with a gate before each read that a reconcile makes.
type gatedCache struct {
	mortalCache
	scheme *runtime.Scheme
	mapper meta.RESTMapper
}

func (in *instance) gateCache(newCache cache.NewCacheFunc) cache.NewCacheFunc {
	if newCache == nil {
		newCache = cache.New
	}
	return func(config *rest.Config, options cache.Options) (cache.Cache, error) {
		inner, err := newCache(config, options)
		return &gatedCache{mortalCache{inner, in}, options.Scheme, options.Mapper}, err
	}
}

// WaitForCacheSync first lets event handlers take in the initial list. A source polls for
// that next, and whether its first look succeeded would otherwise be a race.
func (c *gatedCache) WaitForCacheSync(ctx context.Context) bool {
	select {
	case <-time.After(callTime):
	case <-c.instance.ctx.Done(): // the manager now spins, so the clock has stopped
	}
	return c.mortalCache.WaitForCacheSync(ctx)
}

// GetInformer notes why a kind cannot be watched: controller-runtime only logs that, and retries.
func (c *gatedCache) GetInformer(
	ctx context.Context, obj client.Object, opts ...cache.InformerGetOption,
) (cache.Informer, error) {
	informer, err := c.Cache.GetInformer(ctx, obj, opts...)
	kind := cmp.Or(obj.GetObjectKind().GroupVersionKind().Kind, fmt.Sprintf("%T", obj))
	c.instance.run.locked(func() {
		switch {
		case meta.IsNoMatchError(err):
			c.instance.problems[kind] = fmt.Errorf("%w; add its CRD to the cluster's CRDs", err)
		case runtime.IsNotRegisteredError(err):
			c.instance.problems[kind] = fmt.Errorf("%w; add it to the cluster's Scheme", err)
		default:
			delete(c.instance.problems, kind)
		}
	})
	return informer, err
}

func (c *gatedCache) Get(ctx context.Context, name client.ObjectKey, obj client.Object, opts ...client.GetOption) error {
	p, e, err := c.gate(ctx, inject.Get, name, obj)
	if err != nil {
		return err
	}
	err = c.Cache.Get(ctx, name, obj, opts...)
	if p == nil {
		return err
	}
	var seen []client.Object
	if err == nil {
		seen = append(seen, obj)
	}
	c.recordRead(p, e, seen, &client.ListOptions{}, err)
	return err
}

func (c *gatedCache) List(ctx context.Context, list client.ObjectList, opts ...client.ListOption) error {
	options := new(client.ListOptions).ApplyOptions(opts)
	p, e, err := c.gate(ctx, inject.List, client.ObjectKey{Namespace: options.Namespace}, list)
	if err != nil {
		return err
	}
	// The cache would cut the list in map order, so the limit is applied after the seed's order.
	whole := *options
	whole.Limit = 0
	var seen []client.Object
	if err = c.Cache.List(ctx, list, &whole); err == nil {
		seen, err = c.shuffle(list, p, int(options.Limit))
	}
	if p != nil {
		c.recordRead(p, e, seen, options, err)
	}
	return err
}

// gate parks a reconcile's read. Other reads, such as those of event handlers, pass.
func (c *gatedCache) gate(
	ctx context.Context, verb inject.Verb, name client.ObjectKey, obj runtime.Object,
) (*pass, *trace.Entry, error) {
	in := c.instance
	if in.dead.Load() {
		return nil, nil, in.refuse()
	}
	p := in.passOf(ctx)
	if p == nil {
		return nil, nil, nil
	}
	kind, err := apiutil.GVKForObject(obj, c.scheme)
	if err != nil {
		return nil, nil, err
	}
	if verb == inject.List {
		kind.Kind = strings.TrimSuffix(kind.Kind, "List")
	}
	if mapping, err := c.mapper.RESTMapping(kind.GroupKind(), kind.Version); err == nil &&
		mapping.Scope.Name() == meta.RESTScopeNameRoot {
		name.Namespace = ""
	}
	e := &trace.Entry{
		Verb: verb.String(), Cached: true, Callers: callsite.Callers(),
		Key: trace.Key{Group: kind.Group, Kind: kind.Kind, Namespace: name.Namespace, Name: name.Name},
	}
	a := in.callAction(p, trace.ClassRead, e)
	a.call = inject.Call{Verb: verb, Group: kind.Group, Kind: kind.Kind, Namespace: name.Namespace, Name: name.Name}
	_, err = in.run.agenda.park(context.WithoutCancel(ctx), a) // a cache that has synced pays no heed to it
	return p, e, err
}

// shuffle puts a list, which the cache returns in map order, into an order drawn from the seed.
func (c *gatedCache) shuffle(list client.ObjectList, p *pass, limit int) ([]client.Object, error) {
	items, err := meta.ExtractListWithAlloc(list)
	if err != nil {
		return nil, err
	}
	objects := make([]client.Object, len(items))
	for i, item := range items {
		objects[i] = item.(client.Object)
	}
	if len(items) < 2 {
		return objects, nil
	}
	slices.SortFunc(objects, func(a, b client.Object) int {
		return cmp.Or(cmp.Compare(a.GetNamespace(), b.GetNamespace()), cmp.Compare(a.GetName(), b.GetName()))
	})
	var occasion uint64
	if p != nil {
		occasion = p.serial
	}
	rand.New(rand.NewPCG(c.instance.run.req.Plan.Seed, occasion)).Shuffle(len(objects), func(i, j int) {
		objects[i], objects[j] = objects[j], objects[i]
	})
	if limit > 0 {
		objects = objects[:min(limit, len(objects))]
	}
	for i, obj := range objects {
		items[i] = obj
	}
	return objects, meta.SetList(list, items[:len(objects)])
}

func (c *gatedCache) recordRead(
	p *pass, e *trace.Entry, objects []client.Object, options *client.ListOptions, err error,
) {
	in, r := c.instance, c.instance.run
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.recorder.over {
		return
	}
	if apierrors.IsNotFound(err) {
		e.Failure = "NotFound"
	} else if err != nil {
		e.Failure = err.Error()
		return
	}
	// The reconciler may edit what it got, so the history refers to the stored versions.
	var seen []trace.Object
	for _, obj := range objects {
		key := trace.KeyOf(e.Key.GroupKind(), obj)
		if stored := cmp.Or(r.world.versions[obj.GetResourceVersion()], r.world.live[key]); stored != nil {
			seen = append(seen, trace.Object{Key: key, Object: stored})
		}
	}
	slices.SortFunc(seen, func(a, b trace.Object) int { return a.Key.Compare(b.Key) })
	p.saw(e, seen)
	if !in.lags(e.Key.Kind) {
		return
	}
	var current []trace.Object
	if options.FieldSelector == nil && options.Limit == 0 { // only the cache can evaluate its own indexes
		current = r.world.find(e.Key, options.LabelSelector)
	}
	e.Stale = r.world.staleness(seen, current)
}
