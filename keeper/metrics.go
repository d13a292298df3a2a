package keeper

import (
	"errors"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
)

var (
	childChanges = prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "keeper_child_changes_total",
		Help: "Children that were created, updated, deleted, released or abandoned.",
	}, []string{"controller", "kind", "change"})
	childFailures = prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "keeper_child_failures_total",
		Help: "Attempts to deploy a child that failed.",
	}, []string{"controller", "kind"})
	owners = prometheus.NewGaugeVec(prometheus.GaugeOpts{
		Name: "keeper_owners",
		Help: "Owners, by the reason of their Ready condition.",
	}, []string{"controller", "reason"})
)

// registerMetrics adds the metrics to those that a manager serves.
var registerMetrics = sync.OnceValue(func() error {
	return errors.Join(
		metrics.Registry.Register(childChanges), metrics.Registry.Register(childFailures),
		metrics.Registry.Register(owners))
})

// countOwner moves an owner from one reason to another. Either may be empty, for none.
func countOwner(controller, from, to string) {
	if from != "" && from != to {
		owners.WithLabelValues(controller, from).Dec()
	}
	if to != "" && from != to {
		owners.WithLabelValues(controller, to).Inc()
	}
}
