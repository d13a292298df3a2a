package search

import (
	"context"
	"fmt"
	"iter"
	"runtime"
	"time"

	"github.com/seatrial-dev/seatrial/internal/engine/story"
	"github.com/seatrial-dev/seatrial/internal/engine/trace"
)

// Options bound and divide a search.
type Options struct {
	Seed uint64
	// Runs is the number of runs over all shards. If it and Duration are 0, the search has the default size.
	Runs     int
	Duration time.Duration
	// Shard is which of Shards parts to make, counted from 0. Shards may be 0.
	Shard, Shards int
	// Saved are tried before anything but the references.
	Saved []trace.Plan
	// Progress is called before each run. It may be nil.
	Progress func()
}

// The size of a search that is given no budget.
const (
	defaultProbes = 200
	defaultSweep  = 2000
	defaultMixes  = 400
	// longRun is the length of history from which those shrink in proportion, so that the search ends in minutes.
	longRun = 1000
)

// heapFloor is held, and never touched, while a search lasts. A run leaves a megabyte of garbage
// and nothing else, so in a small test binary the collector would otherwise start every few runs.
const heapFloor = 32 << 20

// A Finding is the first run of a search that did not pass.
type Finding struct {
	Result
	// Number counts the runs made, this one included.
	Number int
	// Saved is its index in Options.Saved, or -1.
	Saved int
	// Reference is set if a fault-free run failed, which leaves nothing to shrink.
	Reference bool
}

// Explore searches until a run fails or the budget or ctx ends. It returns nil if none failed.
func (x *Explorer) Explore(ctx context.Context, o Options) *Finding {
	defer runtime.KeepAlive(make([]byte, heapFloor))
	began, made := time.Now(), 0
	if ctx.Err() != nil {
		return nil
	}
	if b, failure := x.book(0, false); b == nil {
		return &Finding{Result: failure, Number: x.summary.Passed + 1, Saved: -1, Reference: true}
	}
	made = x.summary.Passed
	attempt := func(t trial) (Result, *Finding) {
		if made++; o.Progress != nil {
			o.Progress()
		}
		x.label = fmt.Sprintf("run %d of SEATRIAL_SEED=%d", made, o.Seed)
		result := x.outwait(x.Try(t.plan, t.strategy))
		if x.cover(result); result.Passed() || Inconclusive(result.Err) {
			return result, nil
		}
		return result, &Finding{Result: result, Number: made, Saved: -1}
	}
	for i, plan := range o.Saved {
		if _, found := attempt(trial{plan: plan}); found != nil {
			found.Saved = i
			return found
		}
	}
	base, found := attempt(trial{plan: trace.Plan{Seed: o.Seed, Probe: trace.ProbeReconcile}})
	if found != nil {
		return found
	}
	for t, swept := range x.trials(base.Run, o) {
		if ctx.Err() != nil || o.Duration > 0 && time.Since(began) > o.Duration {
			break
		}
		if _, found := attempt(t); found != nil {
			return found
		}
		if swept {
			x.summary.Swept++
		}
	}
	if s := x.summary; s.Unjudged > s.Passed {
		err := fmt.Errorf("%d of %d runs could not be judged; the first: %s", s.Unjudged, s.Unjudged+s.Passed, s.WhyUnjudged)
		return &Finding{Result: Result{Err: err}, Number: made, Saved: -1}
	}
	return nil
}

// trials yields this shard's runs in order, each with whether it belongs to the sweep.
func (x *Explorer) trials(base *trace.Run, o Options) iter.Seq2[trial, bool] {
	first, singles := probes(base), sweep(base)
	mixes := defaultMixes
	if !x.traits.Exact { // each run takes a second or more
		first, singles, mixes = first[:min(len(first), 1)], packedSweep(base), 0
	}
	x.summary.SweepSize = len(singles)
	total := o.Runs - 3 // the two references and the base run
	switch {
	case o.Runs == 0 && o.Duration == 0:
		share := func(runs int) int { return runs * longRun / max(len(base.History), longRun) }
		first, singles = first[:min(len(first), 1+share(defaultProbes))], singles[:min(len(singles), 1+share(defaultSweep))]
		total = len(first) + len(singles) + share(mixes)
	case o.Runs > 0: // a quarter is kept for mixes, since some bugs take two faults
		first, singles = first[:min(len(first), o.Runs/2)], singles[:min(len(singles), o.Runs*3/4)]
	}
	steps, orders := len(x.steps), story.Orders(x.steps)
	return func(yield func(trial, bool) bool) {
		for i := 0; i < total || o.Runs == 0 && o.Duration > 0; i++ {
			if o.Shards > 1 && i%o.Shards != o.Shard {
				continue
			}
			var more bool
			switch n := i - len(first); {
			case n < 0:
				more = yield(first[i], false)
			case n < len(singles):
				more = yield(singles[n], true)
			default:
				more = yield(randomTrial(base, steps, orders, trace.Mix(o.Seed, uint64(n-len(singles)))), false)
			}
			if !more {
				return
			}
		}
	}
}
