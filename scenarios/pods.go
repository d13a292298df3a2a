package scenarios

import (
	"context"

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
	// PodsEvicted are evicted by the kubelet: they fail, and stay in the API. This fate
	// strikes only the Pods that exist at that moment, and there must be one.
	PodsEvicted = PodFate(controllers.Evict)
)

// Pods waits for rest, and sets the fate of the Pod that obj names or of all Pods
// under it, now and in future. The object need not exist yet. It needs Cluster.Workloads.
func Pods(obj client.Object, fate PodFate) Step { return Step(story.Pods(obj, controllers.Fate(fate))) }

// BreakPods waits for rest, and has each Pod fail, now and in future, whose spec holds
// the text, as a bad image or argument would make it. It needs Cluster.Workloads.
func BreakPods(text string) Step { return Step(story.BreakPods(text)) }

// LoseNode waits for rest, and cuts a Node off from the cluster. Its Pods are no longer
// ready, are deleted when they stop tolerating that, and stay terminating until the Node
// recovers or is deleted. Pods that no Node suits run on "seatrial-node", which can be
// lost too. It needs Cluster.Workloads.
func LoseNode(name string) Step { return nodeStep("lose", name, true) }

// RecoverNode waits for rest, and brings back a Node that was lost.
func RecoverNode(name string) Step { return nodeStep("recover", name, false) }

func nodeStep(verb, name string, lost bool) Step {
	return fixedStep(story.Step{
		Name: verb + " Node " + name, Timing: story.Rested, Do: func(ctx context.Context, env story.Env) error {
			if env.Workloads() == nil {
				return story.ErrNoStandIns
			}
			return env.Workloads().SetNodeLost(ctx, name, lost)
		},
	})
}
