//go:build real

package bugs

import (
	"slices"
	"strings"
	"testing"

	_ "github.com/seatrial-dev/seatrial/fixtures/envtest"
	"github.com/seatrial-dev/seatrial/internal/testutil/spy"
)

// confirmable are bugs whose shrunk run needs nothing that a real cluster keeps to itself, and one or two steps.
var confirmable = []string{
	"crossplane#6260", "tektoncd-pipeline#4741", "percona-server-mongodb-operator#797", "nifikop#49", "cert-manager#4956",
	"cloudnative-pg#11036", "clickhouse-operator#2056", "kubermatic#6759", "antrea#7958", "cluster-nfd-operator#265",
}

func TestRealControlPlaneConfirmsTheBugs(t *testing.T) { confirm(t, "envtest", confirmable) }

func TestRealControlPlaneSaysWhatItCannotShow(t *testing.T) {
	for _, c := range []struct {
		report string
		fixed  bool
		says   string
	}{
		{"crossplane#6260", true, "is not reproduced on envtest"},
		{"zookeeper-operator#314", false, "not expressible on envtest: it needs the move restart-older"},
	} {
		b := all[slices.IndexFunc(all, func(b bug) bool { return b.report == c.report })]
		file := b.find(t, 1).Replay
		s := b.scenario(t, c.fixed)
		s.Cluster.Backend, s.Search.Replay = "envtest", file
		if got := spy.Run(t, func(t spy.T) { s.Explore(t) }); !strings.Contains(got.Failure+got.Log, c.says) {
			t.Errorf("want %q, got:\n%s%s", c.says, got.Failure, got.Log)
		}
	}
}
