package apiserver

import (
	"fmt"
	"reflect"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/internal/cluster/apiserver/catalog"
	"github.com/seatrial-dev/seatrial/internal/cluster/apiserver/store"
	"github.com/seatrial-dev/seatrial/internal/cluster/values"
)

// deliver overwrites a caller's object with a copy of a record's.
func (c *direct) deliver(r *request, record *store.Record, into client.Object) error {
	obj, err := c.server.present(r, record)
	if err != nil {
		return err
	}
	switch into := into.(type) {
	case *metav1.PartialObjectMetadata:
		cachedMetadata(r, record, obj).DeepCopyInto(into)
		into.SetGroupVersionKind(r.body.Kind)
		return nil
	case runtime.Unstructured:
		fields, err := fieldsOf(r, record, obj)
		into.SetUnstructuredContent(fields)
		return err
	}
	if !r.body.Holds(into) || !values.CopyInto(into, obj) {
		if err := c.decode(r, record, into); err != nil {
			return err
		}
	}
	// Clients drop the kind of what they decode, but not of the items of a custom list.
	if r.verb != "list" || r.body.Typed() {
		into.GetObjectKind().SetGroupVersionKind(schema.GroupVersionKind{})
	}
	return nil
}

// decode fills the caller's own type from JSON, as a real client would. A read
// leaves a copy with the record, since tests tend to ask again.
func (c *direct) decode(r *request, record *store.Record, into client.Object) error {
	cacheable := record.Resource == r.body
	if known := record.Decoded.Load(); cacheable && known != nil &&
		reflect.TypeOf(*known) == reflect.TypeOf(into) && values.CopyInto(into, *known) {
		return nil
	}
	data, err := (&encoder{server: c.server, request: r, media: mediaJSON}).item(record)
	if err != nil {
		return err
	}
	target := reflect.ValueOf(into).Elem()
	target.SetZero()
	if err := unmarshal(data, into); err != nil || !cacheable || r.options != nil {
		return err
	}
	if kept := reflect.New(target.Type()).Interface().(client.Object); values.CopyInto(kept, into) {
		record.Decoded.Store(&kept)
	}
	return nil
}

// cachedMetadata returns the metadata of obj, a record's object. The result is shared.
// A get leaves it with the record if it had to be decoded, since a step that waits asks again.
func cachedMetadata(r *request, record *store.Record, obj client.Object) *metav1.PartialObjectMetadata {
	if record.Resource != r.body || r.body.Typed() || r.verb != "get" {
		return metadataOf(obj)
	}
	if record.Metadata.Load() == nil {
		record.Metadata.Store(metadataOf(obj))
	}
	return record.Metadata.Load()
}

// fieldsOf returns a copy of obj, a record's object, as unstructured content.
// A get leaves the conversion with the record, since tests tend to ask again.
func fieldsOf(r *request, record *store.Record, obj client.Object) (map[string]any, error) {
	if u, ok := obj.(*unstructured.Unstructured); ok {
		return runtime.DeepCopyJSON(u.Object), nil
	}
	cacheable := record.Resource == r.body
	if known := record.Fields.Load(); cacheable && known != nil {
		return runtime.DeepCopyJSON(*known), nil
	}
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(catalog.AsJSON(obj))
	if err == nil && cacheable && r.verb == "get" {
		record.Fields.Store(new(runtime.DeepCopyJSON(fields)))
	}
	return fields, err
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
		obj, ok := item.Interface().(client.Object)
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
func (c *direct) newItem(r *request, list client.ObjectList) (client.Object, error) {
	switch list.(type) {
	case runtime.Unstructured:
		return &unstructured.Unstructured{}, nil
	case *metav1.PartialObjectMetadataList:
		return &metav1.PartialObjectMetadata{}, nil
	}
	created, err := c.scheme.New(r.body.Kind)
	obj, ok := created.(client.Object)
	if err == nil && !ok {
		err = fmt.Errorf("%T has no metadata", created)
	}
	return obj, err
}
