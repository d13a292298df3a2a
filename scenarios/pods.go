package scenarios

import (
	"context"
	"errors"

	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/internal/builtin"
	"github.com/seatrial-dev/seatrial/internal/script"
)

// A PodFate is what the kubelet stand-in does with Pods.
type PodFate builtin.Fate

// The fates.
const (
	// PodsRunning run and are ready, which is the default.
	PodsRunning = PodFate(builtin.Ready)
	// PodsHeld do not start.
	PodsHeld = PodFate(builtin.Hold)
	// PodsUnready run with a failing readiness probe.
	PodsUnready = PodFate(builtin.Unready)
	// PodsFailed exit with code 1.
	PodsFailed = PodFate(builtin.Fail)
	// PodsSucceeded exit with code 0, which finishes a Job.
	PodsSucceeded = PodFate(builtin.Succeed)
)

// Pods waits for rest, and sets the fate of the Pod that obj names or of all Pods
// under it, now and in future. The object need not exist yet. It needs Cluster.Workloads.
func Pods(obj client.Object, fate PodFate) Step {
	obj = snapshot(obj)
	return newStep(func(scheme *runtime.Scheme) (script.Step, error) {
		t, err := newTarget(obj, scheme)
		if err != nil {
			return script.Step{}, err
		}
		do := func(ctx context.Context, env script.Env) error {
			standIns := env.Workloads()
			if standIns == nil {
				return errors.New("there is no kubelet stand-in: set Cluster.Workloads, on a backend that runs the stand-ins")
			}
			live, err := t.get(ctx, env)
			if live == nil || client.IgnoreNotFound(err) != nil {
				return err
			}
			standIns.Direct(t.kind, client.ObjectKeyFromObject(live), builtin.Fate(fate))
			return nil
		}
		return script.Step{Name: "direct the Pods of " + t.String() + ": " + string(fate), Timing: script.Rested, Target: t.key(), Do: do}, nil
	})
}
