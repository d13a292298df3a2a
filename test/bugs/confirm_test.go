//go:build real || kind

package bugs

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/seatrial-dev/seatrial/internal/testutil/spy"
)

// confirm finds each of the reported bugs in memory, and replays it on a real backend.
func confirm(t *testing.T, backend string, reports []string) {
	for _, report := range reports {
		t.Run(report, func(t *testing.T) {
			b := all[slices.IndexFunc(all, func(b bug) bool { return b.report == report })]
			file := b.find(t, 1).Replay
			s := b.scenario(t, false)
			s.Cluster.Backend, s.Search.Replay, s.Horizon = backend, file, 1500*time.Millisecond
			got := spy.Run(t, func(t spy.T) { s.Explore(t) })
			if !strings.Contains(got.Failure, "the failure is confirmed on "+backend) {
				t.Fatalf("not confirmed:\n%s%s", got.Failure, got.Log)
			}
			t.Log(got.Failure)
		})
	}
}
