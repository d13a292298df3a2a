package bugs

import (
	"flag"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/seatrial-dev/seatrial/internal/engine/trace"
	"github.com/seatrial-dev/seatrial/internal/testutil/spy"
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
	t.Setenv("SEATRIAL_PAGES", t.TempDir())
	return s
}

var runNumber = regexp.MustCompile(`History \(run (\d+)`)

// find explores until the bug is found, and returns the report, the replay file and the runs made.
func (b bug) find(t *testing.T, seed uint64) (report, file string, runs int) {
	t.Helper()
	s := b.scenario(t, false)
	s.Search.Seed = seed
	got := spy.Run(t, func(t spy.T) { s.Explore(t) })
	if !slices.ContainsFunc(b.checks, func(check string) bool { return strings.Contains(got.Failure, "seatrial: check "+check+" failed") }) {
		t.Fatalf("seed %d: want one of %v to fail, got:\n%s%s", seed, b.checks, got.Failure, got.Log)
	}
	files, _ := filepath.Glob(filepath.Join(s.Search.Dir, "*", "*.yaml"))
	if len(files) != 1 {
		t.Fatalf("seed %d: want one replay file, got %v", seed, files)
	}
	runs = 2 // a reference
	if match := runNumber.FindStringSubmatch(got.Failure); match != nil {
		runs, _ = strconv.Atoi(match[1])
	}
	return got.Failure, files[0], runs
}

func TestEachBugIsFoundShrunkAndReplayed(t *testing.T) {
	rows := []string{"| bug | check | choices | runs to find: median, worst | seconds: median, worst |", "|---|---|---|---|---|"}
	for _, b := range all {
		t.Run(b.report, func(t *testing.T) {
			var counts []int
			var times []time.Duration
			var choices int
			for seed := range uint64(*seeds) {
				began := time.Now()
				report, path, runs := b.find(t, seed+1)
				counts, times = append(counts, runs), append(times, time.Since(began))
				file, err := trace.ReadFile(path)
				choices = max(choices, len(file.Plan.Choices))
				faults := slices.DeleteFunc(file.Plan.Choices, func(c trace.Choice) bool { return c.Do == trace.NextStep })
				if err != nil || len(faults) > 3 {
					t.Fatalf("seed %d: want at most 3 faults or delays, got %d (%v):\n%s", seed+1, len(faults), err, report)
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
				b.report, b.checks[0], choices, counts[middle], counts[last], times[middle].Seconds(), times[last].Seconds()))
		})
	}
	if *table {
		fmt.Println(strings.Join(rows, "\n"))
	}
}

// story is the part of a report that a replay must repeat to the letter.
func story(report string) string {
	headlines, rest, _ := strings.Cut(report, "History (")
	_, rest, _ = strings.Cut(rest, "\n")
	rest, _, _ = strings.Cut(rest, "As a page")
	return headlines + rest
}

func (b bug) replay(t *testing.T, path, report string) {
	s := b.scenario(t, false)
	s.Search.Replay = path
	for i := range *replays {
		if got := spy.Run(t, func(t spy.T) { s.Explore(t) }); story(got.Failure) != story(report) {
			t.Fatalf("replay %d differs:\n%s%s", i+1, got.Failure, got.Log)
		}
	}
}

func TestNoFixedControllerIsAccused(t *testing.T) {
	for _, b := range all {
		t.Run(b.report, func(t *testing.T) {
			s := b.scenario(t, true)
			s.Search.Runs = *fixedRuns
			got := spy.Run(t, func(t spy.T) { s.Explore(t) })
			if want := fmt.Sprint(*fixedRuns, " runs passed"); got.Failure != "" || !strings.Contains(got.Log, want) {
				t.Fatalf("want %q, got:\n%s%s", want, got.Failure, got.Log)
			}
			t.Log(got.Log)
		})
	}
}
