package scenarios

import (
	"cmp"

	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/seatrial-dev/seatrial/internal/backend"
	"github.com/seatrial-dev/seatrial/internal/engine"
	"github.com/seatrial-dev/seatrial/internal/engine/checks"
	"github.com/seatrial-dev/seatrial/internal/engine/scheduler"
	"github.com/seatrial-dev/seatrial/internal/engine/story"
)

// spec puts the scenario in the engine's terms.
func (s Scenario) spec() engine.Spec {
	s.Cluster.Scheme = cmp.Or(s.Cluster.Scheme, s.Manager.Scheme)
	spec := engine.Spec{
		Cluster: backend.Options(s.Cluster), Steps: drafts(s.Steps), Reset: s.Reset, Outside: s.Outside,
		Horizon: s.Horizon, StallTimeout: s.StallTimeout, MaxWrites: s.MaxWrites,
		RealClock: s.RealClock, OlderView: s.OlderView,
		Search: engine.Search(s.Search),
	}
	spec.Clusters = map[string]backend.Options{}
	for name, options := range s.Clusters {
		spec.Clusters[name] = backend.Options(options)
	}
	main := Process{
		Name: "controller", Setup: s.Setup, Manager: s.Manager,
		NewManager: s.NewManager, Start: s.Start, Replicas: s.Replicas,
	}
	for _, p := range append([]Process{main}, s.Others...) {
		if p.NewManager == nil {
			p.NewManager = func() manager.Options { return p.Manager }
		}
		spec.Processes = append(spec.Processes, scheduler.Process{
			Name: p.Name, Setup: p.Setup, Options: p.NewManager, Start: p.Start, Replicas: p.Replicas,
		})
	}
	for _, invariant := range s.Invariants {
		spec.Invariants = append(spec.Invariants, story.Invariant(invariant))
	}
	for _, end := range s.Ends {
		spec.Ends = append(spec.Ends, story.Draft(end.expectation))
	}
	for _, w := range s.Waivers {
		spec.Waivers = append(spec.Waivers, checks.Waiver(w))
	}
	return spec
}
