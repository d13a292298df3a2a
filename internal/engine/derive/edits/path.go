package edits

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/runtime"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/seatrial-dev/seatrial/internal/engine/trace"
	"github.com/seatrial-dev/seatrial/internal/kube/leaves"
)

// Set returns the edit that gives a field a value, which must be one that JSON can hold.
func Set(value any, path ...string) trace.Edit {
	raw, _ := json.Marshal(value)
	return trace.Edit{Op: trace.Set, Path: slices.Clone(path), Value: raw}
}

// Remove returns the edit that removes a field, a key or an item.
func Remove(path ...string) trace.Edit { return trace.Edit{Op: trace.Remove, Path: slices.Clone(path)} }

// Get returns the value at path, or nil.
func Get(content any, path ...string) any {
	for _, key := range path {
		switch c := content.(type) {
		case map[string]any:
			content = c[key]
		case []any:
			i, ok := position(key)
			if !ok || i >= len(c) {
				return nil
			}
			content = c[i]
		default:
			return nil
		}
	}
	return content
}

func position(key string) (int, bool) {
	i, err := strconv.Atoi(key)
	return i, err == nil && i >= 0
}

// Apply makes an edit that sets, removes or copies. Maps that are missing on the way are made.
func Apply(content map[string]any, e trace.Edit) error {
	var value any
	switch e.Op {
	case trace.Set:
		if err := utiljson.Unmarshal(e.Value, &value); err != nil {
			return err
		}
	case trace.Copy:
		value = runtime.DeepCopyJSONValue(Get(content, e.From...))
	}
	if _, ok := put(content, e.Path, value); !ok {
		return fmt.Errorf("%w: there is no place for %s", trace.ErrImpossible, Text(e.Path))
	}
	return nil
}

// put returns the container with the value at path. A nil value removes.
func put(container any, path []string, value any) (_ any, ok bool) {
	if len(path) == 0 {
		return value, true
	}
	switch c := container.(type) {
	case nil:
		if value == nil {
			return nil, true
		}
		return put(map[string]any{}, path, value)
	case map[string]any:
		if c[path[0]], ok = put(c[path[0]], path[1:], value); c[path[0]] == nil {
			delete(c, path[0])
		}
		return c, ok
	case []any:
		i, valid := position(path[0])
		if !valid || i > len(c) {
			return c, false
		}
		if i == len(c) {
			c = append(c, nil)
		}
		if c[i], ok = put(c[i], path[1:], value); c[i] == nil {
			c = slices.Delete(c, i, i+1)
		}
		return c, ok
	}
	return container, false
}

// Text writes a path as reports do, such as spec.groups[0].size.
func Text(path []string) (text string) {
	for i, key := range path {
		if i == 0 {
			text = key
		} else if isPosition(key) {
			text += "[" + key + "]"
		} else {
			text = leaves.Join(text, key)
		}
	}
	return text
}

// Field writes a path without the positions in lists, such as spec.groups.size.
func Field(path []string) string { return Text(slices.DeleteFunc(slices.Clone(path), isPosition)) }

func isPosition(key string) bool {
	_, is := position(key)
	return is
}

// Roots returns the paths of the smallest parts that hold all that the edits change.
// For an item of a list, that is the list.
func Roots(changes []trace.Edit) (roots [][]string) {
	for _, e := range changes {
		path := e.Path
		if isPosition(path[len(path)-1]) {
			path = path[:len(path)-1]
		}
		if !slices.ContainsFunc(roots, func(root []string) bool {
			return len(root) <= len(path) && slices.Equal(root, path[:len(root)])
		}) {
			roots = append(roots, path)
		}
	}
	return roots
}

// Lists returns the paths of the outermost lists that the edits reach into.
func Lists(changes []trace.Edit) (lists [][]string) {
	for _, e := range changes {
		if i := slices.IndexFunc(e.Path, isPosition); i > 0 &&
			!slices.ContainsFunc(changes, func(other trace.Edit) bool { return len(other.Path) <= i }) {
			lists = append(lists, e.Path[:i])
		}
	}
	return lists
}

// Changed returns the paths at which two versions of an object differ in what a user writes. A list counts as one value.
func Changed(was, now map[string]any) (paths [][]string) {
	var walk func(path []string, a, b any)
	walk = func(path []string, a, b any) {
		inA, isMapA := a.(map[string]any)
		inB, isMapB := b.(map[string]any)
		switch {
		case reflect.DeepEqual(a, b) || len(path) == 1 && path[0] == "status":
		case len(path) == 2 && path[0] == "metadata" && path[1] != "labels" && path[1] != "annotations":
		case isMapA && isMapB:
			keys := slices.AppendSeq(slices.Collect(maps.Keys(inA)), maps.Keys(inB))
			slices.Sort(keys)
			for _, key := range slices.Compact(keys) {
				walk(append(slices.Clip(path), key), inA[key], inB[key])
			}
		default:
			paths = append(paths, path)
		}
	}
	walk(nil, was, now)
	return paths
}
