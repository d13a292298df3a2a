package apiserver

import (
	"fmt"
	"math"
	"reflect"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/internal/apiserver/catalog"
	"github.com/seatrial-dev/seatrial/internal/apiserver/store"
)

// sourceOf returns copies of a caller's object as they would arrive over HTTP.
func (r *request) sourceOf(obj client.Object) source {
	return func() (client.Object, error) {
		copied, err := r.receive(obj)
		return copied, r.undecodable(err)
	}
}

func (r *request) receive(obj client.Object) (copied client.Object, err error) {
	if !r.body.Typed() {
		return r.receiveCustom(obj)
	}
	if r.body.Holds(obj) {
		err = catalog.Marshalled(obj, func(data []byte) (err error) {
			if len(data) > maxBodySize {
				return errBodyTooLarge
			}
			copied, err = r.decodeProtobuf(r.body.Kind, data)
			return err
		})
		return copied, err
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
	plain, err := plainJSON(fields, &size)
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
func plainJSON(value any, size *int) (_ any, err error) {
	if *size += 3; *size > maxBodySize {
		return nil, errBodyTooLarge // which also ends a value that contains itself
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
			if copied[key], err = plainJSON(item, size); err != nil {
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
			if copied[i], err = plainJSON(item, size); err != nil {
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

// deliver overwrites a caller's object with a copy of a record's.
func (c *direct) deliver(r *request, record *store.Record, into runtime.Object) error {
	obj, err := c.server.present(r, record)
	if err != nil {
		return err
	}
	u, untyped := obj.(*unstructured.Unstructured)
	switch into := into.(type) {
	case *metav1.PartialObjectMetadata:
		metadataOf(obj).DeepCopyInto(into)
		into.SetGroupVersionKind(r.body.Kind)
		return nil
	case runtime.Unstructured:
		if untyped {
			into.SetUnstructuredContent(runtime.DeepCopyJSON(u.Object))
			return nil
		}
		fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(catalog.AsJSON(obj))
		into.SetUnstructuredContent(fields)
		return err
	}
	target := reflect.ValueOf(into).Elem()
	if source := reflect.ValueOf(obj).Elem(); source.Type() == target.Type() {
		target.Set(reflect.ValueOf(obj.DeepCopyObject()).Elem())
	} else {
		data, err := (&encoder{server: c.server, request: r, media: mediaJSON}).item(record)
		if err != nil {
			return err
		}
		target.SetZero()
		if err := unmarshal(data, into); err != nil {
			return err
		}
	}
	// Clients drop the kind of what they decode, but not of the items of a custom list.
	if r.verb != "list" || !untyped {
		into.GetObjectKind().SetGroupVersionKind(schema.GroupVersionKind{})
	}
	return nil
}

func (c *direct) deliverList(r *request, p *page, list client.ObjectList) error {
	pointer, err := meta.GetItemsPtr(list)
	if err != nil {
		return err
	}
	kind := list.GetObjectKind().GroupVersionKind()
	reflect.ValueOf(list).Elem().SetZero()
	field := reflect.ValueOf(pointer).Elem()
	items := reflect.MakeSlice(field.Type(), len(p.records), len(p.records))
	for i, record := range p.records {
		item := items.Index(i)
		if item.Kind() == reflect.Pointer {
			item.Set(reflect.New(item.Type().Elem()))
		} else {
			item = item.Addr()
		}
		obj, ok := item.Interface().(runtime.Object)
		if !ok {
			return fmt.Errorf("the items of %T are not objects", list)
		}
		if err := c.deliver(r, record, obj); err != nil {
			return err
		}
	}
	if _, partial := list.(*metav1.PartialObjectMetadataList); !partial || items.Len() > 0 {
		field.Set(items)
	}
	switch list.(type) {
	case runtime.Unstructured:
		list.GetObjectKind().SetGroupVersionKind(r.body.Kind.GroupVersion().WithKind(r.body.ListKind))
	case *metav1.PartialObjectMetadataList:
		list.GetObjectKind().SetGroupVersionKind(kind)
	}
	list.SetResourceVersion(p.ResourceVersion)
	list.SetContinue(p.Continue)
	list.SetRemainingItemCount(p.RemainingItemCount)
	return nil
}

// newItem returns an empty object of the type that list holds.
func (c *direct) newItem(r *request, list client.ObjectList) (runtime.Object, error) {
	switch list.(type) {
	case runtime.Unstructured:
		return &unstructured.Unstructured{}, nil
	case *metav1.PartialObjectMetadataList:
		return &metav1.PartialObjectMetadata{}, nil
	}
	return c.scheme.New(r.body.Kind)
}
