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
	switch value := value.(type) {
	case string:
		if name == "creationTimestamp" {
			parsed, err := time.Parse(time.RFC3339, value)
			return err == nil && !parsed.IsZero() && parsed.UTC().Format(time.RFC3339) == value
		}
		return value != "" &&
			slices.Contains([]string{"name", "namespace", "generateName", "uid", "resourceVersion"}, name)
	case int64:
		return value != 0 && name == "generation"
	case map[string]any:
		for _, item := range value {
			if _, ok := item.(string); !ok {
				return false
			}
		}
		return len(value) > 0 && (name == "labels" || name == "annotations")
	}
	return false
}
