package scenarios

import (
	"context"
	"errors"

	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/internal/cluster/controllers"
	"github.com/seatrial-dev/seatrial/internal/engine/story"
)

// A PodFate is what the kubelet stand-in does with Pods.
type PodFate controllers.Fate

// The fates.
const (
	// PodsRunning run and are ready, which is the default.
	PodsRunning = PodFate(controllers.Ready)
	// PodsHeld do not start.
	PodsHeld = PodFate(controllers.Hold)
	// PodsUnready run with a failing readiness probe.
	PodsUnready = PodFate(controllers.Unready)
	// PodsFailed exit with code 1.
	PodsFailed = PodFate(controllers.Fail)
	// PodsSucceeded exit with code 0, which finishes a Job.
	PodsSucceeded = PodFate(controllers.Succeed)
)

// Pods waits for rest, and sets the fate of the Pod that obj names or of all Pods
// under it, now and in future. The object need not exist yet. It needs Cluster.Workloads.
func Pods(obj client.Object, fate PodFate) Step {
	obj = snapshot(obj)
	return newStep(func(scheme *runtime.Scheme) (story.Step, error) {
		t, err := newTarget(obj, scheme)
		if err != nil {
			return story.Step{}, err
		}
		do := func(ctx context.Context, env story.Env) error {
			standIns := env.Workloads()
			if standIns == nil {
				return errors.New("there is no kubelet stand-in: set Cluster.Workloads, on a backend that runs the stand-ins")
			}
			live, err := t.get(ctx, env)
			if live == nil || client.IgnoreNotFound(err) != nil {
				return err
			}
			standIns.Direct(t.kind, client.ObjectKeyFromObject(live), controllers.Fate(fate))
			return nil
		}
		return story.Step{Name: "direct the Pods of " + t.String() + ": " + string(fate), Timing: story.Rested, Target: t.key(), Do: do}, nil
	})
}
