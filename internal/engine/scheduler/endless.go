package scheduler

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/seatrial-dev/seatrial/internal/engine/trace"
)

const (
	// writesPerObject is how many changes each object adds to the bound.
	writesPerObject = 10
	// bulk multiplies the bound for changes to ever more objects.
	bulk = 20
)

// A tally tells changes that go round in a loop from those that are merely many. The zero value is ready.
type tally struct {
	total int
	// objects holds those changed, with true for the new ones. One that has come and gone is left out.
	objects map[types.UID]bool
	// rounds counts the reconciles of each request that changed something, and most is the highest count.
	rounds map[writer]round
	most   int
}

type writer struct {
	actor   string
	request types.NamespacedName
}

type round struct {
	n      int
	latest *trace.Pass
}

func (t *tally) add(c trace.Change, e *trace.Entry) {
	if t.total++; t.total == 1 {
		t.objects, t.rounds = map[types.UID]bool{}, map[writer]round{}
	}
	switch {
	case c.Old == nil:
		t.objects[c.New.GetUID()] = true
	case !t.objects[c.Old.GetUID()]:
		t.objects[c.Old.GetUID()] = false
	case c.New == nil:
		delete(t.objects, c.Old.GetUID())
	}
	w := writer{actor: e.Actor}
	if e.Pass != nil {
		w.request = e.Pass.Request
	}
	// Where no reconcile can be seen, each object made under a generated name counts as one.
	if last := t.rounds[w]; e.Role == trace.Controller &&
		(e.Pass != last.latest || e.Pass == nil && c.Old == nil && c.New.GetGenerateName() != "") {
		t.rounds[w] = round{last.n + 1, e.Pass}
		t.most = max(t.most, last.n+1)
	}
}

// weight is what MaxWrites bounds.
func (t *tally) weight() int {
	return max(t.most, t.total-writesPerObject*len(t.objects), t.total/bulk)
}

// countWrite ends the run if a change is one too many.
func (w *world) countWrite(c trace.Change, e *trace.Entry) {
	if w.lagWrites < w.cfg.MaxWrites && w.clock.lagging() {
		w.lagWrites++
		return
	}
	w.writes.add(c, e)
	w.recorder.rec.Writes = max(w.recorder.rec.Writes, w.writes.weight())
	if w.writes.weight() > w.req.MaxWrites {
		w.recorder.rec.Hurried = w.req.MaxWrites < w.cfg.MaxWrites // no other short cut adds writes
		w.neverRests()
	}
}

// neverRests reports the controller's latest write as the one that goes on for ever.
func (w *world) neverRests() {
	for _, e := range slices.Backward(w.recorder.rec.History) {
		if e.Role != trace.Controller || len(e.Changes) == 0 {
			continue
		}
		c := e.Changes[0]
		v := w.recorder.violate(trace.Converges, c.Key,
			"writes never stop: %d since the last step, the latest to %s at %s",
			w.writes.total, c.Key, e.Site)
		if c.Old != nil && c.New != nil {
			v.Diffs = c.Diffs()
		}
		if took := time.Since(w.user.stepBegan); took > time.Duration(w.writes.total)*2*slowTime {
			v.Timed = true
			v.Message += "; they come from a timer, so if they are meant, set a Horizon shorter than its period, " +
				"or waive those fields for converges"
		} else if c.Old == nil {
			v.Message += "; if so many are meant, raise MaxWrites"
		}
		return
	}
	w.recorder.violate(trace.Converges, trace.Key{},
		"the built-in controllers made %d changes since the last step; raise MaxWrites if that is meant", w.writes.total)
}
