package scheduler

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/seatrial-dev/seatrial/internal/engine/trace"
	"github.com/seatrial-dev/seatrial/internal/kube/leaves"
)

const (
	// timerGap is the silence after which a write that a timer asked for starts a new round.
	timerGap = 20 * time.Second
	// renewalRounds is in how many earlier rounds the same fields must have got new values.
	renewalRounds = 2
)

// The timers tell the writes that go on at rest, for good reason, from those that show that there is no rest yet.
type timers struct {
	// round counts the times that a timer has broken a silence, and changed is the time of the last change.
	round   int
	changed time.Time
	fields  map[renewable]*renewal
}

// A renewable is some fields of one object that are written together.
type renewable struct {
	object types.UID
	paths  string
}

type renewal struct {
	rounds, latest int
	// values holds all that the fields have been.
	values map[string]bool
}

// leavesAtRest reports whether a change does not disturb rest. That is so for a poll that only stamps the time or
// changes waived fields, and for text outside the spec, such as a token, that gets a new value in round after round.
func (w *world) leavesAtRest(c trace.Change, why cause) bool {
	t, now := &w.timers, time.Now()
	polled := why.entry.Role == trace.Controller && (why.pass == nil || why.pass.Polled)
	if polled && now.Sub(t.changed) >= timerGap {
		t.round++
	}
	if t.changed = now; why.entry.Role != trace.Controller || c.Old == nil || c.New == nil || !polled && t.round == 0 {
		return false
	}
	diffs := c.Diffs()
	stamped := polled && !slices.ContainsFunc(diffs, func(d leaves.Difference) bool {
		return !d.OnlyStamps() && (w.cfg.Restless == nil || !w.cfg.Restless(c.Key, d.Path))
	})
	if len(diffs) == 0 || !stamped && !t.renews(c.New.GetUID(), diffs) {
		return false
	}
	for _, d := range diffs {
		if renewed := w.recorder.rec.Renewed; !slices.Contains(renewed[c.Key], d.Path) {
			renewed[c.Key] = append(renewed[c.Key], d.Path)
		}
	}
	return true
}

func (t *timers) renews(object types.UID, diffs []leaves.Difference) bool {
	var paths, values string
	for _, d := range diffs {
		if leaves.Under(d.Path, "spec") || !leaves.IsText(d.Want) || !leaves.IsText(d.Got) {
			return false
		}
		paths, values = paths+" "+d.Path, values+d.Got
	}
	if t.fields == nil {
		t.fields = map[renewable]*renewal{}
	}
	r := t.fields[renewable{object, paths}]
	if r == nil {
		r = &renewal{values: map[string]bool{}}
		t.fields[renewable{object, paths}] = r
	}
	// A value that comes back is a flap, and a second write in one round is a loop.
	if r.values[values] || r.latest == t.round {
		return false
	}
	r.values[values], r.latest, r.rounds = true, t.round, r.rounds+1
	return r.rounds > renewalRounds
}
