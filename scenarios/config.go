package scenarios

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/seatrial-dev/seatrial/internal/backend"
	"github.com/seatrial-dev/seatrial/internal/engine/checks"
	"github.com/seatrial-dev/seatrial/internal/engine/scheduler"
	"github.com/seatrial-dev/seatrial/internal/engine/story"
	"github.com/seatrial-dev/seatrial/internal/engine/trace"
)

// config checks the scenario, and puts it in the runner's terms.
func (s Scenario) config() (scheduler.Config, error) {
	s.Cluster.Scheme = cmp.Or(s.Cluster.Scheme, s.Manager.Scheme)
	cluster, err := backend.Options(s.Cluster).Resolve()
	if err != nil {
		return scheduler.Config{}, err
	}
	name := backend.Choose(s.Cluster.Backend)
	var env scheduler.Environment = scheduler.VirtualTime{}
	if name != backend.Sim {
		env = scheduler.Remote{Backend: name}
	} else if s.RealClock {
		env = scheduler.RealTime{}
	}
	cfg := scheduler.Config{
		Cluster: cluster, Environment: env,
		Reset: s.Reset, Outside: s.Outside, OlderView: s.OlderView, StallTimeout: s.StallTimeout,
		Horizon: s.Horizon, MaxWrites: cmp.Or(s.MaxWrites, env.Traits().MaxWrites),
	}
	if s.Horizon < 0 || s.MaxWrites < 0 || s.StallTimeout < 0 {
		return cfg, errors.New("the scenario's Horizon, MaxWrites and StallTimeout cannot be negative")
	}
	if cfg.Steps, err = compile(s.Steps, cluster.Scheme); err != nil {
		return cfg, err
	}
	if cfg.Processes, err = s.processes(); err != nil {
		return cfg, err
	}
	for _, inv := range s.Invariants {
		if inv.Check == nil {
			return cfg, fmt.Errorf("invariant %q has no Check", inv.Name)
		}
		cfg.Invariants = append(cfg.Invariants, story.Invariant(inv))
	}
	waivers := s.waivers()
	for i, w := range waivers {
		if err := checks.Validate(w); err != nil {
			return cfg, fmt.Errorf("waiver %d: %w", i+1, err)
		}
	}
	cfg.Restless = func(key trace.Key, path string) bool { return checks.Waived(waivers, trace.Converges, key, path) }
	cfg.Horizon = cmp.Or(cfg.Horizon, defaultHorizon(cfg))
	if i := slices.IndexFunc(cfg.Steps, func(step story.Step) bool { return step.Span > env.Traits().MaxSpan }); i >= 0 {
		return cfg, fmt.Errorf("step %d (%s) needs the virtual clock: a real one is not advanced by more than %v", i+1, cfg.Steps[i].Name, env.Traits().MaxSpan)
	}
	return cfg, nil
}

func (s Scenario) waivers() []checks.Waiver {
	all := make([]checks.Waiver, len(s.Waivers))
	for i, w := range s.Waivers {
		all[i] = checks.Waiver(w)
	}
	return all
}

func defaultHorizon(cfg scheduler.Config) time.Duration {
	horizon := cfg.Environment.Traits().Horizon
	if slices.ContainsFunc(cfg.Steps, func(step story.Step) bool { return step.Span > 0 }) {
		return min(horizon, time.Minute)
	}
	return horizon
}

func (s Scenario) processes() ([]scheduler.Process, error) {
	var all []scheduler.Process
	main := Process{Name: "controller", Setup: s.Setup, Manager: s.Manager, Start: s.Start, Replicas: s.Replicas}
	for _, p := range append([]Process{main}, s.Others...) {
		switch {
		case p.Name == "" || slices.ContainsFunc(all, func(other scheduler.Process) bool { return other.Name == p.Name }):
			return nil, errors.New("each of the scenario's Others needs a Name of its own")
		case (p.Setup == nil) == (p.Start == nil):
			return nil, fmt.Errorf("%s needs either Setup or Start", p.Name)
		case p.Replicas < 0:
			return nil, fmt.Errorf("%s has %d replicas", p.Name, p.Replicas)
		}
		all = append(all, scheduler.Process{Name: p.Name, Setup: p.Setup, Options: p.Manager, Start: p.Start, Replicas: max(p.Replicas, 1)})
	}
	return all, nil
}
