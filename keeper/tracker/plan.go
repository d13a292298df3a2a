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
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/seatrial-dev/seatrial/keeper/internal/marks"
	"github.com/seatrial-dev/seatrial/keeper/internal/merge"
	"github.com/seatrial-dev/seatrial/keeper/internal/object"
	"github.com/seatrial-dev/seatrial/keeper/internal/redact"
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
	return fmt.Errorf("%s: %w", it.Ref, redact.Error(it.err, it.groupKind(), states...))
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
	it.action, it.next, it.controls = leave, nil, false
	switch {
	case it.ReadOnly && it.live == nil:
		return fmt.Errorf("it is read-only: %w", apierrors.NewNotFound(schema.GroupResource{Group: it.Group, Resource: it.Kind}, it.Name))
	case it.ReadOnly:
	case it.live == nil:
		it.action, it.controls = create, true
		it.next = it.stamped(it.desired.DeepCopy(), marks.Marks{Holders: []marks.Holder{c.store.Owner}})
	case object.Terminating(it.live):
		it.action = await
	default:
		if err := c.planChange(it); err != nil {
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

func (c *call) planChange(it *item) error {
	held, err := marks.Read(it.live)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrForeign, err)
	}
	position := held.Index(c.store.Owner)
	if position < 0 {
		if err := c.mayJoin(it, held); err != nil {
			return err
		}
		held.Holders = append(held.Holders, c.store.Owner)
	}
	it.action, it.controls = patch, held.Index(c.store.Owner) == 0
	if it.controls {
		it.planContent(held, position == 0 && it.Applied == it.hash)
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

// planContent works out the next state of an object that the owner controls.
func (it *item) planContent(held marks.Marks, unchanged bool) {
	repairing, kept := unchanged || it.onlyRepairs, it.rules.KeepOnDispatch
	if repairing {
		kept = it.rules.KeepOnRepair
	}
	undrifted := unchanged && !it.rules.Update.Replace && merge.Covers(it.live.Object, it.desired.Object)
	if slices.Contains(kept, "*") || repairing && (!it.repairs || it.rules.NoRepair) || undrifted {
		held.Shared, it.next = it.rules.Shared, it.live.DeepCopy()
		held.Write(it.next)
		return
	}
	preserve := func(u *unstructured.Unstructured) *unstructured.Unstructured {
		for _, path := range parsePaths(kept) {
			if value := path.Get(it.live.Object); value != nil || repairing {
				path.Set(u.Object, value)
			}
		}
		return it.stamped(u, held)
	}
	it.next = preserve(merge.ThreeWay(marks.Outline(it.live), it.desired, it.live))
	switch {
	case slices.ContainsFunc(parsePaths(it.rules.Update.RecreateOn), it.changesAt):
		it.action, it.next = recreate, preserve(it.desired.DeepCopy())
	case it.rules.Update.Replace:
		it.action, it.next = replace, preserve(it.replacement())
	}
}

// changesAt allows for the defaults that the server adds inside lists, and for
// the fields that a changed manifest no longer sets.
func (it *item) changesAt(path merge.Path) bool {
	live, next := path.Get(it.live.Object), path.Get(it.next.Object)
	return !merge.Covers(live, next) ||
		!reflect.DeepEqual(live, next) && merge.Removes(path.Get(marks.Outline(it.live)), path.Get(it.desired.Object))
}

// replacement returns the manifest with what is not the owner's to replace.
func (it *item) replacement() *unstructured.Unstructured {
	next, live := it.desired.DeepCopy(), it.live.DeepCopy()
	labels, annotations := next.GetLabels(), next.GetAnnotations()
	next.Object["metadata"] = live.Object["metadata"]
	next.SetLabels(labels)
	next.SetAnnotations(annotations)
	for _, finalizer := range it.desired.GetFinalizers() {
		controllerutil.AddFinalizer(next, finalizer)
	}
	next.SetOwnerReferences(it.next.GetOwnerReferences())
	if status, ok := live.Object["status"]; ok {
		next.Object["status"] = status
	}
	return next
}

func (it *item) stamped(u *unstructured.Unstructured, held marks.Marks) *unstructured.Unstructured {
	held.Shared = it.rules.Shared
	held.Write(u)
	marks.SetOutline(u, merge.Outline(it.desired))
	return u
}

func parsePaths(texts []string) []merge.Path {
	paths := make([]merge.Path, len(texts))
	for i, text := range texts {
		paths[i], _ = merge.ParsePath(text) // Tracker.For has validated them
	}
	return paths
}
