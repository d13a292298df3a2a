package tracker

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/seatrial-dev/seatrial/keeper/internal/object"
	"github.com/seatrial-dev/seatrial/keeper/internal/record"
)

// attempts limits how often a write is worked out again after losing a race.
const attempts = 8

// call is the state of one method call on a Set, or of one Batch: the owner's records as that
// call read them, and the clusters it has reached.
type call struct {
	*Set
	books    []*book // versions, oldest first, then the lifelong and revision records
	strays   []record.Stray
	clock    int64 // the highest stamp
	clusters map[string]target

	// These are among books, even while they are not stored.
	current, lifelong, revisions *book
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
	end, err := s.tracker.takeTurn(ctx, s.owner.GetUID())
	if err != nil {
		return err
	}
	defer end()
	batched := *s
	batched.batch = &call{Set: &batched, clusters: map[string]target{}}
	defer func() { batched.batch = nil }()
	return do(&batched)
}

// write runs do with the owner's turn taken and the records loaded.
func (s *Set) write(ctx context.Context, verb string, do func(*call) error) error {
	err := s.Batch(ctx, func(s *Set) error {
		err := s.batch.begin(ctx)
		if err == nil {
			err = do(s.batch)
		}
		if err != nil {
			s.batch.books = nil // they may no longer be as stored
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("%s: %w", verb, err)
	}
	return nil
}

func (c *call) begin(ctx context.Context) error {
	if c.books != nil {
		return nil
	}
	if err := c.load(ctx); err != nil {
		return err
	}
	// These are marked when the owner terminates, which our copy may not show.
	if !c.ending() && (c.current.record.Marked() || c.lifelong.record.Marked() || c.revisions.record.Marked()) {
		return c.verifyOwner(ctx, c.scope.Version != "")
	}
	return nil
}

func (s *Set) ending() bool { return object.Terminating(s.owner) }

// load reads the records, and refuses an owner that they have overtaken.
func (c *call) load(ctx context.Context) error {
	if c.invalid != nil {
		return c.invalid
	}
	records, strays, err := c.store.Load(ctx)
	if err != nil {
		return err
	}
	c.books, c.strays = nil, strays
	var sequence, generation int64
	for _, r := range records {
		b, err := openBook(r)
		if err != nil {
			return err
		}
		c.books = append(c.books, b)
		sequence, generation = max(sequence, b.Sequence), max(generation, b.Generation)
		for _, e := range b.entries {
			c.clock = max(c.clock, e.Stamp)
		}
	}
	c.lifelong, c.revisions = c.book(cover{Role: lifelongRole}), c.book(cover{Role: revisionRole})
	c.current = c.book(cover{Role: versionRole, Version: c.scope.Version, Generation: c.owner.GetGeneration(), Sequence: sequence + 1})
	// A record whose creation landed late may share its sequence with the next.
	c.books = append(slices.DeleteFunc(c.books, func(b *book) bool { return b == c.current }), c.current)
	slices.SortStableFunc(c.books, func(a, b *book) int {
		return cmp.Or(cmp.Compare(a.position(), b.position()), cmp.Compare(a.Generation, b.Generation))
	})
	switch {
	case c.ending(): // final, whatever else has changed since
	case generation > c.owner.GetGeneration():
		return fmt.Errorf("%w: it has generation %d, and generation %d has a record", ErrStaleOwner, c.owner.GetGeneration(), generation)
	case c.current.Sequence < sequence:
		return fmt.Errorf("%w: a version later than %q has a record", ErrStaleOwner, c.scope.Version)
	}
	return nil
}

// book finds the record with a cover's name, or starts it.
func (c *call) book(blank cover) *book {
	blank.Owner = c.store.Owner
	name := blank.recordName()
	if i := slices.IndexFunc(c.books, func(b *book) bool { return b.record.Name == name }); i >= 0 {
		return c.books[i]
	}
	b := &book{cover: blank, entries: map[Ref]entry{}, record: &record.Record{Name: name}}
	c.books = append(c.books, b)
	return b
}

// newest returns the entry that speaks for an object, and its record, which is
// nil if none lists it. A later version always beats an earlier one; stamps
// decide between a version and the lifelong record.
func (c *call) newest(ref Ref) (newest entry, in *book) {
	for _, b := range c.books {
		if e, ok := b.entries[ref]; ok && (b.Role == versionRole || e.Stamp >= newest.Stamp) {
			newest, in = e, b
		}
	}
	return newest, in
}

// living returns the entries of the present version and the lifelong ones, sorted.
func (c *call) living() []entry {
	living := map[Ref]entry{}
	for _, b := range []*book{c.lifelong, c.current} {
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

// put makes e the newest entry of its object, in b.
func (c *call) put(b *book, e entry) {
	old, in := c.newest(e.Ref)
	if e.Stamp = old.Stamp; in == b && reflect.DeepEqual(old, e) {
		return
	}
	e.Stamp = c.clock + 1
	b.entries[e.Ref], b.dirty = e, true
}

// commit makes a change to the records and stores it. If another process wins
// the race, the change is made again on what that one stored.
func (c *call) commit(ctx context.Context, change func()) error {
	for attempt := 1; ; attempt++ {
		change()
		c.clock++
		// An entry that moves is stored in its new record before it leaves the old,
		// so a crash leaves two, of which the stamps tell the newer.
		err := c.flush(ctx)
		if err == nil {
			c.dropOvertaken()
			err = c.flush(ctx)
		}
		if !lostRace(err) || attempt == attempts {
			return err
		}
		if err := c.load(ctx); err != nil {
			return err
		}
	}
}

func lostRace(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }

func (c *call) dropOvertaken() {
	for _, b := range []*book{c.lifelong, c.current} {
		for ref := range b.entries {
			if _, in := c.newest(ref); in != b {
				b.drop(ref)
			}
		}
	}
}

func (c *call) flush(ctx context.Context) error {
	if slices.ContainsFunc(c.books, func(b *book) bool { return b.dirty && !b.record.Stored() }) {
		if err := c.verifyOwner(ctx, c.scope.Version != ""); err != nil {
			return err
		}
	}
	// The present version goes last: its confirmation vouches for the others.
	others := slices.DeleteFunc(slices.Clone(c.books), func(b *book) bool { return b == c.current })
	for _, b := range append(others, c.current) {
		if !b.dirty {
			continue
		}
		if b == c.current {
			b.Generation = max(b.Generation, c.owner.GetGeneration())
		}
		var err error
		if b.record.Body, err = b.encode(); err != nil {
			return err
		}
		if err := c.store.Save(ctx, b.record); err != nil {
			return err
		}
		b.dirty = false
	}
	return nil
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
			!maps.Equal(live.GetLabels(), c.owner.GetLabels()) || !maps.Equal(live.GetAnnotations(), c.owner.GetAnnotations())
	}
	if overtaken {
		return fmt.Errorf("%w: %q has changed", ErrStaleOwner, c.owner.GetName())
	}
	return nil
}
