package scenarios

import (
	"k8s.io/client-go/rest"

	"github.com/seatrial-dev/seatrial/internal/engine/ambient"
	"github.com/seatrial-dev/seatrial/internal/engine/story"
)

// ClusterConfig returns the config with which a controller reaches one of [Scenario.Clusters].
// Call it in Setup or Start. Requests through it are scheduled and faulted like those to the first cluster.
func ClusterConfig(cluster string) *rest.Config { return ambient.ClusterConfig(cluster) }

// Kubeconfig returns a kubeconfig for one of [Scenario.Clusters], to put in a Secret. It is the same in
// every run and holds no credentials. It works only for a scenario's controllers, and only if they add
// no TLS options, proxy or dialer to it.
func Kubeconfig(cluster string) []byte { return ambient.Kubeconfig(cluster) }

// In takes the steps in one of [Scenario.Clusters], and not in the first cluster.
func In(cluster string, steps ...Step) Step { return Step(story.In(cluster, drafts(steps)...)) }

// Disconnect waits for rest, and then has one of [Scenario.Clusters] refuse the controllers' connections
// until [Heal] or the end of the scenario. Steps still reach it. Until then the search adds no fault of
// its own, and rests are not compared.
func Disconnect(cluster string) Step { return Step(story.Disconnect(cluster)) }
