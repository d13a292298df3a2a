package engine

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/seatrial-dev/seatrial/internal/engine/derive"
	"github.com/seatrial-dev/seatrial/internal/engine/scheduler"
	"github.com/seatrial-dev/seatrial/internal/engine/story"
	"github.com/seatrial-dev/seatrial/internal/engine/trace"
)

// resolveDerive checks the options of derived stories.
func (o *options) resolveDerive() error {
	o.derives = true
	for _, name := range o.Derive {
		switch kind := trace.StoryKind(strings.TrimSpace(name)); {
		case kind == "off" && len(o.Derive) == 1:
			o.derives = false
		case kind == "on" && len(o.Derive) == 1:
		case slices.Contains(trace.StoryKinds, kind):
			o.kinds = append(o.kinds, kind)
		default:
			return fmt.Errorf("%q is not a kind of story to derive; say \"off\" or \"on\" alone, or any of %v",
				name, trace.StoryKinds)
		}
	}
	if _, err := json.Marshal(o.Values); err != nil {
		return fmt.Errorf("the search's Values: %w", err)
	}
	return nil
}

// derive lets the session play derived stories. A replay file may hold one even if no more are derived.
func (s *session) derive() error {
	later, err := story.Compile(s.spec.later, s.cfg.Cluster.Scheme)
	given, _ := story.Compile(s.spec.Steps[:s.spec.given], s.cfg.Cluster.Scheme) // they have compiled before
	cfg := s.cfg
	cfg.Invariants = nil // they were written for the scenario's own story
	s.Derive(&scheduler.Runner{Config: cfg}, derive.Config{
		Options: derive.Options{Kinds: s.options.kinds, Values: s.options.Values, Exclude: s.options.Exclude},
		Steps:   slices.Concat(cfg.Steps, later), Given: len(given), Updates: len(later),
		Cluster: cfg.Cluster, Waivers: s.spec.Waivers, Traits: s.traits,
	})
	return err
}

// script returns the steps of a run's derived story as the user would write them, or nil.
func (s *session) script(run *trace.Run) []string {
	if run == nil || run.Plan.Story == nil {
		return nil
	}
	return s.Deriver().Script(run.Plan, s.spec.Caller.YAML)
}
