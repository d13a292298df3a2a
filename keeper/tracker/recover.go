package tracker

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/internal/kube/marks"
	"github.com/seatrial-dev/seatrial/keeper/internal/record"
	"github.com/seatrial-dev/seatrial/keeper/tracker/policy"
)

// Recover finds the owner's objects again if its records have been lost. It does
// nothing while a version has a record. Otherwise it calls list, which returns the
// objects of the owner's cluster that have the given labels, and records those that
// bear the owner's mark. For a terminating owner they are known only within a Batch.
func (s *Set) Recover(ctx context.Context, list func(client.MatchingLabels) ([]*unstructured.Unstructured, error)) error {
	return s.write(ctx, "recover", func(c *call) error {
		if slices.ContainsFunc(c.stored(), func(b *openRecord) bool { return b.Role == versionRole }) {
			return c.noteSecretUIDs(ctx)
		}
		objects, err := list(client.MatchingLabels{marks.OwnerLabel: string(c.store.Owner.UID)})
		if err != nil {
			return err
		}
		return c.commit(ctx, func() {
			for _, obj := range objects {
				if e, ok := c.recovered(obj); ok {
					c.put(c.home(e), e)
				}
			}
		})
	})
}

func (c *call) recovered(obj *unstructured.Unstructured) (entry, bool) {
	kind := obj.GroupVersionKind()
	e := entry{UID: obj.GetUID(), Dropped: c.ending()}
	e.Ref, e.Version = Ref{"", kind.Group, kind.Kind, obj.GetNamespace(), obj.GetName()}, kind.Version
	held, _ := marks.Read(obj)
	switch held.Retention {
	case marks.Forever:
		e.Retention = policy.Forever
	case marks.UntilOwnerDeleted:
		e.Retention = policy.UntilOwnerDeleted
	}
	// For a terminating owner, a reference that should be there shows orphaning by its absence.
	e.Referenced = c.refersToOwner(obj) || c.ending() && c.canRefer(e.Ref) && !e.stays() && !held.Shared
	_, listed := c.newest(e.Ref)
	// The marks of an earlier keeper do not say how long the object is to live.
	return e, listed == nil && c.holds(obj) && marks.Outline(obj) == nil && obj.GetLabels()[record.TrackerLabel] == ""
}
