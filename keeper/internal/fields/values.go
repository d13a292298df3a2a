// Package fields compares an object with its manifest: by the values that it
// has, and by who set them, which the API server notes in its managed fields.
package fields

import (
	"reflect"
	"slices"
)

// Covers reports whether live has every value of wanted. It may have more keys,
// such as defaults, at any depth.
func Covers(live, wanted any) bool { return covers(live, wanted, false) }

// covers with moreItems also allows further items in lists, such as a sidecar.
func covers(live, wanted any, moreItems bool) bool {
	switch wanted := wanted.(type) {
	case map[string]any:
		fields, ok := live.(map[string]any)
		for key, value := range wanted {
			ok = ok && covers(fields[key], value, moreItems)
		}
		return ok
	case []any:
		items, _ := live.([]any)
		if len(items) != len(wanted) && (!moreItems || len(wanted) == 0) {
			return false
		}
		for _, item := range items {
			if len(wanted) > 0 && covers(item, wanted[0], moreItems) {
				wanted = wanted[1:]
			}
		}
		return len(wanted) == 0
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

// Overlay gives live the values of manifest, and removes those that only the
// earlier manifest has. It is for objects to which server-side apply cannot be
// used. Knowing no keys of lists, it replaces a list that has changed.
func Overlay(live, earlier, manifest map[string]any) { overlay(nil, live, earlier, manifest) }

func overlay(path []string, live, earlier, manifest map[string]any) {
	for key, before := range earlier {
		if _, kept := manifest[key]; kept || isSpared(append(path, key)) {
			continue
		}
		// Dropping one's last label must not remove everybody's.
		if present, isMap := live[key].(map[string]any); isMap && (key == "labels" || key == "annotations") {
			keys, _ := before.(map[string]any)
			overlay(append(path, key), present, keys, nil)
		} else {
			delete(live, key)
		}
	}
	for key, value := range manifest {
		wanted, wantsMap := value.(map[string]any)
		if present, hasMap := live[key].(map[string]any); wantsMap && hasMap {
			before, _ := earlier[key].(map[string]any)
			overlay(append(path, key), present, before, wanted)
		} else if !reflect.DeepEqual(earlier[key], value) || !Covers(live[key], value) {
			live[key] = value
		}
	}
}

// spared are the fields that are never removed, whoever set them, because losing
// them would scale a workload down, restart it, or unbind a volume.
var spared = [][]string{
	{"spec", "replicas"},
	{"spec", "volumeName"},
	{"spec", "storageClassName"},
	{"spec", "template", "metadata", "annotations", "kubectl.kubernetes.io/restartedAt"},
}

func isSpared(path []string) bool {
	return slices.ContainsFunc(spared, func(other []string) bool { return slices.Equal(other, path) })
}
