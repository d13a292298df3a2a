package scenarios

import (
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/internal/engine"
)

// A Case is one entry of the conformance catalogue.
type Case struct {
	Name string
	// Run fails the test if the controller does not conform. A case that does not apply logs why.
	Run func(T)
}

// Conform runs the [Scenario.Catalogue] as subtests.
func (s Scenario) Conform(t *testing.T, obj client.Object, updates ...Step) {
	t.Helper()
	for _, c := range s.Catalogue(obj, updates...) {
		t.Run(c.Name, func(t *testing.T) {
			t.Helper()
			c.Run(t)
		})
	}
}

// Catalogue returns the cases that any operator should pass, for a sample object and
// steps that update it. The scenario's own Steps come first in each, as prerequisites.
// The cases share runs, so they must not run at the same time. With Ginkgo:
//
//	for _, c := range scenario.Catalogue(obj) {
//		It(c.Name, func() { c.Run(GinkgoT()) })
//	}
func (s Scenario) Catalogue(obj client.Object, updates ...Step) []Case {
	var cases []Case
	for i, c := range engine.Catalogue(s.spec(), obj, drafts(updates)...) {
		cases = append(cases, Case{c.Name, func(t T) {
			t.Helper()
			if _, isWorker := currentJob(); isWorker {
				return
			}
			ctx, stop := bounds(t)
			defer stop()
			result := c.Run(ctx, t.Name(), caller(t, 0))
			if i == 0 && result.Status == engine.Inapplicable { // all cases begin with the first, so none checks anything
				result.Status, result.Text = engine.Unjudged, "no case applies: "+result.Text
			}
			conclude(t, result)
		}})
	}
	return cases
}
