package scheduler

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/internal/cluster/apiserver"
	"github.com/seatrial-dev/seatrial/internal/cluster/controllers"
	"github.com/seatrial-dev/seatrial/internal/cluster/memory"
	"github.com/seatrial-dev/seatrial/internal/engine/trace"
)

// A cluster is what a run plays on.
type cluster struct {
	// client is an administrator's.
	client client.WithWatch
	// host and transport reach the API server with the operator's rights.
	host      string
	transport http.RoundTripper
	namespace string
	// confined says that the run may write only in namespaces of its own.
	confined bool
	// tasks are the built-in controllers, if the scheduler runs them, and standIns whoever runs them.
	tasks, standIns *controllers.Set
	// latency is how long a real-clock run gives an action's effects to arrive.
	latency time.Duration
	store
}

type (
	watchGate = func(apiserver.WatchEvent) error
	sender    = func(*http.Request) (*http.Response, error)
)

// A store is the part of a cluster that differs between ours and a real one.
type store interface {
	// watch opens a watch whose every event passes the gate.
	watch(*http.Request, watchGate, sender) (*http.Response, error)
	// touch gives an object a new resourceVersion, if it exists.
	touch(context.Context, trace.Key)
	// catchUp brings the run's world up to date on key's kind, or with the zero key on all kinds so far.
	catchUp(context.Context, trace.Key)
	// changesUnseen reports whether objects can change without the run hearing of it at once.
	changesUnseen() bool
	close(failed bool) error
}

// open makes the run's cluster.
func (r *run) open() error {
	options := r.cfg.Cluster
	options.Route = func(string) http.RoundTripper { return webhookRouter{r} }
	operator, err := r.cfg.Environment.openCluster(r, options)
	if err != nil {
		return err
	}
	r.cluster.host = operator.Host
	if r.cluster.transport, err = rest.TransportFor(operator); err == nil && r.cfg.Namespace != "" {
		r.cluster.namespace = r.cfg.Namespace
		err = client.IgnoreAlreadyExists(r.cluster.client.Create(r.ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: r.cfg.Namespace}}))
	}
	if err != nil {
		return errors.Join(err, r.cluster.close(true))
	}
	return nil
}

// A localStore is the in-memory cluster, which reports each change as it is made.
type localStore struct{ *memory.Cluster }

func (r *run) openLocal(options memory.Options) (*rest.Config, error) {
	options.Seed, options.FirstVersion = r.req.Plan.Seed, 100+r.draw("version")%100_000
	options.Salt = r.req.Salt
	local, err := memory.New(options)
	if err != nil {
		return nil, err
	}
	r.cluster = cluster{
		client: local.Client(), namespace: metav1.NamespaceDefault, tasks: local.Controllers, standIns: local.Controllers,
		latency: 2 * time.Millisecond, store: localStore{local},
	}
	for kind, obj := range local.Objects() {
		r.world.preexisting(trace.KeyOf(kind.GroupKind(), obj), obj)
	}
	local.Observe(func(ctx context.Context, c apiserver.Change) {
		r.world.observe(ctx, trace.Change{Key: trace.KeyOf(c.Kind.GroupKind(), cmp.Or(c.New, c.Old)), Old: c.Old, New: c.New}, c.Version-1)
	})
	return local.OperatorConfig(), nil
}

func (localStore) watch(req *http.Request, gate watchGate, send sender) (*http.Response, error) {
	return send(req.WithContext(apiserver.WithWatchGate(req.Context(), gate)))
}

func (s localStore) touch(ctx context.Context, key trace.Key) {
	if mapping, err := s.RESTMapper().RESTMapping(key.GroupKind()); err == nil {
		_ = s.Touch(ctx, mapping.GroupVersionKind, client.ObjectKey{Namespace: key.Namespace, Name: key.Name}) // it may be gone
	}
}

func (localStore) catchUp(context.Context, trace.Key) {}

func (localStore) changesUnseen() bool { return false }

func (s localStore) close(bool) error {
	s.Close()
	return nil
}
