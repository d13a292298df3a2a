package catalog

import (
	"maps"
	"slices"
	"time"

	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/objectmeta"
)

// coerceMetadata makes the metadata of an unstructured object what an ObjectMeta
// would hold, and returns the paths of the fields that it does not have.
func coerceMetadata(obj map[string]any) (unknown []string, err error) {
	metadata, ok := obj["metadata"].(map[string]any)
	doubtful := obj
	if ok {
		fields := map[string]any{}
		for name, value := range metadata {
			if !plainMetadata(name, value) {
				fields[name] = value
				delete(metadata, name)
			}
		}
		if len(fields) == 0 {
			return nil, nil
		}
		doubtful = map[string]any{"metadata": fields}
	}
	coerced, found, unknown, err := objectmeta.GetObjectMetaWithOptions(doubtful,
		objectmeta.ObjectMetaOptions{ReturnUnknownFieldPaths: true})
	if err == nil && found {
		err = objectmeta.SetObjectMeta(doubtful, coerced)
	}
	if err == nil && ok {
		maps.Copy(metadata, doubtful["metadata"].(map[string]any))
	}
	return unknown, err
}

// plainMetadata reports whether a field is sure to come back from an ObjectMeta as it is.
func plainMetadata(name string, value any) bool {
	switch name {
	case "name", "namespace", "generateName", "uid", "resourceVersion":
		return isText(value)
	case "creationTimestamp", "deletionTimestamp":
		return isTime(value)
	case "generation":
		n, _ := value.(int64)
		return n != 0
	case "labels", "annotations":
		return allFields(value, func(_ string, item any) bool { return is[string](item) })
	case "finalizers":
		return allItems(value, is[string])
	case "ownerReferences":
		return allItems(value, plainOwner)
	case "managedFields":
		return allItems(value, func(entry any) bool { return allFields(entry, plainInManagedFields) })
	}
	return false
}

func plainOwner(owner any) bool {
	required := 0
	return allFields(owner, func(name string, value any) bool {
		switch name {
		case "apiVersion", "kind", "name", "uid":
			required++
			return is[string](value)
		case "controller", "blockOwnerDeletion":
			return is[bool](value)
		}
		return false
	}) && required == 4
}

func plainInManagedFields(name string, value any) bool {
	switch name {
	case "manager", "operation", "apiVersion", "fieldsType", "subresource":
		return isText(value)
	case "time":
		return isTime(value)
	case "fieldsV1":
		return isFieldSet("", value)
	}
	return false
}

// isFieldSet reports whether a value is made of nothing but objects.
func isFieldSet(_ string, value any) bool {
	fields, _ := value.(map[string]any)
	return fields != nil && (len(fields) == 0 || allFields(value, isFieldSet))
}

func is[T string | bool](value any) bool {
	_, ok := value.(T)
	return ok
}

func isText(value any) bool { return is[string](value) && value != "" }

func isTime(value any) bool {
	text, _ := value.(string)
	parsed, err := time.Parse(time.RFC3339, text)
	return err == nil && !parsed.IsZero() && parsed.UTC().Format(time.RFC3339) == text
}

// allFields reports whether a value is an object with some fields, all of which pass. allItems is the same for a list.
func allFields(value any, passes func(name string, value any) bool) bool {
	fields, _ := value.(map[string]any)
	for name, field := range fields {
		if !passes(name, field) {
			return false
		}
	}
	return len(fields) > 0
}

func allItems(value any, passes func(any) bool) bool {
	items, _ := value.([]any)
	return len(items) > 0 && !slices.ContainsFunc(items, func(item any) bool { return !passes(item) })
}
