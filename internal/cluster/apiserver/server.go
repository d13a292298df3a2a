package apiserver

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"net/http"
	"sync"
	"sync/atomic"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	clientscheme "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/internal/cluster/apiserver/admit"
	"github.com/seatrial-dev/seatrial/internal/cluster/apiserver/catalog"
	"github.com/seatrial-dev/seatrial/internal/cluster/apiserver/store"
)

// Options configure a server. The zero value works.
type Options struct {
	// Scheme holds the Go types of Client, by default those of client-go.
	// Built-in kinds are served whatever it holds.
	Scheme *runtime.Scheme
	// CRDs are established from the start. They are never modified, and each
	// pointer is validated and compiled once per process.
	CRDs []*apiextensionsv1.CustomResourceDefinition
	// Seed decides UIDs, generated names, cluster IPs and node ports.
	Seed uint64
	// Salt changes the end of each UID, and nothing else.
	Salt uint32
	// FirstVersion is the number above which resourceVersions start.
	FirstVersion uint64
	// ManagedFields makes Client and Transport return managedFields for every
	// object, as Handler does. By default they do so for objects that have been applied.
	ManagedFields bool
	// Webhooks returns the transport that reaches an admission or conversion
	// webhook, or nil to dial its URL. The host of a Service is NAME.NAMESPACE.svc:PORT.
	Webhooks func(host string) http.RoundTripper
}

// A Server is one cluster's API. It is safe for concurrent use.
type Server struct {
	options   Options
	store     *store.Store
	catalog   atomic.Pointer[catalog.Catalog]
	random    random
	addresses addresses
	mapper    mapper
	admission *admit.Chain
	closed    chan struct{}
	closing   sync.Once
}

// New returns a server that holds what a new cluster holds: the system
// namespaces, the Service "kubernetes" and the given definitions.
func New(o Options) (*Server, error) {
	o.Scheme = cmp.Or(o.Scheme, clientscheme.Scheme)
	s := &Server{options: o, store: store.New(o.FirstVersion), closed: make(chan struct{})}
	s.random.seed(o.Seed, o.Salt)
	s.mapper.server, s.admission = s, s.newChain()
	if err := s.bootstrap(); err != nil {
		return nil, err
	}
	return s, nil
}

// Close ends all watches and idle connections to webhooks. Other requests are still served.
func (s *Server) Close() {
	s.closing.Do(func() { close(s.closed) })
	s.admission.Caller.Close()
}

// Version returns the resourceVersion of the last write.
func (s *Server) Version() uint64 { return s.store.Version() }

// A Change is one committed write. Its objects are the stored ones, shared and
// immutable: typed for built-in kinds, unstructured for custom ones.
type Change struct {
	Type     watch.EventType
	Kind     schema.GroupVersionKind
	Resource schema.GroupResource
	Version  uint64
	// Old is nil when an object is added, and New when one is deleted.
	Old, New client.Object
}

// Observe has f called at each later commit, in commit order, with the context
// of the request. It must neither block nor call the server.
func (s *Server) Observe(f func(ctx context.Context, c Change)) {
	s.store.Observe(func(ctx context.Context, e store.Event) {
		resource := e.Latest().Resource
		c := Change{Type: watch.Modified, Kind: resource.Kind, Resource: resource.Storage, Version: e.Version}
		if e.Old != nil {
			c.Old = e.Old.Object
		} else {
			c.Type = watch.Added
		}
		if e.New != nil {
			c.New = e.New.Object
		} else {
			c.Type = watch.Deleted
		}
		f(ctx, c)
	})
}

// Objects yields every stored object, ordered by resource, namespace and name.
// The objects are shared and immutable.
func (s *Server) Objects() iter.Seq2[schema.GroupVersionKind, client.Object] {
	return func(yield func(schema.GroupVersionKind, client.Object) bool) {
		for _, record := range s.store.All() {
			if !yield(record.Resource.Kind, record.Object) {
				return
			}
		}
	}
}

// Touch stores an object again under a new resourceVersion and changes nothing
// else, as a competing writer might. It skips admission.
func (s *Server) Touch(ctx context.Context, kind schema.GroupVersionKind, key client.ObjectKey) error {
	resource, err := s.resourceOf(kind)
	if err != nil {
		return err
	}
	for {
		old := s.store.Get(resource.Storage, key)
		if old == nil {
			return apierrors.NewNotFound(resource.GroupResource(), key.Name)
		}
		if _, err := s.store.Commit(ctx, old,
			revise(old, catalog.ShallowCopy(old.Object))); !errors.Is(err, store.ErrRaced) {
			return err
		}
	}
}
