package values

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"
)

// Detach takes out of an object the parts that a merge patch or a strategic
// merge patch names, and returns them as the document to patch. Decoding the
// result into obj completes the patch, at the cost of those parts alone. It
// returns false, and leaves obj alone, for a patch of the object as a whole.
func Detach(obj any, patch map[string]any) (document map[string]any, ok bool) {
	return detach(reflect.ValueOf(obj).Elem(), patch)
}

// Overwrites reports whether a merge patch without nulls leaves nothing of the document that [Detach]
// took from a built-in object. The result of patching is then the patch itself.
func Overwrites(patch, document map[string]any) bool {
	for name, taken := range document {
		if change, merges := patch[name].(map[string]any); merges {
			if parts, ok := taken.(map[string]any); !ok || !Overwrites(change, parts) {
				return false
			}
		}
	}
	return true
}

// Merge applies a merge patch without nulls to a decoded document, which then shares parts of the patch.
func Merge(document, patch map[string]any) {
	for name, change := range patch {
		parts, isObject := document[name].(map[string]any)
		if changes, merges := change.(map[string]any); merges && isObject && parts != nil {
			Merge(parts, changes)
		} else {
			document[name] = change
		}
	}
}

func detach(v reflect.Value, patch map[string]any) (map[string]any, bool) {
	if v.Kind() == reflect.Pointer {
		v = v.Elem()
	}
	for name := range patch {
		if strings.HasPrefix(name, "$") && !strings.Contains(name, "/") {
			return nil, false // a directive such as $patch, which concerns the fields that are not named
		}
	}
	document := make(map[string]any, len(patch))
	switch {
	case v.Kind() == reflect.Struct && !v.Addr().Type().Implements(reflect.TypeFor[json.Unmarshaler]()):
		fields := namedFields.of(v.Type(), nameFields)
		for name, change := range patch {
			if directive, list, ok := strings.Cut(name, "/"); ok && strings.HasPrefix(directive, "$") {
				name, change = list, nil
			}
			if field, ok := fields[name]; ok && document[name] == nil {
				if field.Tag.Get("patchStrategy") == "replace" {
					change = nil
				}
				detachField(v.FieldByIndex(field.Index), change, name, document)
			}
		}
	case v.Kind() == reflect.Map && v.Type().Key().Kind() == reflect.String:
		for name := range patch {
			if strings.HasPrefix(name, "$") {
				return nil, false
			}
		}
		for name := range patch {
			key := reflect.ValueOf(name).Convert(v.Type().Key())
			if value := v.MapIndex(key); value.IsValid() {
				document[name] = value.Interface()
				v.SetMapIndex(key, reflect.Value{})
			}
		}
	default:
		return nil, false
	}
	return document, true
}

// detachField takes the whole field unless change names parts of it.
func detachField(field reflect.Value, change any, name string, document map[string]any) {
	if field.Kind() != reflect.Struct && field.IsZero() {
		return
	}
	if inner, ok := change.(map[string]any); ok {
		if part, ok := detach(field, inner); ok {
			document[name] = part
			return
		}
	}
	taken := reflect.New(field.Type())
	taken.Elem().Set(field)
	document[name] = taken.Interface()
	field.SetZero()
}

var namedFields plans[map[string]reflect.StructField]

// nameFields finds the fields of a struct by their names in JSON.
func nameFields(t reflect.Type) map[string]reflect.StructField {
	fields := map[string]reflect.StructField{}
	for f := range t.Fields() {
		switch name, _, _ := strings.Cut(f.Tag.Get("json"), ","); {
		case name == "" && f.Anonymous:
			for name, inline := range nameFields(f.Type) {
				inline.Index = slices.Concat(f.Index, inline.Index)
				fields[name] = inline
			}
		case name != "-":
			fields[name] = f
		}
	}
	return fields
}
