package bugs

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/seatrial-dev/seatrial/scenarios"
)

// An unwritten is a bug that needs no fault, only a story that the controller's author did not write.
type unwritten struct {
	name  string
	build func(fixed bool) scenarios.Scenario
	// story is the kind of story that shows it, and says is part of the line that must report it.
	story, says string
}

var derived = []unwritten{
	{"grafana-agent#655", unwatchedInput, "input-changed", "idempotent failed: only a restart"},
	{"opentelemetry-operator#2940", mergedMap, "undo", "same-outcome advises: spec.template.spec.nodeSelector"},
	{"koperator#326", evictedMember, "pod-lost", "converges advises: Pod app-0 is dead"},
	{"tailscale#18895", nameInLabel, "name", "no more than 63"},
	{"kuberay#1739", removedGroup, "edit", "same-outcome advises: Pod default/app-small stays"},
	{"kuberay's suspend", neverResumed, "undo", "same-outcome failed: Pod default/app-0 is missing"},
	{"kubebuilder's Memcached", sharedSelector, "twin", "no-sharing failed: the selector"},
	{"a value in a selector", valueInSelector, "edit", "field is immutable"},
	{
		"a rollout that waits for its own cure", waitsForBadPods, "bad-value",
		"converges failed: Deployment default/app keeps the bad value",
	},
	{"a clean-up that needs a Secret", cleanUpNeedsSecret, "delete-namespace", "finalizes failed"},
	{"ready during a rollout", readyTooSoon, "rollout-held", "honest-status failed"},
}

func (u unwritten) scenario(t *testing.T, fixed bool) scenarios.Scenario {
	s := u.build(fixed)
	s.Cluster.Scheme, s.Cluster.CRDs = cluster.Scheme, cluster.CRDs
	s.Search = scenarios.Search{Dir: t.TempDir(), Runs: 24, Derive: []string{u.story}}
	return s
}

func TestEachUnwrittenStoryIsDerivedAndReplayed(t *testing.T) {
	for _, u := range derived {
		t.Run(u.name, func(t *testing.T) {
			s := u.scenario(t, false)
			got := s.Evaluate(t.Context(), scenarios.Exploring)
			i := slices.IndexFunc(got.Findings, func(f scenarios.Finding) bool {
				return strings.Contains(headline(f), u.says)
			})
			if i < 0 {
				t.Fatalf("want %q, got:\n%s", u.says, got.Text)
			}
			found := got.Findings[i]
			if t.Log(found.Text); found.Advice {
				return // it has no file in the test's folder
			}
			if file, err := os.ReadFile(found.Replay); !strings.HasSuffix(string(file), "version: 2\n") {
				t.Fatalf("want a replay file of version 2, got %s (%v)", file, err)
			}
			s.Search.Replay, s.Search.Derive = found.Replay, []string{"off"}
			again := s.Evaluate(t.Context(), scenarios.Exploring)
			if !slices.ContainsFunc(again.Findings, func(f scenarios.Finding) bool {
				return f.Sentence == found.Sentence
			}) {
				t.Errorf("the replay differs:\n%s", again.Text)
			}
		})
	}
}

func headline(f scenarios.Finding) string {
	line, _, _ := strings.Cut(f.Text, "\n")
	return line
}

func TestNoFixedControllerIsAccusedByItsStory(t *testing.T) {
	for _, u := range derived {
		t.Run(u.name, func(t *testing.T) {
			got := u.scenario(t, true).Evaluate(t.Context(), scenarios.Exploring)
			if !got.Passed || slices.ContainsFunc(got.Findings, func(f scenarios.Finding) bool {
				return strings.Contains(headline(f), u.says)
			}) {
				t.Error(got.Text)
			}
		})
	}
}
