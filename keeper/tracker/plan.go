package tracker

import (
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/seatrial-dev/seatrial/internal/kube/marks"
	"github.com/seatrial-dev/seatrial/internal/kube/redact"
	"github.com/seatrial-dev/seatrial/keeper/internal/fields"
	"github.com/seatrial-dev/seatrial/keeper/internal/object"
	"github.com/seatrial-dev/seatrial/keeper/syncer"
	"github.com/seatrial-dev/seatrial/keeper/tracker/policy"
)

type action int

const (
	leave action = iota
	skip         // someone has deleted it, and a policy leaves it so
	create
	patch // with the difference between live and next
	apply // next, on the server
	replace
	recreate
	await // a terminating predecessor
)

var errEarlierWave = waiting("an earlier wave to be ready")

// item is one object on its way to a cluster.
type item struct {
	entry
	previous entry // zero if no record lists the object
	desired  *unstructured.Unstructured
	hash     string // of desired, unless there is an edit
	edit     func(*unstructured.Unstructured) error
	rules    policy.Decision
	target   target
	checks   []Check
	wave     int
	coming   []Ref // what its wave is about to write that others may need
	// repairs undoes drift although the manifest is unchanged, and onlyRepairs
	// treats even a changed one as a repair.
	repairs, onlyRepairs bool
	refers               bool // it may have an owner reference
	held                 bool // its wave is waiting
	withheld             bool // another item was refused

	plan
	earlierDoubt int64 // the entry's, before this call
	operation    syncer.Operation
	settled      bool
	err          error
}

// plan is what is to be done about an object, given one reading of it.
type plan struct {
	action     action
	live, next *unstructured.Unstructured
	marks      marks.Marks // as they are to be
	controls   bool        // the owner writes the content
	joins      bool        // the object does not bear the owner's mark yet
	inherits   bool        // it comes from a namesake of the owner
	known      bool        // it is the very object that the records speak of
	asDeclared bool        // its content is, or is about to be, as declared
	// intent is the manifest, with the live values that a policy keeps.
	intent   *unstructured.Unstructured
	managers fields.Managers
	claim    fields.Claim
}

// failure returns the item's error with its name and without its values.
func (it *item) failure() error {
	if it.err == nil || it.Kind == "" {
		return it.err
	}
	// Only others quote values, and a value such as "owner" would garble our own words.
	if slices.ContainsFunc(ownErrors, func(own error) bool { return errors.Is(it.err, own) }) {
		return fmt.Errorf("%s: %w", it.Ref, it.err)
	}
	var states []map[string]any
	for _, state := range []*unstructured.Unstructured{it.desired, it.live, it.next} {
		if state != nil {
			states = append(states, state.Object)
		}
	}
	return fmt.Errorf("%s: %w", it.Ref, redact.Error(it.err, states...))
}

var ownErrors = []error{ErrForeign, ErrUnowned, ErrDenied, ErrWaiting, ErrStaleOwner}

func failures(items []*item) error {
	var errs []error
	for _, it := range items {
		errs = append(errs, it.failure())
	}
	return errors.Join(errs...)
}

// plan decides what to write, by the cache if that is enough.
func (c *call) plan(ctx context.Context, it *item) error {
	if live, usable := c.cached(ctx, it); usable {
		err := c.decide(it, live, true)
		switch {
		case err == nil && (it.action == leave || it.action == create || it.action == skip && it.previous.Gone):
			return it.runChecks(ctx)
		case errors.Is(err, errEarlierWave):
			return err
		}
	}
	return c.planAfresh(ctx, it)
}

// planAfresh reads the object from its cluster, and decides what to write.
func (c *call) planAfresh(ctx context.Context, it *item) error {
	for attempt := 1; ; attempt++ {
		if err := ctx.Err(); err != nil {
			return err
		}
		live, _, err := it.target.get(ctx, it.kind(), it.key())
		if err != nil {
			return err
		}
		if err = c.decide(it, live, false); errors.Is(err, ErrUnowned) && it.previous.UID != "" {
			// It has taken the place of ours, and only its managed fields tell how.
			if shown, _ := c.withManagedFields(ctx, it); shown != nil && shown != live && fields.Shown(shown) {
				err = c.decide(it, shown, false)
			}
		}
		if err != nil {
			return err
		}
		if err := it.runChecks(ctx); err != nil {
			return err
		}
		if err := c.verifyClaim(ctx, it); err != nil {
			return err
		}
		if err := c.refine(ctx, it); attempt == attempts || !it.outdatedBy(err) {
			return err
		}
	}
}

func (it *item) runChecks(ctx context.Context) error {
	for _, check := range it.checks {
		if err := check(ctx, it.desired.DeepCopy(), it.live.DeepCopy()); err != nil {
			return err
		}
	}
	return nil
}

// decide makes a plan for the given state of the object. It makes no request.
func (c *call) decide(it *item, live *unstructured.Unstructured, cached bool) (err error) {
	it.plan = plan{live: live}
	going := live != nil && object.Terminating(live)
	switch {
	case it.ReadOnly && live == nil:
		missing := apierrors.NewNotFound(schema.GroupResource{Group: it.Group, Resource: it.Kind}, it.Name)
		return fmt.Errorf("it is read-only: %w", missing)
	case it.ReadOnly, going && it.edit != nil && it.previous.UID == live.GetUID():
	case (live == nil || going) && it.staysDeleted():
		it.action = skip
	case live == nil:
		it.action, it.controls, it.asDeclared = create, true, true
		it.marks = it.ownMarks(marks.Marks{Holders: []marks.Holder{c.store.Owner}})
		it.intent = it.desired
		it.next, err = c.newObject(it)
	case going:
		it.action = await
	default:
		if err = c.join(it); err == nil {
			err = c.decideChange(it, cached)
		}
	}
	changes := it.action > skip && (it.action != patch || it.joins || it.edit != nil)
	if err == nil && it.held && changes && (it.Applied != it.hash || it.edit != nil) {
		return errEarlierWave
	}
	return err
}

// staysDeleted reports whether a policy forbids putting the object back.
func (it *item) staysDeleted() bool {
	p := it.previous
	if !it.repairs || it.edit != nil || !it.rules.ForgetDeleted && !it.rules.NoRepair || p.Kind == "" || p.Pending {
		return false
	}
	// A manifest that would not have been written to the object does not revive it either.
	return it.onlyRepairs || p.Applied == it.hash || p.Applied != "" && slices.Contains(it.rules.KeepOnDispatch, "*")
}
