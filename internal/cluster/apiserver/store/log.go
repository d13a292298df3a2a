package store

import (
	"fmt"
	"slices"
	"sort"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// A resource's log keeps at most this many events, and this many encoded bytes
// of states that are no longer current.
const (
	maxEvents = 20_000
	maxBytes  = 64 << 20
)

// Expired reports that the history no longer reaches back to a version.
type Expired struct{ Version, Oldest uint64 }

func (e *Expired) Error() string {
	return fmt.Sprintf("too old resource version: %d (%d)", e.Version, e.Oldest)
}

// A log is the recent history of one table.
type log struct {
	events  []Event
	bytes   int
	floor   uint64 // the version of the last event dropped
	cursors []*Cursor
}

func (l *log) append(e Event) {
	l.events = append(l.events, e)
	if e.Old != nil {
		l.bytes += e.Old.Size
	}
	for (len(l.events) > maxEvents || l.bytes > maxBytes) && !l.pinned() {
		if old := l.events[0].Old; old != nil {
			l.bytes -= old.Size
		}
		l.floor, l.events[0] = l.events[0].Version, Event{}
		l.events = l.events[1:]
	}
	l.wake()
}

func (l *log) wake() {
	for _, c := range l.cursors {
		select {
		case c.wake <- struct{}{}:
		default:
		}
	}
}

func (l *log) pinned() bool {
	return slices.ContainsFunc(l.cursors, func(c *Cursor) bool { return c.pin && c.version < l.events[0].Version })
}

func (l *log) since(version uint64) ([]Event, error) {
	if version < l.floor {
		return nil, &Expired{Version: version, Oldest: l.floor}
	}
	return l.events[sort.Search(len(l.events), func(i int) bool { return l.events[i].Version > version }):], nil
}

// A Cursor reads one resource's events in order. One goroutine may use it at a time.
type Cursor struct {
	store   *Store
	log     *log
	version uint64
	pin     bool
	wake    chan struct{}
}

// Follow returns a cursor over the events after a version. A pinning cursor
// keeps the events that it has not read, however many they are.
func (s *Store) Follow(resource schema.GroupResource, after uint64, pin bool) *Cursor {
	s.mu.Lock()
	defer s.mu.Unlock()
	c := &Cursor{store: s, log: &s.table(resource).log, version: after, pin: pin, wake: make(chan struct{}, 1)}
	c.log.cursors = append(c.log.cursors, c)
	return c
}

// Next returns the next event, if there is one yet. It returns an *Expired
// error once the cursor has fallen behind the log.
func (c *Cursor) Next() (Event, bool, error) {
	c.store.mu.RLock()
	defer c.store.mu.RUnlock()
	events, err := c.log.since(c.version)
	if err != nil {
		return Event{}, false, err
	}
	if len(events) == 0 {
		c.version = max(c.version, c.store.version)
		return Event{}, false, nil
	}
	c.version = events[0].Version
	return events[0], true, nil
}

// Version returns the version up to which the cursor has read everything.
func (c *Cursor) Version() uint64 { return c.version }

// Ready receives a value when Next may have more to return.
func (c *Cursor) Ready() <-chan struct{} { return c.wake }

// Close releases the cursor. Any goroutine may call it, more than once.
func (c *Cursor) Close() {
	c.store.mu.Lock()
	defer c.store.mu.Unlock()
	c.log.cursors = slices.DeleteFunc(c.log.cursors, func(other *Cursor) bool { return other == c })
}

// Wake makes every cursor of a resource ready, so that its reader looks around.
func (s *Store) Wake(resource schema.GroupResource) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.table(resource).log.wake()
}
