package tracker

import (
	"context"
	"reflect"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// put makes e the newest entry of its object, in b.
func (c *call) put(b *openRecord, e entry) {
	old, in := c.newest(e.Ref)
	e.Stamp = old.Stamp
	if in == b && reflect.DeepEqual(old, e) {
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
		// NotFound is for a record that someone has deleted.
		if again := lostRace(err) || apierrors.IsNotFound(err) && attempt == 1; !again || attempt == attempts {
			return err
		}
		if err := c.load(ctx); err != nil {
			return err
		}
	}
}

func lostRace(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }

func (c *call) dropOvertaken() {
	for _, b := range []*openRecord{c.lifelong, c.current} {
		for ref := range b.entries {
			if _, in := c.newest(ref); in != b {
				b.drop(ref)
			}
		}
	}
}

func (c *call) flush(ctx context.Context) error {
	if !c.ending() && slices.ContainsFunc(c.records, func(b *openRecord) bool { return b.dirty && !b.record.Stored() }) {
		if err := c.verifyOwner(ctx, c.scope.Version != ""); err != nil {
			return err
		}
	}
	// The present version goes last: its confirmation vouches for the others.
	others := slices.DeleteFunc(slices.Clone(c.records), func(b *openRecord) bool { return b == c.current })
	for _, b := range append(others, c.current) {
		if !b.dirty || c.ending() && !b.record.Stored() { // a terminating owner starts no record
			continue
		}
		if b.record.Stored() && !c.ending() {
			b.SecretUID = b.record.UID()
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

// noteSecretUIDs has each record note the UID of its Secret, which is not known before its
// first save, and shed the finalizer of an earlier keeper.
func (c *call) noteSecretUIDs(ctx context.Context) error {
	return c.commit(ctx, func() {
		for _, b := range c.stored() {
			b.dirty = b.dirty || !c.ending() && b.SecretUID != b.record.UID() || b.record.Outdated()
		}
	})
}
