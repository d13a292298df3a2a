package tracker

import (
	"context"
	"encoding/json"
	"errors"
	"reflect"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/internal/kube/marks"
	"github.com/seatrial-dev/seatrial/keeper/internal/fields"
	"github.com/seatrial-dev/seatrial/keeper/internal/object"
	"github.com/seatrial-dev/seatrial/keeper/internal/transient"
	"github.com/seatrial-dev/seatrial/keeper/syncer"
)

// refine completes a plan to write content with what only the server can tell.
func (c *call) refine(ctx context.Context, it *item) error {
	if it.action == apply {
		if err := c.stakeClaim(ctx, it); err != nil {
			return err
		}
	} else if it.action != replace {
		return nil
	}
	return c.planRecreation(ctx, it)
}

// withManagedFields returns the item's live object, or what an apply would make of it
// if it shows no managed fields. The server then works them out.
func (c *call) withManagedFields(ctx context.Context, it *item) (*unstructured.Unstructured, error) {
	if fields.Shown(it.live) {
		return it.live, nil
	}
	blank := object.OfKind(it.kind())
	blank.SetNamespace(it.Namespace)
	blank.SetName(it.Name)
	return serverSideApply(ctx, client.NewDryRunClient(it.target.client), blank, it.live, c.tracker.editor())
}

// stakeClaim works out which fields the planned apply is to be responsible for.
func (c *call) stakeClaim(ctx context.Context, it *item) error {
	shown, err := c.withManagedFields(ctx, it)
	if err != nil {
		return err
	}
	manager := c.tracker.options.Name
	if it.managers = fields.ManagersOf(shown, manager); !it.managers.Known() { // as on the fake client
		it.action, it.next = patch, c.stamped(it, it.overlaid())
		return nil
	}
	outline := marks.Outline(it.live)
	arriving := outline != nil || it.previous.Edited // from an earlier keeper, or from Manifest.Edit
	it.claim = fields.Claim{
		Manifest: it.next.Object, Live: it.live.Object, KeepEdits: it.rules.NoRepair,
		Adopt: arriving || !fields.WrittenBy(shown, manager), Settled: !arriving && it.known,
	}
	if it.claim.Adopt {
		it.claim.Earlier = append(it.earlierManifests(), outline)
	}
	return nil
}

// takeFields readies an object for the planned apply, by making its managed fields
// say what is ours. With withMarks it also sets what an apply could not remove.
func (c *call) takeFields(ctx context.Context, it *item, withMarks bool) error {
	if it.action != apply {
		return nil
	}
	entries := it.managers.Take(it.claim)
	next := it.live.DeepCopy()
	if withMarks {
		marks.DropOutline(next)
		next = c.stamped(it, next)
	}
	if entries != nil {
		next.Object["metadata"].(map[string]any)["managedFields"] = entries
	}
	stored, err := c.patch(ctx, it.target.client, it.live, next)
	if err == nil && stored != it.live {
		it.live, it.managers = stored, fields.ManagersOf(stored, c.tracker.options.Name)
	}
	return err
}

// perform carries out an item's plan.
func (c *call) perform(ctx context.Context, it *item) (err error) {
	if it.action == recreate {
		it.Doubt = it.earlierDoubt // the create that was announced may not be sent in this call
		if err := c.deleteForRecreation(ctx, it); err != nil {
			return err
		}
	}
	switch it.action {
	case leave, skip:
		return nil
	case await:
		return waiting("its predecessor to go")
	}
	before := it.live
	if err := c.takeFields(ctx, it, true); err != nil {
		return err
	}
	stored, err := c.send(ctx, it, it.target.client)
	it.Doubt = it.earlierDoubt
	if err != nil {
		if it.action == create && !refused(err) {
			it.Doubt = time.Now().Unix()
		}
		return err
	}
	if it.action == create {
		it.operation = syncer.Created
	} else if stored.GetResourceVersion() != before.GetResourceVersion() {
		it.operation = syncer.Updated
	}
	it.live = stored
	if it.asDeclared && it.edit == nil {
		it.Echo, it.managers = "", (fields.Managers{})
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
func (c *call) send(ctx context.Context, it *item, to client.Client) (*unstructured.Unstructured, error) {
	manager := client.FieldOwner(c.tracker.options.Name)
	switch it.action {
	case patch:
		return c.patch(ctx, to, it.live, it.next)
	case apply:
		stored, err := serverSideApply(ctx, to, it.next, it.live, manager)
		// An apply refuses some manifests that a create accepts, such as one that
		// names a variable twice or has a field that the server does not know.
		if err != nil && strings.Contains(err.Error(), "failed to create typed") {
			return c.patch(ctx, to, it.live, c.stamped(it, it.overlaid()))
		}
		return stored, err
	}
	obj := it.next.DeepCopy()
	if it.action == replace {
		return obj, to.Update(ctx, obj, manager)
	}
	if it.edit != nil {
		return obj, to.Create(ctx, obj, c.tracker.editor())
	}
	// An apply would take over whatever has the name, so objects start with a create.
	// The blank entry starts managed fields, also where they are kept only on demand.
	obj.Object["metadata"].(map[string]any)["managedFields"] = []any{map[string]any{}}
	return obj, to.Create(ctx, obj, manager)
}

// patch returns live itself if next does not differ from it.
func (c *call) patch(
	ctx context.Context, to client.Client, live, next *unstructured.Unstructured,
) (*unstructured.Unstructured, error) {
	if reflect.DeepEqual(live.Object, next.Object) {
		return live, nil
	}
	changes, err := object.GuardedPatch(live, live.Object, next.Object)
	if err != nil {
		return nil, err
	}
	stored := next.DeepCopy()
	return stored, to.Patch(ctx, stored, changes, c.tracker.editor())
}

func serverSideApply(
	ctx context.Context, to client.Client, manifest, live *unstructured.Unstructured, manager client.FieldOwner,
) (*unstructured.Unstructured, error) {
	obj := manifest.DeepCopy()
	obj.SetUID(live.GetUID())
	obj.SetResourceVersion(live.GetResourceVersion())
	body, err := json.Marshal(obj.Object)
	if err != nil {
		return nil, err
	}
	return obj, to.Patch(ctx, obj, client.RawPatch(types.ApplyPatchType, body), manager, client.ForceOwnership)
}
