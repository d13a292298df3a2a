package tracker

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/seatrial-dev/seatrial/keeper/syncer"
	"github.com/seatrial-dev/seatrial/keeper/tracker/policy"
)

// Check can refuse a manifest before anything is written. The live object is
// nil if there is none. Checks run concurrently, again after a conflict, and
// must not call the Set.
type Check func(ctx context.Context, manifest, live *unstructured.Unstructured) error

// DispatchOptions configure [Set.Dispatch]. The zero value works.
type DispatchOptions struct {
	// Complete says that the batch is all that the version deploys. If it all
	// succeeds, the rollout is confirmed, and what earlier dispatches of the same
	// version deployed beyond it becomes a leftover too.
	Complete bool
	// AllowEmpty lets a complete batch be empty. Otherwise that is taken for a
	// mistake, and refused with ErrEmpty, if it would remove anything.
	AllowEmpty bool
	// Repair also undoes the drift of objects whose manifests are unchanged, which
	// saves the reads of a separate [Set.Repair]. They are repaired even if another
	// object is refused.
	Repair bool
	// Independent writes each object whatever becomes of the others, and so makes
	// no dry run first.
	Independent bool
	// MetadataOnly keeps manifests out of the record, so Set.Repair skips them.
	MetadataOnly bool
	// Retention is the least that the objects get, whatever the policies say.
	Retention policy.Retention
	// Release says that the objects are never to be deleted, only released. They
	// get no owner references.
	Release bool
	// Ready judges whether the objects of a wave are ready for the next. If it is
	// nil, they are ready once they are written.
	Ready func([]Result) bool
	// Creator is noted in the entries.
	Creator    string
	SkipDryRun bool
	Checks     []Check
}

// Result is what became of one object.
type Result struct {
	Ref Ref
	// Operation is Unchanged, Created or Updated. It is Skipped after a failure, and
	// for an object that someone has deleted and a policy leaves so.
	Operation syncer.Operation
	// Object is the object as last seen in its cluster, or nil.
	Object *unstructured.Unstructured
	// Err is why this object failed, or has to wait.
	Err error
}

// Dispatch deploys manifests. It reads each object, checks admission and
// ownership, and dry-runs each write; if any of that fails, it writes nothing new.
// It then records the objects and applies them in parallel, Namespaces and CRDs
// first. An object whose manifest is unchanged is not written.
//
// Failures are joined. Unless the batch is refused as a whole, there is a result
// for each manifest, in order, even with an error.
func (s *Set) Dispatch(ctx context.Context, manifests []Manifest, o DispatchOptions) (results []Result, err error) {
	err = s.write(ctx, "dispatch", func(c *call) error {
		items, err := c.prepare(ctx, manifests, o)
		if err != nil {
			return err
		}
		err = c.rollOut(ctx, items, o)
		results = resultsOf(items)
		return errors.Join(failures(items), err)
	})
	return results, err
}

// Confirm declares the rollout of the present version finished, which lets
// Collect remove what only earlier versions deployed. Call it after the last of
// several dispatches.
func (s *Set) Confirm(ctx context.Context) error {
	return s.write(ctx, "confirm", func(c *call) error {
		if err := c.refuseEnding(); err != nil {
			return err
		}
		return c.commit(ctx, c.confirm)
	})
}

func (c *call) refuseEnding() error {
	if c.ending() {
		return fmt.Errorf("%w: %q is being deleted", ErrStaleOwner, c.owner.GetName())
	}
	return nil
}

// prepare does all of a dispatch that needs no object to be read.
func (c *call) prepare(ctx context.Context, manifests []Manifest, o DispatchOptions) ([]*item, error) {
	if err := errors.Join(c.refuseEnding(), policy.Object{Retention: o.Retention}.Validate()); err != nil {
		return nil, err
	}
	if o.Complete && len(manifests) == 0 && !o.AllowEmpty && slices.ContainsFunc(c.all(), c.prunable) {
		return nil, ErrEmpty
	}
	items := c.items(ctx, manifests)
	var declared []entry
	if !o.Complete {
		declared = slices.DeleteFunc(c.living(), func(e entry) bool { return !e.wanted() || c.home(e) != c.current })
	}
	for _, it := range items {
		it.rules, it.checks, it.repairs = c.scope.Policies.For(it.subject()), o.Checks, o.Repair
		it.Creator, it.ReadOnly, it.Orphan, it.Release = o.Creator, it.rules.ReadOnly, it.rules.Collect.Orphan, o.Release
		it.Retention, it.Stamp = max(o.Retention, it.rules.Collect.Retention), c.clock+1
		if err := c.recallEntry(it, !o.MetadataOnly && !it.ReadOnly); err != nil {
			return nil, err
		}
		declared = append(declared, it.entry)
	}
	if _, err := newGraph(declared).depths(); err != nil {
		return nil, err
	}
	c.allowReferences(items)
	if o.Complete && len(c.undeclared(items)) > 0 {
		// No newer record shows whether an owner is stale within one version.
		return items, c.verifyOwner(ctx, true)
	}
	return items, nil
}

// prunable reports whether an object is deleted once it is no longer declared.
func (c *call) prunable(e entry) bool {
	rules := c.scope.Policies.For(e.subject())
	return e.Number == 0 && !e.Deleted && !e.Gone && !e.Release && !e.ReadOnly && !rules.ReadOnly && !rules.HoldsData &&
		max(e.Retention, rules.Collect.Retention) == policy.UntilSuperseded
}

// recallEntry gives an item its hash, and what the records know of its object.
func (c *call) recallEntry(it *item, keepManifest bool) error {
	if it.edit == nil {
		manifest, err := json.Marshal(it.desired.Object)
		if err != nil {
			return err
		}
		it.hash = hash(manifest)
		if keepManifest {
			it.Manifest = manifest
		}
	}
	p, _ := c.newest(it.Ref)
	it.previous = p
	it.Applied, it.Echo, it.Doubt, it.Before, it.Carried = p.Applied, p.Echo, p.Doubt, p.Before, p.Carried
	it.UID, it.Referenced, it.Edited, it.Since = p.UID, p.Referenced, p.Edited || it.edit != nil, p.Since
	rewritten := p.Manifest != nil && it.Manifest != nil && !bytes.Equal(p.Manifest, it.Manifest)
	if p.Kind == "" || !p.wanted() || rewritten || p.Manifest == nil && p.Applied != "" && p.Applied != it.hash {
		it.Since = c.clock + 1
	}
	return nil
}

// rollOut writes the items wave by wave. The waves after one that is not ready are
// only repaired.
func (c *call) rollOut(ctx context.Context, items []*item, o DispatchOptions) error {
	waves := map[int][]*item{}
	for _, it := range items {
		waves[it.wave] = append(waves[it.wave], it)
	}
	if len(items) == 0 {
		waves[0] = nil
	}
	if o.Complete && !o.Release { // what is only ever released must not be deleted to make way
		c.leftovers = c.prunableBeyond(items)
		defer func() { c.leftovers = nil }()
	}
	ready, order := true, slices.Sorted(maps.Keys(waves))
	for i, number := range order {
		wave, last := waves[number], i == len(order)-1
		for _, it := range wave {
			if it.held = !ready; it.held && unserved(it.err) {
				it.err = errEarlierWave // which may be what installs the kind
			}
		}
		c.check(ctx, wave, !o.SkipDryRun && !o.Independent)
		if !o.Independent && refusals(wave) {
			for _, it := range wave {
				it.withheld = !it.repairs || it.Applied != it.hash || it.action == leave
			}
		}
		err := c.execute(ctx, wave, func() {
			if last && o.Complete && failures(items) == nil {
				c.complete(items)
			}
		})
		if err != nil {
			return err
		}
		ready = ready && !last && failures(wave) == nil && (o.Ready == nil || o.Ready(resultsOf(wave)))
	}
	return nil
}

// refusals reports whether any item has failed, other than by waiting for its wave.
func refusals(items []*item) bool {
	return slices.ContainsFunc(items, func(it *item) bool { return it.err != nil && !errors.Is(it.err, errEarlierWave) })
}

func (c *call) confirm() {
	if !c.current.Confirmed || c.current.Generation < c.owner.GetGeneration() {
		c.current.Confirmed, c.current.dirty = true, true
	}
}

func (c *call) complete(items []*item) {
	c.confirm()
	for _, e := range c.undeclared(items) {
		e.Dropped, e.Applied, e.Since = true, "", e.Stamp
		c.put(c.current, e)
	}
}

// undeclared returns what the present version wants beyond the items.
func (c *call) undeclared(items []*item) []entry {
	return slices.DeleteFunc(c.beyond(items), func(e entry) bool {
		_, in := c.newest(e.Ref)
		return in != c.current || !e.wanted()
	})
}

// beyond returns the entries of the recorded objects that are not among the items.
func (c *call) beyond(items []*item) []entry {
	declared := make(map[Ref]bool, len(items))
	for _, it := range items {
		declared[it.Ref] = true
	}
	return slices.DeleteFunc(c.all(), func(e entry) bool { return declared[e.Ref] })
}

func resultsOf(items []*item) []Result {
	results := make([]Result, len(items))
	for i, it := range items {
		results[i] = Result{Ref: it.Ref, Operation: it.operation, Object: it.live, Err: it.failure()}
		if it.err != nil || !it.settled || it.Gone {
			results[i].Operation = syncer.Skipped
		}
		if it.Gone {
			results[i].Object = nil
		}
	}
	return results
}
