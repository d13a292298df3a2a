package search

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/seatrial-dev/seatrial/internal/engine/findings"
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
	// Accepted lists the causes that are no findings.
	Accepted findings.Accepted
	// Derive adds derived stories.
	Derive bool
	// StopAtFirst ends the search at the first finding that fails. With Strict, advice does.
	StopAtFirst, Strict bool
	// Progress is called before each task of this process, with the findings so far. It may be nil.
	Progress func(Summary, []*Finding)
	// Recruit is called before each task of this process, with the time that the rest would take it alone.
	// It returns any workers that it has started since the last call. It may be nil.
	Recruit func(left time.Duration) []Worker
}

// The size of a search that is given no budget.
const (
	defaultProbes = 200
	defaultSweep  = 2000
	defaultMixes  = 400
	leastMixes    = 40
	// longRun is the length of history from which those shrink in proportion, so that the search ends in minutes.
	longRun = 1000
	// firstRuns counts the two references and the base run.
	firstRuns = 3
)

// An Outcome is what a search found.
type Outcome struct {
	// Findings are in order, the worst first.
	Findings []*Finding
	// Occurred says, for each of the accepted causes, whether it was seen.
	Occurred []bool
	// Stopped is the run that ended the search without a verdict, if one did.
	Stopped *Result
	// Whole is set if every task of the search was carried out, and Left otherwise says which were not.
	Whole bool
	Left  string
}

// Explore searches until the budget or ctx ends.
func (x *Explorer) Explore(ctx context.Context, o Options) Outcome {
	began, c := time.Now(), x.NewCollector(o)
	if ctx.Err() != nil {
		return c.Outcome()
	}
	failure := x.Prepare(o.Seed)
	for _, result := range x.faultless {
		c.Add(result)
	}
	if failure != nil {
		c.Add(*failure)
		return c.Outcome()
	}
	queue := x.tasks(o)
	x.work(ctx, began, queue, c)
	if s := x.summary; c.stopped == nil && s.Unjudged > s.Runs() {
		c.stopped = &Result{
			Err: fmt.Errorf("%d of %d runs could not be judged; the first: %s",
				s.Unjudged, s.Unjudged+s.Runs(), s.WhyUnjudged),
		}
	}
	c.checkForgets()
	outcome := c.Outcome()
	outcome.Left = queue.left()
	outcome.Whole = outcome.Left == "" && outcome.Stopped == nil && o.Shards <= 1 && o.Runs == 0 && o.Duration == 0
	return outcome
}

// work carries out the tasks, here and in any workers, and hands their reports to c in order.
// The search's duration counts from began, and does not cut shrinking short.
func (x *Explorer) work(ctx context.Context, began time.Time, queue *queue, c *Collector) {
	o := c.options
	c.shrinking = ctx
	if x.derived != nil { // the stories have been listed from the sample's runs
		c.stopped = cmp.Or(c.stopped, x.derived.unstarted)
	}
	if o.Duration > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, began.Add(o.Duration))
		defer cancel()
	}
	var workers sync.WaitGroup
	collect := func() {
		for t, r := range queue.finished() {
			if x.summary.Merge(r.Summary); !c.done() {
				c.take(t, r)
			}
		}
	}
	for range min(x.traits.Overlap-1, queue.length()) {
		twin := x.twin()
		workers.Go(func() { queue.serve(ctx, twin) })
	}
	var spent time.Duration
	for made := 0; ctx.Err() == nil && !c.done(); made++ {
		if o.Progress != nil {
			o.Progress(x.summary, c.found)
		}
		if o.Recruit != nil {
			for _, w := range o.Recruit(spent * time.Duration(queue.length()) / time.Duration(max(made, 8))) {
				workers.Go(func() { queue.serve(ctx, w) })
			}
		}
		t, ok := queue.next()
		if !ok {
			workers.Wait() // one that fails gives its task back
			if t, ok = queue.next(); !ok {
				break
			}
		}
		start := time.Now()
		queue.finish(t, x.Do(t))
		spent += time.Since(start)
		collect()
	}
	queue.close()
	workers.Wait()
	collect()
}

// tasks returns this shard's tasks in order.
func (x *Explorer) tasks(o Options) *queue {
	restarts, singles := probes(x.base), sweep(x.base, x.Steps, false)
	mixes := defaultMixes
	if !x.traits.Exact { // each run takes a second or more
		restarts, singles, mixes = restarts[:min(len(restarts), 1)], shortSweep(x.base), 0
	} else if len(singles)*len(x.base.History) > packFrom {
		restarts = atEveryRest(restarts)
		singles, mixes = pack(sweep(x.base, x.Steps, true)), min(mixes, max(packFrom/len(x.base.History), leastMixes))
	}
	for _, t := range singles {
		x.summary.SweepSize += t.Covers
	}
	derived := x.derivedTasks(o)
	if o.Runs > 0 {
		o.Runs -= len(derived)
	}
	switch {
	case o.Runs == 0 && o.Duration == 0:
		share := func(runs int) int { return runs * longRun / max(len(x.base.History), longRun) }
		restarts, singles, mixes = head(restarts, 1+share(defaultProbes)), head(singles,
			1+share(defaultSweep)), share(mixes)
	case o.Runs > 0: // a quarter is kept for mixes, since some bugs take two faults
		restarts, singles = head(restarts, o.Runs/2), head(singles, o.Runs*3/4)
		restarts = head(restarts, o.Runs-firstRuns)
		singles = head(singles, o.Runs-firstRuns-len(restarts))
		mixes = max(o.Runs-firstRuns-len(restarts)-len(singles), 0)
	default:
		mixes = endless
	}
	if o.Duration > 0 { // the time may not last beyond the sweep
		return newQueue(o, slices.Concat(restarts, derived, singles), mixes)
	}
	return newQueue(o, slices.Concat(restarts, singles, derived), mixes)
}

func newQueue(o Options, planned []Task, mixes int) *queue {
	q := &queue{planned: planned, mixes: mixes, seed: o.Seed, position: o.Shard, stride: max(o.Shards, 1)}
	for i, plan := range o.Saved {
		q.saved = append(q.saved, Task{Plan: plan, saved: i + 1})
	}
	return q
}

func head(tasks []Task, n int) []Task { return tasks[:min(len(tasks), max(n, 0))] }
