package scheduler

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/webhook"

	"github.com/seatrial-dev/seatrial/internal/backend"
	"github.com/seatrial-dev/seatrial/internal/engine/bubble"
	"github.com/seatrial-dev/seatrial/internal/engine/hooks"
	"github.com/seatrial-dev/seatrial/internal/engine/trace"
)

// runManager is the main function of a controller-runtime process.
func (in *instance) runManager(config *rest.Config) error {
	if err := hooks.Check(); err != nil {
		return err
	}
	options := in.managerOptions()
	mgr, err := manager.New(config, options)
	if err != nil {
		return fmt.Errorf("creating the manager: %w", err)
	}
	if err := in.process.Setup(&ownedManager{mgr, in}); err != nil {
		return wrap("Setup", err)
	}
	ctx, stop := context.WithCancel(context.WithoutCancel(in.ctx))
	defer stop()
	defer context.AfterFunc(in.ctx, func() {
		// A manager that is cancelled while it starts spins until it is preempted, which takes longer than a run.
		// Nothing holds up the start of a dead one, unless it needs a lease.
		if in.dead.Load() && !options.LeaderElection {
			select {
			case <-mgr.Elected():
			case <-ctx.Done():
			}
		}
		stop()
	})()
	return mgr.Start(ctx)
}

func (in *instance) managerOptions() manager.Options {
	if in.process.Options == nil {
		return in.adapt(manager.Options{})
	}
	return in.adapt(in.process.Options())
}

// adapt returns the user's options, less everything that needs a socket or hides a bug.
func (in *instance) adapt(o manager.Options) manager.Options {
	r := in.run
	o.Scheme = cmp.Or(o.Scheme, r.cluster.client.Scheme())
	o.Metrics = metricsserver.Options{BindAddress: "0"}
	o.HealthProbeBindAddress, o.PprofBindAddress = "", ""
	o.Controller.SkipNameValidation = new(true)
	o.LeaderElection = o.LeaderElection || in.process.Replicas > 1
	o.LeaderElectionID = cmp.Or(o.LeaderElectionID, in.process.Name)
	o.LeaderElectionNamespace = cmp.Or(o.LeaderElectionNamespace, "default")
	if r.cluster.confined {
		o.LeaderElectionNamespace = r.cluster.namespace
	}
	o.LeaderElectionConfig = nil
	o.BaseContext = func() context.Context { return in.life }
	if o.MapperProvider == nil {
		o.MapperProvider = func(*rest.Config, *http.Client) (meta.RESTMapper, error) { return in.newMapper(), nil }
	}
	if o.Logger.GetSink() == nil {
		o.Logger = in.logger()
	}

	webhooks := &backend.WebhookServer{}
	o.WebhookServer = webhooks
	r.locked(func() { in.webhooks, in.scheme = webhooks, o.Scheme })

	// controller-runtime writes its defaults into these, and the next instance needs them as given.
	o.Cache.ByObject, o.Cache.DefaultNamespaces = maps.Clone(o.Cache.ByObject), maps.Clone(o.Cache.DefaultNamespaces)
	for obj, by := range o.Cache.ByObject {
		by.Namespaces = maps.Clone(by.Namespaces)
		o.Cache.ByObject[obj] = by
	}
	if o.Client.Cache != nil {
		o.Client.Cache = new(*o.Client.Cache)
	}
	o.Cache.SyncPeriod = new(time.Duration(0)) // a periodic resync would hide lost wake-ups
	o.Cache.NewInformer = in.watchSharing(o.Cache.NewInformer)
	o.NewCache = in.gateCache(o.NewCache)
	return o
}

// An ownedManager hands the queue and reconciler of each controller to the scheduler.
type ownedManager struct {
	manager.Manager
	instance *instance
}

// Context returns a context that ends when the instance crashes.
func (m *ownedManager) Context() context.Context { return m.instance.ctx }

func (m *ownedManager) Add(runnable manager.Runnable) error {
	c, err := hooks.Of(runnable)
	if err != nil {
		return err
	} else if c != nil {
		m.instance.own(c)
		return m.Manager.Add(runnable)
	}
	guarded := guardedRunnable{runnable, m.instance}
	switch special := runnable.(type) {
	case interface{ GetCache() cache.Cache }:
		return m.Manager.Add(otherCluster{guarded, &mortalCache{special.GetCache(), m.instance}})
	case *manager.Server, webhook.Server, interface{ Warmup(context.Context) error }:
		return m.Manager.Add(runnable) // the manager tells these by their type
	}
	return m.Manager.Add(guarded)
}

// own takes over the scheduling of a controller's reconciles.
func (in *instance) own(c *hooks.Controller) {
	log := newPassLog(in, c.Name)
	// Asking is slow, and a lone worker is always the same goroutine.
	if c.Workers == 1 {
		log.goroutine = sync.OnceValue(bubble.GoroutineID)
	}
	in.run.locked(func() { in.controllers = append(in.controllers, log) })
	if !c.Standard() {
		c.Observe(log.observe)
		return
	}
	q := newQueue(log)
	in.run.locked(func() { in.queues = append(in.queues, q) })
	c.WrapReconciler(func(inner reconcile.Reconciler) reconcile.Reconciler { return &observedReconciler{inner, q} })
	c.ReplaceQueue(q.become)
}

// PlainLimits says what cannot be checked where the scheduler sees no reconciles.
const PlainLimits = "cache-untouched does not apply, nor do the parts of converges " +
	"(lasting errors other than refused writes) and finalizes (dropped finalizers) that need to see a reconcile"

// A guardedRunnable reports a panic that would otherwise end the test binary, and does not start once its process is dead.
type guardedRunnable struct {
	manager.Runnable
	instance *instance
}

func (g guardedRunnable) Start(ctx context.Context) (result error) {
	if g.instance.dead.Load() {
		return nil
	}
	guard(func() error { return g.Runnable.Start(ctx) }, func(err error) {
		result = err
		if _, ok := errors.AsType[*panicError](err); ok {
			g.instance.run.locked(func() { g.instance.panicked(trace.Key{}, err) })
		}
	})
	return result
}

func (g guardedRunnable) NeedLeaderElection() bool {
	elected, ok := g.Runnable.(manager.LeaderElectionRunnable)
	return !ok || elected.NeedLeaderElection()
}

type otherCluster struct {
	guardedRunnable
	cache cache.Cache
}

func (c otherCluster) GetCache() cache.Cache { return c.cache }
