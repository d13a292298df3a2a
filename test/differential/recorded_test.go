package differential

import (
	"strings"
	"testing"
	"testing/synctest"

	"github.com/seatrial-dev/seatrial/internal/cluster/memory"
	libraries "github.com/seatrial-dev/seatrial/internal/kube/versions"
)

const crds = "testdata/crds.yaml"

func newCluster(workloads bool) *memory.Cluster {
	return must(memory.New(memory.Options{CRDs: []string{crds}, Workloads: workloads, ManagedFields: true}))
}

// simulate plays requests on a new in-memory cluster, where waiting is free. The built-in controllers
// come to rest before each request, so that no answer depends on a race with them.
func simulate(t *testing.T, workloads bool, namespace string, requests []string) (answers []string) {
	synctest.Test(t, func(*testing.T) {
		cluster := newCluster(workloads)
		defer cluster.Start()()
		answers = play(cluster.Config(), namespace, requests, synctest.Wait)
	})
	return answers
}

// TestRecorded holds the in-memory cluster to the real server's answers. A case
// in testdata/known.txt must differ, so that the list stays true, unless that depends on the libraries.
func TestRecorded(t *testing.T) {
	newerLibraries := libraries.HasSubResourceApply()
	known, mustDiffer := map[string]bool{}, map[string]bool{}
	for _, s := range readScripts(t, "testdata/known.txt") {
		mustDiffer[s.name] = !strings.HasPrefix(s.lines[0], "With newer libraries only")
		known[s.name] = mustDiffer[s.name] || newerLibraries
	}
	total := 0
	for _, suite := range suites(t) {
		recorded := map[string][]string{}
		for _, s := range readScripts(t, suite.answers()) {
			recorded[s.name] = s.lines
		}
		for _, c := range readScripts(t, suite.cases()) {
			name := string(suite) + "/" + c.name
			total++
			t.Run(name, func(t *testing.T) {
				difference := mismatch(c.lines, recorded[c.name], simulate(t, suite.workloads(), "case-0000", c.lines))
				switch {
				case difference != "" && !known[name]:
					t.Error(difference)
				case difference == "" && mustDiffer[name]:
					t.Error("the answers now agree: remove the case from testdata/known.txt")
				}
			})
		}
	}
	t.Logf("%d cases, %d known to differ", total, len(known))
}
