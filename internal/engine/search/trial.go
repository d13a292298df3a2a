package search

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/seatrial-dev/seatrial/internal/engine/checks"
	"github.com/seatrial-dev/seatrial/internal/engine/story"
	"github.com/seatrial-dev/seatrial/internal/engine/trace"
)

// An Explorer judges runs of one scenario. It is not safe for concurrent use.
type Explorer struct {
	runner    story.Runner
	traits    trace.Traits
	steps     []story.Step
	workloads bool
	waivers   []checks.Waiver
	names     checks.Names
	// books holds the references for each order of the concurrent steps.
	books     map[int]*book
	patience  int
	maxWrites int
	label     string
	// pause is the longest that the controller waits before a change, once a real-clock run has shown it.
	pause *time.Duration
	// acts is set if the controller is known to act, so that a run in which it does nothing is its choice.
	acts bool
	coverage
}

// New returns an explorer that has made no run yet.
func New(runner story.Runner, steps []story.Step, workloads bool, waivers []checks.Waiver) *Explorer {
	return &Explorer{runner: runner, traits: runner.Traits(), steps: steps, workloads: workloads, waivers: waivers, books: map[int]*book{}}
}

// A Result is the verdict on one run.
type Result struct {
	Run *trace.Run
	// Violations holds the broken checks, the most telling one in front.
	Violations []trace.Violation
	// Err says why the run could not be judged.
	Err error
}

// Passed reports whether the run was judged and broke no check.
func (r Result) Passed() bool { return r.Err == nil && len(r.Violations) == 0 }

// Names returns the names that are the same in every run, once the references have run.
func (x *Explorer) Names() checks.Names { return x.names }

// References returns the fault-free runs made so far.
func (x *Explorer) References() []*trace.Run {
	var runs []*trace.Run
	for _, b := range x.books {
		for _, o := range slices.AppendSeq(slices.Clone(b.alike), maps.Values(b.stopped)) {
			runs = append(runs, o.Run)
		}
	}
	return runs
}

// A Refinement adds to or takes from the checks that a run breaks.
type Refinement func(*trace.Run, []trace.Violation) []trace.Violation

// Once makes the one fault-free run, and applies the checks that need no other. Refine may be nil.
func (x *Explorer) Once(seed uint64, refine Refinement) Result {
	return x.single(story.Request{Plan: trace.Plan{Seed: seed}, Logs: true}, refine)
}

// single makes a run of the steps as written, and judges it by itself.
func (x *Explorer) single(req story.Request, refine Refinement) Result {
	// The first run on a real clock is patient, and shows how long the controller takes.
	if req.Reference = true; !x.traits.Exact && x.pause != nil {
		req.Patience, req.Pause = realPatience, *x.pause
	}
	result := x.confirmed(req, func(run *trace.Run) Result {
		result := x.result(run, checks.Verdict(checks.Digest(run, x.names), nil, x.waivers), refine)
		if result.Passed() {
			result.Err = x.inspect(run)
		}
		return result
	})
	if x.cover(result); !x.traits.Exact && x.pause == nil {
		x.pause = new(result.Run.Pause)
	}
	return result
}

// Inherit takes over what another explorer has learnt of the same controller: that it acts
// at all, and how long it takes, which spares a real clock the patient first run.
func (x *Explorer) Inherit(from *Explorer) { x.acts, x.pause = from.summary.Passed > 0, from.pause }

// realPatience lets every poll of a real-clock run come on time, and still cuts its rests short.
const realPatience = story.FullPatience - 1

func (x *Explorer) result(run *trace.Run, found []trace.Violation, refine Refinement) Result {
	if refine != nil {
		found = checks.Waive(refine(run, found), x.waivers)
	}
	if len(found) > 0 {
		return Result{Run: run, Violations: found}
	}
	return Result{Run: run, Err: run.Err}
}

// Try makes one run and judges it. A nil strategy follows the plan.
func (x *Explorer) Try(plan trace.Plan, strategy trace.Strategy) Result {
	return x.try(story.Request{Plan: plan, Strategy: strategy}, nil)
}

// Examine repeats a plan with the controller's log kept.
func (x *Explorer) Examine(plan trace.Plan) Result {
	return x.try(story.Request{Plan: plan, Logs: true}, nil)
}

// Probe is Examine for a run that counts as one of the search's.
func (x *Explorer) Probe(plan trace.Plan) Result {
	result := x.Examine(plan)
	x.cover(result)
	return result
}

// Against takes other steps, as many as the scenario's, and judges where they end by where the scenario's do.
func (x *Explorer) Against(steps []story.Step, refine Refinement) Result {
	result := x.try(story.Request{Plan: trace.Plan{Seed: 1}, Steps: steps, Logs: true}, refine)
	x.cover(result)
	return result
}

// Reference returns a fault-free run, or the one that fails.
func (x *Explorer) Reference() Result {
	b, failure := x.book(0, true)
	if b == nil {
		return failure
	}
	return Result{Run: b.alike[0].Run}
}

func (x *Explorer) try(req story.Request, refine Refinement) Result {
	b, failure := x.book(req.Plan.Order, req.Logs)
	if b == nil {
		return failure
	}
	req.Stable, req.Label, req.Patience, req.MaxWrites = x.names.Stable, x.label, x.patience, x.maxWrites
	req.Pause = *cmp.Or(x.pause, new(time.Duration))
	return x.confirmed(req, func(run *trace.Run) Result {
		for _, rest := range run.Rests {
			rest.Disturbed = rest.Disturbed || req.Steps != nil && !rest.Final
		}
		return x.judge(b, run, refine)
	})
}

// confirmed makes a run. If it fails after taking short cuts, the verdict is that of a run without them.
func (x *Explorer) confirmed(req story.Request, verdict func(*trace.Run) Result) Result {
	result := verdict(x.runner.Run(req))
	if result.Passed() || !result.Run.Hurried || errors.Is(result.Err, trace.ErrBroken) {
		return result
	}
	req.Plan, req.Strategy, req.Patience, req.MaxWrites = result.Run.Plan, nil, 0, 0
	patient := verdict(x.runner.Run(req))
	if patient.Passed() {
		x.learn(patient.Run)
	} else if SameFailure(result, patient) {
		return result // its history is the shorter
	}
	return patient
}

// outwait gives a real-clock run that rests in the wrong state after a fault one more chance: the controller may only have put its retry off.
func (x *Explorer) outwait(result Result) Result {
	if x.traits.Exact || len(result.Violations) == 0 || len(result.Run.Plan.Choices) == 0 {
		return result
	}
	v := result.Violations[0]
	i := slices.IndexFunc(result.Run.Rests, func(rest *trace.Rest) bool { return rest.Entries == v.Entries })
	if i < 0 || v.Fatal || v.Check == trace.NoWrongDelete {
		return result
	}
	req := story.Request{Plan: result.Run.Plan, Stable: x.names.Stable, AwaitRequeue: result.Run.Rests[i].Steps}
	if again := x.judge(x.books[req.Plan.Order], x.runner.Run(req), nil); again.Passed() {
		return again
	}
	return result
}

// judge widens the references step by step, since each step costs runs and most verdicts need none.
func (x *Explorer) judge(b *book, run *trace.Run, refine Refinement) Result {
	outcome := checks.Digest(run, x.names)
	result := x.result(run, checks.Verdict(outcome, b.plain, x.waivers), refine)
	for _, thorough := range []bool{false, true} {
		// On a real clock the thorough references cost more than the patient run that comes first.
		if len(result.Violations) == 0 || thorough && !x.traits.Exact && run.Hurried {
			break
		}
		refs, err := x.references(b, run, thorough)
		if result = x.result(run, checks.Verdict(outcome, refs, x.waivers), refine); err != nil && result.Passed() {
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

// SameFailure reports whether two runs break the same check first.
func SameFailure(a, b Result) bool {
	if len(a.Violations) == 0 || len(b.Violations) == 0 {
		return false
	}
	return a.Violations[0].Check == b.Violations[0].Check
}

// Inconclusive reports whether a run that could not be judged leaves the others worth making.
func Inconclusive(err error) bool {
	return errors.Is(err, trace.ErrImpossible) || errors.Is(err, trace.ErrRefused) || errors.Is(err, errNoReference)
}

var errNoReference = errors.New("no reference covers this race")

func describe(stopped []int) string {
	steps := slices.Clone(stopped)
	for i := range steps {
		steps[i]++
	}
	return fmt.Sprint("with the controller stopped before steps ", steps)
}
