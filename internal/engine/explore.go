package engine

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/seatrial-dev/seatrial/internal/engine/checks"
	"github.com/seatrial-dev/seatrial/internal/engine/findings"
	"github.com/seatrial-dev/seatrial/internal/engine/scheduler"
	"github.com/seatrial-dev/seatrial/internal/engine/search"
	"github.com/seatrial-dev/seatrial/internal/engine/story"
	"github.com/seatrial-dev/seatrial/internal/engine/trace"
	"github.com/seatrial-dev/seatrial/internal/kube/plural"
)

// Explore gives the verdict on a scenario. If ctx ends first, the result has what was found so far, and is no pass.
func Explore(ctx context.Context, spec Spec) Result {
	s, err := open(ctx, spec)
	if err != nil {
		return unjudged(err)
	}
	if spec.Once {
		return s.settle(s.Once(s.options.Seed, nil))
	}
	return s.explore()
}

// A session is the making of one verdict.
type session struct {
	*search.Explorer
	ctx      context.Context
	spec     Spec
	cfg      scheduler.Config
	traits   trace.Traits
	options  options
	accepted findings.Accepted
	began    time.Time
	// counted is how many of the explorer's runs were for earlier verdicts.
	counted int
	remarks []string
	// saved holds the paths of the replay files that are tried.
	saved []string
	// latest is the run that the verdict is on, if it is on one.
	latest *trace.Run
}

func open(ctx context.Context, spec Spec) (*session, error) {
	s := &session{}
	var err error
	if s.cfg, err = spec.config(); err != nil {
		return nil, err
	}
	if err = s.begin(ctx, spec); err != nil {
		return nil, err
	}
	if s.options.Replay == "" {
		s.cfg.Without = s.options.without
	}
	if s.traits = s.cfg.Traits(); !s.traits.Exact { // elsewhere a run ends at once, and shrinking may go on
		s.cfg.Interrupted = func() error { return s.ctx.Err() }
	}
	s.Explorer = search.New(&scheduler.Runner{Config: s.cfg}, search.Scenario{
		Steps: s.cfg.Steps, Waivers: spec.Waivers, Accepted: s.accepted,
		SkipWorkloadAdvice: s.cfg.Cluster.Workloads || spec.caveat != "", Shared: spec.shared, Tells: spec.tells,
	})
	return s, s.derive()
}

// begin starts a verdict under the spec's name. Several verdicts can share one session's runs.
func (s *session) begin(ctx context.Context, spec Spec) (err error) {
	s.ctx, s.spec, s.began = ctx, spec, time.Now()
	if s.options, err = spec.resolve(); err == nil && s.options.stored {
		s.accepted, err = findings.ReadAccepted(s.acceptedPath(), s.testName())
	}
	return err
}

func (s *session) searchOptions() search.Options {
	o := s.options
	return search.Options{
		Seed: o.Seed, Runs: o.Runs, Duration: o.Duration, Shard: o.part, Shards: o.parts,
		Accepted: s.accepted, StopAtFirst: o.StopAtFirst && !o.Accept, Strict: o.Strict, Derive: o.derives,
	}
}

func (s *session) explore() Result {
	if caller := s.spec.Caller; caller.Tasks != nil {
		return unjudged(cmp.Or(s.serve(caller.Tasks, caller.Answers), errHelper))
	}
	if s.options.Replay != "" {
		return s.replay(s.options.Replay)
	}
	o := s.searchOptions()
	var err error
	if s.saved, o.Saved, err = s.corpus(); err != nil {
		return unjudged(err)
	}
	outcome := s.withWorkers(o, s.Explore)
	if outcome.Left != "" && (s.ctx.Err() != nil || s.options.Duration > 0) {
		s.remarks = append(s.remarks, "the search ended before it had tried "+outcome.Left)
	}
	result := s.conclude(outcome, true)
	if err := s.writeResult(result); err != nil {
		return unjudged(err)
	}
	return result
}

// settle gives the verdict on a run that has no choices to shrink.
func (s *session) settle(result search.Result) Result {
	s.latest = result.Run
	c := s.NewCollector(s.searchOptions())
	c.Add(result)
	return s.conclude(c.Outcome(), false)
}

// progress returns a function that tells how far a long search is, every ten seconds, with each finding as it comes.
func (s *session) progress() func(search.Summary, []*search.Finding) {
	last, told := s.began, 0
	return func(summary search.Summary, found []*search.Finding) {
		if s.spec.Caller.Progress == nil || time.Since(last) < 10*time.Second {
			return
		}
		last = time.Now()
		s.spec.Caller.Progress(fmt.Sprintf("%v: %d runs, %s, %s so far",
			last.Sub(s.began).Round(time.Second), summary.Runs(),
			plural.Count(len(summary.Histories), "distinct history"), plural.Count(len(found), "finding")))
		for ; told < len(found); told++ {
			sentence, _, _ := strings.Cut(s.describe(found[told].Result, "").Sentence(), "\n")
			if found[told].Advice {
				sentence = "advice: " + sentence
			}
			s.spec.Caller.Progress("  found: " + sentence)
		}
	}
}

// A Fuzzer judges runs whose choices a fuzzer makes.
type Fuzzer struct{ session *session }

// NewFuzzer checks the spec, and makes no run yet.
func NewFuzzer(spec Spec) (Fuzzer, error) {
	s, err := open(context.Background(), spec)
	return Fuzzer{s}, err
}

// Try makes the run that the bytes choose, and shrinks it if it fails.
func (f Fuzzer) Try(ctx context.Context, seed uint8, choices []byte) Result {
	s := f.session
	plan := trace.Plan{Seed: uint64(seed) + 1, Order: int(seed) % story.Orders(s.cfg.Steps), Probe: trace.ProbeReconcile}
	result := s.Try(plan, search.FromBytes(choices))
	switch {
	case search.Inconclusive(result.Err):
		return inapplicable(result.Err.Error())
	case checks.Fails(result.Violations):
		result = s.Shrink(ctx, result)
	}
	return s.settle(result)
}
