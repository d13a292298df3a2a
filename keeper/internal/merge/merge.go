// Package merge works out what an object should become, given its manifest.
//
// A three-way merge needs to know which fields the previous manifest set, but
// not their values. That outline can be kept on the object itself, even on a
// Secret, and so changes atomically with it.
package merge

import (
	"reflect"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/client-go/kubernetes/scheme"
)

// Outline returns the fields that a manifest sets, with 0 for their values. The
// lists of built-in kinds stay whole, since their items are merged by key. A
// Secret's payload is never in a list.
func Outline(manifest *unstructured.Unstructured) map[string]any {
	return outline(manifest.Object, builtin(manifest.GroupVersionKind()) != nil)
}

func outline(fields map[string]any, keepLists bool) map[string]any {
	out := make(map[string]any, len(fields))
	for key, value := range fields {
		out[key] = int64(0)
		if child, ok := value.(map[string]any); ok {
			out[key] = outline(child, keepLists)
		} else if _, ok := value.([]any); ok && keepLists {
			out[key] = value
		}
	}
	return out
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
	if goType := builtin(manifest.GroupVersionKind()); goType != nil {
		// This fails on maps that the Go type does not describe, such as a newer
		// server's fields. Such an object is merged as a custom resource is.
		if merged, err := strategic(previous, manifest.Object, live.Object, goType); err == nil {
			return &unstructured.Unstructured{Object: merged}
		}
	}
	merged := live.DeepCopy()
	overlay(previous, manifest.Object, merged.Object)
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

// Removes reports whether next lacks a key that live has, outside lists.
func Removes(live, next any) bool {
	before, _ := live.(map[string]any)
	after, _ := next.(map[string]any)
	for key, value := range before {
		if _, kept := after[key]; !kept || Removes(value, after[key]) {
			return true
		}
	}
	return false
}
