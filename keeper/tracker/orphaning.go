package tracker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/internal/kube/marks"
	"github.com/seatrial-dev/seatrial/keeper/internal/object"
)

// An owner shows that it was deleted with the Orphan policy only until the garbage
// collector has stripped the references to it, which a controller that is down or
// behind never sees. What lasts is that its objects have lost their references.
//
// An owner none of whose objects can refer to it gets a witness for the purpose: an
// empty ControllerRevision that does.

// Orphaned reports whether the owner is being deleted with the Orphan policy, so
// that what it has is to stay.
func (s *Set) Orphaned(ctx context.Context) (orphaned bool, err error) {
	if s.invalid == nil && !s.ending() {
		return false, nil
	}
	err = s.write(ctx, "look for orphans", func(c *call) error {
		found, err := c.inquire(ctx)
		orphaned = found.orphaned
		return err
	})
	return orphaned, err
}

// inquiry is what was found about the deletion of an owner.
type inquiry struct {
	orphaned bool
	witness  *unstructured.Unstructured
	read     map[Ref]*unstructured.Unstructured // the objects that it had to read
}

func (c *call) inquire(ctx context.Context) (found inquiry, err error) {
	if !c.tracker.options.IgnoreOrphaning {
		// Earlier keepers gave every owner one, and noted that in no record.
		blank := c.blankWitness()
		found.witness, _, err = c.ownCluster().get(ctx, blank.GroupVersionKind(), client.ObjectKeyFromObject(blank))
		if err != nil && !apierrors.IsForbidden(err) {
			return found, fmt.Errorf("read the witness to orphaning: %w", err)
		}
	}
	found.orphaned = slices.Contains(c.owner.GetFinalizers(), metav1.FinalizerOrphanDependents) ||
		slices.ContainsFunc(c.records, func(b *openRecord) bool { return b.Orphaned }) ||
		found.witness != nil && !c.refersToOwner(found.witness)
	if found.orphaned {
		return found, nil
	}
	var referring []*removal
	for _, e := range c.all() {
		if e.Referenced {
			referring = append(referring, &removal{entry: e, target: c.target(ctx, e)})
		}
	}
	slices.SortFunc(referring, func(a, b *removal) int { return compareRefs(a.Ref, b.Ref) })
	parallel(c.tracker.options.Parallelism, referring, func(r *removal) { r.live, r.err = r.target.find(ctx, r.Entry) })
	var errs []error
	found.read = map[Ref]*unstructured.Unstructured{}
	for _, r := range referring {
		if r.live != nil {
			found.read[r.Ref], found.orphaned = r.live, found.orphaned || c.lostReference(r.entry, r.live)
		} else if r.err != nil && !apierrors.IsForbidden(r.err) {
			errs = append(errs, fmt.Errorf("%s: %w", r.Ref, r.err))
		}
	}
	return found, errors.Join(errs...)
}

// lostReference tells an orphaned object from one that was overwritten, and so has
// lost its marks too.
func (c *call) lostReference(e entry, live *unstructured.Unstructured) bool {
	return e.Referenced && c.holds(live) && !c.refersToOwner(live)
}

// holds reports whether an object bears the owner's mark. With damaged marks it is
// not known to.
func (c *call) holds(live *unstructured.Unstructured) bool {
	held, _ := marks.Read(live)
	return held.Index(c.store.Owner) >= 0
}

func (c *call) ownCluster() target {
	return target{client: c.tracker.client, reader: c.tracker.options.Reader}
}

func (c *call) blankWitness() *unstructured.Unstructured {
	u := object.OfKind(appsv1.SchemeGroupVersion.WithKind("ControllerRevision"))
	u.SetName(fmt.Sprintf("%s-%s-witness", c.store.Owner.Tracker, c.store.Owner.UID))
	u.SetNamespace(cmp.Or(c.owner.GetNamespace(), c.store.Namespace))
	return u
}

// keepWitness gives the owner a witness for as long as it needs one. With beforeCreates
// it counts on the objects that are about to be created. It never mends a witness,
// since our copy of the owner may not show yet that it is being deleted.
func (c *call) keepWitness(ctx context.Context, beforeCreates bool) error {
	if c.ending() || c.tracker.options.IgnoreOrphaning {
		return nil
	}
	var exposed, covered bool
	for _, e := range c.all() {
		exposed = exposed || !e.Referenced && e.Number == 0 && !e.ReadOnly && !e.Gone && !e.stays()
		covered = covered || e.Referenced && (beforeCreates || !e.Pending)
	}
	needed := exposed && !covered
	if needed == c.current.Witnessed || beforeCreates && !needed {
		return nil
	}
	var err error
	if needed {
		err = c.placeWitness(ctx)
	} else {
		err = c.dismissWitness(ctx)
	}
	if err != nil {
		return err
	}
	c.current.Witnessed, c.current.dirty = needed, true
	if beforeCreates {
		return nil // a commit follows
	}
	return c.commit(ctx, func() { c.current.Witnessed, c.current.dirty = needed, true })
}

func (c *call) placeWitness(ctx context.Context) error {
	witness, ref := c.blankWitness(), c.reference
	ref.Controller, ref.BlockOwnerDeletion = nil, nil
	witness.SetOwnerReferences([]metav1.OwnerReference{ref})
	witness.Object["data"], witness.Object["revision"] = map[string]any{}, int64(0)
	if err := c.tracker.client.Create(ctx, witness); client.IgnoreAlreadyExists(err) != nil {
		return fmt.Errorf("create the witness to orphaning (the option IgnoreOrphaning needs none): %w", err)
	}
	return nil
}

func (c *call) dismissWitness(ctx context.Context) error {
	err := c.tracker.client.Delete(ctx, c.blankWitness(), client.PropagationPolicy(metav1.DeletePropagationBackground))
	if client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("delete the witness to orphaning: %w", err)
	}
	return nil
}
