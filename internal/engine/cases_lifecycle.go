package engine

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
func (c *catalogue) onReference(ses *session, found []trace.Violation) Result {
	return ses.settle(search.Result{Run: c.reference.Run, Violations: checks.Waive(found, c.base.Waivers)})
}

func (c *catalogue) create() Result {
	return c.afterCreation(func(ses *session) Result {
		run := c.reference.Run
		if found := withoutErrors(run, nil); len(found) > 0 || c.reacts(run) {
			return c.onReference(ses, found)
		}
		return unjudged(fmt.Errorf("nothing was checked: the controller wrote nothing for %s", c.subject(run)))
	})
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
func (c *catalogue) update() Result {
	if len(c.updates) == 0 {
		return inapplicable("no update was given")
	}
	return c.afterCreation(func(*session) Result {
		steps := append([]story.Draft{story.Create(c.object)}, c.updates...)
		return c.within(c.with(atOnce(steps)), func(ses *session) Result {
			return ses.settle(c.against(ses, func(v trace.Violation) bool {
				// The object's own status may tell of its past, and what the first spec needed may be kept.
				leftOver := v.Check == trace.NoDuplicates || len(v.Diffs) > 0 && v.Diffs[0].Path == "" && v.Diffs[0].Got != "absent"
				return v.Check != trace.SameOutcome && v.Check != trace.NoDuplicates || !c.isSubject(v.Key) && !leftOver
			}, steps...))
		})
	})
}

// atOnce takes all the steps in the first, before the controller sees any, and rests in place of the others.
func atOnce(steps []story.Draft) story.Draft {
	return story.Group(func(scheme *runtime.Scheme) ([]story.Step, error) {
		each, err := story.Compile(steps, scheme)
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
	})
}

func (c *catalogue) resync() Result {
	return c.afterCreation(func(ses *session) Result {
		var result search.Result
		for _, probe := range []trace.Probe{trace.ProbeReconcile, trace.ProbeRestart} {
			// Slow lets the clock reach another second, so that a fresh timestamp shows.
			plan := trace.Plan{Seed: ses.options.Seed, Probe: probe, ProbeAfter: len(ses.cfg.Steps) - 2, Slow: ses.traits.Exact}
			if result = ses.Try(plan, nil); !result.Passed() {
				break
			}
		}
		return ses.settle(result)
	})
}

func (c *catalogue) recreate() Result {
	return c.afterCreation(func(ses *session) Result {
		return ses.settle(c.against(ses, nil, story.Create(c.object), story.Delete(c.object), story.Create(c.object)))
	})
}

func (c *catalogue) deletion(policy metav1.DeletionPropagation) Result {
	return c.afterCreation(func(*session) Result {
		gone := c.leaves(c.isSubject)
		return c.once(func(run *trace.Run, found []trace.Violation) []trace.Violation {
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
		}, story.Create(c.object), story.Delete(c.object, client.PropagationPolicy(policy)))
	})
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

func (c *catalogue) namespaceDeletion() Result {
	return c.afterCreation(func(*session) Result {
		name := c.object.GetNamespace()
		if inDefault(name) { // "default" cannot be deleted
			name = "seatrial-conformance"
		}
		switch {
		case c.subject(c.reference.Run).Namespace == "":
			return inapplicable("the object is not namespaced")
		case backend.Choose(c.base.Cluster.Backend) == backend.Existing:
			return inapplicable("an existing cluster gives each run one namespace")
		}
		spec := c.with(story.Create(c.object), story.Delete(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}))
		if name != c.object.GetNamespace() {
			spec.namespace = name
		}
		ses, err := c.open(spec)
		if err != nil {
			return unjudged(err)
		}
		result := ses.Once(ses.options.Seed, c.leaves(func(key trace.Key) bool { return key == trace.Key{Kind: "Namespace", Name: name} }))
		if len(result.Violations) == 0 && !c.reacts(result.Run) && name != c.object.GetNamespace() {
			return inapplicable(`the controller does not act outside "default", which cannot be deleted; give the object another namespace`)
		}
		return ses.settle(result)
	})
}

func (c *catalogue) faults() Result {
	return c.afterCreation(func(*session) Result { return c.within(c.lifecycle(), (*session).explore) })
}
