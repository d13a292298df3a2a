package conformance_test

import (
	"context"
	"strings"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/fixtures"
	"github.com/seatrial-dev/seatrial/keeper/claimer"
	"github.com/seatrial-dev/seatrial/keeper/conformance"
	"github.com/seatrial-dev/seatrial/keeper/syncer"
	"github.com/seatrial-dev/seatrial/keeper/tracker"
)

func keeperSyncer(s syncer.Syncer[client.Object]) func(context.Context) (string, error) {
	return func(ctx context.Context) (string, error) {
		result, err := s.Sync(ctx)
		return result.Diff.String(), err
	}
}

var keeperClaimer = conformance.ClaimerAdapter{Claim: claimer.Claimer[client.Object].Claim, Handler: claimer.Handler}

func keeperTracker(
	c client.Client, o tracker.Options,
) (func(client.Object, tracker.Scope) conformance.TrackedSet, error) {
	t, err := tracker.New(c, o)
	return func(owner client.Object, scope tracker.Scope) conformance.TrackedSet { return t.For(owner, scope) }, err
}

func checkKeeper(t *testing.T, c client.Client) {
	for name, suite := range map[string]func() error{
		"syncer":  func() error { return conformance.Syncer(t.Context(), c, keeperSyncer) },
		"claimer": func() error { return conformance.Claimer(t.Context(), c, keeperClaimer) },
		"tracker": func() error { return conformance.Tracker(t.Context(), c, keeperTracker) },
	} {
		t.Run(name, func(t *testing.T) {
			if err := suite(); err != nil {
				t.Error(err)
			}
		})
	}
}

func TestKeeperHasNoPitfall(t *testing.T) {
	checkKeeper(t, fixtures.New(t, fixtures.Options{}).Client())
}

func TestSkippingAnUnknownPitfallIsAnError(t *testing.T) {
	err := conformance.Syncer(t.Context(), nil, keeperSyncer, "concurrent-edits")
	if err == nil || !strings.Contains(err.Error(), `no pitfall "concurrent-edits"`) {
		t.Errorf("got %v", err)
	}
}
