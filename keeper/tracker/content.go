package tracker

import (
	"context"
	"encoding/json"
	"maps"
	"reflect"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/seatrial-dev/seatrial/internal/kube/marks"
	"github.com/seatrial-dev/seatrial/keeper/internal/merge"
)

// planContent works out the next state of an object that the owner controls.
func (it *item) planContent(ctx context.Context, held marks.Marks, unchanged bool) error {
	repairing, kept := unchanged || it.onlyRepairs, it.rules.KeepOnDispatch
	if repairing {
		kept = it.rules.KeepOnRepair
	}
	undrifted := unchanged && (it.covered() || it.Echo != "" && it.Echo == it.echo())
	if slices.Contains(kept, "*") || repairing && (!it.repairs || it.rules.NoRepair) || undrifted {
		held.Shared, it.next = it.rules.Shared, it.live.DeepCopy()
		held.Write(it.next)
		return nil
	}
	preserve := func(u *unstructured.Unstructured) *unstructured.Unstructured {
		for _, path := range parsePaths(kept) {
			if value := path.Get(it.live.Object); value != nil || repairing {
				path.Set(u.Object, value)
			}
		}
		return it.stamped(u, held)
	}
	it.next, it.whole = preserve(merge.ThreeWay(marks.Outline(it.live), it.desired, it.live)), len(kept) == 0
	recreates, err := it.recreates(ctx)
	switch {
	case recreates:
		it.action, it.next = recreate, preserve(it.desired.DeepCopy())
	case it.rules.Update.Replace:
		it.action, it.next = replace, preserve(it.replacement())
	}
	return err
}

// covered reports whether the live object plainly is what the manifest asks for.
func (it *item) covered() bool {
	return !it.rules.Update.Replace && merge.Covers(it.live.Object, it.desired.Object)
}

// echo hashes the manifest with the live values that a write of it would set.
// The server may respell a quantity or drop an empty value, and a webhook may
// change anything.
func (it *item) echo() string {
	values := merge.Within(it.live.Object, it.desired.Object)
	if it.rules.Update.Replace {
		content := maps.Clone(it.live.Object)
		delete(content, "status")
		delete(content, "metadata")
		values = []any{values, content, it.live.GetLabels(), it.live.GetAnnotations()}
	}
	data, _ := json.Marshal([]any{it.hash, values}) // it came from JSON
	return hash(data)
}

// recreates reports whether the planned patch changes a path that forces
// recreation. It asks the server, for which "0.5" and "500m" are the same.
func (it *item) recreates(ctx context.Context) (bool, error) {
	paths := parsePaths(it.rules.Update.RecreateOn)
	if paths = slices.DeleteFunc(paths, func(path merge.Path) bool { return !it.changesAt(path) }); len(paths) == 0 {
		return false, nil
	}
	patched, err := it.send(ctx, client.NewDryRunClient(it.target.client))
	if err != nil {
		if refused(err) && !it.outdatedBy(err) && !apierrors.IsTooManyRequests(err) {
			return true, nil // as for an immutable field
		}
		return false, err
	}
	return slices.ContainsFunc(paths, func(path merge.Path) bool {
		return !reflect.DeepEqual(path.Get(it.live.Object), path.Get(patched.Object))
	}), nil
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
