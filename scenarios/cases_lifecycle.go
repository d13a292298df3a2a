package scenarios

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/internal/backend"
	"github.com/seatrial-dev/seatrial/internal/engine/checks"
	"github.com/seatrial-dev/seatrial/internal/engine/scheduler"
	"github.com/seatrial-dev/seatrial/internal/engine/search"
	"github.com/seatrial-dev/seatrial/internal/engine/story"
	"github.com/seatrial-dev/seatrial/internal/engine/trace"
)

// withoutErrors holds a fault-free run of a valid sample to ending with no error.
func withoutErrors(run *trace.Run, found []trace.Violation) []trace.Violation {
	if len(found) > 0 || run.Err != nil {
		return found
	}
	for _, p := range run.Rests[len(run.Rests)-1].Failing {
		found = append(found, violation(run, trace.Converges, p.Subject.Key, fmt.Sprintf("%s keeps failing to reconcile %s: %v", p.Controller, p.Request, p.Err)))
	}
	return found
}

// onReference gives the verdict on the shared run of the creation, with further findings.
func (c *catalogue) onReference(ses *session, found []trace.Violation) {
	ses.t.Helper()
	ses.settle(search.Result{Run: c.reference.Run, Violations: checks.Waive(found, c.base.waivers())})
}

func (c *catalogue) create(t T) {
	t.Helper()
	ses := c.creation(t)
	if ses == nil {
		return
	}
	run := c.reference.Run
	if found := withoutErrors(run, nil); len(found) > 0 || c.reacts(run) {
		c.onReference(ses, found)
		return
	}
	abort(t, fmt.Errorf("nothing was checked: the controller wrote nothing for %s", c.subject(run)))
}

// reacts reports whether the controller changed anything after the sample object was created.
func (c *catalogue) reacts(run *trace.Run) bool {
	begun := false
	for _, e := range run.History {
		begun = begun || slices.ContainsFunc(e.Changes, func(change trace.Change) bool { return c.isSubject(change.Key) })
		if begun && e.Role == trace.Controller && (len(e.Changes) > 0 || e.Verb == "call") {
			return true
		}
	}
	return false
}

// update holds the children of an updated object to being those of one that was created that way.
func (c *catalogue) update(t T) {
	t.Helper()
	if len(c.updates) == 0 {
		inapplicable(t, "no update was given")
		return
	}
	if c.creation(t) == nil {
		return
	}
	steps := append([]Step{Create(c.object)}, c.updates...)
	if ses := c.open(t, c.with(atOnce(steps)), false); ses != nil {
		ses.settle(c.against(ses, func(v trace.Violation) bool {
			// The object's own status may tell of its past, and what the first spec needed may be kept.
			leftOver := v.Check == trace.NoDuplicates || len(v.Diffs) > 0 && v.Diffs[0].Path == "" && v.Diffs[0].Got != "absent"
			return v.Check != trace.SameOutcome && v.Check != trace.NoDuplicates || !c.isSubject(v.Key) && !leftOver
		}, steps...))
	}
}

// atOnce takes all the steps in the first, before the controller sees any, and rests in place of the others.
func atOnce(steps []Step) Step {
	return Step{build: func(scheme *runtime.Scheme) ([]story.Step, error) {
		each, err := compile(steps, scheme)
		if err != nil {
			return nil, err
		}
		packed := slices.Repeat([]story.Step{{Name: "settle", Timing: story.Observes}}, len(each))
		packed[0] = story.Step{Name: each[0].Name + ", already updated", Target: each[0].Target, Do: func(ctx context.Context, env story.Env) error {
			for _, step := range each {
				if step.Timing != story.Races {
					continue
				}
				if err := step.Do(ctx, env); err != nil {
					return err
				}
			}
			return nil
		}}
		return packed, nil
	}}
}

func (c *catalogue) resync(t T) {
	t.Helper()
	ses := c.creation(t)
	if ses == nil {
		return
	}
	var result search.Result
	for _, probe := range []trace.Probe{trace.ProbeReconcile, trace.ProbeRestart} {
		// Slow lets the clock reach another second, so that a fresh timestamp shows.
		plan := trace.Plan{Seed: ses.search.Seed, Probe: probe, ProbeAfter: len(ses.cfg.Steps) - 2, Slow: ses.cfg.Environment.Traits().Exact}
		if result = ses.Probe(plan); !result.Passed() {
			break
		}
	}
	ses.settle(result)
}

func (c *catalogue) recreate(t T) {
	t.Helper()
	if ses := c.creation(t); ses != nil {
		ses.settle(c.against(ses, nil, Create(c.object), Delete(c.object), Create(c.object)))
	}
}

func (c *catalogue) deletion(t T, policy metav1.DeletionPropagation) {
	t.Helper()
	if c.creation(t) != nil {
		gone := c.leaves(c.isSubject)
		c.once(t, func(run *trace.Run, found []trace.Violation) []trace.Violation {
			if found = gone(run, found); len(found) > 0 || run.Err != nil || policy == metav1.DeletePropagationOrphan {
				return found
			}
			// Where no reconcile can be seen, only the catalogue knows what an object was made for.
			for _, child := range c.childrenIn(run, func(e *trace.Entry) bool { return e.Pass == nil }) {
				if len(child.GetOwnerReferences()) == 0 && child.GetDeletionTimestamp() == nil {
					found = append(found, violation(run, trace.NoLeaks, child.Key, fmt.Sprintf("%s outlives %s", child.Key, c.subject(run))))
				}
			}
			return found
		}, Create(c.object), Delete(c.object, client.PropagationPolicy(policy)))
	}
}

// leaves holds a run to ending with no error, and without the objects that must be gone.
func (c *catalogue) leaves(mustGo func(trace.Key) bool) search.Refinement {
	return func(run *trace.Run, found []trace.Violation) []trace.Violation {
		if found = withoutErrors(run, found); len(found) > 0 || run.Err != nil {
			return found
		}
		for key, obj := range run.Rests[len(run.Rests)-1].Objects {
			if mustGo(key) {
				found = append(found, violation(run, trace.Finalizes, key, fmt.Sprintf("%s never goes; its finalizers are %q", key, obj.GetFinalizers())))
			}
		}
		return found
	}
}

func (c *catalogue) namespaceDeletion(t T) {
	t.Helper()
	created := c.creation(t)
	if created == nil {
		return
	}
	name, move := c.object.GetNamespace(), func(*scheduler.Config) {}
	if inDefault(name) { // "default" cannot be deleted
		name = "seatrial-conformance"
		move = func(cfg *scheduler.Config) { cfg.Namespace = name }
	}
	switch {
	case c.subject(c.reference.Run).Namespace == "":
		inapplicable(t, "the object is not namespaced")
		return
	case backend.Choose(c.base.Cluster.Backend) == backend.Existing:
		inapplicable(t, "an existing cluster gives each run one namespace")
		return
	}
	ses := c.open(t, c.with(Create(c.object), Delete(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}})), false, move)
	if ses == nil {
		return
	}
	result := ses.Once(ses.search.Seed, c.leaves(func(key trace.Key) bool { return key == trace.Key{Kind: "Namespace", Name: name} }))
	if len(result.Violations) == 0 && !c.reacts(result.Run) && name != c.object.GetNamespace() {
		inapplicable(t, `the controller does not act outside "default", which cannot be deleted; give the object another namespace`)
		return
	}
	ses.settle(result)
}

func (c *catalogue) faults(t T) {
	t.Helper()
	if c.creation(t) == nil {
		return
	}
	if ses := c.open(t, c.lifecycle(), true); ses != nil {
		ses.explore()
	}
}
