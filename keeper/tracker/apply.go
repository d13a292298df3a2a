package tracker

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/seatrial-dev/seatrial/keeper/internal/object"
	"github.com/seatrial-dev/seatrial/keeper/internal/transient"
	"github.com/seatrial-dev/seatrial/keeper/retry"
	"github.com/seatrial-dev/seatrial/keeper/syncer"
	"github.com/seatrial-dev/seatrial/keeper/tracker/policy"
)

const (
	// waitDelay is when to come back for an object that is awaited.
	waitDelay = 5 * time.Second
	// establishDelay is the first wait for a new CRD to be served. It doubles.
	establishDelay = 50 * time.Millisecond
)

func waiting(what string) error {
	return retry.After(waitDelay, fmt.Errorf("%w for %s", ErrWaiting, what))
}

// each runs a step in parallel for the items that have not failed.
func (c *call) each(ctx context.Context, items []*item, step func(context.Context, *item) error) {
	items = slices.DeleteFunc(slices.Clone(items), func(it *item) bool { return it.err != nil })
	parallel(c.tracker.options.Parallelism, items, func(it *item) {
		if it.err = ctx.Err(); it.err == nil {
			it.err = step(ctx, it)
		}
	})
}

// execute records the planned items, writes them, and records how that went.
// The last commit also runs finish.
func (c *call) execute(ctx context.Context, items []*item, finish func()) error {
	planned := slices.DeleteFunc(slices.Clone(items), func(it *item) bool { return it.err != nil })
	record := func() {
		for _, it := range planned {
			c.put(c.home(it.entry), it.entry)
		}
	}
	var writes [waves][]*item
	for _, it := range planned {
		it.Pending = it.live == nil || it.action == recreate || it.action == await
		if it.action == leave {
			it.settle()
			continue
		}
		if it.earlierDoubt = it.Doubt; it.action == create || it.action == recreate {
			it.Doubt = time.Now().Unix()
		}
		if it.Applied != it.hash || !it.controls {
			it.Applied = ""
		}
		writes[it.wave()] = append(writes[it.wave()], it)
	}
	if len(slices.Concat(writes[:]...)) > 0 {
		if err := c.commit(ctx, record); err != nil {
			return err
		}
	}
	for _, wave := range writes {
		c.each(ctx, wave, c.apply)
	}
	return c.commit(ctx, func() {
		record()
		finish()
	})
}

func (c *call) home(e entry) *book {
	switch {
	case e.Number > 0:
		return c.revisions
	case e.Retention > policy.UntilSuperseded:
		return c.lifelong
	}
	return c.current
}

// settle notes in the entry that the plan has been carried out.
func (it *item) settle() {
	it.Pending = false
	switch {
	case !it.controls:
		it.Applied = ""
	case !it.onlyRepairs || it.operation == syncer.Created:
		// A repair may have kept values that a dispatch would still set.
		it.Applied = it.hash
	}
}

// apply carries out an item's plan, and plans again when the object has changed
// meanwhile. It repeats only writes that the server is known to have refused.
func (c *call) apply(ctx context.Context, it *item) error {
	for attempt := 1; ; attempt++ {
		err := it.write(ctx)
		if err == nil {
			it.settle()
			if it.operation != syncer.Unchanged {
				log.FromContext(ctx).Info("Applied", "object", it.String(), "operation", it.operation.String())
			}
			return nil
		}
		switch establishing := it.newKind && unserved(err); {
		case establishing && attempt == attempts:
			return waiting("its kind to be served")
		case establishing:
			if err := transient.Sleep(ctx, establishDelay<<(attempt-1)); err != nil {
				return err
			}
		case attempt == attempts, !it.outdatedBy(err):
			return err
		}
		if err := c.plan(ctx, it); err != nil {
			return err
		}
	}
}

func (it *item) outdatedBy(err error) bool {
	return lostRace(err) || apierrors.IsNotFound(err) && it.live != nil
}

func (it *item) write(ctx context.Context) error {
	if it.action == recreate {
		err := it.target.delete(ctx, it.live, it.Orphan)
		if err != nil {
			return err
		}
		if it.live, _, err = it.target.get(ctx, it.kind(), it.key()); err != nil {
			return err
		}
		it.action = create
		if it.live != nil {
			it.action = await
		}
	}
	switch it.action {
	case leave:
		return nil
	case await:
		return waiting("its predecessor to go")
	}
	stored, err := it.send(ctx, it.target.client)
	if it.Doubt = it.earlierDoubt; err != nil {
		if it.action == create && !refused(err) {
			it.Doubt = time.Now().Unix()
		}
		return err
	}
	if it.action == create {
		it.operation = syncer.Created
	} else if stored.GetResourceVersion() != it.live.GetResourceVersion() {
		it.operation = syncer.Updated
	}
	if it.live = stored; it.whole {
		it.Echo = ""
		if !it.covered() {
			it.Echo = it.echo()
		}
	}
	return nil
}

// refused reports whether a failed write is known not to have been stored.
func refused(err error) bool {
	var status apierrors.APIStatus
	return errors.As(err, &status) && !transient.Is(err) || apierrors.IsTooManyRequests(err) || unserved(err)
}

// send makes the planned write, under the preconditions of what was read.
func (it *item) send(ctx context.Context, c client.Client) (*unstructured.Unstructured, error) {
	obj := it.next.DeepCopy()
	switch it.action {
	case replace:
		return obj, c.Update(ctx, obj)
	case patch:
		changes, err := object.GuardedPatch(it.live, it.live.Object, it.next.Object)
		if err != nil {
			return nil, err
		}
		return obj, c.Patch(ctx, obj, changes)
	}
	return obj, c.Create(ctx, obj)
}

// dryRun has the server judge the planned write. A lost race is no verdict on
// the manifest, and a recreation is bound to meet its predecessor.
func (it *item) dryRun(ctx context.Context) error {
	if it.next == nil {
		return nil
	}
	if _, err := it.send(ctx, client.NewDryRunClient(it.target.client)); err != nil && !it.outdatedBy(err) {
		return fmt.Errorf("dry run: %w", err)
	}
	return nil
}
