package apiserver

import (
	"math"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/internal/cluster/apiserver/catalog"
	"github.com/seatrial-dev/seatrial/internal/cluster/values"
)

// sourceOf returns copies of a caller's object as they would arrive over HTTP.
func (r *request) sourceOf(obj client.Object) source {
	return func() (client.Object, error) {
		copied, err := r.receive(obj)
		return copied, r.undecodable(err)
	}
}

func (r *request) receive(obj client.Object) (client.Object, error) {
	if !r.body.Typed() {
		return r.receiveCustom(obj)
	}
	if r.body.Holds(obj) {
		copied := values.Stored(obj)
		if catalog.Size(copied) > maxBodySize {
			return nil, errBodyTooLarge
		}
		r.canonical = true
		return copied, r.accept(copied, nil)
	}
	data, err := jsonOf(obj)
	if err != nil {
		return nil, err
	}
	if len(data) > maxBodySize {
		return nil, errBodyTooLarge
	}
	return r.decodeJSON(data)
}

func (r *request) receiveCustom(obj client.Object) (client.Object, error) {
	u, untyped := obj.(runtime.Unstructured)
	var fields map[string]any
	if untyped {
		fields = u.UnstructuredContent()
	} else {
		var err error
		if fields, err = runtime.DefaultUnstructuredConverter.ToUnstructured(obj); err != nil {
			return nil, err
		}
	}
	var size int
	plain, err := plainJSON(fields, 1, &size)
	if err != nil {
		return nil, err
	}
	if size > maxBodySize {
		return nil, errBodyTooLarge
	}
	copied := &unstructured.Unstructured{}
	if copied.Object, _ = plain.(map[string]any); !untyped {
		copied.SetGroupVersionKind(r.body.Kind)
	}
	return copied, r.accept(copied, nil)
}

// plainJSON returns a deep copy of value as it would be after a trip through
// JSON, and adds to size roughly the length of that JSON.
func plainJSON(value any, depth int, size *int) (_ any, err error) {
	if *size += 3; *size > maxBodySize {
		return nil, errBodyTooLarge
	}
	if depth > maxDepth+1 {
		return nil, errTooDeep // which also ends a value that contains itself
	}
	switch v := value.(type) {
	case nil, bool, int64:
		return value, nil
	case string:
		if *size += len(v); utf8.ValidString(v) {
			return value, nil
		}
	case float64:
		if v != math.Trunc(v) && !math.IsNaN(v) {
			return value, nil
		}
	case map[string]any:
		if v == nil {
			return nil, nil
		}
		copied := make(map[string]any, len(v))
		for key, item := range v {
			*size += len(key) + 3
			if copied[key], err = plainJSON(item, depth+1, size); err != nil {
				return nil, err
			}
		}
		return copied, nil
	case []any:
		if v == nil {
			return nil, nil
		}
		copied := make([]any, len(v))
		for i, item := range v {
			if copied[i], err = plainJSON(item, depth+1, size); err != nil {
				return nil, err
			}
		}
		return copied, nil
	}
	data, err := jsonOf(value)
	if err != nil {
		return nil, err
	}
	*size += len(data)
	var plain any
	return plain, unmarshal(data, &plain)
}
