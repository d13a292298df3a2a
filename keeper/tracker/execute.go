package tracker

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/keeper/internal/transient"
	"github.com/seatrial-dev/seatrial/keeper/retry"
	"github.com/seatrial-dev/seatrial/keeper/syncer"
	"github.com/seatrial-dev/seatrial/keeper/tracker/policy"
)

const (
	// waitDelay is when to come back for an object that is awaited.
	waitDelay = 5 * time.Second
	// establishDelay is the first wait for the server to notice a new object that
	// another needs, such as its CRD. It doubles.
	establishDelay = 50 * time.Millisecond
)

func waiting(what string) error {
	return retry.After(waitDelay, fmt.Errorf("%w for %s", ErrWaiting, what))
}

// each runs a step in parallel for the items that have not failed.
func (c *call) each(ctx context.Context, items []*item, step func(context.Context, *item) error) {
	items = slices.DeleteFunc(slices.Clone(items), func(it *item) bool { return it.err != nil })
	parallel(c.tracker.options.Parallelism, items, func(it *item) {
		if it.err = ctx.Err(); it.err == nil {
			it.err = step(ctx, it)
		}
	})
}

// check plans the items. It has the server judge each recreation, before the old
// object is destroyed, and with dryRun all other writes too.
func (c *call) check(ctx context.Context, items []*item, dryRun bool) {
	c.each(ctx, items, c.plan)
	var coming []Ref
	for _, it := range items {
		if it.err == nil && (it.action == create || it.action == recreate || it.action > skip && it.tier() != otherTier) {
			coming = append(coming, it.Ref)
			if it.groupKind() == crdKind {
				coming = append(coming, contents(it.Ref, it.desired))
			}
		}
	}
	dryRun = dryRun && !refusals(items)
	c.each(ctx, items, func(ctx context.Context, it *item) error {
		it.coming = coming
		if it.next == nil || !dryRun && it.action != recreate {
			return nil
		}
		return c.dryRun(ctx, it)
	})
}

// dryRun has the server judge the planned write. Some refusals are no verdict on
// the manifest: a lost race, the want of an object that the batch is about to
// write, and a clash with one that is about to go.
func (c *call) dryRun(ctx context.Context, it *item) error {
	dry := client.NewDryRunClient(it.target.client)
	_, err := c.send(ctx, it, dry)
	if it.action == apply && apierrors.IsInvalid(err) {
		// It may clash with a field that the real apply will remove.
		if err = c.takeFields(ctx, it, false); err == nil {
			_, err = c.send(ctx, it, dry)
		}
	}
	if err == nil || it.outdatedBy(err) || it.kindIsComing() || it.needsSibling(err) ||
		it.action == recreate && it.blockedBy(it.live, err) || len(c.blockers(ctx, it, err)) > 0 {
		return nil
	}
	return fmt.Errorf("dry run: %w", err)
}

// execute records the planned items, writes them, and records how that went.
// The last commit also runs finish.
func (c *call) execute(ctx context.Context, items []*item, finish func()) error {
	planned := slices.DeleteFunc(slices.Clone(items), func(it *item) bool { return it.err != nil || it.withheld })
	record := func() {
		for _, it := range planned {
			c.put(c.home(it.entry), it.entry)
		}
	}
	var writes [tiers][]*item
	for _, it := range planned {
		if it.action == leave || it.action == skip {
			c.settle(it)
		} else {
			c.announce(it)
			writes[it.tier()] = append(writes[it.tier()], it)
		}
	}
	if len(slices.Concat(writes[:]...)) > 0 {
		if err := c.commit(ctx, record); err != nil {
			return err
		}
		_ = c.keepWitness(ctx, true) // it is tried again below, and must not hold up the objects
	}
	for _, tier := range writes {
		c.each(ctx, tier, c.carryOut)
	}
	unblockErr := c.unblock(ctx, planned)
	for _, it := range planned {
		c.sight(it)
	}
	if err := c.commit(ctx, func() { record(); finish() }); err != nil {
		return err
	}
	return errors.Join(unblockErr, c.keepWitness(ctx, false), c.noteSecretUIDs(ctx))
}

func (c *call) home(e entry) *openRecord {
	switch {
	case e.Number > 0:
		return c.revisions
	case e.Retention > policy.UntilSuperseded:
		return c.lifelong
	}
	return c.current
}

// announce makes the entry true whether or not the planned write comes about.
func (c *call) announce(it *item) {
	creates := it.action == create || it.action == recreate
	it.Pending, it.Gone = creates || it.action == await, false
	it.earlierDoubt = it.Doubt
	if creates {
		it.Doubt = time.Now().Unix()
	}
	if it.Applied != it.hash || !it.controls {
		it.Applied = ""
		if it.Before == nil && len(it.rules.Update.RecreateOn) > 0 {
			it.Before = it.previous.Manifest
		}
	}
	if it.next != nil {
		// An object with our marks and without its reference is taken to be orphaned.
		it.Referenced = c.refersToOwner(it.next) && (creates || it.joins || it.Referenced)
	}
}

// settle notes in the entry that the plan has been carried out.
func (c *call) settle(it *item) {
	it.settled, it.Pending, it.Carried = true, false, nil
	if it.Gone = it.action == skip; it.Gone || it.ReadOnly {
		it.UID, it.Referenced = "", false
		return
	}
	it.UID, it.Referenced, it.Edited = it.live.GetUID(), c.refersToOwner(it.live), it.edit != nil
	switch {
	case !it.controls:
		it.Applied = ""
	case !it.onlyRepairs || it.operation == syncer.Created:
		// A repair may have kept values that a dispatch would still set.
		it.Applied, it.Before = it.hash, nil
	}
}

// carryOut writes an item, and plans again when the object has changed meanwhile.
// It repeats only writes that the server is known to have refused.
func (c *call) carryOut(ctx context.Context, it *item) error {
	const siblingAttempts = 4
	mayRecreate := it.action == recreate
	for attempt := 1; ; attempt++ {
		err := c.perform(ctx, it)
		if err == nil {
			if c.settle(it); it.operation != syncer.Unchanged && it.Number == 0 {
				c.tracker.note(ctx, it.Ref, Change(it.operation.String()))
			}
			return nil
		}
		switch {
		case it.needsKind(err) && attempt == attempts:
			return waiting("its kind to be served")
		case it.needsKind(err), attempt < siblingAttempts && it.needsSibling(err):
			if err := transient.Sleep(ctx, establishDelay<<(attempt-1)); err != nil {
				return err
			}
		case attempt == attempts, !it.outdatedBy(err):
			return err
		}
		if err := c.planAfresh(ctx, it); err != nil {
			return err
		}
		if it.action == recreate && !mayRecreate {
			return waiting("its recreation to be checked") // which the next call does
		}
	}
}

func (it *item) outdatedBy(err error) bool {
	return lostRace(err) || apierrors.IsNotFound(err) && it.live != nil
}
