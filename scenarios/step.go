package scenarios

import (
	"context"
	"errors"
	"fmt"

	"github.com/onsi/gomega/types"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/internal/engine/story"
)

// A Step is one thing that the user does. It holds copies of its objects, so later
// changes to them have no effect.
//
// A step waits until it is possible. In exploration a step that writes may land in
// the middle of a reconcile, or while the controller is down; all others wait for rest.
type Step story.Draft

// newStep makes a step, and notes the user's line that asked for it.
func newStep(build func(*runtime.Scheme) (story.Step, error)) Step {
	return Step(story.NewDraft(build))
}

// At returns the step as written at site, such as "scale.yaml:7". Reports show that in place of the Go line that made it.
func (s Step) At(site string) Step { return Step(story.Draft(s).At(site)) }

func drafts(steps []Step) []story.Draft {
	all := make([]story.Draft, len(steps))
	for i, step := range steps {
		all[i] = story.Draft(step)
	}
	return all
}

// Settle waits until the controllers have finished their work, so that the next step cannot race with the earlier ones.
func Settle() Step { return Step(story.Settle()) }

func fixedStep(step story.Step) Step { return Step(story.Fixed(step)) }

// Do is any other act of the user's. Like a write, it may land at any moment.
// The client has no cache and gets no faults.
func Do(name string, do func(context.Context, client.Client) error) Step {
	return fixedStep(story.Step{
		Name: name, Do: func(ctx context.Context, env story.Env) error { return do(ctx, env.Client()) },
	})
}

// Concurrently takes writing steps with no rest between them. Explore tries them in
// any order, and judges each run by the references of its own order.
func Concurrently(steps ...Step) Step {
	return Step(story.Group(func(scheme *runtime.Scheme) ([]story.Step, error) {
		group, err := story.Compile(drafts(steps), scheme)
		for i := range group {
			if group[i].Timing != story.Races {
				return nil, fmt.Errorf("%q cannot be concurrent, since it waits", group[i].Name)
			}
			group[i].Joined = i > 0
		}
		return group, err
	}))
}

// Rejected expects the step to fail, with an error that the matcher accepts. It waits for rest.
func Rejected(step Step, matcher types.GomegaMatcher) Step {
	return newStep(func(scheme *runtime.Scheme) (story.Step, error) {
		built, err := story.Compile(drafts([]Step{step}), scheme)
		if err != nil {
			return story.Step{}, err
		}
		if len(built) != 1 || built[0].Timing != story.Races || matcher == nil {
			return story.Step{}, errors.New("a rejection takes one step that writes, and a matcher")
		}
		inner := built[0]
		return story.Step{
			Name: inner.Name + ", to be rejected", Timing: story.Rested, Target: inner.Target, Cluster: inner.Cluster,
			Do: func(ctx context.Context, env story.Env) error {
				if err := inner.Do(ctx, env); err != nil {
					return match(matcher, err)
				}
				return &story.Unmet{Message: "it was accepted"}
			},
		}, nil
	})
}
