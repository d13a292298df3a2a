package tracker

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/seatrial-dev/seatrial/internal/kube/marks"
	"github.com/seatrial-dev/seatrial/keeper/tracker/policy"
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
	// is implied while a terminating owner has the finalizer of the Orphan policy.
	Release bool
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
// terminating. It marks superseded records by requesting their deletion, deletes
// the objects that no live record lists, and lets a record go once its objects
// are gone, released or inherited. While the owner lives, nothing is marked
// until the present version's rollout is confirmed.
//
// Collect does not wait: call it again until it is done. One failure does not
// stop the deletion of independent objects.
func (s *Set) Collect(ctx context.Context, o CollectOptions) (progress Progress, err error) {
	err = s.write(ctx, "collect", func(c *call) error {
		o.Release = o.Release || c.ending() && slices.Contains(c.owner.GetFinalizers(), metav1.FinalizerOrphanDependents)
		co := collection{c, o}
		if o.DependentsFirst {
			if _, err := c.dependencies().depths(); err != nil {
				return err
			}
		}
		if err := co.mark(ctx); err != nil {
			return err
		}
		if err := c.commit(ctx, func() { co.retain(); co.prune() }); err != nil {
			return err
		}
		removals := co.doomed()
		err := errors.Join(c.finalize(ctx, removals, o), co.sweep(ctx, removals))
		for _, r := range removals {
			if !r.done() {
				progress.Awaited = append(progress.Awaited, r.Ref)
			}
		}
		progress.Done = err == nil && len(progress.Awaited) == 0 && !slices.ContainsFunc(c.books, co.postponed)
		c.books = nil // some have been swept, so a batch must read them again
		return err
	})
	return progress, err
}

type collection struct {
	*call
	options CollectOptions
}

func (c *call) superseded(b *book) bool {
	return b.record.Stored() && (c.ending() || b.Role == versionRole && b != c.current)
}

// condemned reports whether a record's objects are to go. A record that is
// still in use stays in use, even if someone has asked to delete it.
func (c *call) condemned(b *book) bool { return c.superseded(b) && b.record.Marked() }

// rolledOut reports whether it is known what the owner still wants.
func (c collection) rolledOut() bool {
	return c.ending() || c.current.Confirmed || c.options.DespiteFailure && c.current.record.Stored()
}

// postponed reports whether a record is left for a later collection.
func (c collection) postponed(b *book) bool {
	return c.superseded(b) && (!c.rolledOut() || c.ending() || b.record.Marked())
}

func (c collection) mark(ctx context.Context) error {
	if c.options.SkipMark || !c.rolledOut() {
		return nil
	}
	marked := false
	for _, b := range c.books {
		if !c.superseded(b) || b.record.Marked() {
			continue
		}
		if c.options.Passive && !c.ending() {
			if holds, err := c.holdsAnything(ctx, b); err != nil {
				return err
			} else if holds {
				continue
			}
		}
		if err := c.store.Mark(ctx, b.record); err != nil {
			return err
		}
		marked = true
	}
	if !marked {
		return nil
	}
	return c.load(ctx)
}

// holdsAnything reports whether an object would be lost with a record.
func (c *call) holdsAnything(ctx context.Context, b *book) (bool, error) {
	for _, ref := range sortedRefs(b.entries) {
		e, in := c.newest(ref)
		if in != b || e.ReadOnly {
			continue
		}
		live, err := c.target(ctx, e).find(ctx, e.Entry)
		if err != nil {
			return false, fmt.Errorf("%s: %w", ref, err)
		}
		if live != nil {
			if held, _ := marks.Read(live); held.Index(c.store.Owner) >= 0 {
				return true, nil
			}
		}
	}
	return false, nil
}

// doomed returns the objects to let go of, each under its newest entry.
func (c collection) doomed() []*removal {
	doomed := map[Ref]*removal{}
	leftovers := c.rolledOut() && !c.options.SkipMark && !c.options.Passive
	for _, b := range c.books {
		finalizing := c.rolledOut() && c.condemned(b)
		for ref := range b.entries {
			switch e, _ := c.newest(ref); {
			case e.Deleted, e.Dropped && (leftovers || finalizing), finalizing && !c.inherited(ref):
				doomed[ref] = &removal{entry: e}
			}
		}
	}
	removals := make([]*removal, 0, len(doomed))
	for _, ref := range sortedRefs(doomed) {
		removals = append(removals, doomed[ref])
	}
	return removals
}

func (c collection) inherited(ref Ref) bool {
	return slices.ContainsFunc(c.books, func(b *book) bool {
		_, listed := b.entries[ref]
		return listed && !c.condemned(b)
	})
}

// retain moves to the lifelong record the leftovers that a policy has come to
// protect since they were last dispatched.
func (c collection) retain() {
	if c.ending() || len(c.scope.Policies.Collect) == 0 {
		return
	}
	for _, r := range c.doomed() {
		if retention := c.scope.Policies.For(r.subject()).Collect.Retention; retention > policy.UntilSuperseded && !r.Deleted {
			r.Retention, r.Dropped = retention, false
			c.put(c.lifelong, r.entry)
		}
	}
}

func (c collection) sweep(ctx context.Context, removals []*removal) error {
	if err := c.commit(ctx, func() { c.forget(removals) }); err != nil {
		return err
	}
	for _, b := range slices.Clone(c.books) {
		if !c.rolledOut() || !c.condemned(b) || slices.ContainsFunc(removals, func(r *removal) bool { return c.needs(b, r) }) {
			continue
		}
		if err := c.store.Sweep(ctx, b.record); err != nil {
			return err
		}
		c.books = slices.DeleteFunc(c.books, func(other *book) bool { return other == b })
	}
	var errs []error
	for _, stray := range c.strays {
		inUse := func(b *book) bool { return b.record.Name == stray.Record && !c.superseded(b) }
		if stray.Outdated || c.ending() || !slices.ContainsFunc(c.books, inUse) {
			errs = append(errs, c.store.Discard(ctx, stray))
		}
	}
	return errors.Join(errs...)
}

// needs reports whether a removal keeps a record from being swept. A read-only
// object may still bear our marks, so an older entry must not outlast its own.
func (c collection) needs(b *book, r *removal) bool {
	e, listed := b.entries[r.Ref]
	return listed && (!r.done() || r.ReadOnly && e.ReadOnly && slices.ContainsFunc(c.books, func(other *book) bool {
		rival, ok := other.entries[r.Ref]
		return ok && !rival.ReadOnly
	}))
}
