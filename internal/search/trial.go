package search

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/seatrial-dev/seatrial/internal/judge"
	"github.com/seatrial-dev/seatrial/internal/sim"
	"github.com/seatrial-dev/seatrial/internal/trace"
)

// An Explorer judges runs of one scenario. It is not safe for concurrent use.
type Explorer struct {
	runner  *sim.Runner
	waivers []judge.Waiver
	names   judge.Names
	// books holds the references for each order of the concurrent steps.
	books     map[int]*book
	patience  int
	maxWrites int
	label     string
	coverage
}

// New returns an explorer that has made no run yet.
func New(cfg sim.Config, waivers []judge.Waiver) *Explorer {
	return &Explorer{runner: &sim.Runner{Config: cfg}, waivers: waivers, books: map[int]*book{}}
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
func (x *Explorer) Names() judge.Names { return x.names }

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

// Once makes the one fault-free run, and applies the checks that need no other.
func (x *Explorer) Once(seed uint64) Result {
	return x.alone(x.runner.Run(sim.Request{Plan: trace.Plan{Seed: seed}, Reference: true, Logs: true}))
}

func (x *Explorer) alone(run *trace.Run) Result {
	result := Result{Run: run, Violations: judge.Verdict(judge.Digest(run, x.names), nil, x.waivers)}
	if len(result.Violations) == 0 {
		result.Err = run.Err
	}
	if result.Passed() {
		result.Err = x.inspect(run)
	}
	return result
}

// Try makes one run and judges it. A nil strategy follows the plan.
func (x *Explorer) Try(plan trace.Plan, strategy trace.Strategy) Result {
	return x.try(sim.Request{Plan: plan, Strategy: strategy, Patience: x.patience, MaxWrites: x.maxWrites})
}

// Examine repeats a plan with the controller's log kept.
func (x *Explorer) Examine(plan trace.Plan) Result {
	if b, failure := x.book(plan.Order); b == nil {
		return x.alone(x.runner.Run(sim.Request{Plan: failure.Run.Plan, Reference: true, Logs: true}))
	}
	return x.try(sim.Request{Plan: plan, Patience: x.patience, MaxWrites: x.maxWrites, Logs: true})
}

func (x *Explorer) try(req sim.Request) Result {
	b, failure := x.book(req.Plan.Order)
	if b == nil {
		return failure
	}
	req.Stable, req.Label = x.names.Stable, x.label
	result := x.judge(b, x.runner.Run(req))
	if result.Passed() || !result.Run.Hurried {
		return result
	}
	// The short cuts may be what failed, so the verdict is that of a run without them.
	req.Plan, req.Strategy, req.Patience, req.MaxWrites = result.Run.Plan, nil, 0, 0
	patient := x.judge(b, x.runner.Run(req))
	if patient.Passed() {
		x.learn(patient.Run)
	} else if SameFailure(result, patient) {
		return result // its history is the shorter
	}
	return patient
}

// judge widens the references step by step, since each step costs runs and most verdicts need none.
func (x *Explorer) judge(b *book, run *trace.Run) Result {
	outcome := judge.Digest(run, x.names)
	result := Result{Run: run, Violations: judge.Verdict(outcome, b.plain, x.waivers)}
	for _, thorough := range []bool{false, true} {
		if len(result.Violations) == 0 {
			break
		}
		refs, err := x.references(b, run.Raced, thorough)
		if err != nil {
			result.Violations, result.Err = judge.Verdict(outcome, nil, x.waivers), err
			break
		}
		result.Violations = judge.Verdict(outcome, refs, x.waivers)
	}
	if len(result.Violations) > 0 {
		result.Err = nil
	} else if run.Err != nil {
		result.Err = run.Err
	}
	return result
}

// learn sets the short cuts of later runs well beyond what a patient run needed.
func (x *Explorer) learn(run *trace.Run) {
	x.patience = min(max(x.patience, run.Patience+2), sim.FullPatience)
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
	return errors.Is(err, sim.ErrImpossible) || errors.Is(err, sim.ErrRefused) || errors.Is(err, errNoReference)
}

var errNoReference = errors.New("no reference covers this race")

func describe(stopped []int) string {
	steps := slices.Clone(stopped)
	for i := range steps {
		steps[i]++
	}
	return fmt.Sprint("with the controller stopped before steps ", steps)
}
