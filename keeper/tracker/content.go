package tracker

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/seatrial-dev/seatrial/internal/kube/marks"
	"github.com/seatrial-dev/seatrial/keeper/internal/fields"
	"github.com/seatrial-dev/seatrial/keeper/internal/object"
	"github.com/seatrial-dev/seatrial/keeper/syncer"
)

// newObject returns the object to create.
func (c *call) newObject(it *item) (*unstructured.Unstructured, error) {
	obj, err := it.edited(it.desired)
	if err != nil {
		return nil, err
	}
	for text, value := range it.Carried {
		if path, err := fields.ParsePath(text); err == nil {
			path.Set(obj.Object, value)
		}
	}
	return c.stamped(it, obj), nil
}

// serversOwn are the fields that an edit cannot change.
var serversOwn = parsePaths([]string{
	"status", "metadata.uid", "metadata.resourceVersion", "metadata.generation",
	"metadata.creationTimestamp", "metadata.managedFields",
})

// edited returns a copy of obj, with the item's edit if it has one.
func (it *item) edited(obj *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	next := obj.DeepCopy()
	if it.edit == nil {
		return next, nil
	}
	if err := it.edit(next); err != nil {
		return nil, err
	}
	var err error
	if next, err = object.CopyLiteral(next); err != nil {
		return nil, err
	}
	if next.GroupVersionKind() != it.kind() || next.GetNamespace() != it.Namespace || next.GetName() != it.Name {
		return nil, syncer.ErrRenamed
	}
	if it.groupKind() == object.Secret {
		object.FoldStringData(next.Object)
	}
	for _, path := range serversOwn {
		path.Set(next.Object, path.Get(obj.Object))
	}
	return next, nil
}

// decideChange plans for an object that exists and is the owner's.
func (c *call) decideChange(it *item, cached bool) (err error) {
	next := it.live
	switch {
	case !it.controls:
	case it.edit != nil:
		if next, err = it.edited(it.live); err != nil {
			return err
		}
	case !c.contentStays(it, cached):
		it.action, it.next, it.asDeclared = apply, c.stamped(it, it.intent), true
		if it.rules.Update.Replace {
			it.action, it.next = replace, c.stamped(it, it.replacement())
		}
		return nil
	}
	if next = c.stamped(it, next); !reflect.DeepEqual(it.live.Object, next.Object) {
		it.action, it.next = patch, next
	}
	return nil
}

// repairing reports whether the object has been given this manifest before.
func (it *item) repairing() bool { return it.onlyRepairs || it.unchanged() }

func (it *item) unchanged() bool { return it.Applied == it.hash && (!it.joins || it.known) }

func (it *item) keptPaths() []string {
	if it.repairing() {
		return it.rules.KeepOnRepair
	}
	return it.rules.KeepOnDispatch
}

// contentStays reports whether the manifest need not be written, or must not be.
func (c *call) contentStays(it *item, cached bool) bool {
	kept := it.keptPaths()
	if slices.Contains(kept, "*") || it.repairing() && (!it.repairs || it.rules.NoRepair) {
		return true
	}
	it.intent = it.desired
	if len(kept) > 0 {
		it.intent = it.desired.DeepCopy()
	}
	for _, path := range parsePaths(kept) {
		if value := path.Get(it.live.Object); value != nil || it.repairing() {
			path.Set(it.intent.Object, value)
		}
	}
	if !it.unchanged() || marks.Outline(it.live) != nil {
		return false
	}
	if it.asDeclared = c.seenAsDeclared(it); it.asDeclared {
		return true
	}
	it.managers = fields.ManagersOf(it.live, c.tracker.options.Name)
	if cached && !it.managers.Known() {
		return false // only the cluster can tell
	}
	it.asDeclared = (it.covered() || it.Echo != "" && it.Echo == it.echo()) &&
		(it.rules.Update.Replace || !it.managers.Stray(it.intent.Object))
	return it.asDeclared
}

// covered reports whether the live object plainly has what the manifest asks for.
func (it *item) covered() bool {
	return !it.rules.Update.Replace && it.managers.Covers(it.live.Object, it.intent.Object)
}

// echo hashes the manifest with the live values that a write of it would set.
// The server may respell a quantity or drop an empty value, and a webhook may
// change anything.
func (it *item) echo() string {
	values := fields.Within(it.live.Object, it.intent.Object)
	if it.rules.Update.Replace {
		content := maps.Clone(it.live.Object)
		delete(content, "status")
		delete(content, "metadata")
		values = []any{values, content, it.live.GetLabels(), it.live.GetAnnotations()}
	}
	data, _ := json.Marshal([]any{it.hash, values}) // it came from JSON
	return hash(data)
}

// replacement returns the manifest with what is not the owner's to replace.
func (it *item) replacement() *unstructured.Unstructured {
	next, live := it.intent.DeepCopy(), it.live.DeepCopy()
	next.Object["metadata"] = live.Object["metadata"]
	next.SetLabels(it.intent.GetLabels())
	next.SetAnnotations(it.intent.GetAnnotations())
	if status, ok := live.Object["status"]; ok {
		next.Object["status"] = status
	}
	return it.withLinks(next)
}

// overlaid returns the live object with the manifest's values, for where the server
// cannot merge the two.
func (it *item) overlaid() *unstructured.Unstructured {
	next, earlier := it.live.DeepCopy(), marks.Outline(it.live)
	if manifests := it.earlierManifests(); len(manifests) > 0 {
		earlier = manifests[0]
	}
	fields.Overlay(next.Object, earlier, it.intent.DeepCopy().Object)
	marks.DropOutline(next)
	return it.withLinks(next)
}

// withLinks gives next the finalizers and owner references of both the live object
// and the manifest.
func (it *item) withLinks(next *unstructured.Unstructured) *unstructured.Unstructured {
	next.SetFinalizers(it.live.GetFinalizers())
	for _, finalizer := range it.desired.GetFinalizers() {
		controllerutil.AddFinalizer(next, finalizer)
	}
	refs := it.live.GetOwnerReferences()
	for _, ref := range it.desired.GetOwnerReferences() {
		if !slices.ContainsFunc(refs, func(other metav1.OwnerReference) bool { return other.UID == ref.UID }) {
			refs = append(refs, ref)
		}
	}
	setReferences(next, refs)
	return next
}

// earlierManifests returns the recorded manifests that the object may have, oldest first.
func (it *item) earlierManifests() (manifests []map[string]any) {
	for _, data := range []json.RawMessage{it.previous.Before, it.previous.Manifest} {
		if u := new(unstructured.Unstructured); data != nil && u.UnmarshalJSON(data) == nil {
			manifests = append(manifests, u.Object)
		}
	}
	return manifests
}

func parsePaths(texts []string) []fields.Path {
	paths := make([]fields.Path, len(texts))
	for i, text := range texts {
		paths[i], _ = fields.ParsePath(text) // the policies have been validated
	}
	return paths
}
