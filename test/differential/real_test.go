//go:build real

package differential

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/seatrial-dev/seatrial/internal/backend/controlplane"
	"github.com/seatrial-dev/seatrial/internal/kube/manifest"
)

var record = flag.Bool("record", false, "rewrite the recorded answers")

// sharedPlane ends with the test binary, to which it is tethered.
var sharedPlane = sync.OnceValues(func() (*controlplane.Plane, error) {
	return controlplane.Start(must(manifest.CRDs(crds))...)
})

// running is the choice of controllers on the shared plane, once there is one.
var running *bool

func realPlane(t *testing.T, workloads bool) *controlplane.Plane {
	t.Helper()
	plane, err := sharedPlane()
	if err == nil && (running == nil || *running != workloads) {
		var others []string
		if workloads {
			others = []string{
				"deployment", "replicaset", "statefulset", "daemonset", "job", "cronjob", "ttl-after-finished",
				"endpoint", "endpointslice", "disruption", "podgc", "taint-eviction-controller",
			}
		}
		running, err = &workloads, plane.RunControllers(t.Context(), others...)
	}
	if err != nil {
		t.Fatal(err)
	}
	return plane
}

var namespaces atomic.Int32

// newNamespace returns names of one length, so that sizes agree.
func newNamespace() string { return fmt.Sprintf("case-%04d", namespaces.Add(1)) }

// TestRecordings holds the recorded answers to the real server's.
func TestRecordings(t *testing.T) {
	for _, suite := range suites(t) {
		t.Run(string(suite), func(t *testing.T) {
			plane, cases := realPlane(t, suite.workloads()), readScripts(t, suite.cases())
			answers := make([]script, len(cases))
			var group errgroup.Group
			group.SetLimit(12)
			for i, c := range cases {
				group.Go(func() error {
					answers[i] = script{c.name, play(plane.Config, newNamespace(), c.lines, func() {})}
					return nil
				})
			}
			check(group.Wait())
			if *record {
				writeScripts(t, suite.answers(), answers)
			}
			recorded := readScripts(t, suite.answers())
			if len(recorded) != len(cases) {
				t.Fatal("the recording is out of date: run make record")
			}
			for i, c := range cases {
				if j := slices.IndexFunc(answers[i].lines,
					func(answer string) bool { return strings.HasPrefix(answer, "never") }); j >= 0 {
					t.Errorf("%s: request %d waited in vain: %s", c.name, j+1, answers[i].lines[j])
				}
				if difference := mismatch(c.lines, answers[i].lines, recorded[i].lines); difference != "" {
					t.Errorf("%s: %s", c.name, difference)
				}
			}
		})
	}
}
