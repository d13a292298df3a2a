package tracker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"github.com/seatrial-dev/seatrial/keeper/internal/object"
)

// Connector returns a client that does not cache, for the named cluster, acting
// as the given identity if that has a user name. The name of the owner's cluster
// is empty. It is called once for each cluster in each call or batch.
type Connector func(ctx context.Context, cluster string, as rest.ImpersonationConfig) (client.Client, error)

// Connect returns a connector for a fixed set of clusters. To impersonate in
// the owner's cluster, include it under the empty name.
func Connect(configs map[string]*rest.Config) Connector {
	type connection struct {
		config *rest.Config
		http   *http.Client
		mapper meta.RESTMapper
		err    error
	}
	connections := map[string]connection{}
	for name, config := range configs {
		c := connection{config: config, err: errors.New("its configuration is nil")}
		if config != nil {
			c.http, c.err = rest.HTTPClientFor(config)
		}
		if c.err == nil {
			c.mapper, c.err = apiutil.NewDynamicRESTMapper(config, c.http) // makes no request yet
		}
		connections[name] = c
	}
	return func(_ context.Context, cluster string, as rest.ImpersonationConfig) (client.Client, error) {
		c, ok := connections[cluster]
		if !ok || c.err != nil {
			return nil, cmp.Or(c.err, errors.New("no such cluster is configured"))
		}
		httpClient := *c.http
		if as.UserName != "" {
			httpClient.Transport = transport.NewImpersonatingRoundTripper(
				transport.ImpersonationConfig(as), cmp.Or(httpClient.Transport, http.DefaultTransport))
		}
		return client.New(c.config, client.Options{HTTPClient: &httpClient, Mapper: c.mapper})
	}
}

// Client returns the client with which the set reaches a cluster.
func (s *Set) Client(ctx context.Context, cluster string) (client.Client, error) {
	if s.invalid != nil {
		return nil, s.invalid
	}
	as := s.scope.As
	switch {
	case as.UserName == "" && (as.UID != "" || len(as.Groups)+len(as.Extra) > 0):
		return nil, errors.New("impersonation needs a user name")
	case s.isOwn(cluster):
		return s.tracker.client, nil
	case s.batch != nil && s.batch.clusters[cluster].client != nil:
		return s.batch.clusters[cluster].client, nil
	case s.tracker.options.Connector == nil:
		return nil, errors.New("other clusters and impersonation need Options.Connector")
	}
	c, err := s.tracker.options.Connector(ctx, cluster, as)
	if err != nil {
		return nil, fmt.Errorf("connect to cluster %q: %w", cluster, err)
	}
	return c, nil
}

func (s *Set) isOwn(cluster string) bool { return cluster == "" && s.scope.As.UserName == "" }

// target is a cluster, or the reason that it cannot be reached.
type target struct {
	client client.Client
	reader client.Reader
	err    error
}

// target must not be called concurrently.
func (c *call) target(ctx context.Context, e entry) target {
	if e.Number > 0 {
		return c.ownCluster()
	}
	t, ok := c.clusters[e.Cluster]
	if !ok {
		t.client, t.err = c.Client(ctx, e.Cluster)
		if c.isOwn(e.Cluster) {
			t.reader = c.tracker.options.Reader
		} else if t.err == nil {
			t.reader = object.Uncached(t.client, nil)
		}
		c.clusters[e.Cluster] = t
	}
	return t
}

// get returns an object, or nil if it is not there in that version.
func (t target) get(
	ctx context.Context, kind schema.GroupVersionKind, key client.ObjectKey,
) (obj *unstructured.Unstructured, served bool, err error) {
	if t.err != nil {
		return nil, false, t.err
	}
	obj = object.OfKind(kind)
	switch err := t.reader.Get(ctx, key, obj); {
	case err == nil:
		return obj, true, nil
	case unserved(err):
		return nil, false, nil
	default:
		return nil, true, client.IgnoreNotFound(err)
	}
}

// unserved tells a kind or version that the server lacks from a missing object.
// A 404 for the whole route names no object, or is not the server's own status.
func unserved(err error) bool {
	var status apierrors.APIStatus
	if !apierrors.IsNotFound(err) || !errors.As(err, &status) {
		return meta.IsNoMatchError(err)
	}
	details := status.Status().Details
	return details == nil || details.Name == "" || apierrors.IsUnexpectedServerError(err)
}

// find returns the object of an entry, or nil if it is proven absent. The
// object outlives the API version that it was recorded in.
func (t target) find(ctx context.Context, e Entry) (*unstructured.Unstructured, error) {
	obj, served, err := t.get(ctx, e.kind(), e.key())
	if served || err != nil {
		return obj, err
	}
	mappings, err := t.client.RESTMapper().RESTMappings(e.groupKind())
	if err != nil && !meta.IsNoMatchError(err) {
		return nil, err
	}
	for _, mapping := range mappings {
		if obj, served, err := t.get(ctx, mapping.GroupVersionKind, e.key()); served || err != nil {
			return obj, err
		}
	}
	return nil, nil
}

// parallel calls do for each item, at most limit at a time. A panic is raised
// again in the caller, where a controller recovers it.
func parallel[T any](limit int, items []T, do func(T)) {
	var (
		mu       sync.Mutex
		panicked any
		workers  sync.WaitGroup
	)
	next := func() (item T, ok bool) {
		mu.Lock()
		defer mu.Unlock()
		if ok = len(items) > 0; ok {
			item, items = items[0], items[1:]
		}
		return item, ok
	}
	work := func() {
		for item, ok := next(); ok; item, ok = next() {
			do(item)
		}
	}
	if limit = min(limit, len(items)); limit <= 1 {
		work()
		return
	}
	for range limit {
		workers.Go(func() {
			defer func() {
				if r := recover(); r != nil {
					mu.Lock()
					defer mu.Unlock()
					panicked, items = r, nil
				}
			}()
			work()
		})
	}
	workers.Wait()
	if panicked != nil {
		panic(panicked)
	}
}
