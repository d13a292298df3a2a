package tracker

import (
	"context"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/internal/kube/marks"
	"github.com/seatrial-dev/seatrial/keeper/internal/object"
	"github.com/seatrial-dev/seatrial/keeper/tracker/policy"
)

// Tidy takes the metadata of one of the tracker's Secrets, and deals with its
// owner's records if that owner has gone without being collected:
//
//   - If a namesake has taken its place, as after a restore from a backup, the
//     namesake gets all of its objects.
//   - If it was deleted and its finalizer stripped, its objects are collected.
//   - If it may be about to be restored, nothing is touched. That is so whenever a
//     record or an object is a copy, or an object has lost its owner reference.
//
// It returns false if it should be called again later.
func (t *Tracker) Tidy(ctx context.Context, record metav1.Object) (settled bool, err error) {
	held, _ := marks.Read(record) // with damaged marks it is not known to be ours
	if len(held.Holders) != 1 || held.Holders[0].Tracker != t.options.Name {
		return true, nil
	}
	h := held.Holders[0]
	mapping, err := object.Mapper(t.client).RESTMapping(schema.GroupKind{Group: h.Group, Kind: h.Kind})
	if meta.IsNoMatchError(err) {
		return true, nil
	} else if err != nil {
		return false, fmt.Errorf("tidy: %w", err)
	}
	own := target{client: t.client, reader: t.options.Reader}
	live, served, err := own.get(ctx, mapping.GroupVersionKind, client.ObjectKey{Namespace: h.Namespace, Name: h.Name})
	switch {
	case err != nil:
		return false, fmt.Errorf("tidy: read owner %q: %w", h.Name, err)
	case !served:
		return true, nil
	case live != nil && (object.Terminating(live) || t.For(live, Scope{}).store.Owner.UID == h.UID):
		return !object.Terminating(live), nil
	}
	gone := object.OfKind(mapping.GroupVersionKind)
	gone.SetNamespace(h.Namespace)
	gone.SetName(h.Name)
	gone.SetUID(h.UID)
	gone.SetDeletionTimestamp(new(metav1.Now()))
	err = t.For(gone, Scope{}).write(ctx, "tidy", func(c *call) (err error) {
		if live == nil {
			settled, err = c.collectVanished(ctx)
			return err
		}
		settled = true
		return t.For(live, Scope{}).write(ctx, "inherit", func(heir *call) error { return heir.inherit(ctx, c) })
	})
	return settled && err == nil, err
}

// holdings reads the recorded objects, and returns those that bear the owner's mark.
func (c *call) holdings(ctx context.Context, entries []entry) (held []*removal, err error) {
	slices.SortFunc(entries, func(a, b entry) int { return compareRefs(a.Ref, b.Ref) })
	for _, e := range entries {
		if e.ReadOnly {
			continue
		}
		r := &removal{entry: e, target: c.target(ctx, e)}
		if r.live, err = r.target.find(ctx, e.Entry); err != nil {
			return nil, fmt.Errorf("%s: %w", e.Ref, err)
		} else if r.live != nil && c.holds(r.live) {
			held = append(held, r)
		}
	}
	return held, nil
}

// collectVanished deletes objects only on proof that their owner was here, and was
// deleted: the records are the very Secrets that were written for it.
func (c *call) collectVanished(ctx context.Context) (settled bool, err error) {
	original, begun := false, true // all records are marked only for an owner that was seen terminating
	for _, b := range c.stored() {
		if b.SecretUID != "" && b.SecretUID != b.record.UID() {
			return true, nil
		}
		original, begun = original || b.SecretUID != "", begun && b.marked()
	}
	held, err := c.holdings(ctx, c.all())
	if err != nil {
		return false, err
	}
	if len(held) > 0 {
		found, err := c.inquire(ctx)
		copied := slices.ContainsFunc(held, func(r *removal) bool { return !r.Pending && r.UID != r.live.GetUID() })
		if err != nil || !original || !begun && (copied || found.orphaned) {
			return true, err
		}
	}
	progress, err := c.Collect(ctx, CollectOptions{DependentsFirst: true, Grace: time.Minute})
	return progress.Done, err
}

// inherit takes over the objects of a predecessor, and removes its records. What the
// owner does not declare becomes its leftover.
func (c *call) inherit(ctx context.Context, predecessor *call) error {
	held, err := predecessor.holdings(ctx, predecessor.all())
	if err != nil {
		return err
	}
	entries := slices.DeleteFunc(predecessor.all(), func(e entry) bool { return !e.Gone }) // so that a Job is not run again
	for _, r := range held {
		entries = append(entries, r.entry)
	}
	err = c.commit(ctx, func() {
		for _, e := range entries {
			if _, in := c.newest(e.Ref); in != nil {
				continue
			}
			e.Referenced, e.Since = false, 0
			if e.Number > 0 {
				e.Deleted = true // its name is made from the predecessor's UID
				c.put(c.revisions, e)
			} else {
				e.Dropped = e.Retention == policy.UntilSuperseded
				c.put(c.lifelong, e)
			}
		}
	})
	if err == nil {
		err = c.verifyOwner(ctx, false)
	}
	if err != nil {
		return err
	}
	for _, r := range held {
		succeed := func(u *unstructured.Unstructured) { c.succeed(u, predecessor) }
		_, err := object.Edit(ctx, r.target.client, r.live, succeed, c.tracker.editor())
		if client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("%s: %w", r.Ref, err)
		}
	}
	if !c.tracker.options.IgnoreOrphaning {
		if err := predecessor.dismissWitness(ctx); err != nil && !apierrors.IsForbidden(err) {
			return err
		}
	}
	for _, b := range predecessor.stored() {
		if err := predecessor.store.Sweep(ctx, b.record); err != nil {
			return err
		}
	}
	return c.noteSecretUIDs(ctx)
}

// succeed puts the owner in the place of its predecessor, in marks and references.
func (c *call) succeed(u *unstructured.Unstructured, predecessor *call) {
	held, _ := marks.Read(u)
	if i := held.Index(predecessor.store.Owner); held.Index(c.store.Owner) < 0 {
		held.Holders[i] = c.store.Owner
	} else {
		held.Holders = slices.Delete(held.Holders, i, i+1)
	}
	held.Write(u)
	refs := u.GetOwnerReferences()
	if i := slices.IndexFunc(refs, predecessor.isOwner); i >= 0 {
		refs[i].UID = c.reference.UID
		u.SetOwnerReferences(refs)
	}
}
