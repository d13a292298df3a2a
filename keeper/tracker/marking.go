package tracker

import (
	"context"
	"slices"

	"github.com/seatrial-dev/seatrial/keeper/tracker/policy"
)

// toMark returns the names of the records whose time has come.
func (c *collection) toMark(ctx context.Context) (names []string, err error) {
	if c.options.SkipMark || !c.rolledOut() {
		return nil, nil
	}
	for _, b := range c.records {
		if !c.superseded(b) || b.marked() {
			continue
		}
		if c.options.Passive && !c.ending() {
			own := slices.DeleteFunc(c.all(), func(e entry) bool { _, in := c.newest(e.Ref); return in != b })
			if held, err := c.holdings(ctx, own); err != nil {
				return nil, err
			} else if len(held) > 0 {
				continue
			}
		}
		names = append(names, b.record.Name)
	}
	return names, nil
}

// mark also notes all that protects the objects of a terminating owner, for a Tidy
// that has to finish the work without the owner and its policies.
func (c *collection) mark(names []string) {
	for _, b := range c.stored() {
		if c.inquiry.orphaned && !b.Orphaned {
			b.Orphaned, b.dirty = true, true
		}
		if !slices.Contains(names, b.record.Name) {
			continue
		}
		b.Marked, b.dirty = true, true
		for ref, e := range b.entries {
			if c.ending() {
				b.entries[ref] = c.protected(e, c.options.Release)
			}
		}
	}
}

// awaitsSuccessor reports whether a leftover must stay until other objects are ready.
func (c *collection) awaitsSuccessor(leftover entry) bool {
	lastWanted := leftover.Stamp
	if leftover.Dropped {
		lastWanted = leftover.Since
	}
	return !c.ending() && !leftover.Deleted && slices.ContainsFunc(c.options.Unready, func(ref Ref) bool {
		e, in := c.newest(ref)
		return in != nil && e.wanted() && e.Since >= lastWanted
	})
}

// toRemove returns the objects to let go of, each under its newest entry.
func (c *collection) toRemove() []*removal {
	byRef := map[Ref]*removal{}
	leftovers := c.rolledOut() && !c.options.SkipMark && !c.options.Passive
	for _, b := range c.records {
		finalizing := c.rolledOut() && c.condemned(b)
		for ref := range b.entries {
			switch e, _ := c.newest(ref); {
			case e.Deleted, e.Dropped && (leftovers || finalizing), finalizing && !c.inherited(ref):
				byRef[ref] = &removal{entry: e}
			}
		}
	}
	removals := make([]*removal, 0, len(byRef))
	for _, ref := range sortedRefs(byRef) {
		removals = append(removals, byRef[ref])
	}
	return removals
}

func (c *collection) inherited(ref Ref) bool {
	return slices.ContainsFunc(c.records, func(b *openRecord) bool {
		_, listed := b.entries[ref]
		return listed && !c.condemned(b)
	})
}

// retain moves to the lifelong record the leftovers that hold data, or that a policy
// has come to protect since they were last dispatched. It gives up those that were
// kept for their data alone, once a policy says so.
func (c *collection) retain() {
	if c.ending() {
		return
	}
	for _, e := range c.lifelong.entries {
		if rules := c.scope.Policies.For(e.subject()); e.Spared && e.wanted() && !rules.HoldsData {
			e.Spared, e.Retention, e.Dropped = false, policy.UntilSuperseded, true
			c.put(c.lifelong, e)
		}
	}
	for _, r := range c.toRemove() {
		switch rules := c.scope.Policies.For(r.subject()); {
		case r.Deleted:
			continue
		case rules.Collect.Retention > policy.UntilSuperseded:
			r.Retention = rules.Collect.Retention
		case rules.HoldsData && !r.ReadOnly && !r.Release && !c.options.Release:
			// Without a manifest it is not put back, if its user deletes it.
			r.Retention, r.Spared, r.Manifest, r.Applied = policy.UntilOwnerDeleted, true, nil, ""
		default:
			continue
		}
		r.Dropped = false
		c.put(c.lifelong, r.entry)
	}
}
