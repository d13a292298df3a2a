package search

import (
	"encoding/json"
	"errors"
	"slices"

	"github.com/seatrial-dev/seatrial/internal/engine/checks"
	"github.com/seatrial-dev/seatrial/internal/engine/derive"
	"github.com/seatrial-dev/seatrial/internal/engine/story"
	"github.com/seatrial-dev/seatrial/internal/engine/trace"
)

// A derivation is the part of a search that plays derived stories.
type derivation struct {
	*derive.Deriver
	// runner makes runs without the scenario's invariants, which were written for its own story.
	runner story.Runner
	// fertile holds, for the stories that have been played, whether they are worth faults.
	fertile map[string]bool
	// explorers holds a search of its own for each story that gets faults.
	explorers map[string]*Explorer
	// unstarted is a run of a story, of a control or of the sample in which a process did not begin its work in time.
	// That is no story's doing, and leaves the stories without a verdict.
	unstarted *Result
}

// Derive lets the explorer play derived stories. The runner must make runs of the steps that a request gives.
func (x *Explorer) Derive(runner story.Runner, c derive.Config) {
	d := &derivation{runner: runner, fertile: map[string]bool{}, explorers: map[string]*Explorer{}}
	d.Deriver = derive.New(c, func(plan trace.Plan, patient bool) *trace.Run {
		return d.watchStart(x.run(x.pace(story.Request{Plan: plan}, patient)))
	})
	x.derived, x.runner = d, storyRunner{x.runner, d, nil}
}

func (d *derivation) watchStart(run *trace.Run) *trace.Run {
	if d.unstarted == nil && errors.Is(run.Err, trace.ErrNotStarted) {
		d.unstarted = &Result{Run: run, Err: run.Err}
	}
	return run
}

// Deriver returns what derives the stories, or nil.
func (x *Explorer) Deriver() *derive.Deriver {
	if x.derived == nil {
		return nil
	}
	return x.derived.Deriver
}

// A storyRunner plays the story that a plan holds, or else its own, or else the scenario's steps.
type storyRunner struct {
	story.Runner
	derived *derivation
	story   *trace.Story
}

func (r storyRunner) Run(req story.Request) *trace.Run {
	if req.Plan.Story == nil {
		req.Plan.Story = r.story
	}
	if req.Plan.Story == nil {
		return r.Runner.Run(req)
	}
	var err error
	if req.Steps, err = r.derived.Compile(req.Plan.Story); err != nil {
		return &trace.Run{Plan: req.Plan, Err: err}
	}
	if req.Steps == nil {
		req.Steps = []story.Step{}
	}
	if s := req.Plan.Story; s.Kind != "" {
		req.Label = "a run of " + s.String()
	}
	return r.derived.runner.Run(req)
}

// pace gives the run of a story the search's short cuts, unless it is to be patient.
// On a real clock, a patient run also waits for a late retry after every step.
func (x *Explorer) pace(req story.Request, patient bool) story.Request {
	if req = x.hurried(req); !patient {
		return req
	}
	req.Patience, req.MaxWrites = 0, 0
	for step := 0; !x.traits.Exact && step <= len(req.Plan.Story.Acts); step++ {
		req.Awaits = append(req.Awaits, step)
	}
	return req
}

func storyID(s *trace.Story) string {
	id, _ := json.Marshal(s.Acts) // its values are JSON already
	return string(s.Kind) + string(id)
}

// play judges the run of a story without faults.
func (x *Explorer) play(req story.Request, patient bool) (Result, derive.Verdict) {
	req = x.pace(req, patient)
	if s := req.Plan.Story; s.Kind == trace.StoryBackoff { // a short cut would skip its retries
		if req.MaxWrites, req.LongRests = 0, len(s.Acts)-s.Lead-1; x.traits.Exact {
			req.Patience = 0
		}
	}
	run := x.derived.watchStart(x.run(req))
	verdict := x.derived.Judge(run, patient)
	result := Result{Run: run, Violations: x.news(verdict.Violations), Err: verdict.Dropped, quoted: verdict.Controls}
	if len(result.Violations) == 0 {
		result.quoted = nil
	}
	return result, verdict
}

// glanceDerived is glance for a plan with a story, and confirmDerived is confirm.
func (x *Explorer) glanceDerived(req story.Request) Result {
	if len(req.Plan.Choices) == 0 && req.Strategy == nil {
		result, _ := x.play(req, false)
		return result
	}
	own := x.explorerOf(req.Plan.Story)
	return x.underFaults(own, own.glance(req))
}

func (x *Explorer) confirmDerived(req story.Request, suspect Result) Result {
	switch {
	case len(suspect.Violations) == 0:
		return suspect
	case len(suspect.Run.Plan.Choices) > 0:
		own := x.explorerOf(req.Plan.Story)
		return x.underFaults(own, own.discountChance(req, own.confirm(req, suspect)))
	}
	result, _ := x.play(story.Request{Plan: suspect.Run.Plan, Logs: req.Logs}, true)
	return result
}

// explorerOf returns the search that takes a story for the scenario.
func (x *Explorer) explorerOf(s *trace.Story) *Explorer {
	d := x.derived
	if d.explorers[storyID(s)] == nil {
		scenario := x.Scenario
		scenario.Steps, _ = d.Compile(s) // its runs fail with the same error
		scenario.Shared = nil
		own := New(storyRunner{d.runner, d, s}, scenario)
		own.sites, own.acts, own.pause, own.salted = x.sites, true, x.pause, x.salted
		d.explorers[storyID(s)] = own
	}
	return d.explorers[storyID(s)]
}

// underFaults keeps, of a result of a story's own search, what a fault has caused.
func (x *Explorer) underFaults(own *Explorer, result Result) Result {
	if result.Violations = x.news(result.Violations); len(result.Run.Plan.Choices) == 0 {
		result.Violations = nil
	}
	if len(result.Violations) > 0 {
		result.quoted = own.References()
	}
	return result
}

// carryOutDerived carries out a task if it is about a derived story, and reports whether it did.
func (x *Explorer) carryOutDerived(t Task, r *Report) bool {
	switch {
	case t.Fault != nil: // where the stories are all there is to search, no mix takes its place
		return x.strike(t, r) || x.base.Plan.Probe == ""
	case t.Plan.Story == nil:
		return false
	case len(t.Plan.Choices) == 0:
		x.tell(t, r)
	default:
		x.underFault(t.Plan, r)
	}
	return true
}

// tell carries out the task of a story: it plays it, and those that follow from it. They count as one run.
func (x *Explorer) tell(t Task, r *Report) {
	d, plans := x.derived, []trace.Plan{t.Plan}
	var worst Result
	for i := 0; i < len(plans); i++ {
		req := story.Request{Plan: plans[i]}
		result, verdict := x.play(req, false)
		wanted := d.Wants(req.Plan.Story.Kind) || t.saved != 0
		if !wanted {
			result.Violations = nil
		}
		// On a real clock, a step may be impossible only because the rest before it was too short.
		early := wanted && !x.traits.Exact && result.Run.Hurried && errors.Is(result.Err, trace.ErrImpossible)
		confirmed := early || slices.ContainsFunc(result.causes(), x.unconfirmed)
		hurried := func(run *trace.Run) bool { return run.Hurried }
		if confirmed && (!x.traits.Exact || result.Run.Hurried || slices.ContainsFunc(verdict.Controls, hurried)) {
			for _, control := range verdict.Controls {
				x.begin(x.pace(story.Request{Plan: control.Plan}, true))
			}
			result, verdict = x.play(req, true)
		}
		if d.unstarted != nil {
			r.Err, r.stopped = d.unstarted.Err.Error(), *d.unstarted
			return
		}
		if i == 0 {
			d.fertile[storyID(req.Plan.Story)] = isFertile(verdict)
		}
		r.Summary.Derived.cover(t, verdict, wanted, i == 0)
		x.sight(result, confirmed, r)
		if i == 0 || checks.Fails(result.Violations) {
			worst = result
		}
		for _, next := range verdict.Next {
			if t.saved == 0 &&
				(d.Wants(next.Kind) || next.Kind == trace.StoryBadValue && d.Wants(trace.StoryRolloutHeld)) {
				plans = append(plans, derive.Plan(next))
			}
		}
	}
	worst.Err, worst.Run.Notes = nil, nil // a story that the server refuses has passed
	r.Summary.cover(worst)
}

// unconfirmed reports whether a cause needs a patient run. Advice that is like earlier advice only adds to its list.
func (x *Explorer) unconfirmed(cause Result) bool {
	o := cause.occurrence()
	return x.unfamiliar(cause) || !o.Advice && x.Accepted.Index(o) < 0
}

// sight adds the causes of a result to a report.
func (x *Explorer) sight(result Result, confirmed bool, r *Report) {
	for _, cause := range result.causes() {
		o := cause.occurrence()
		r.Sightings = append(r.Sightings, Sighting{o, result.Run.Plan, confirmed, cause})
		if confirmed {
			x.confirmed = append(x.confirmed, o.Symptom)
		}
	}
}

func isFertile(v derive.Verdict) bool {
	return v.Dropped == nil && v.Effect && v.Healthy && len(v.Violations) == 0
}

// strike carries out a task that puts a fault into a derived story. It returns false if no story is fit for that.
func (x *Explorer) strike(t Task, r *Report) bool {
	d := x.derived
	i := slices.IndexFunc(t.Fault.Stories, func(s *trace.Story) bool {
		if _, played := d.fertile[storyID(s)]; !played {
			_, verdict := x.play(story.Request{Plan: derive.Plan(s)}, false)
			d.fertile[storyID(s)] = isFertile(verdict)
		}
		return d.fertile[storyID(s)]
	})
	if i < 0 {
		return false
	}
	s := t.Fault.Stories[i]
	own := x.explorerOf(s)
	if own.base == nil && own.Prepare(1) != nil || !own.base.Rests[len(own.base.Rests)-1].Final {
		d.fertile[storyID(s)] = false
		return x.strike(t, r)
	}
	singles := slices.DeleteFunc(sweep(own.base, own.Steps, false), func(single Task) bool {
		c := single.Plan.Choices[0]
		return c.After <= s.Lead ||
			slices.ContainsFunc(single.Plan.Choices, func(c trace.Choice) bool { return c.Do == trace.NextStep }) ||
			single.Burst > 0
	})
	if t.Fault.Nth >= len(singles) {
		return false
	}
	plan := singles[t.Fault.Nth].Plan
	plan.Story = s
	x.underFault(plan, r)
	return true
}

// underFault makes a run of a story with a fault.
// One that cannot be judged only shows that the fault made a step impossible.
func (x *Explorer) underFault(plan trace.Plan, r *Report) {
	req := story.Request{Plan: plan}
	result := x.glanceDerived(req)
	confirmed := slices.ContainsFunc(result.causes(), x.unfamiliar)
	if confirmed {
		result = x.confirmDerived(req, result)
	}
	x.sight(result, confirmed, r)
	result.Err, result.Run.Notes = nil, nil
	r.Summary.cover(result)
	r.Summary.Derived.Faults++
}

// Quoted returns the runs beside the references whose values the report of a result may show.
func (r Result) Quoted() []*trace.Run { return r.quoted }
