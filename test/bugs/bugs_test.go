package bugs

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/seatrial-dev/seatrial/internal/engine/trace"
	"github.com/seatrial-dev/seatrial/scenarios"
)

var (
	seeds     = flag.Int("seeds", 1, "how many seeds to find each bug with")
	replays   = flag.Int("replays", 2, "how often to replay each bug's first failure")
	fixedRuns = flag.Int("fixed-runs", 120, "how many runs each fixed controller must pass")
	table     = flag.Bool("table", false, "print the table of the manual")
)

type bug struct {
	report string
	build  func(fixed bool) scenarios.Scenario
	// checks are those that name this bug's harm. One of them must fail.
	checks []string
}

var all = []bug{
	{"crossplane#6260", crossplane, []string{"no-duplicates"}},
	{"tektoncd-pipeline#4741", tekton, []string{"same-outcome"}},
	{"zookeeper-operator#314", zookeeper, []string{"no-wrong-delete"}},
	{"rabbitmq-cluster-operator#648", rabbitmq, []string{"no-wrong-delete"}},
	{"percona-server-mongodb-operator#797", percona, []string{"same-outcome"}},
	{"nifikop#49", nifikop, []string{"same-outcome"}},
	{"kubernetes#29064", allocator, []string{"invariant"}},
	{"cert-manager#4956", certManager, []string{"no-duplicates"}},
	{"cloudnative-pg#11036", cloudNativePG, []string{"same-outcome"}},
	{"clickhouse-operator#2056", clickhouse, []string{"no-leaks"}},
	{"kubermatic#6759", kubermatic, []string{"finalizes"}},
	{"cassandra-operator#398", cassandra, []string{"no-duplicates"}},
	{"antrea#7958", antrea, []string{"no-panic"}},
	{"kubernetes#42639", adoption, []string{"no-wrong-delete"}},
	{"kubernetes#69376", expectations, []string{"same-outcome"}},
	{"kube-rs#1830", kubeRS, []string{"idempotent"}},
	{"kubernetes#108645", jobTracking, []string{"finalizes"}},
	{"eventing-kafka-broker#2211", kafkaBroker, []string{"finalizes"}},
	{"multigres-operator#185", multigres, []string{"converges"}},
	{"superset-kubernetes-operator#151", superset, []string{"converges"}},
	{"cluster-nfd-operator#265", nfdOperator, []string{"idempotent"}},
	{"linkerd2#12021", linkerd, []string{"same-outcome"}},
	{"kthena#1793", kthena, []string{"no-duplicates"}},
	{"node-feature-discovery#1802", featureDiscovery, []string{"idempotent"}},
}

func (b bug) scenario(t *testing.T, fixed bool) scenarios.Scenario {
	s := b.build(fixed)
	s.Cluster.Scheme, s.Cluster.CRDs, s.Search.Dir = cluster.Scheme, cluster.CRDs, t.TempDir()
	s.Search.Derive = []string{"off"} // each controller is right only for the story of its report
	return s
}

// find explores until the bug is found.
func (b bug) find(t *testing.T, seed uint64) scenarios.Finding {
	t.Helper()
	s := b.scenario(t, false)
	s.Search.Seed, s.Search.StopAtFirst = seed, true
	got := s.Evaluate(t.Context(), scenarios.Exploring)
	i := slices.IndexFunc(got.Findings, func(f scenarios.Finding) bool {
		return !f.Advice && slices.Contains(b.checks, f.Check)
	})
	if i < 0 {
		t.Fatalf("seed %d: want one of %v to fail, got:\n%s", seed, b.checks, got.Text)
	}
	return got.Findings[i]
}

func TestEachBugIsFoundShrunkAndReplayed(t *testing.T) {
	rows := []string{
		"| bug | check | choices | runs to find: median, worst | seconds: median, worst |", "|---|---|---|---|---|",
	}
	for _, b := range all {
		t.Run(b.report, func(t *testing.T) {
			var counts []int
			var times []time.Duration
			var choices int
			for seed := range uint64(*seeds) {
				began := time.Now()
				found := b.find(t, seed+1)
				report, path := found.Text, found.Replay
				counts, times = append(counts, max(found.Run, 1)), append(times, time.Since(began))
				file, err := trace.ReadFile(path)
				choices = max(choices, len(file.Plan.Choices))
				faults := slices.DeleteFunc(file.Plan.Choices, func(c trace.Choice) bool {
					return c.Do == trace.NextStep
				})
				if err != nil || len(faults) > 3 {
					t.Fatalf("seed %d: want at most 3 faults or delays, got %d (%v):\n%s",
						seed+1, len(faults), err, report)
				}
				if seed == 0 {
					t.Log(report)
					b.replay(t, path, report)
				}
			}
			slices.Sort(counts)
			slices.Sort(times)
			middle, last := len(counts)/2, len(counts)-1
			rows = append(rows, fmt.Sprintf("| %s | `%s` | %d | %d, %d | %.2f, %.2f |",
				b.report, b.checks[0], choices, counts[middle], counts[last],
				times[middle].Seconds(), times[last].Seconds()))
		})
	}
	if *table {
		fmt.Println(strings.Join(rows, "\n"))
	}
}

// story is the part of a report that a replay must repeat to the letter.
func story(report string) string {
	headline, _, _ := strings.Cut(report, "\n")
	_, rest, _ := strings.Cut(report, "History (")
	_, rest, _ = strings.Cut(rest, "\n")
	return headline + rest
}

func (b bug) replay(t *testing.T, path, report string) {
	s := b.scenario(t, false)
	s.Search.Replay = path
	for i := range *replays {
		got := s.Evaluate(t.Context(), scenarios.Exploring)
		if !slices.ContainsFunc(got.Findings, func(f scenarios.Finding) bool { return story(f.Text) == story(report) }) {
			t.Fatalf("replay %d differs:\n%s", i+1, got.Text)
		}
	}
}

func TestNoFixedControllerIsAccused(t *testing.T) {
	for _, b := range all {
		t.Run(b.report, func(t *testing.T) {
			s := b.scenario(t, true)
			s.Search.Runs = *fixedRuns
			got := s.Evaluate(t.Context(), scenarios.Exploring)
			if !got.Passed || got.Runs < *fixedRuns {
				t.Fatalf("want %d runs to pass, got %d:\n%s", *fixedRuns, got.Runs, got.Text)
			}
			t.Log(got.Text)
		})
	}
}
