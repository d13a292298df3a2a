package tracker

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/seatrial-dev/seatrial/keeper/internal/object"
	"github.com/seatrial-dev/seatrial/keeper/internal/record"
)

// attempts limits how often a write is worked out again after losing a race.
const attempts = 8

// call is the state of one method call on a Set, or of one Batch: the owner's
// records as that call read them, and the clusters it has reached.
type call struct {
	*Set
	records   []*openRecord // versions, oldest first, then the lifelong and revision records
	strays    []record.Stray
	clock     int64 // the highest stamp
	clusters  map[string]target
	leftovers []entry // of the complete dispatch that is under way
	memory    *memory // nil without a cache
	recalled  bool    // the records come from memory

	// These are among records, even while they are not stored.
	current, lifelong, revisions *openRecord
}

// Batch runs do with a set whose calls share one reading of the records, and one
// turn of the owner's. That set is for one goroutine, and only until do returns.
// Objects are still read afresh by each call.
func (s *Set) Batch(ctx context.Context, do func(*Set) error) error {
	switch {
	case s.invalid != nil:
		return s.invalid
	case s.batch != nil:
		return do(s)
	}
	end, err := s.tracker.takeTurn(ctx, s.store.Owner.UID)
	if err != nil {
		return err
	}
	defer end()
	batched := *s
	batched.batch = &call{Set: &batched, clusters: map[string]target{}}
	batched.batch.memory = s.tracker.takeMemory(s.store.Owner.UID)
	defer func() { batched.batch = nil }()
	err = do(&batched)
	batched.batch.remember()
	return err
}

// write runs do with the owner's turn taken and the records loaded.
func (s *Set) write(ctx context.Context, verb string, do func(*call) error) error {
	err := s.Batch(ctx, func(s *Set) error {
		err := s.batch.begin(ctx)
		if err == nil {
			err = do(s.batch)
		}
		if err != nil {
			s.batch.records = nil // they may no longer be as stored
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("%s: %w", verb, err)
	}
	return nil
}

func (c *call) begin(ctx context.Context) error {
	if err := c.recall(ctx); err != nil {
		return err
	}
	// These are marked when the owner terminates, which our copy may not show.
	if !c.ending() && (c.current.marked() || c.lifelong.marked() || c.revisions.marked()) {
		return c.verifyOwner(ctx, c.scope.Version != "")
	}
	return nil
}

func (s *Set) ending() bool { return object.Terminating(s.owner) }

// load reads the records from the cluster.
func (c *call) load(ctx context.Context) error {
	if c.invalid != nil {
		return c.invalid
	}
	loaded, strays, err := c.store.Load(ctx)
	if err != nil {
		return err
	}
	records := make([]*openRecord, len(loaded))
	for i, r := range loaded {
		if records[i], err = decodeRecord(r); err != nil {
			return err
		}
	}
	c.strays, c.recalled = strays, false
	return c.arrange(records)
}

// stored returns the records that exist in the cluster.
func (c *call) stored() []*openRecord {
	return slices.DeleteFunc(slices.Clone(c.records), func(b *openRecord) bool { return !b.record.Stored() })
}

// arrange takes the stored records, and refuses an owner that they have overtaken.
func (c *call) arrange(records []*openRecord) (err error) {
	defer func() {
		if err != nil {
			c.records = nil
		}
	}()
	c.records = records
	var sequence, generation int64
	var witnessed bool
	for _, b := range records {
		if b.Sequence > sequence {
			sequence, witnessed = b.Sequence, b.Witnessed
		}
		generation = max(generation, b.Generation)
		for _, e := range b.entries {
			c.clock = max(c.clock, e.Stamp, e.Since)
		}
	}
	c.lifelong, c.revisions = c.recordFor(header{Role: lifelongRole}), c.recordFor(header{Role: revisionRole})
	c.current = c.recordFor(header{
		Role: versionRole, Version: c.scope.Version, Generation: c.owner.GetGeneration(),
		Sequence: sequence + 1, Witnessed: witnessed,
	})
	// A record whose creation landed late may share its sequence with the next.
	c.records = append(slices.DeleteFunc(c.records, func(b *openRecord) bool { return b == c.current }), c.current)
	slices.SortStableFunc(c.records, func(a, b *openRecord) int {
		return cmp.Or(cmp.Compare(a.position(), b.position()), cmp.Compare(a.Generation, b.Generation))
	})
	switch {
	case c.ending(): // final, whatever else has changed since
	case generation > c.owner.GetGeneration():
		return fmt.Errorf("%w: it has generation %d, and generation %d has a record",
			ErrStaleOwner, c.owner.GetGeneration(), generation)
	case c.current.Sequence < sequence:
		return fmt.Errorf("%w: a version later than %q has a record", ErrStaleOwner, c.scope.Version)
	}
	return nil
}

// recordFor finds the record with a header's name, or starts it.
func (c *call) recordFor(blank header) *openRecord {
	blank.Owner = c.store.Owner
	name := blank.recordName()
	if i := slices.IndexFunc(c.records, func(b *openRecord) bool { return b.record.Name == name }); i >= 0 {
		return c.records[i]
	}
	b := &openRecord{header: blank, entries: map[Ref]entry{}, record: &record.Record{Name: name}}
	c.records = append(c.records, b)
	return b
}

// newest returns the entry that speaks for an object, and its record, which is
// nil if none lists it. A later version always beats an earlier one; stamps
// decide between a version and the lifelong record.
func (c *call) newest(ref Ref) (newest entry, in *openRecord) {
	for _, b := range c.records {
		if e, ok := b.entries[ref]; ok && (b.Role == versionRole || e.Stamp >= newest.Stamp) {
			newest, in = e, b
		}
	}
	return newest, in
}

// all returns the entry that speaks for each recorded object, in no order.
func (c *call) all() []entry {
	var entries []entry
	for _, b := range c.records {
		for ref := range b.entries {
			if e, in := c.newest(ref); in == b {
				entries = append(entries, e)
			}
		}
	}
	return entries
}

// living returns the entries of the present version and the lifelong ones, sorted.
func (c *call) living() []entry {
	living := map[Ref]entry{}
	for _, b := range []*openRecord{c.lifelong, c.current} {
		for ref := range b.entries {
			if e, in := c.newest(ref); in == b {
				living[ref] = e
			}
		}
	}
	entries := make([]entry, 0, len(living))
	for _, ref := range sortedRefs(living) {
		entries = append(entries, living[ref])
	}
	return entries
}

// verifyOwner checks the owner against the cluster, where the records cannot
// vouch for it. A record started for an owner that has gone would never be
// collected, and one started for an old version would pass for the newest.
//
// A version's name, and what a version declares, may come from anything that a
// generation does not count. A strict check looks there too.
func (c *call) verifyOwner(ctx context.Context, strict bool) error {
	live, err := object.LiveOwner(ctx, c.tracker.client, c.tracker.options.Reader, c.owner)
	if err != nil {
		return err
	}
	overtaken := live.GetGeneration() > c.owner.GetGeneration()
	if strict && live.GetResourceVersion() != c.owner.GetResourceVersion() {
		overtaken = overtaken || live.GetGeneration() == 0 ||
			!maps.Equal(live.GetLabels(), c.owner.GetLabels()) ||
			!maps.Equal(live.GetAnnotations(), c.owner.GetAnnotations())
	}
	if overtaken {
		return fmt.Errorf("%w: %q has changed", ErrStaleOwner, c.owner.GetName())
	}
	return nil
}
