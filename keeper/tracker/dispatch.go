package tracker

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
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
	// Repair also undoes the drift of objects whose manifests are unchanged, which
	// saves the reads of a separate [Set.Repair].
	Repair bool
	// MetadataOnly keeps manifests out of the record, so Set.Repair skips them.
	MetadataOnly bool
	// Retention is the least that the objects get, whatever the policies say.
	Retention policy.Retention
	// Creator is noted in the entries.
	Creator    string
	SkipDryRun bool
	Checks     []Check
}

// Result is what became of one object.
type Result struct {
	Ref Ref
	// Operation is Unchanged, Created, Updated, or Skipped after a failure.
	Operation syncer.Operation
	// Object is the object as last seen in its cluster, or nil.
	Object *unstructured.Unstructured
}

// Dispatch deploys manifests. It reads each object, checks admission and
// ownership, and dry-runs each write; if any of that fails, it writes nothing.
// It then records the objects and applies them in parallel, Namespaces and CRDs
// first. An object whose manifest is unchanged is not written.
//
// Failures are joined. Once writing has begun, there is a result for each
// manifest, in order, even with an error.
func (s *Set) Dispatch(ctx context.Context, manifests []Manifest, o DispatchOptions) (results []Result, err error) {
	err = s.write(ctx, "dispatch", func(c *call) error {
		items, err := c.prepare(ctx, manifests, o)
		if err != nil {
			return err
		}
		err = c.execute(ctx, items, func() {
			if o.Complete && failures(items) == nil {
				c.complete(items)
			}
		})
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

// prepare does all of a dispatch that writes nothing.
func (c *call) prepare(ctx context.Context, manifests []Manifest, o DispatchOptions) ([]*item, error) {
	least := policy.Set{Collect: []policy.Collect{{Retention: o.Retention}}}
	if err := errors.Join(c.refuseEnding(), least.Validate()); err != nil {
		return nil, err
	}
	items, err := c.items(ctx, manifests)
	if err != nil {
		return nil, err
	}
	var declared []entry
	if !o.Complete {
		declared = slices.DeleteFunc(c.living(), func(e entry) bool { return !e.wanted() || c.home(e) != c.current })
	}
	for _, it := range items {
		it.rules, it.checks, it.repairs = c.scope.Policies.For(it.subject()), o.Checks, o.Repair
		it.Creator, it.ReadOnly, it.Orphan = o.Creator, it.rules.ReadOnly, it.rules.Collect.Orphan
		it.Retention, it.Stamp = max(o.Retention, it.rules.Collect.Retention), c.clock+1
		if err := c.fingerprint(it, !o.MetadataOnly && !it.ReadOnly); err != nil {
			return nil, err
		}
		declared = append(declared, it.entry)
	}
	if _, err := newGraph(declared).depths(); err != nil {
		return nil, err
	}
	if o.Complete && len(c.undeclared(items)) > 0 {
		// No newer record shows whether an owner is stale within one version.
		if err := c.verifyOwner(ctx, true); err != nil {
			return nil, err
		}
	}
	c.each(ctx, items, c.plan)
	if err := failures(items); err != nil {
		return nil, err
	}
	if testable := withoutNewPrerequisites(items); !o.SkipDryRun {
		c.each(ctx, testable, func(ctx context.Context, it *item) error { return it.dryRun(ctx) })
	}
	return items, failures(items)
}

// fingerprint gives an item its hash, and the one that was last applied.
func (c *call) fingerprint(it *item, keepManifest bool) error {
	manifest, err := json.Marshal(it.desired.Object)
	if err != nil {
		return err
	}
	if keepManifest {
		it.Manifest = manifest
	}
	previous, _ := c.newest(it.Ref)
	it.hash, it.Applied, it.Echo, it.Doubt = hash(manifest), previous.Applied, previous.Echo, previous.Doubt
	return nil
}

// withoutNewPrerequisites returns the items that the server can judge before
// the batch is written, and notes which of the others are of a new kind.
func withoutNewPrerequisites(items []*item) []*item {
	coming := map[Ref]bool{}
	for _, it := range items {
		isCRD := it.groupKind() == crdKind
		if it.wave() != otherWave && it.action != leave && (it.action != patch || isCRD) {
			coming[contents(it.Ref, it.desired)] = true
		}
	}
	return slices.DeleteFunc(slices.Clone(items), func(it *item) bool {
		it.newKind = coming[kindRef(it.Ref)]
		return slices.ContainsFunc(it.prerequisites(), func(need Ref) bool { return coming[need] })
	})
}

func (c *call) confirm() {
	if !c.current.Confirmed || c.current.Generation < c.owner.GetGeneration() {
		c.current.Confirmed, c.current.dirty = true, true
	}
}

func (c *call) complete(items []*item) {
	c.confirm()
	for _, e := range c.undeclared(items) {
		e.Dropped, e.Applied = true, ""
		c.put(c.current, e)
	}
}

// undeclared returns what the present version wants beyond the items.
func (c *call) undeclared(items []*item) (entries []entry) {
	declared := make(map[Ref]bool, len(items))
	for _, it := range items {
		declared[it.Ref] = true
	}
	for ref, e := range c.current.entries {
		if declared[ref] || !e.wanted() {
			continue
		}
		if _, in := c.newest(ref); in == c.current {
			entries = append(entries, e)
		}
	}
	return entries
}

func resultsOf(items []*item) []Result {
	results := make([]Result, len(items))
	for i, it := range items {
		results[i] = Result{Ref: it.Ref, Operation: it.operation, Object: it.live}
		if it.err != nil {
			results[i].Operation = syncer.Skipped
		}
	}
	return results
}
