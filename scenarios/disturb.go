package scenarios

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/seatrial-dev/seatrial/faults"
	"github.com/seatrial-dev/seatrial/internal/engine/story"
	"github.com/seatrial-dev/seatrial/internal/inject"
)

// Advance waits for rest, and lets at least d pass. For CronJobs exactly d passes, and no time between such steps.
func Advance(d time.Duration) Step {
	return fixedStep(story.Step{
		Name: "advance the clock by " + d.String(), Timing: story.Rested, Span: d,
		Do: func(_ context.Context, env story.Env) error { return env.Advance(d) },
	})
}

// Restart waits for rest, and crashes every controller process. They start again with empty memory.
func Restart() Step { return rested("restart the controller", nil, story.Env.Restart) }

// Inject waits for rest, and applies the rules to the controller's calls until they are
// spent, or until [Heal] or the end of the scenario. Until then the search adds no fault
// of its own, and rests are not compared. A rule that never fires fails the test unless it is optional.
func Inject(rules ...faults.Rule) Step { return Step(story.Inject(rules...)) }

// Hold waits for rest, and then parks the controller's calls with the given verbs on obj
// until [Heal], to script a race. With faults.Watch it holds obj's watch events, so that the
// cache goes stale. An object with no name means its whole kind. A hold that catches nothing fails the test.
func Hold(verbs faults.Verb, obj runtime.Object) Step {
	target, err := inject.TargetOf(obj)
	return rested(fmt.Sprintf("hold %s %s", verbs, target), err, func(env story.Env) error {
		return env.Hold(verbs, target)
	})
}

// Heal waits until nothing else can happen, and then ends every [Inject], [Hold] and [Disconnect].
func Heal() Step { return Step(story.Heal()) }

func rested(name string, mistake error, do func(story.Env) error) Step {
	return Step(story.AtRest(name, mistake, do))
}
