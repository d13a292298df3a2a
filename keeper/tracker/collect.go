package tracker

import (
	"context"
	"errors"
	"slices"
	"time"
)

// CollectOptions configure [Set.Collect]. The zero value works.
type CollectOptions struct {
	// SkipMark goes on with the records that are marked already, and marks no more.
	SkipMark bool
	// DespiteFailure collects once the present version has a record, although its
	// rollout is not confirmed. It may delete objects that are still wanted.
	DespiteFailure bool
	// Passive marks a superseded record only when it has nothing left to delete.
	Passive bool
	// DependentsFirst deletes a component's objects only when those of the
	// components that depend on it are gone.
	DependentsFirst bool
	// Release strips the ownership marks from objects instead of deleting them. It
	// is implied if the owner was deleted with the Orphan policy.
	Release bool
	// Unready lists the objects that are not ready. A leftover stays while any of
	// them may be its successor, by having been added or changed since it was wanted.
	Unready []Ref
	// SkipForbidden does not wait for an object of the owner's cluster that the
	// tracker may not read, as when a release has dropped a kind with its rights.
	// The object stays on record, unless the garbage collector will delete it.
	SkipForbidden bool
	// Grace keeps an object awaited for this long after a request to create it
	// went unanswered, since the server may yet store it. The API server gives up
	// on a request after a minute.
	Grace time.Duration
	// RevisionLimit is how many revisions of a component are kept (10), or more if
	// more are in use.
	RevisionLimit int
	// KeepRevisions prunes no revision while the owner lives.
	KeepRevisions bool
}

// Progress is how far a collection has come.
type Progress struct {
	// Done means that nothing is left to collect. For a terminating owner, its
	// finalizer may now be removed.
	Done bool
	// Awaited are the objects that are still to go, sorted.
	Awaited []Ref
}

// Collect removes what the owner no longer wants, or everything if the owner is
// terminating. It marks superseded records, deletes the objects that no live
// record lists, and removes a record once its objects are gone, released or
// inherited. While the owner lives, nothing is marked
// until the present version's rollout is confirmed.
//
// Collect does not wait: call it again until it is done. One failure does not
// stop the deletion of independent objects.
func (s *Set) Collect(ctx context.Context, o CollectOptions) (progress Progress, err error) {
	err = s.write(ctx, "collect", func(c *call) error {
		progress, err = (&collection{call: c, options: o}).run(ctx)
		return err
	})
	return progress, err
}

type collection struct {
	*call
	options CollectOptions
	inquiry inquiry
}

func (c *collection) run(ctx context.Context) (progress Progress, err error) {
	if err := c.prepare(ctx); err != nil {
		return progress, err
	}
	removals := c.toRemove()
	for _, r := range removals {
		r.live, r.held = c.inquiry.read[r.Ref], c.awaitsSuccessor(r.entry)
	}
	err = errors.Join(c.finalize(ctx, removals, c.options), c.sweep(ctx, removals))
	for _, r := range removals {
		if !r.done() {
			progress.Awaited = append(progress.Awaited, r.Ref)
		}
	}
	unfinished := func(b *openRecord) bool { return c.postponed(b) && !slices.ContainsFunc(removals, b.keepsAbandoned) }
	progress.Done = err == nil && len(progress.Awaited) == 0 && !slices.ContainsFunc(c.records, unfinished)
	if err == nil && c.inquiry.witness != nil && progress.Done {
		err = c.dismissWitness(ctx)
	}
	if err == nil && len(removals) > 0 {
		err = c.keepWitness(ctx, false)
	}
	progress.Done = progress.Done && err == nil
	if c.ending() || len(c.strays) > 0 {
		c.records = nil // some have been swept, so a batch must read them again
	}
	return progress, err
}

// prepare records what is to go, and how.
func (c *collection) prepare(ctx context.Context) (err error) {
	if c.recalled && (slices.ContainsFunc(c.records, c.superseded) || len(c.toRemove()) > 0) {
		// Nothing is deleted on the word of a cache.
		if err := c.load(ctx); err != nil {
			return err
		}
	}
	if c.options.DependentsFirst {
		if _, err := c.dependencies().depths(); err != nil {
			return err
		}
	}
	if c.ending() {
		if c.inquiry, err = c.inquire(ctx); err != nil {
			return err
		}
		c.options.Release = c.options.Release || c.inquiry.orphaned
	}
	names, err := c.toMark(ctx)
	if err != nil {
		return err
	}
	return c.commit(ctx, func() {
		c.mark(names)
		c.retain()
		c.prune()
	})
}

func (c *call) superseded(b *openRecord) bool {
	return b.record.Stored() && (c.ending() || b.Role == versionRole && b != c.current)
}

// condemned reports whether a record's objects are to go. A record that is
// still in use stays in use, even if someone has asked to delete it.
func (c *call) condemned(b *openRecord) bool { return c.superseded(b) && b.marked() }

// rolledOut reports whether it is known what the owner still wants.
func (c *collection) rolledOut() bool {
	return c.ending() || c.current.Confirmed || c.options.DespiteFailure && c.current.record.Stored()
}

// postponed reports whether a record is left for a later collection.
func (c *collection) postponed(b *openRecord) bool {
	return c.superseded(b) && (!c.rolledOut() || c.ending() || b.marked())
}

func (c *collection) sweep(ctx context.Context, removals []*removal) error {
	if err := c.commit(ctx, func() { c.forget(removals) }); err != nil {
		return err
	}
	for _, b := range slices.Clone(c.records) {
		if !c.rolledOut() || !c.condemned(b) ||
			slices.ContainsFunc(removals, func(r *removal) bool { return c.needs(b, r) }) {
			continue
		}
		if err := c.store.Sweep(ctx, b.record); err != nil {
			return err
		}
		c.records = slices.DeleteFunc(c.records, func(other *openRecord) bool { return other == b })
	}
	var errs []error
	for _, stray := range c.strays {
		inUse := func(b *openRecord) bool { return b.record.Name == stray.Record && !c.superseded(b) }
		if stray.Outdated || c.ending() || !slices.ContainsFunc(c.records, inUse) {
			errs = append(errs, c.store.Discard(ctx, stray))
		}
	}
	return errors.Join(errs...)
}

// needs reports whether a removal keeps a record from being swept. A read-only
// object may still bear our marks, so an older entry must not outlast its own.
func (c *collection) needs(b *openRecord, r *removal) bool {
	e, listed := b.entries[r.Ref]
	writable := func(other *openRecord) bool {
		rival, ok := other.entries[r.Ref]
		return ok && !rival.ReadOnly
	}
	return listed &&
		(!r.done() || r.fate == abandoned || r.ReadOnly && e.ReadOnly && slices.ContainsFunc(c.records, writable))
}

// keepsAbandoned reports whether the record stays for an object that may not be read.
func (b *openRecord) keepsAbandoned(r *removal) bool {
	_, listed := b.entries[r.Ref]
	return listed && r.fate == abandoned
}
