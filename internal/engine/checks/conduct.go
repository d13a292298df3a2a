package checks

import (
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/seatrial-dev/seatrial/internal/engine/trace"
	"github.com/seatrial-dev/seatrial/internal/kube/plural"
)

const (
	// A controller is in a hot loop if it repeats a write that changes nothing hotWrites times in a row,
	// each within hotGap of the last, or rests with a timer that short after such a write.
	hotWrites = 100
	hotGap    = 200 * time.Millisecond
	// manyChildren is the number from which a real collector seldom outruns a controller that replaces them.
	manyChildren = 3
	// waitingReads is the number of stale reads that shows that a controller waits for its cache.
	waitingReads = 3
)

// conduct follows how a controller behaves between rests.
type conduct struct {
	// streaks counts the idle writes since anything last changed, and idle holds the latest of each pass.
	streaks map[repeatedWrite]streak
	idle    map[*trace.Pass]*trace.Entry
	refused trace.Refusals
	// teardowns holds the owners that are terminating.
	teardowns map[*objectHistory]*teardown
	// peaks holds, for each id, the most objects that have lived at once.
	peaks map[string]peak
	// awaited holds, for each kind, the object that the controller was last told that it had created.
	awaited map[string]*wait
}

// A wait counts the reads in which a cache has missed a new object.
type wait struct {
	key   trace.Key
	reads int
}

type repeatedWrite struct {
	request types.NamespacedName
	actor   string
	key     trace.Key
}

type streak struct {
	n    int
	last time.Duration
}

// A teardown is an owner on its way out, and the children that it had.
type teardown struct {
	children int
	// collected holds the ids of its children, with true for those that the collector has deleted.
	collected map[string]bool
	replaced  int
}

// A peak is the moment at which an id had the most objects.
type peak struct {
	n    int
	last *objectHistory
	// waited is set if the controller had waited in vain for its cache to show the one before.
	waited bool
}

func newConduct() conduct {
	return conduct{
		streaks: map[repeatedWrite]streak{}, idle: map[*trace.Pass]*trace.Entry{},
		teardowns: map[*objectHistory]*teardown{},
		peaks:     map[string]peak{}, awaited: map[string]*wait{},
	}
}

func (l *ledger) noteConduct(e *trace.Entry, index int) {
	c := &l.conduct
	if w := c.awaited[e.Key.Kind]; w != nil && e.Stale != "" &&
		!slices.ContainsFunc(e.Seen, func(seen trace.Object) bool { return seen.Key == w.key }) {
		w.reads++
	}
	if e.Verb == trace.VerbProcess || e.Verb == trace.VerbRest {
		clear(c.awaited)
	}
	if len(e.Changes) > 0 { // a write for each of many events is no loop
		clear(c.streaks)
	}
	c.refused.Note(e)
	if e.Role != trace.Controller || !e.IsWrite() || len(e.Injected) > 0 {
		return
	}
	write := repeatedWrite{actor: e.Actor, key: e.Key}
	if e.Pass != nil {
		write.request, c.idle[e.Pass] = e.Pass.Request, e
	}
	s := c.streaks[write]
	if e.At-s.last > hotGap {
		s.n = 0
	}
	if c.streaks[write] = (streak{s.n + 1, e.At}); s.n+1 == hotWrites {
		v := hotLoop(e)
		v.Entries = index + 1
		l.found = append(l.found, v)
	}
}

func hotLoop(e *trace.Entry) trace.Violation {
	return trace.Violation{
		Check: trace.Converges, Key: e.Key, Harm: trace.Stuck, Culprit: e,
		Message: fmt.Sprintf(
			"a hot loop: the controller repeats the %s of %s%s many times a second, although nothing changes",
			e.Verb, e.Key, at(e)),
	}
}

// hotLoops finds the reconciles that rest with a very short timer, and write each time.
func (l *ledger) hotLoops(rest *trace.Rest) (found []trace.Violation) {
	for _, p := range rest.Polling {
		if e := l.conduct.idle[p]; e != nil && p.Requeue <= hotGap {
			found = append(found, hotLoop(e))
		}
	}
	return found
}

func (l *ledger) noteBirth(it *objectHistory, index int) {
	c, e := &l.conduct, it.birth
	if e.Role != trace.Controller {
		return
	}
	n := l.living[it.id]
	if l.names.Stable(it.key.Name) && l.names.Stable(it.key.Namespace) {
		n = 1 // a name is never held twice, although a real cluster may tell of the new object before the old one's end
	}
	if n > c.peaks[it.id].n && !it.surplus {
		// A write that lands late was sent before those reads.
		w := c.awaited[it.key.Kind]
		c.peaks[it.id] = peak{n, it, w != nil && w.reads > waitingReads && !e.Late}
	}
	if delete(c.awaited, it.key.Kind); e.Failure == "" && !e.Late {
		c.awaited[it.key.Kind] = &wait{key: it.key}
	}
	t := c.teardowns[it.owner]
	if t == nil || !t.collected[it.id] || it.subject != it.owner || e.Pass.Subject.GetDeletionTimestamp() == nil {
		return
	}
	if t.replaced++; t.replaced == manyChildren {
		l.found = append(l.found, trace.Violation{
			Check: trace.Converges, Key: it.owner.key, Harm: trace.Stuck, Recovers: true, Culprit: e, Entries: index + 1,
			Advice: t.children < manyChildren,
			Message: fmt.Sprintf("the controller has seen that %s is terminating, "+
				"and keeps replacing the children that the collector deletes%s, "+
				"which holds the deletion up", it.owner.key, at(e)),
		})
	}
}

func (l *ledger) noteDeletion(it *objectHistory, byCollector bool) {
	if t := l.conduct.teardowns[it.owner]; t != nil && byCollector {
		if _, had := t.collected[it.id]; had {
			t.collected[it.id] = true
		}
	}
	if it.gone || !slices.Contains(it.latest.GetFinalizers(), metav1.FinalizerDeleteDependents) {
		return
	}
	t := &teardown{collected: map[string]bool{}}
	for _, child := range l.histories {
		if child.owner == it && !child.deleted {
			t.children, t.collected[child.id] = t.children+1, false
		}
	}
	l.conduct.teardowns[it] = t
}

// passingDuplicates finds the objects of which there were more at once than ever without faults, and are no longer.
// That is advice, unless the controller shows that it means to prevent it, by waiting for its cache.
func (r *References) passingDuplicates(s *state) (found []trace.Violation) {
	for id, p := range s.peaks {
		most := 0
		for _, o := range r.all {
			most = max(most, o.peaks[id].n)
		}
		if most == 0 || p.n <= most || s.count(id) > most {
			continue
		}
		v := trace.Violation{
			Check: trace.NoDuplicates, Key: p.last.key, Harm: trace.Duplicated,
			Recovers: true, Advice: !p.waited, Culprit: p.last.birth,
			Message: fmt.Sprintf("for a while there are %s like %s, and never more than %d without faults",
				plural.Count(p.n, p.last.key.Kind), p.last.key, most),
		}
		if p.waited {
			v.Message += ": the controller gives up waiting for its cache, and creates another" + at(p.last.birth)
		}
		found = append(found, v)
	}
	return found
}
