package scheduler

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"time"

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
	// name is empty for the first cluster, which has no outages.
	name   string
	outage outage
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
	if err = r.connect(&r.cluster, operator); err == nil {
		err = r.openFurther()
	}
	if err != nil {
		return errors.Join(err, r.closeClusters(true))
	}
	return nil
}

// connect gives a cluster the operator's transport.
func (r *run) connect(c *cluster, operator *rest.Config) (err error) {
	c.host = operator.Host
	c.transport, err = rest.TransportFor(operator)
	return err
}

// A localStore is the in-memory cluster, which reports each change as it is made.
type localStore struct{ *memory.Cluster }

func (r *run) openLocal(options memory.Options) (*rest.Config, error) {
	options.Seed, options.FirstVersion = r.req.Plan.Seed, 100+r.draw("version")%100_000
	return r.openMemory(&r.cluster, options)
}

// openMemory makes c, which has only its name so far, an in-memory cluster.
func (r *run) openMemory(c *cluster, options memory.Options) (*rest.Config, error) {
	options.Salt = r.req.Salt
	local, err := memory.New(options)
	if err != nil {
		return nil, err
	}
	*c = cluster{
		name: c.name, client: local.Client(), namespace: metav1.NamespaceDefault,
		tasks: local.Controllers, standIns: local.Controllers,
		latency: 2 * time.Millisecond, store: localStore{local},
	}
	for kind, obj := range local.Objects() {
		r.world.preexisting(trace.KeyOf(kind.GroupKind(), obj).In(c.name), obj)
	}
	local.Observe(func(ctx context.Context, change apiserver.Change) {
		key := trace.KeyOf(change.Kind.GroupKind(), cmp.Or(change.New, change.Old)).In(c.name)
		r.world.observe(ctx, trace.Change{Key: key, Old: change.Old, New: change.New}, change.Version-1)
	})
	return local.OperatorConfig(), nil
}

func (localStore) watch(req *http.Request, gate watchGate, send sender) (*http.Response, error) {
	return send(req.WithContext(apiserver.WithWatchGate(req.Context(), gate)))
}

func (s localStore) touch(ctx context.Context, key trace.Key) {
	if mapping, err := s.RESTMapper().RESTMapping(key.GroupKind()); err == nil {
		// It may be gone.
		_ = s.Touch(ctx, mapping.GroupVersionKind, client.ObjectKey{Namespace: key.Namespace, Name: key.Name})
	}
}

func (localStore) catchUp(context.Context, trace.Key) {}

func (localStore) changesUnseen() bool { return false }

func (s localStore) close(bool) error {
	s.Close()
	return nil
}
