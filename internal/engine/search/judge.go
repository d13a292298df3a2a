package search

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/seatrial-dev/seatrial/internal/engine/checks"
	"github.com/seatrial-dev/seatrial/internal/engine/findings"
	"github.com/seatrial-dev/seatrial/internal/engine/story"
	"github.com/seatrial-dev/seatrial/internal/engine/trace"
)

// A depth is how much work goes into a verdict.
type depth int

const (
	// quick uses only references that many runs share. What it passes has passed. What it fails is a suspect.
	quick depth = iota
	// full adds a reference with the run's own timing.
	full
)

// realPatience lets every poll of a real-clock run come on time, and still cuts its rests short.
const realPatience = story.FullPatience - 1

// hurried fills in the short cuts that the references have shown to be safe.
func (x *Explorer) hurried(req story.Request) story.Request {
	req.Stable, req.Label, req.Patience, req.MaxWrites = x.names.Stable, x.label, x.patience, x.maxWrites
	req.Pause = *cmp.Or(x.pause, new(time.Duration))
	return req
}

// glance makes a run and gives the quick verdict on it.
func (x *Explorer) glance(req story.Request) Result {
	if req.Plan.Story != nil && x.derived != nil {
		return x.glanceDerived(req)
	}
	if set, failure := x.referencesFor(req.Plan.Order); set == nil {
		return failure
	}
	return x.judge(req, x.run(x.hurried(req)), quick)
}

// try makes a run and gives the full verdict on it.
func (x *Explorer) try(req story.Request) Result {
	return x.confirm(req, x.glance(x.waiting(req)))
}

// confirm turns a quick verdict into a full one.
func (x *Explorer) confirm(req story.Request, suspect Result) Result {
	if req.Plan.Story != nil && x.derived != nil {
		return x.confirmDerived(req, suspect)
	}
	if suspect.clean() || x.references[req.Plan.Order] == nil {
		return suspect
	}
	verdict := func(run *trace.Run) Result { return x.discountTimers(req, x.judge(req, run, full)) }
	return x.patiently(x.waiting(x.hurried(req)), verdict(suspect.Run), verdict)
}

// withoutShortCuts takes the verdict on a run.
// If that run failed after short cuts, the verdict is that of a run without them.
func (x *Explorer) withoutShortCuts(req story.Request, result Result, verdict func(*trace.Run) Result) Result {
	if result.Passed() || !result.hasty() || errors.Is(result.Err, trace.ErrBroken) {
		return result
	}
	req.Plan, req.Strategy, req.Patience, req.MaxWrites = result.Run.Plan, nil, 0, 0
	patient := verdict(x.run(req))
	if patient.Passed() {
		x.learn(patient.Run)
	}
	alike := func(a, b Result) bool { return a.occurrence().Symptom.Like(b.occurrence().Symptom) }
	if x.traits.Exact && len(result.Violations) > 0 && slices.EqualFunc(result.causes(), patient.causes(), alike) {
		return result // its history is the shorter
	}
	return patient
}

// judge widens the references step by step, since each step costs runs and most verdicts need none.
func (x *Explorer) judge(req story.Request, run *trace.Run, d depth) Result {
	set, outcome := x.references[req.Plan.Order], checks.Digest(run, x.names)
	result := x.result(run, checks.Verdict(outcome, set.plain, x.news), nil)
	for _, w := range []width{races, many, timing} {
		// On a real clock, more references cost more than the patient run that comes first.
		if len(result.Violations) == 0 || w == timing && d == quick ||
			w > races && !x.traits.Exact && (d == quick || result.hasty()) {
			break
		}
		refs, err := x.covering(set, run, w)
		if result = x.result(run, checks.Verdict(outcome, refs, x.news), nil); err != nil && result.Passed() {
			return Result{Run: run, Err: err}
		}
	}
	return result
}

// learn sets the short cuts of later runs well beyond what a patient run needed.
func (x *Explorer) learn(run *trace.Run) {
	x.patience = min(max(x.patience, run.Patience+2), story.FullPatience)
	if !x.traits.Exact {
		x.patience = realPatience
	}
	x.maxWrites = max(x.maxWrites, 60+5*run.Writes)
}

// discountChance takes a confirmed result. If it is a difference that its plan does not cause again, the controller has
// randomness of its own, such as map order, and the result stands only if many more runs without faults lack it too.
func (x *Explorer) discountChance(req story.Request, result Result) Result {
	set := x.references[req.Plan.Order]
	if !x.traits.Exact || set == nil || len(set.alike) >= exhaustiveReferences ||
		len(result.Violations) == 0 || !checks.Compares(result.Violations[0].Check) {
		return result
	}
	o := result.causes()[0].occurrence()
	steady := o.Provocations[0] != findings.NoFault
	for i := 1; i < repeats && steady; i++ {
		_, steady = x.glance(story.Request{Plan: result.Run.Plan}).showing(o)
	}
	if steady || x.deepen(set, exhaustiveReferences) != nil {
		return result
	}
	return x.judge(req, result.Run, full)
}

// probeSpan covers a probe, and the poll that a controller may have been about to make.
const probeSpan = 3 * time.Minute

// discountTimers drops what a probe changed if the same run changes it too when it only waits a little longer.
// The probe then fell on a timer that was due, which proves nothing.
func (x *Explorer) discountTimers(req story.Request, result Result) Result {
	i := slices.IndexFunc(result.Violations, func(v trace.Violation) bool { return v.Check == trace.Idempotent })
	if i < 0 || !x.traits.Exact {
		return result
	}
	probed := result.Violations[i].Entries
	rests := result.Run.Rests
	if i = slices.IndexFunc(rests, func(r *trace.Rest) bool { return r.Probed == probed }); i < 0 {
		return result
	}
	rest := rests[i]
	req = x.hurried(req)
	req.Plan, req.Strategy, req.RestUntil = result.Run.Plan, nil, map[int]time.Duration{rest.Steps: rest.At + probeSpan}
	req.Plan.Probe, req.Plan.ProbeAfter, req.Plan.SlowList = "", 0, ""
	due := map[trace.Key]bool{}
	for _, e := range x.run(req).History {
		for _, c := range e.Changes {
			due[c.Key] = due[c.Key] || e.Steps == rest.Steps && e.At >= rest.At
		}
	}
	result.Violations = slices.DeleteFunc(result.Violations, func(v trace.Violation) bool {
		return v.Check == trace.Idempotent && v.Entries == probed && due[v.Key]
	})
	return result
}
