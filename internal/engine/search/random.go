package search

import (
	"math/rand/v2"
	"slices"
	"time"

	"github.com/seatrial-dev/seatrial/internal/engine/trace"
)

// A mix is a seeded strategy. Each run draws its own kinds of fault, their rate,
// the steps that come early, and either random delays or PCT priorities.
type mix struct {
	rand *rand.Rand
	// moves are the faults that this run uses, rate their chance at each action, and budget how many are left.
	moves  []trace.Move
	rate   float64
	budget int
	// delayRate is the chance of a random delay at each action.
	delayRate float64
	// lag is how much time is left for timed delays, which could otherwise add up to more than a cache may
	// rightly be thought to need.
	lag time.Duration
	// from and to bound the user steps after which anything is done.
	from, to int
	// early holds, for each step that comes early, how many actions go before it.
	early map[int]int
	// priorities is nil unless the run is a PCT run. At each of the demotions the leading lane drops to the bottom.
	priorities map[string]float64
	demotions  []int
	actions    int
	decided    map[*trace.Offer]*decision
	// tearing is nil unless the run delivers events between the reads of a reconcile.
	tearing *tearing
}

type decision struct{ delay, fault trace.Choice }

// randomRun draws a run. The base run tells it how many actions follow each step.
func randomRun(base *trace.Run, steps, orders int, seed uint64) (trace.Plan, trace.Strategy) {
	r := rand.New(rand.NewPCG(seed, 0))
	m := &mix{rand: r, lag: 25 * time.Second, to: steps, early: map[int]int{}, decided: map[*trace.Offer]*decision{}}
	if r.IntN(2) == 0 { // most bugs lie within a step or two, so half the runs spend all they have there
		m.from = r.IntN(steps + 1)
		m.to = m.from + r.IntN(2)
	}
	lengths, span := make([]int, steps+1), 1
	for _, o := range base.Offers {
		lengths[o.After]++
		if m.covers(o.After) {
			span++
		}
	}
	eagerness := []float64{0, 0.3, 0.6, 1}[r.IntN(4)]
	for step, length := range lengths {
		if m.covers(step) && r.Float64() < eagerness {
			m.early[step] = r.IntN(1 + r.IntN(2*length+1))
		}
	}
	for _, move := range trace.Moves {
		if move == trace.Unreachable &&
			!slices.ContainsFunc(base.Offers, func(o *trace.Offer) bool { return slices.Contains(o.Moves, move) }) {
			continue // it needs a further cluster
		}
		oneIn := 3
		if move != move.Basic() && move.Family() != trace.LostReplies {
			oneIn = 8
		}
		if move != trace.Delay && move != trace.NextStep && r.IntN(oneIn) == 0 {
			m.moves = append(m.moves, move)
		}
	}
	m.budget = r.IntN(5)
	m.rate = float64(2*m.budget) / float64(span)
	if r.IntN(3) == 0 {
		m.priorities = map[string]float64{}
		for range r.IntN(4) {
			m.demotions = append(m.demotions, r.IntN(span))
		}
	} else {
		m.delayRate = float64(int(1)<<r.IntN(5)) / float64(span+8)
	}

	plan := trace.Plan{Seed: seed, Order: r.IntN(orders), Probe: trace.ProbeReconcile, Slow: r.IntN(16) == 0}
	if r.IntN(8) == 0 {
		plan.Probe, plan.ProbeAfter = trace.ProbeRestart, min(m.to, steps)
	}
	if r.IntN(4) == 0 {
		m.tearing = newTearing(r)
	}
	return plan, m
}

func (m *mix) covers(step int) bool { return m.from <= step && step <= m.to }

func (m *mix) Choose(o *trace.Offer) (trace.Choice, bool) {
	if !m.covers(o.After) {
		return trace.Choice{}, false
	}
	d := m.decided[o]
	if d == nil {
		d = m.decide(o)
		m.decided[o] = d
	}
	if slices.Contains(o.Moves, trace.Delay) {
		if m.tearing.holds(o) {
			return trace.Choice{Do: trace.Delay}, true
		}
		if d.delay.Do != "" && (d.delay.Turns == 0 || o.Passed < d.delay.Turns) || m.outranked(o) {
			return trace.Choice{Do: trace.Delay, For: d.delay.For}, true
		}
	}
	if wait, ok := m.early[o.Steps]; ok && slices.Contains(o.Moves, trace.NextStep) {
		if m.early[o.Steps]--; wait <= 0 {
			return trace.Choice{Do: trace.NextStep}, true
		}
	}
	m.tearing.note(o)
	if m.actions++; slices.Contains(m.demotions, m.actions) {
		m.priorities[o.Lane] = -float64(m.actions)
	}
	fault := d.fault
	d.fault = trace.Choice{}
	return fault, fault.Do != ""
}

func (m *mix) decide(o *trace.Offer) *decision {
	d := &decision{}
	// A late cache is behind most races, so watch events are delayed the most.
	weight := 1.0
	if o.Class == trace.ClassEvent {
		weight = 2
	}
	if m.rand.Float64() < m.delayRate*weight {
		d.delay.Do = trace.Delay
		switch n := m.rand.IntN(10); {
		case n < 3:
			d.delay.Turns = 1 + m.rand.IntN(8)
		case n < 6 && mayWait(o.Class):
			d.delay.For.Duration = []time.Duration{50 * time.Millisecond, longDelay, 12 * time.Second}[m.rand.IntN(3)]
			d.delay.For.Duration = min(d.delay.For.Duration, m.lag)
			m.lag -= d.delay.For.Duration
		}
	}
	legal := slices.DeleteFunc(slices.Clone(m.moves), func(move trace.Move) bool {
		return !slices.Contains(o.Moves, move)
	})
	// Every action offers a crash, so without a weight crashes would crowd out the faults of calls.
	if o.Class != trace.ClassCall && o.Class != trace.ClassRest {
		weight = 0.25
	} else {
		weight = 2
	}
	if len(legal) > 0 && m.budget > 0 && m.rand.Float64() < m.rate*weight {
		m.budget--
		d.fault.Do = legal[m.rand.IntN(len(legal))]
		if d.fault.Do == trace.RestartOlder {
			d.fault.Back = 1 + m.rand.IntN(o.Changes)
		}
	}
	return d
}

// outranked reports whether a PCT run prefers another lane to the offer's.
func (m *mix) outranked(o *trace.Offer) bool {
	if m.priorities == nil {
		return false
	}
	for _, lane := range o.Rivals {
		if _, ok := m.priorities[lane]; !ok {
			m.priorities[lane] = m.rand.Float64()
		}
	}
	return slices.ContainsFunc(o.Rivals, func(lane string) bool { return m.priorities[lane] > m.priorities[o.Lane] })
}
