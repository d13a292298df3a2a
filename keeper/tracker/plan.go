package tracker

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/seatrial-dev/seatrial/internal/kube/marks"
	"github.com/seatrial-dev/seatrial/internal/kube/redact"
	"github.com/seatrial-dev/seatrial/keeper/internal/object"
	"github.com/seatrial-dev/seatrial/keeper/syncer"
	"github.com/seatrial-dev/seatrial/keeper/tracker/policy"
)

type action int

const (
	leave action = iota
	create
	patch
	replace
	recreate
	await // a terminating predecessor
)

// item is one object on its way to a cluster.
type item struct {
	entry
	desired *unstructured.Unstructured
	hash    string // of desired
	rules   policy.Decision
	target  target
	checks  []Check
	// repairs undoes drift although the manifest is unchanged, and onlyRepairs
	// treats even a changed one as a repair.
	repairs, onlyRepairs bool
	newKind              bool // its CRD is written in the same batch

	// The plan.
	action     action
	live, next *unstructured.Unstructured
	controls   bool // the owner writes the content
	whole      bool // next has all of the manifest's values

	earlierDoubt int64 // the entry's, before this call
	operation    syncer.Operation
	err          error
}

// failure returns the item's error with its name and without its payload.
func (it *item) failure() error {
	if it.err == nil {
		return nil
	}
	states := []map[string]any{it.desired.Object}
	if it.live != nil {
		states = append(states, it.live.Object)
	}
	return fmt.Errorf("%s: %w", it.Ref, redact.Error(it.err, states...))
}

func failures(items []*item) error {
	var errs []error
	for _, it := range items {
		errs = append(errs, it.failure())
	}
	return errors.Join(errs...)
}

// plan reads the object and decides what to write.
func (c *call) plan(ctx context.Context, it *item) (err error) {
	if err := ctx.Err(); err != nil {
		return err
	}
	if it.live, _, err = it.target.get(ctx, it.kind(), it.key()); err != nil {
		return err
	}
	it.action, it.next, it.controls, it.whole = leave, nil, false, false
	switch {
	case it.ReadOnly && it.live == nil:
		return fmt.Errorf("it is read-only: %w", apierrors.NewNotFound(schema.GroupResource{Group: it.Group, Resource: it.Kind}, it.Name))
	case it.ReadOnly:
	case it.live == nil:
		it.action, it.controls, it.whole = create, true, true
		it.next = it.stamped(it.desired.DeepCopy(), marks.Marks{Holders: []marks.Holder{c.store.Owner}})
	case object.Terminating(it.live):
		it.action = await
	default:
		if err := c.planChange(ctx, it); err != nil {
			return err
		}
	}
	for _, check := range it.checks {
		if err := check(ctx, it.desired.DeepCopy(), it.live.DeepCopy()); err != nil {
			return err
		}
	}
	return nil
}

func (c *call) planChange(ctx context.Context, it *item) error {
	held, err := marks.Read(it.live)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrForeign, err)
	}
	position := held.Index(c.store.Owner)
	switch namesake := slices.IndexFunc(held.Holders, c.store.Owner.SameName); {
	case position >= 0:
	case namesake >= 0 && it.rules.Inherit:
		// If this owner lives now, the namesake that was read before does not.
		if err := c.verifyOwner(ctx, false); err != nil {
			return err
		}
		held.Holders[namesake] = c.store.Owner
	default:
		if err := c.mayJoin(it, held); err != nil {
			return err
		}
		held.Holders = append(held.Holders, c.store.Owner)
	}
	it.action, it.controls = patch, held.Index(c.store.Owner) == 0
	if it.controls {
		if err := it.planContent(ctx, held, position == 0 && it.Applied == it.hash); err != nil {
			return err
		}
	} else {
		it.next = it.live.DeepCopy()
		held.Write(it.next)
	}
	if it.action != recreate && reflect.DeepEqual(it.live.Object, it.next.Object) {
		it.action, it.next = leave, nil
	}
	return nil
}

func (c *call) mayJoin(it *item, held marks.Marks) error {
	controller := metav1.GetControllerOfNoCopy(it.live)
	switch {
	case len(held.Holders) > 0 && held.Shared && it.rules.Shared:
	case slices.ContainsFunc(held.Holders, c.store.Owner.SameName):
		return fmt.Errorf("%w: a namesake with another UID; an inherit policy would take it", ErrForeign)
	case len(held.Holders) > 0:
		h := held.Holders[0]
		return fmt.Errorf("%w: %s with UID %s", ErrForeign, object.Describe(h.Kind, h.Namespace, h.Name), h.UID)
	case controller != nil && controller.UID != c.owner.GetUID():
		return fmt.Errorf("%w: %s %s with UID %s", ErrForeign, controller.Kind, controller.Name, controller.UID)
	case controller == nil && !it.rules.TakeOver:
		return ErrUnowned
	}
	return nil
}
