package engine

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/seatrial-dev/seatrial/internal/engine/checks"
	"github.com/seatrial-dev/seatrial/internal/engine/report"
	"github.com/seatrial-dev/seatrial/internal/engine/scheduler"
	"github.com/seatrial-dev/seatrial/internal/engine/search"
	"github.com/seatrial-dev/seatrial/internal/engine/story"
	"github.com/seatrial-dev/seatrial/internal/engine/trace"
	"github.com/seatrial-dev/seatrial/internal/kube/redact"
)

// stories gives the verdict on the derived stories of some kinds. None says why there may be no such story.
// If insist is set, the catalogue's rules fail where they would otherwise advise.
func (c *catalogue) stories(none string, insist bool, kinds ...trace.StoryKind) Result {
	c.base.tells = true
	return c.afterCreation(func(ses *session) Result {
		ses.Deriver().Insist = insist
		if ses.options.Replay != "" {
			return ses.replay(ses.options.Replay)
		}
		ses.Deriver().Kinds = kinds
		ses.PrepareStories()
		if caller := ses.spec.Caller; caller.Tasks != nil {
			return unjudged(cmp.Or(ses.answer(caller.Tasks, caller.Answers), errHelper))
		}
		o := ses.searchOptions()
		var err error
		if ses.saved, o.Saved, err = ses.corpus(); err != nil {
			return unjudged(err)
		}
		outcome := ses.withWorkers(o, ses.Tell)
		covered := ses.Summary().Derived
		if covered.Played == 0 && len(outcome.Findings) == 0 && outcome.Stopped == nil && ses.ctx.Err() == nil {
			why := cmp.Or(covered.WhyDropped, none, "no such story can be derived")
			return inapplicable(redact.Line(report.SecretsOf(ses.References()...).Hide(why)))
		}
		result := ses.conclude(outcome, true)
		if result.Status == Passed && len(result.Findings) == 0 {
			result.Text = "" // the notes say what was covered
		}
		return result
	})
}

// derived plays the kinds of story that are no cases of their own.
func (c *catalogue) derived() Result {
	options, err := c.base.resolve()
	if err != nil {
		return unjudged(err)
	}
	kinds := slices.DeleteFunc(slices.Clone(trace.StoryKinds), func(kind trace.StoryKind) bool {
		return len(options.kinds) > 0 && !slices.Contains(options.kinds, kind)
	})
	for _, named := range storyCases {
		kinds = slices.DeleteFunc(kinds, func(kind trace.StoryKind) bool { return kind == named.kind })
	}
	if !options.derives || len(kinds) == 0 {
		return inapplicable("no further kind of story is asked for")
	}
	return c.stories("", false, kinds...)
}

// faults searches the object's life as written. The other cases have derived from it.
func (c *catalogue) faults() Result { return c.asWritten(c.lifecycle) }

// upgrade has the earlier version create the object, and the one under test see to the rest of its life.
func (c *catalogue) upgrade() Result {
	return c.asWritten(func() Spec {
		handOver := []story.Draft{story.Create(c.object), scheduler.Upgrade(c.base.Processes[0], c.base.Overlap)}
		spec := c.with(slices.Concat(handOver, c.updates, []story.Draft{story.Delete(c.object)})...)
		spec.Processes = slices.Concat([]scheduler.Process{*spec.Earlier}, spec.Processes[1:])
		return spec
	})
}

// asWritten searches a story. It asks for that only after the creation, which may change the cluster's options.
func (c *catalogue) asWritten(spec func() Spec) Result {
	explore := func(*session) Result {
		ses, err := c.open(spec())
		if err != nil {
			return unjudged(err)
		}
		ses.options.derives = false
		return ses.explore()
	}
	// Where cases overlap, another judges the creation, and this case is the one that all wait for.
	if c.overlaps() {
		return explore(nil)
	}
	return c.afterCreation(explore)
}

// onReference gives the verdict on the shared run of the creation, with further findings.
func (c *catalogue) onReference(ses *session, found []trace.Violation) Result {
	if c.overlaps() {
		ses.counted = 0
	}
	return ses.settle(search.Result{Run: c.reference.Run, Violations: checks.Waive(found, c.base.Waivers)})
}

func (c *catalogue) create() Result {
	return c.afterCreation(func(ses *session) Result {
		run := c.reference.Run
		var found []trace.Violation
		for _, p := range run.Rests[len(run.Rests)-1].Failing {
			found = append(found, violation(run, trace.Converges, trace.Stuck, p.Subject.Key, p.KeepsFailing()))
		}
		if len(found) == 0 && !slices.ContainsFunc(c.sinceCreation(), func(e *trace.Entry) bool {
			return len(e.Changes) > 0 || e.Verb == trace.VerbCall
		}) {
			return unjudged(fmt.Errorf("nothing was checked: the controller wrote nothing for %s", c.subject(run)))
		}
		return c.onReference(ses, found)
	})
}

// sinceCreation returns what the controller did in the reference after the sample object was created.
func (c *catalogue) sinceCreation() []*trace.Entry {
	history := c.reference.Run.History
	begins := slices.IndexFunc(history, func(e *trace.Entry) bool {
		return slices.ContainsFunc(e.Changes, func(change trace.Change) bool { return c.isSubject(change.Key) })
	})
	return slices.DeleteFunc(slices.Clone(history[max(begins, 0):]), func(e *trace.Entry) bool {
		return e.Role != trace.Controller
	})
}

func (c *catalogue) resync() Result {
	return c.afterCreation(func(ses *session) Result {
		var result search.Result
		for _, probe := range []trace.Probe{trace.ProbeReconcile, trace.ProbeRestart} {
			// Slow lets the clock reach another second, so that a fresh timestamp shows.
			plan := trace.Plan{
				Seed: ses.options.Seed, Probe: probe, ProbeAfter: len(ses.cfg.Steps) - 2, Slow: ses.traits.Exact,
			}
			if result = ses.Try(plan, nil); !result.Passed() {
				break
			}
		}
		return ses.settle(result)
	})
}

// ownership holds each child to being covered by the collector or by a finalizer.
func (c *catalogue) ownership() Result {
	return c.afterCreation(func(ses *session) Result {
		run := c.reference.Run
		final, subject := run.Rests[len(run.Rests)-1].Objects, c.subject(run)
		var found []trace.Violation
		children := 0
		for _, e := range c.sinceCreation() {
			for _, change := range e.Changes {
				child := final[change.Key]
				if change.Old != nil || child == nil || change.Key.Cluster != "" {
					continue
				}
				if children++; final[subject] != nil && len(child.GetOwnerReferences()) == 0 &&
					len(final[subject].GetFinalizers()) == 0 {
					found = append(found, violation(run, trace.NoLeaks, trace.Leaked, change.Key,
						fmt.Sprintf(
							"%s has no owner reference and %s has no finalizer, so nothing is sure to remove it",
							change.Key, subject)))
				}
			}
		}
		if children == 0 {
			return inapplicable("the controller creates no children")
		}
		return c.onReference(ses, found)
	})
}
