// Package object holds the operations on API objects that the keeper's parts
// share: copying, converting, reading past a cache and writing under
// preconditions.
package object

import (
	"fmt"
	"reflect"
	"strings"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// IsNil reports whether obj is nil or a nil pointer.
func IsNil(obj runtime.Object) bool {
	v := reflect.ValueOf(obj)
	return !v.IsValid() || v.Kind() == reflect.Pointer && v.IsNil()
}

// Terminating reports whether the deletion of obj has been requested.
func Terminating(obj client.Object) bool { return obj.GetDeletionTimestamp() != nil }

// Copy returns a deep copy of obj.
func Copy[T runtime.Object](obj T) T { return obj.DeepCopyObject().(T) }

// CopyLiteral is Copy for an object that a user wrote out. See Fields.
func CopyLiteral[T client.Object](obj T) (T, error) {
	if _, ok := any(obj).(runtime.Unstructured); !ok {
		return Copy(obj), nil
	}
	copied := Blank(obj)
	fields, err := Fields(obj)
	any(copied).(runtime.Unstructured).SetUnstructuredContent(fields)
	return copied, err
}

// Blank returns an empty object of the type and kind of obj. Decoding into a
// used object would merge the two states.
func Blank[T runtime.Object](obj T) T {
	blank := reflect.New(reflect.TypeOf(obj).Elem()).Interface().(T)
	blank.GetObjectKind().SetGroupVersionKind(obj.GetObjectKind().GroupVersionKind())
	return blank
}

// Assign overwrites *dst with *src, which have one type.
func Assign[T runtime.Object](dst, src T) {
	reflect.ValueOf(dst).Elem().Set(reflect.ValueOf(src).Elem())
}

// OfKind returns an empty unstructured object of a kind.
func OfKind(kind schema.GroupVersionKind) *unstructured.Unstructured {
	u := &unstructured.Unstructured{}
	u.SetGroupVersionKind(kind)
	return u
}

// Fields returns the content of obj as JSON values that share no memory with
// it. Unlike a deep copy, it accepts unstructured literals holding an int or a
// map[string]string.
func Fields(obj runtime.Object) (map[string]any, error) {
	u, ok := obj.(runtime.Unstructured)
	if !ok {
		return runtime.DefaultUnstructuredConverter.ToUnstructured(obj)
	}
	data, err := json.Marshal(u.UnstructuredContent())
	if err != nil {
		return nil, err
	}
	var fields map[string]any
	err = json.Unmarshal(data, &fields)
	return fields, err
}

// Unstructured returns a copy of obj, which is of the given kind.
func Unstructured(obj runtime.Object, kind schema.GroupVersionKind) (*unstructured.Unstructured, error) {
	fields, err := Fields(obj)
	u := &unstructured.Unstructured{Object: fields}
	u.SetGroupVersionKind(kind)
	return u, err
}

// Describe names an object for a message, as in "ConfigMap default/settings".
func Describe(kind, namespace, name string) string {
	if namespace == "" {
		return kind + " " + name
	}
	return kind + " " + namespace + "/" + name
}

// Exactly makes a deletion fail unless the object is still as it was read.
func Exactly(read client.Object) client.Preconditions {
	return client.Preconditions{UID: new(read.GetUID()), ResourceVersion: new(read.GetResourceVersion())}
}

// GuardedPatch returns the JSON merge patch from before to after, which fails
// with a conflict unless the stored object has the UID and resourceVersion of
// read. Unlike a strategic merge patch, it suits custom resources.
func GuardedPatch[V any](read client.Object, before, after V) (client.Patch, error) {
	if read.GetResourceVersion() == "" {
		return nil, fmt.Errorf("%q has no resourceVersion: read it from the cluster first", read.GetName())
	}
	changes, err := difference(before, after)
	if err != nil {
		return nil, err
	}
	guard := fmt.Appendf(nil, `{"metadata":{"uid":%q,"resourceVersion":%q}}`, read.GetUID(), read.GetResourceVersion())
	patch, err := jsonpatch.MergeMergePatches(changes, guard)
	return client.RawPatch(types.MergePatchType, patch), err
}

// Graft makes in u the changes that lead from before to after, which are typed views
// of it. So u keeps the fields that their Go type does not know, except within a list that changed.
func Graft[V any](u *unstructured.Unstructured, before, after V) error {
	changes, err := difference(before, after)
	if err != nil {
		return err
	}
	data, err := json.Marshal(u.Object)
	if err != nil {
		return err
	}
	if data, err = jsonpatch.MergePatch(data, changes); err != nil {
		return err
	}
	u.Object = nil
	return json.Unmarshal(data, &u.Object)
}

// difference returns a JSON merge patch.
func difference[V any](before, after V) ([]byte, error) {
	from, err := json.Marshal(before)
	if err != nil {
		return nil, err
	}
	to, err := json.Marshal(after)
	if err != nil {
		return nil, err
	}
	return jsonpatch.CreateMergePatch(from, to)
}

// MaxNote is the API's limit on the length of an event's message.
const MaxNote = 1024

// Clip cuts a text to at most that many bytes, between two characters.
func Clip(text string, length int) string {
	return strings.ToValidUTF8(text[:min(len(text), length)], "")
}
