package scenarios

import (
	"context"
	"errors"
	"fmt"

	"github.com/onsi/gomega/types"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/internal/engine/callsite"
	"github.com/seatrial-dev/seatrial/internal/engine/story"
)

// A Step is one thing that the user does. It holds copies of its objects, so later
// changes to them have no effect.
//
// A step waits until it is possible. In exploration a step that writes may land in
// the middle of a reconcile, or while the controller is down; all others wait for rest.
type Step struct {
	site  string
	build func(*runtime.Scheme) ([]story.Step, error)
}

// newStep makes a step, and notes the user's line that asked for it.
func newStep(build func(*runtime.Scheme) (story.Step, error)) Step {
	return Step{build: func(scheme *runtime.Scheme) ([]story.Step, error) {
		step, err := build(scheme)
		return []story.Step{step}, err
	}}.At(callsite.Here())
}

// fixedStep makes a step that needs no scheme.
func fixedStep(step story.Step) Step {
	return newStep(func(*runtime.Scheme) (story.Step, error) { return step, nil })
}

// At returns the step as written at site, such as "scale.yaml:7". Reports show that in place of the Go line that made it.
func (s Step) At(site string) Step {
	if s.build == nil {
		return s
	}
	return Step{site, func(scheme *runtime.Scheme) ([]story.Step, error) {
		steps, err := s.build(scheme)
		for i := range steps {
			steps[i].Site = site
		}
		return steps, err
	}}
}

func compile(steps []Step, scheme *runtime.Scheme) ([]story.Step, error) {
	var all []story.Step
	for _, s := range steps {
		if s.build == nil {
			return nil, fmt.Errorf("step %d is empty", len(all)+1)
		}
		built, err := s.build(scheme)
		if err != nil {
			return nil, fmt.Errorf("step %d (%s): %w", len(all)+1, s.site, err)
		}
		all = append(all, built...)
	}
	return all, nil
}

// Settle waits for rest, so that the next step cannot race with the earlier ones.
func Settle() Step { return fixedStep(story.Step{Name: "settle", Timing: story.Observes}) }

// Do is any other act of the user's. Like a write, it may land at any moment.
// The client has no cache and gets no faults.
func Do(name string, do func(context.Context, client.Client) error) Step {
	return fixedStep(story.Step{Name: name, Do: func(ctx context.Context, env story.Env) error { return do(ctx, env.Client()) }})
}

// Concurrently takes writing steps with no rest between them. Explore tries them in
// any order, and judges each run by the references of its own order.
func Concurrently(steps ...Step) Step {
	return Step{callsite.Here(), func(scheme *runtime.Scheme) ([]story.Step, error) {
		group, err := compile(steps, scheme)
		for i := range group {
			if group[i].Timing != story.Races {
				return nil, fmt.Errorf("%q cannot be concurrent, since it waits", group[i].Name)
			}
			group[i].Joined = i > 0
		}
		return group, err
	}}
}

// Rejected expects the step to fail, with an error that the matcher accepts. It waits for rest.
func Rejected(step Step, matcher types.GomegaMatcher) Step {
	return newStep(func(scheme *runtime.Scheme) (story.Step, error) {
		built, err := compile([]Step{step}, scheme)
		if err != nil {
			return story.Step{}, err
		}
		if len(built) != 1 || built[0].Timing != story.Races || matcher == nil {
			return story.Step{}, errors.New("a rejection takes one step that writes, and a matcher")
		}
		inner := built[0]
		return story.Step{
			Name: inner.Name + ", to be rejected", Timing: story.Rested, Target: inner.Target,
			Do: func(ctx context.Context, env story.Env) error {
				if err := inner.Do(ctx, env); err != nil {
					return match(matcher, err)
				}
				return &story.Unmet{Message: "it was accepted"}
			},
		}, nil
	})
}
