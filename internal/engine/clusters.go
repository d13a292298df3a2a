package engine

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/seatrial-dev/seatrial/internal/backend"
	"github.com/seatrial-dev/seatrial/internal/engine/scheduler"
)

// furtherClusters checks the scenario's further clusters, and returns them in order of name.
// They share the first one's scheme.
func (s Spec) furtherClusters(scheme *runtime.Scheme) ([]scheduler.FurtherCluster, error) {
	var all []scheduler.FurtherCluster
	for _, name := range slices.Sorted(maps.Keys(s.Clusters)) {
		o := s.Clusters[name]
		for _, chosen := range []string{s.Cluster.Backend, cmp.Or(o.Backend, backend.Sim)} {
			if chosen = backend.Choose(chosen); chosen != backend.Sim {
				return nil, fmt.Errorf("a scenario with further Clusters runs only in memory, and not on %s; "+
					"set Backend: %q in its Cluster, or leave the test out on that backend", chosen, backend.Sim)
			}
		}
		if problems := validation.IsDNS1123Label(name); len(problems) > 0 {
			return nil, fmt.Errorf("%q cannot name a cluster: %s", name, strings.Join(problems, "; "))
		}
		if o.Scheme = cmp.Or(o.Scheme, scheme); o.Scheme != scheme {
			return nil, fmt.Errorf("cluster %s has a Scheme of its own; leave it out, "+
				"and add its types to the Scheme of the scenario's Cluster", name)
		}
		options, err := o.Resolve()
		if err != nil {
			return nil, fmt.Errorf("cluster %s: %w", name, err)
		}
		all = append(all, scheduler.FurtherCluster{Name: name, Options: options})
	}
	return all, nil
}
