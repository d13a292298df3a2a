package scenarios

import (
	"context"
	"time"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/seatrial-dev/seatrial/internal/engine/scheduler"
)

// A Version is another version of one of a scenario's processes. It needs Setup or Start.
type Version struct {
	// Of is the name of one of the scenario's Others. The default is the main process.
	Of string
	// These four are as in [Scenario].
	Setup      func(manager.Manager) error
	Manager    manager.Options
	NewManager func() manager.Options
	Start      func(context.Context, *rest.Config) error
	// Overlap is how long, at least, it runs beside the old version, as in a rolling update.
	// By default the old one stops first.
	Overlap time.Duration
}

// Upgrade waits for rest, and replaces a process by another version of it. An error that lasts
// afterwards fails the test. Each workload that the new version restarts or recreates gets advice.
func Upgrade(to Version) Step {
	if to.NewManager == nil {
		to.NewManager = func() manager.Options { return to.Manager }
	}
	return Step(scheduler.Upgrade(
		scheduler.Process{Name: to.Of, Setup: to.Setup, Options: to.NewManager, Start: to.Start}, to.Overlap))
}
