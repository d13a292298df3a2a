package engine

import (
	"cmp"
	"context"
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
func (s Spec) config() (scheduler.Config, error) {
	cluster, err := s.Cluster.Resolve()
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
		Cluster: cluster, Environment: env, Pool: s.Pool, Invariants: s.Invariants,
		Reset: s.Reset, Outside: s.Outside, OlderView: s.OlderView, StallTimeout: s.StallTimeout,
		RetryWait: s.RetryWait, Horizon: s.Horizon, MaxWrites: cmp.Or(s.MaxWrites, env.Traits().MaxWrites),
	}
	if s.Horizon < 0 || s.MaxWrites < 0 || s.StallTimeout < 0 {
		return cfg, errors.New("the scenario's Horizon, MaxWrites and StallTimeout cannot be negative")
	}
	if cfg.Further, err = s.furtherClusters(cluster.Scheme); err != nil {
		return cfg, err
	}
	if cfg.Steps, err = story.Compile(s.Steps, cluster.Scheme); err != nil {
		return cfg, err
	}
	ends, err := story.Compile(s.Ends, cluster.Scheme)
	if err != nil {
		return cfg, fmt.Errorf("among the legal ends, %w", err)
	}
	for _, end := range ends {
		cfg.Ends = append(cfg.Ends, func(ctx context.Context, env story.Env) bool { return end.Do(ctx, env) == nil })
	}
	if cfg.Processes, err = s.processes(); err != nil {
		return cfg, err
	}
	for _, inv := range s.Invariants {
		if inv.Check == nil {
			return cfg, fmt.Errorf("invariant %q has no Check", inv.Name)
		}
	}
	for i, w := range s.Waivers {
		if err := checks.Validate(w); err != nil {
			return cfg, fmt.Errorf("waiver %d: %w", i+1, err)
		}
	}
	cfg.Restless = func(key trace.Key, path string) bool { return checks.Waived(s.Waivers, trace.Converges, key, path) }
	cfg.Horizon = cmp.Or(cfg.Horizon, defaultHorizon(cfg))
	if i := slices.IndexFunc(cfg.Steps, func(step story.Step) bool { return step.Span > env.Traits().MaxSpan }); i >= 0 {
		return cfg, fmt.Errorf("step %d (%s) needs the virtual clock: a real one is not advanced by more than %v",
			i+1, cfg.Steps[i].Name, env.Traits().MaxSpan)
	}
	return cfg, nil
}

func defaultHorizon(cfg scheduler.Config) time.Duration {
	horizon := cfg.Environment.Traits().Horizon
	if slices.ContainsFunc(cfg.Steps, func(step story.Step) bool { return step.Span > 0 && !step.Upgrades }) {
		return min(horizon, time.Minute)
	}
	return horizon
}

func (s Spec) processes() ([]scheduler.Process, error) {
	var all []scheduler.Process
	for _, p := range s.Processes {
		switch {
		case p.Name == "" || slices.ContainsFunc(all, func(other scheduler.Process) bool { return other.Name == p.Name }):
			return nil, errors.New("each of the scenario's Others needs a Name of its own")
		case (p.Setup == nil) == (p.Start == nil):
			return nil, fmt.Errorf("%s needs either Setup or Start", p.Name)
		case p.Replicas < 0:
			return nil, fmt.Errorf("%s has %d replicas", p.Name, p.Replicas)
		}
		p.Replicas = max(p.Replicas, 1)
		all = append(all, p)
	}
	return all, nil
}
