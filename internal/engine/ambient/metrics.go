package ambient

import (
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/seatrial-dev/seatrial/internal/engine/bubble"
)

// A registry is a shared one in which a metric gives way to the same metric of a later process.
// Registering a metric twice in one process, or one that was registered outside any, fails as usual.
type registry struct {
	prometheus.Registerer

	mu sync.Mutex
	// mortal holds the collectors that processes have registered.
	mortal *prometheus.Registry
}

type gatheringRegistry struct {
	*registry
	prometheus.Gatherer
}

// wrapRegistries is called before each run, since a test may have replaced them. The wrappers stay,
// so that a later test can register what a process has left behind.
func wrapRegistries() {
	wrap := func(r prometheus.Registerer) *registry {
		return &registry{Registerer: r, mortal: prometheus.NewRegistry()}
	}
	if _, wrapped := metrics.Registry.(gatheringRegistry); !wrapped {
		bubble.Replace[metrics.RegistererGatherer](&metrics.Registry,
			gatheringRegistry{wrap(metrics.Registry), metrics.Registry})
	}
	if _, wrapped := prometheus.DefaultRegisterer.(gatheringRegistry); !wrapped {
		wrapper := gatheringRegistry{wrap(prometheus.DefaultRegisterer), prometheus.DefaultGatherer}
		bubble.Replace[prometheus.Registerer](&prometheus.DefaultRegisterer, wrapper)
	}
}

// ownedBy returns what the process has registered here.
func (r *registry) ownedBy(p *Process) *prometheus.Registry {
	own, _ := p.metrics.LoadOrStore(r, prometheus.NewRegistry())
	return own.(*prometheus.Registry)
}

func (r *registry) Register(c prometheus.Collector) error {
	p := current()
	r.mu.Lock()
	defer r.mu.Unlock()
	if p != nil {
		if err := r.ownedBy(p).Register(c); err != nil {
			return err
		}
		if !describes(c) { // it could never be unregistered, and would keep its process in memory
			return nil
		}
	}
	if r.mortal.Unregister(c) {
		r.Registerer.Unregister(c)
	}
	if err := r.Registerer.Register(c); err != nil || p == nil {
		return err
	}
	return r.mortal.Register(c)
}

func (r *registry) MustRegister(collectors ...prometheus.Collector) {
	for _, c := range collectors {
		if err := r.Register(c); err != nil {
			panic(err)
		}
	}
}

func (r *registry) Unregister(c prometheus.Collector) bool {
	p := current()
	r.mu.Lock()
	defer r.mu.Unlock()
	if p != nil {
		r.ownedBy(p).Unregister(c)
	}
	r.mortal.Unregister(c)
	return r.Registerer.Unregister(c)
}

// describes reports whether a collector names any metric in advance.
func describes(c prometheus.Collector) (named bool) {
	descriptions := make(chan *prometheus.Desc)
	go func() {
		defer close(descriptions)
		c.Describe(descriptions)
	}()
	for range descriptions {
		named = true
	}
	return named
}
