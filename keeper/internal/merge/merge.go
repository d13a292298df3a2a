// Package merge works out what an object should become, given its manifest.
//
// A three-way merge needs to know which fields the previous manifest set, but
// not their values. That outline can be kept on the object itself, even on a
// Secret, and so changes atomically with it.
package merge

import (
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/seatrial-dev/seatrial/keeper/internal/object"
)

// Outline returns the fields that a manifest sets, with 0 for their values. The
// lists of built-in kinds, and of any metadata, stay whole, since their items are
// merged by key. A Secret's payload is never in a list.
func Outline(manifest *unstructured.Unstructured) map[string]any {
	fields := outline(manifest.Object, builtin(manifest.GroupVersionKind()) != nil).(map[string]any)
	if metadata, ok := manifest.Object["metadata"]; ok {
		fields["metadata"] = outline(metadata, true)
	}
	return fields
}

func outline(value any, keepLists bool) any {
	switch value := value.(type) {
	case map[string]any:
		fields := make(map[string]any, len(value))
		for key, child := range value {
			fields[key] = outline(child, keepLists)
		}
		return fields
	case []any:
		items := slices.Clone(value)
		for i := 0; i < len(items) && !keepLists; i++ {
			items[i] = outline(items[i], false)
		}
		return items
	}
	return int64(0)
}

// builtin returns the Go type of a kind of Kubernetes itself, or nil. Programs
// add their own kinds to client-go's scheme, so being there is not enough.
func builtin(kind schema.GroupVersionKind) runtime.Object {
	obj, err := scheme.Scheme.New(kind)
	if err != nil || !strings.HasPrefix(reflect.TypeOf(obj).Elem().PkgPath(), "k8s.io/api/") {
		return nil
	}
	return obj
}

// ThreeWay returns a copy of live that has the manifest's values, lacks the
// fields that only the previous outline has, and keeps what others have set.
func ThreeWay(previous map[string]any, manifest, live *unstructured.Unstructured) *unstructured.Unstructured {
	manifest = manifest.DeepCopy()
	// Dropping one's last label must not remove everybody's.
	for _, name := range []string{"labels", "annotations"} {
		if path := (Path{{key: "metadata"}, {key: name}}); path.Get(manifest.Object) == nil {
			path.Set(manifest.Object, map[string]any{})
		}
	}
	// Secrets and ConfigMaps are often large, and have no list to merge by key.
	kind := manifest.GroupVersionKind()
	if goType := builtin(kind); goType != nil && kind.GroupKind() != object.Secret && kind.GroupKind() != object.ConfigMap {
		// This fails on maps that the Go type does not describe, such as a newer
		// server's fields. Such an object is merged as a custom resource is.
		if merged, err := strategic(previous, manifest.Object, live.Object, goType); err == nil {
			return &unstructured.Unstructured{Object: merged}
		}
	}
	merged := live.DeepCopy()
	overlay(previous, manifest.Object, merged.Object)
	for _, name := range []string{"finalizers", "ownerReferences"} {
		path := Path{{key: "metadata"}, {key: name}}
		path.Set(merged.Object, union(path.Get(previous), path.Get(manifest.Object), path.Get(live.Object)))
	}
	return merged
}

// union merges lists of finalizers or owner references, to which others add too.
func union(previous, manifest, live any) any {
	identity := func(item any) string {
		if ref, ok := item.(map[string]any); ok {
			item = ref["uid"]
		}
		text, _ := item.(string)
		return text
	}
	index := func(list []any, item any) int {
		return slices.IndexFunc(list, func(other any) bool { return identity(other) == identity(item) })
	}
	before, _ := previous.([]any)
	wanted, _ := manifest.([]any)
	present, _ := live.([]any)
	merged := slices.DeleteFunc(slices.Clone(present), func(item any) bool { return index(before, item) >= 0 && index(wanted, item) < 0 })
	for _, item := range wanted {
		if i := index(merged, item); i >= 0 {
			merged[i] = item
		} else {
			merged = append(merged, item)
		}
	}
	if len(merged) == 0 {
		return nil
	}
	return merged
}

func strategic(previous, manifest, live map[string]any, goType runtime.Object) (map[string]any, error) {
	var docs [3][]byte
	for i, fields := range []map[string]any{previous, manifest, live} {
		var err error
		if docs[i], err = json.Marshal(fields); err != nil {
			return nil, err
		}
	}
	lookup, err := strategicpatch.NewPatchMetaFromStruct(goType)
	if err != nil {
		return nil, err
	}
	patch, err := strategicpatch.CreateThreeWayMergePatch(docs[0], docs[1], docs[2], lookup, true)
	if err != nil {
		return nil, err
	}
	patched, err := strategicpatch.StrategicMergePatchUsingLookupPatchMeta(docs[2], patch, lookup)
	if err != nil {
		return nil, err
	}
	var merged map[string]any
	err = json.Unmarshal(patched, &merged)
	return merged, err
}

// overlay merges maps and replaces everything else, as a JSON merge patch does.
func overlay(previous, manifest, live map[string]any) {
	for key := range previous {
		if _, kept := manifest[key]; !kept {
			delete(live, key)
		}
	}
	for key, value := range manifest {
		wanted, wantsMap := value.(map[string]any)
		if present, hasMap := live[key].(map[string]any); wantsMap && hasMap {
			before, _ := previous[key].(map[string]any)
			overlay(before, wanted, present)
		} else {
			live[key] = value
		}
	}
}

// Covers reports whether live has every value of wanted. It may have more keys,
// such as defaults, at any depth.
func Covers(live, wanted any) bool {
	switch wanted := wanted.(type) {
	case map[string]any:
		fields, ok := live.(map[string]any)
		for key, value := range wanted {
			ok = ok && Covers(fields[key], value)
		}
		return ok
	case []any:
		items, _ := live.([]any)
		ok := len(items) == len(wanted)
		for i := range wanted {
			ok = ok && Covers(items[i], wanted[i])
		}
		return ok
	}
	return live == wanted
}

// Within returns the values that live has where wanted has one. It shares memory
// with live.
func Within(live, wanted any) any {
	fields, isMap := live.(map[string]any)
	items, _ := live.([]any)
	switch wanted := wanted.(type) {
	case map[string]any:
		if isMap {
			picked := make(map[string]any, len(wanted))
			for key, value := range wanted {
				picked[key] = Within(fields[key], value)
			}
			return picked
		}
	case []any:
		if len(items) == len(wanted) {
			picked := make([]any, len(wanted))
			for i, value := range wanted {
				picked[i] = Within(items[i], value)
			}
			return picked
		}
	}
	return live
}

// DropNulls removes the keys that hold null, which typed objects are full of.
func DropNulls(value any) {
	switch value := value.(type) {
	case map[string]any:
		for key, child := range value {
			if child == nil {
				delete(value, key)
			}
			DropNulls(child)
		}
	case []any:
		for _, item := range value {
			DropNulls(item)
		}
	}
}

// Removes reports whether a manifest lacks anything that an outline has.
func Removes(outline, manifest any) bool {
	fields, _ := outline.(map[string]any)
	for key, child := range fields {
		if Removes(child, Path{{key: key}}.Get(manifest)) {
			return true
		}
	}
	items, _ := outline.([]any)
	for i, child := range items {
		if Removes(child, Path{{index: i}}.Get(manifest)) {
			return true
		}
	}
	return outline != nil && manifest == nil
}
