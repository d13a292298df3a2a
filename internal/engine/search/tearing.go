package search

import (
	"math/rand/v2"

	"github.com/seatrial-dev/seatrial/internal/engine/trace"
)

// tearing delivers watch events in the middle of a reconcile, so that its first read of a kind misses a change
// and its next read has it. A delay of random length seldom ends there. A nil tearing holds nothing back.
type tearing struct {
	rand *rand.Rand
	// begun holds the number of each reconcile, and read that of the youngest to have read each kind.
	begun map[*trace.Pass]int
	read  map[string]int
	// awaited holds, for each event, the number of the first reconcile whose read releases it.
	awaited map[*trace.Offer]int
}

func newTearing(r *rand.Rand) *tearing {
	return &tearing{rand: r, begun: map[*trace.Pass]int{}, read: map[string]int{}, awaited: map[*trace.Offer]int{}}
}

// note takes in an action that is about to be taken.
func (t *tearing) note(o *trace.Offer) {
	if t == nil || o.Class != trace.ClassRead || o.Entry.Pass == nil {
		return
	}
	pass, kind := o.Entry.Pass, o.Entry.Key.Kind
	if t.begun[pass] == 0 {
		t.begun[pass] = len(t.begun) + 1
	}
	t.read[kind] = max(t.read[kind], t.begun[pass])
}

// holds reports whether o is an event that still waits for a later reconcile to read its kind. Half of all events do.
func (t *tearing) holds(o *trace.Offer) bool {
	if t == nil || o.Class != trace.ClassEvent {
		return false
	}
	if _, decided := t.awaited[o]; !decided {
		t.awaited[o] = t.rand.IntN(2) * (len(t.begun) + 1)
	}
	return t.read[o.Entry.Key.Kind] < t.awaited[o]
}
