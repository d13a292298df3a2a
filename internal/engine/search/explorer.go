package search

import (
	"cmp"
	"errors"
	"reflect"
	"slices"
	"time"

	"github.com/seatrial-dev/seatrial/internal/engine/callsite"
	"github.com/seatrial-dev/seatrial/internal/engine/checks"
	"github.com/seatrial-dev/seatrial/internal/engine/findings"
	"github.com/seatrial-dev/seatrial/internal/engine/story"
	"github.com/seatrial-dev/seatrial/internal/engine/trace"
)

// A Scenario is what the search knows of what it explores.
type Scenario struct {
	Steps   []story.Step
	Waivers []checks.Waiver
	// Accepted lists causes that need no confirming.
	Accepted findings.Accepted
	// SkipWorkloadAdvice is set if it is no use to advise running the stand-ins.
	SkipWorkloadAdvice bool
	// Shared may hold the runs of other explorers of the same steps.
	Shared *SharedRuns
	// Tells is set if derived stories will follow the references.
	Tells bool
}

// An Explorer judges runs of one scenario. It is not safe for concurrent use.
type Explorer struct {
	Scenario
	// runner also plays derived stories, which plain does not.
	runner, plain story.Runner
	// asked counts the requests for each shared run.
	asked  map[string]int
	traits trace.Traits
	names  checks.Names
	sites  *callsite.Locator
	// references holds those for each order of the concurrent steps.
	references map[int]*referenceSet
	// base is the run whose actions the sweep goes through.
	base *trace.Run
	// faultless holds the runs that broke a check with no fault, and known their symptoms, which no
	// other run is blamed for.
	faultless []Result
	known     []findings.Symptom
	// confirmed holds the symptoms that this process has confirmed.
	confirmed []findings.Symptom
	patience  int
	maxWrites int
	label     string
	// pause is the longest that the controller waits before a change, once a real-clock run has shown it.
	pause *time.Duration
	// salted is set if no two runs may have the same UIDs.
	salted bool
	// acts is set if the controller is known to act, so that a run in which it does nothing is its choice.
	acts    bool
	summary Summary
	// derived is nil in the search of a derived story itself.
	derived *derivation
}

// New returns an explorer that has made no run yet.
func New(runner story.Runner, s Scenario) *Explorer {
	s.Shared = cmp.Or(s.Shared, &SharedRuns{})
	return &Explorer{
		Scenario: s, runner: runner, plain: runner, traits: runner.Traits(),
		references: map[int]*referenceSet{}, asked: map[string]int{},
	}
}

// A Result is the verdict on one run.
type Result struct {
	Run *trace.Run
	// Violations holds the broken checks, the most telling one in front, and then any advice.
	Violations []trace.Violation
	// Err says why the run could not be judged.
	Err error
	// quoted holds the runs beside the references whose values the violations may show.
	quoted []*trace.Run
}

// Passed reports whether the run was judged, and gave at most advice.
func (r Result) Passed() bool { return r.Err == nil && !checks.Fails(r.Violations) }

// clean reports whether there is nothing at all to say of the run.
func (r Result) clean() bool { return r.Err == nil && len(r.Violations) == 0 }

// complete reports whether the run reached its end, whatever it broke on the way.
func (r Result) complete() bool { return r.Err == nil && r.Run.Err == nil && r.Run.Violation == nil }

// brokenAfter returns how many steps had been taken when the run broke its first check.
func (r Result) brokenAfter() int {
	history := r.Run.History
	return history[max(min(r.Violations[0].Entries, len(history)), 1)-1].Steps
}

// causes divides the result by the causes of its violations.
func (r Result) causes() []Result {
	var each []Result
	for _, cause := range findings.Split(r.Run, r.Violations) {
		each = append(each, Result{Run: r.Run, Violations: cause, quoted: r.quoted})
	}
	return each
}

// occurrence describes one of the results that causes returns.
func (r Result) occurrence() findings.Occurrence { return findings.Of(r.Run, r.Violations) }

// showing returns the part of the result that has o's symptom first, if there is one.
func (r Result) showing(o findings.Occurrence) (Result, bool) {
	for _, cause := range r.causes() {
		if got := cause.occurrence(); got.Advice == o.Advice && got.Symptom.Like(o.Symptom) {
			return cause, true
		}
	}
	return Result{}, false
}

// Names returns the names that are the same in every run, once the references have run.
func (x *Explorer) Names() checks.Names { return x.names }

// Summary returns what has been covered so far.
func (x *Explorer) Summary() Summary { return x.summary }

// run makes a run, and names the lines of its calls. The first run shows which code is a shared helper.
func (x *Explorer) run(req story.Request) *trace.Run {
	if x.overlaps() { // the operator is a program of its own, whose lines cannot be seen
		return x.runOrShare(req)
	}
	if req.Salt == 0 && (x.salted || req.Reference) {
		req.Salt = salts.Add(1)
	}
	run := x.runner.Run(req)
	if x.sites == nil {
		x.sites = &callsite.Locator{}
		for _, e := range run.History {
			if e.Role == trace.Controller {
				x.sites.Learn(e.Callers, e.Key.Kind)
			}
		}
	}
	for _, e := range run.History {
		if len(e.Callers) > 0 {
			e.Site, e.Caller = x.sites.Locate(e.Callers)
		}
	}
	return run
}

// waive drops what the scenario waives.
func (x *Explorer) waive(found []trace.Violation) []trace.Violation {
	return checks.Waive(found, x.Waivers)
}

// news also drops what breaks without any fault, so that a run can show what else it breaks.
func (x *Explorer) news(found []trace.Violation) []trace.Violation {
	return slices.DeleteFunc(x.waive(found), func(v trace.Violation) bool {
		return !v.Fatal && slices.ContainsFunc(x.known, findings.SymptomOf(v).Like)
	})
}

// A Refinement adds to or takes from the checks that a run breaks.
type Refinement func(*trace.Run, []trace.Violation) []trace.Violation

// Once makes the one fault-free run, and applies the checks that need no other. Refine may be nil.
func (x *Explorer) Once(seed uint64, refine Refinement) Result {
	result := x.single(story.Request{Plan: trace.Plan{Seed: seed}, Logs: true}, refine)
	x.summary.cover(result)
	return result
}

// single makes a run of the steps as written, and judges it by itself.
func (x *Explorer) single(req story.Request, refine Refinement) Result {
	req = x.asReference(req)
	verdict := func(run *trace.Run) Result {
		result := x.result(run, checks.Verdict(checks.Digest(run, x.names), nil, x.waive), refine)
		if result.complete() {
			if result.Err = x.inspect(run, result.Passed()); result.Err != nil {
				result.Violations = nil
			}
		}
		return result
	}
	result := x.patiently(req, verdict(x.run(req)), verdict)
	if !x.traits.Exact && x.pause == nil {
		x.pause = new(result.Run.Pause)
	}
	return result
}

// asReference fills in how long a run of the steps as written waits.
// The first run on a real clock is patient, and shows how long the controller takes.
func (x *Explorer) asReference(req story.Request) story.Request {
	if !x.traits.Exact && x.pause == nil {
		if first, ok := x.measurePause(); ok && reflect.DeepEqual(first.Plan, req.Plan) {
			return first
		}
	}
	req.Reference = true
	if x.traits.Exact && x.patience > 0 {
		req.Patience = min(2*x.patience, story.FullPatience)
	} else if !x.traits.Exact && x.pause != nil {
		req.Patience, req.Pause = realPatience, *x.pause
	}
	return req
}

// Inherit takes over what another explorer has learnt of the same controller: that it acts
// at all, and how long it takes, which spares a real clock the patient first run.
func (x *Explorer) Inherit(from *Explorer) { x.acts, x.pause = from.summary.Runs() > 0, from.pause }

func (x *Explorer) result(run *trace.Run, found []trace.Violation, refine Refinement) Result {
	if refine != nil {
		found = x.waive(refine(run, found))
	}
	if checks.Fails(found) {
		return Result{Run: run, Violations: found}
	}
	return Result{Run: run, Violations: found, Err: run.Err}
}

// Try makes one run with the controller's log kept, judges it in full, and counts it as one of the search's.
// A nil strategy follows the plan.
func (x *Explorer) Try(plan trace.Plan, strategy trace.Strategy) Result {
	result := x.try(story.Request{Plan: plan, Strategy: strategy, Logs: true})
	x.summary.cover(result)
	return result
}

// Replay makes the run of a replay file. A file with choices is judged for what they cause, as it was in its search.
func (x *Explorer) Replay(file trace.File) Result {
	if set, failure := x.referencesFor(file.Plan.Order); set == nil {
		return failure
	}
	if len(file.Plan.Choices) == 0 && file.Plan.Probe == "" && file.Plan.Story == nil {
		x.known = nil
		if i := slices.IndexFunc(x.faultless,
			func(r Result) bool { return reflect.DeepEqual(r.Run.Plan, file.Plan) }); i >= 0 {
			return x.faultless[i]
		}
	}
	req := story.Request{Plan: file.Plan, Logs: true}
	result := x.try(req)
	x.summary.cover(result)
	return result
}

// Reference returns the first fault-free run, or the one that leaves nothing to compare with.
func (x *Explorer) Reference() Result {
	set, failure := x.referencesFor(0)
	if set == nil {
		return failure
	}
	return set.first
}

// Inconclusive reports whether a run that could not be judged leaves the others worth making.
func Inconclusive(err error) bool {
	return errors.Is(err, trace.ErrImpossible) || errors.Is(err, trace.ErrRefused) || errors.Is(err, errNoReference) ||
		errors.Is(err, trace.ErrOutside)
}
