package checks

import (
	"slices"

	"github.com/seatrial-dev/seatrial/internal/engine/trace"
)

func collectionOf(key trace.Key) trace.Key {
	return trace.Key{Group: key.Group, Kind: key.Kind, Cluster: key.Cluster}
}

// noteCache notes an entry that feeds a cache of a further cluster.
func (l *ledger) noteCache(e *trace.Entry) {
	if e.Role == trace.Cache && e.Key.Cluster != "" && !slices.Contains(l.cached, collectionOf(e.Key)) {
		l.cached = append(l.cached, collectionOf(e.Key))
	}
}

// mayBeReadUnseen reports whether it is in such a cache, while an object lives that is of the kind it was made for.
// The reconcile of that object may be using it.
func (l *ledger) mayBeReadUnseen(it *objectHistory, present, suspects []*objectHistory) bool {
	return slices.Contains(l.cached, collectionOf(it.key)) &&
		slices.ContainsFunc(present, func(other *objectHistory) bool {
			return collectionOf(other.key) == collectionOf(it.makers()[0].key) && !slices.Contains(suspects, other)
		})
}
