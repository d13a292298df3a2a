package tracker

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/internal/kube/marks"
	"github.com/seatrial-dev/seatrial/internal/kube/redact"
	"github.com/seatrial-dev/seatrial/keeper/internal/object"
	"github.com/seatrial-dev/seatrial/keeper/tracker/policy"
)

// fate is how far a removal has come. Later fates weigh more on a container.
type fate int

const (
	gone      fate = iota + 1
	standing       // it stays, and is no longer the owner's concern
	abandoned      // it may not be read, so it stays on record
	awaited
)

// removal is an object that the owner is to let go of.
type removal struct {
	entry
	target     target
	live       *unstructured.Unstructured // if it has just been read
	held       bool                       // it is not to go yet
	fate       fate
	unreadable bool // err is from reading it
	err        error
}

func (r *removal) done() bool { return r.fate != awaited }

// finalize takes each removal as far as it goes without waiting. Namespaces and
// CRDs come last, since deleting one deletes all that it holds.
func (c *call) finalize(ctx context.Context, removals []*removal, o CollectOptions) error {
	if len(removals) == 0 {
		return nil
	}
	var dependencies graph
	if o.DependentsFirst {
		dependencies = c.dependencies()
	}
	depths, err := dependencies.depths()
	if err != nil {
		return err
	}
	var containers []*removal
	levels := map[int][]*removal{}
	for _, r := range removals {
		r.entry = c.protected(r.entry, o.Release)
		r.target, r.fate = c.target(ctx, r.entry), awaited
		if depth := depths[r.Component.Name]; r.tier() == containerTier {
			containers = append(containers, r)
		} else {
			levels[depth] = append(levels[depth], r)
		}
	}
	blocked := map[string]bool{}
	run := func(level []*removal, within map[Ref]fate) {
		free := slices.DeleteFunc(slices.Clone(level), func(r *removal) bool {
			return r.held || blocked[r.Component.Name]
		})
		parallel(c.tracker.options.Parallelism, free, func(r *removal) {
			inDoubt := o.Grace > 0 && time.Since(time.Unix(r.Doubt, 0)) <= o.Grace
			r.err = c.remove(ctx, r, within)
			if inDoubt {
				r.fate = awaited
			} else if o.SkipForbidden && r.unreadable && apierrors.IsForbidden(r.err) && c.isOwn(r.Cluster) {
				c.abandon(ctx, r)
			}
		})
		for _, r := range level {
			if !r.done() {
				dependencies.block(blocked, r.Component.Name)
			}
		}
	}
	for _, depth := range slices.Sorted(maps.Keys(levels)) {
		run(levels[depth], nil)
	}
	if len(containers) > 0 {
		run(containers, c.occupancy(removals))
	}
	var errs []error
	for _, r := range removals {
		if r.err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", r.Ref, r.err))
		}
	}
	return errors.Join(errs...)
}

// abandon stops waiting for an object that may not be read.
func (c *call) abandon(ctx context.Context, r *removal) {
	r.err, r.fate = nil, abandoned
	if c.ending() && r.Referenced && !r.Release {
		r.fate = standing // the garbage collector deletes it
	} else {
		c.tracker.note(ctx, r.Ref, Abandoned)
	}
}

// protected lets both the recorded policies and the present ones protect an object.
func (c *call) protected(e entry, release bool) entry {
	if e.Number == 0 { // a revision is the tracker's own
		rules := c.scope.Policies.For(e.subject())
		e.ReadOnly, e.Orphan = e.ReadOnly || rules.ReadOnly, e.Orphan || rules.Collect.Orphan
		e.Release = release || e.stays() || rules.Collect.Retention == policy.Forever
	}
	return e
}

// dependencies come from the records, which also know the components that are
// no longer declared.
func (c *call) dependencies() graph {
	return newGraph(slices.DeleteFunc(c.all(), func(e entry) bool { return e.Number > 0 }))
}

// occupancy returns the weightiest fate of the recorded objects in each
// namespace and of each kind. The owner and its records stand, or deleting what
// holds them would wait for ever on their finalizers.
func (c *call) occupancy(removals []*removal) map[Ref]fate {
	fates := map[Ref]fate{}
	for _, ref := range c.ownPlaces() {
		fates[ref] = standing
	}
	for _, b := range c.records {
		for ref := range b.entries {
			if e, _ := c.newest(ref); e.wanted() && !c.condemned(b) {
				fates[ref] = standing
			}
		}
	}
	for _, r := range removals {
		fates[r.Ref] = r.fate
		if r.fate == abandoned {
			fates[r.Ref] = standing
		}
	}
	within := map[Ref]fate{}
	for ref, fate := range fates {
		if ref.tier() != containerTier {
			for _, container := range []Ref{namespaceRef(ref), kindRef(ref)} {
				within[container] = max(within[container], fate)
			}
		}
	}
	return within
}

// remove decides on what it has just read, and writes under preconditions, so
// an object that changes hands meanwhile is judged again.
func (c *call) remove(ctx context.Context, r *removal, within map[Ref]fate) error {
	if r.ReadOnly {
		r.fate = standing
		return nil
	}
	for attempt := 1; ctx.Err() == nil; attempt++ {
		live := r.live
		if live == nil || attempt > 1 {
			var err error
			if live, err = r.target.find(ctx, r.Entry); err != nil {
				r.unreadable = true
				return err
			}
		}
		if live == nil {
			r.fate = gone
			return nil
		}
		again, err := c.letGo(ctx, r, live, within[contents(r.Ref, live)])
		again = again || apierrors.IsConflict(err) || apierrors.IsNotFound(err)
		if !again || attempt == attempts {
			return redact.Error(err, live.Object)
		}
	}
	return ctx.Err()
}

// letGo makes one write at most, and reports whether to look at the object again.
func (c *call) letGo(
	ctx context.Context, r *removal, live *unstructured.Unstructured, inside fate,
) (again bool, err error) {
	held, _ := marks.Read(live) // with damaged marks it is not known to be ours
	position := held.Index(c.store.Owner)
	switch {
	case position < 0:
		r.fate = standing
	case c.lostReference(r.entry, live) && !r.Release && !c.ending():
		// Our copy of the owner may not show yet that it has orphaned the object.
		if err := c.verifyOwner(ctx, false); err != nil {
			return false, err
		}
		r.Referenced = false
		return true, nil
	case len(held.Holders) > 1 || r.Release || c.lostReference(r.entry, live) || inside == standing && !r.Deleted:
		held.Holders, held.ReleasedBy = slices.Delete(held.Holders, position, position+1), c.store.Owner
		unmark := func(u *unstructured.Unstructured) { c.unmark(u, held) }
		if _, err = object.Edit(ctx, r.target.client, live, unmark, c.tracker.editor()); err == nil {
			r.fate = standing
			c.tracker.note(ctx, r.Ref, Released)
		}
	case inside != awaited && !object.Terminating(live):
		if err = r.target.delete(ctx, live, r.Orphan); err == nil && r.Number == 0 {
			c.tracker.note(ctx, r.Ref, Deleted)
		}
		return err == nil, err
	}
	return false, err
}

// unmark also removes any reference to the owner, through which the garbage
// collector would delete what has been released.
func (c *call) unmark(u *unstructured.Unstructured, remaining marks.Marks) {
	remaining.Write(u)
	setReferences(u, slices.DeleteFunc(u.GetOwnerReferences(), c.isOwner))
}

func (t target) delete(ctx context.Context, live *unstructured.Unstructured, orphan bool) error {
	propagation := metav1.DeletePropagationBackground
	if orphan {
		propagation = metav1.DeletePropagationOrphan
	}
	return t.client.Delete(ctx, live.DeepCopy(), object.Exactly(live), client.PropagationPolicy(propagation))
}

// forget drops the entries of finished removals from the records that stay.
func (c *call) forget(removals []*removal) {
	for _, r := range removals {
		for _, b := range []*openRecord{c.current, c.lifelong, c.revisions} {
			if e, ok := b.entries[r.Ref]; ok && r.done() && r.fate != abandoned && !e.wanted() && !c.condemned(b) {
				b.drop(r.Ref)
			}
		}
	}
}
