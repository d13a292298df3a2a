package tracker

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Repair brings the objects of the present version, and the lifelong ones, back
// to their recorded manifests, and finishes deletions that were interrupted. It
// skips entries without a manifest, and forgets apply-once objects that someone
// has deleted. For a terminating owner it only finishes deletions.
//
// One failure does not stop the rest. There is a result for each manifest that
// was examined.
func (s *Set) Repair(ctx context.Context) (results []Result, err error) {
	err = s.write(ctx, "repair", func(c *call) error {
		items, tombstones, err := c.recorded(ctx)
		if err != nil {
			return err
		}
		c.allowReferences(items)
		for _, it := range items {
			it.refers = it.refers && it.Referenced // a repair gives no more than was given
		}
		c.check(ctx, items, false)
		items = slices.DeleteFunc(items, func(it *item) bool { // its first creation is left to a dispatch
			return it.err == nil && (it.action == create || it.action == await) &&
				(it.rules.ForgetDeleted || it.rules.NoRepair)
		})
		removalErr := c.finalize(ctx, tombstones, CollectOptions{})
		err = c.execute(ctx, items, func() { c.forget(tombstones) })
		results = resultsOf(items)
		return errors.Join(failures(items), removalErr, err)
	})
	return results, err
}

// recorded returns the work of a repair.
func (c *call) recorded(ctx context.Context) (items []*item, tombstones []*removal, err error) {
	for _, e := range c.living() {
		rules := c.scope.Policies.For(e.subject())
		if e.Deleted {
			tombstones = append(tombstones, &removal{entry: e})
		}
		if !e.wanted() || e.Manifest == nil || rules.ReadOnly || c.ending() {
			continue
		}
		it := &item{
			entry: e, previous: e, desired: &unstructured.Unstructured{}, hash: hash(e.Manifest), rules: rules,
			target: c.target(ctx, e), repairs: true, onlyRepairs: true,
			err: c.tracker.options.Admission.check(e.Ref, c.owner.GetNamespace()),
		}
		if it.desired.UnmarshalJSON(e.Manifest) != nil || it.desired.GroupVersionKind() != e.kind() ||
			it.desired.GetNamespace() != e.Namespace || it.desired.GetName() != e.Name {
			return nil, nil, fmt.Errorf("%w: the manifest of %s is not of that object", ErrDamaged, e.Ref)
		}
		items = append(items, it)
	}
	return items, tombstones, nil
}

// Delete records that objects are to go, then deletes them. It does not wait
// for their finalizers; Repair and Collect see the deletions through. Only the
// identity of each manifest matters.
//
// An object is deleted only if the owner is its last holder. A read-only object
// is left, and one retained forever is released.
func (s *Set) Delete(ctx context.Context, manifests []Manifest) error {
	return s.write(ctx, "delete", func(c *call) error {
		items := c.items(ctx, manifests)
		for _, it := range items {
			if unserved(it.err) { // the kind has been removed, or just this version
				it.err = c.tracker.options.Admission.check(it.Ref, c.owner.GetNamespace())
			}
		}
		if err := failures(items); err != nil {
			return err
		}
		var tombstones []*removal
		err := c.commit(ctx, func() {
			tombstones = nil
			for _, it := range items {
				e, in := c.newest(it.Ref)
				if in == nil {
					e = it.entry // no record could bring it back, so it needs no tombstone
				}
				e.Deleted, e.Applied, e.Manifest = true, "", nil
				tombstones = append(tombstones, &removal{entry: e})
				if in != nil && c.ending() {
					c.put(in, e)
				} else if in != nil {
					c.put(c.home(e), e)
				}
			}
		})
		if err != nil {
			return err
		}
		return c.finalize(ctx, tombstones, CollectOptions{})
	})
}
