package tracker

import (
	"context"
	"reflect"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/keeper/internal/fields"
)

var statefulSetKind = schema.GroupKind{Group: "apps", Kind: "StatefulSet"}

// carried are the paths whose live values a recreated object keeps, unless its
// manifest sets them. Otherwise it would be scaled down, or its Pods restarted.
var carried = []string{"spec.replicas", `spec.template.metadata.annotations["kubectl.kubernetes.io/restartedAt"]`}

// planRecreation turns a planned write into a recreation, if it changes a path
// that calls for one.
func (c *call) planRecreation(ctx context.Context, it *item) error {
	recreates, err := c.changesAny(ctx, it, parsePaths(it.rules.Update.RecreateOn))
	if !recreates {
		return err
	}
	it.Carried = map[string]any{}
	for _, text := range slices.Concat(carried, it.keptPaths()) {
		path, _ := fields.ParsePath(text) // the policies have been validated
		kept := path.Get(it.desired.Object) == nil || slices.Contains(it.keptPaths(), text)
		if value := path.Get(it.live.Object); value != nil && kept {
			it.Carried[text] = value
		}
	}
	it.action = recreate
	it.next, err = c.newObject(it)
	return err
}

// changesAny asks the server, for which "0.5" and "500m" are the same.
func (c *call) changesAny(ctx context.Context, it *item, paths []fields.Path) (bool, error) {
	if len(paths) == 0 {
		return false, nil
	}
	if err := c.takeFields(ctx, it, false); err != nil {
		return false, err
	}
	written, err := c.send(ctx, it, client.NewDryRunClient(it.target.client))
	switch {
	case err == nil:
		return slices.ContainsFunc(paths, func(path fields.Path) bool {
			return !reflect.DeepEqual(path.Get(it.live.Object), path.Get(written.Object))
		}), nil
	case refused(err) && !it.outdatedBy(err) && !apierrors.IsTooManyRequests(err): // as for an immutable field
		return slices.ContainsFunc(paths, it.changesAt), nil
	}
	return false, err
}

// changesAt goes by the manifests where it can, since a webhook may have rewritten
// the live values.
func (it *item) changesAt(path fields.Path) bool {
	earlier := it.earlierManifests()
	if slices.ContainsFunc(earlier, func(manifest map[string]any) bool {
		return !reflect.DeepEqual(path.Get(manifest), path.Get(it.desired.Object))
	}) {
		return true
	}
	untouched := it.known && len(earlier) > 0 && (it.previous.Applied != "" || it.previous.Before != nil)
	return !untouched && !fields.Covers(path.Get(it.live.Object), path.Get(it.intent.Object))
}

func (c *call) deleteForRecreation(ctx context.Context, it *item) (err error) {
	if err := it.target.delete(ctx, it.live, it.Orphan || it.handsOverPods()); err != nil {
		return err
	}
	c.tracker.note(ctx, it.Ref, Deleted)
	if it.live, _, err = it.target.get(ctx, it.kind(), it.key()); err != nil {
		return err
	}
	it.action = create
	if it.live != nil {
		it.action = await
	}
	return nil
}

// handsOverPods reports whether the object is a StatefulSet that is to leave its Pods
// and claims to its successor. Pods that the successor does not select would keep it
// from making its own, so they go, unless that would take the claims too.
func (it *item) handsOverPods() bool {
	if it.groupKind() != statefulSetKind {
		return false
	}
	labels, _, _ := unstructured.NestedFieldNoCopy(it.live.Object, "spec", "template", "metadata", "labels")
	selector, _, _ := unstructured.NestedFieldNoCopy(it.next.Object, "spec", "selector", "matchLabels")
	return selector == nil || fields.Covers(labels, selector) ||
		nested(it.live, "spec", "persistentVolumeClaimRetentionPolicy", "whenDeleted") == "Delete"
}
