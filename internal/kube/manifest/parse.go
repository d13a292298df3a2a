package manifest

import (
	"errors"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"
)

// Parse returns the objects in the content of one file, with lists flattened.
// The name is used in errors only.
func Parse(name string, data []byte) ([]*unstructured.Unstructured, error) {
	var objects []*unstructured.Unstructured
	err := Documents(name, data, func(doc any) error {
		found, err := Objects(doc)
		objects = append(objects, found...)
		return err
	})
	if err != nil {
		return nil, err
	}
	return objects, nil
}

// Into fills a typed object. A field that the type lacks is an error, so that
// a misspelt one is not dropped in silence.
func Into(from *unstructured.Unstructured, to runtime.Object) error {
	// The converter's own errors do not say which field has the wrong type.
	data, err := utiljson.Marshal(from.Object)
	if err == nil {
		err = utiljson.Unmarshal(data, to)
	}
	if err == nil {
		err = runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(from.Object, to, true)
	}
	if err != nil {
		return fmt.Errorf("%s %q: %w", from.GetKind(), from.GetName(), err)
	}
	return nil
}

// eachObject visits the object that doc is, or the items of the list that it is.
func eachObject(doc any, visit func(*unstructured.Unstructured) error) error {
	fields, ok := doc.(map[string]any)
	if !ok {
		return errors.New("not an object with apiVersion and kind")
	}
	obj := &unstructured.Unstructured{Object: fields}
	version, err := schema.ParseGroupVersion(obj.GetAPIVersion())
	switch {
	case obj.GetKind() == "":
		return errors.New("kind is missing")
	case err != nil:
		return fmt.Errorf("apiVersion: %w", err)
	case version.Version == "":
		return errors.New("apiVersion is missing")
	case version.Group == "kustomize.config.k8s.io":
		return nil
	}
	if _, hasItems := fields["items"]; hasItems && strings.HasSuffix(obj.GetKind(), "List") && obj.GetName() == "" {
		return eachItem(obj, visit)
	}
	// Unstructured's getters hide a wrong type: one unquoted label would drop them all.
	metadata, err := utiljson.Marshal(fields["metadata"])
	if err == nil {
		err = utiljson.Unmarshal(metadata, new(metav1.ObjectMeta))
	}
	if err != nil {
		return fmt.Errorf("metadata: %w", err)
	}
	return visit(obj)
}

func eachItem(list *unstructured.Unstructured, visit func(*unstructured.Unstructured) error) error {
	items, ok := list.Object["items"].([]any)
	if !ok && list.Object["items"] != nil {
		return errors.New("items is not a list")
	}
	for i, item := range items {
		// The API server leaves the type out of the items of a typed list.
		if fields, ok := item.(map[string]any); ok && fields["kind"] == nil && fields["apiVersion"] == nil {
			fields["apiVersion"] = list.GetAPIVersion()
			fields["kind"] = strings.TrimSuffix(list.GetKind(), "List")
		}
		if err := eachObject(item, visit); err != nil {
			return fmt.Errorf("items[%d]: %w", i, err)
		}
	}
	return nil
}

// Objects returns the object that one of [Documents] is, or the items of the list that it is.
func Objects(doc any) (objects []*unstructured.Unstructured, err error) {
	err = eachObject(doc, func(obj *unstructured.Unstructured) error {
		objects = append(objects, obj)
		return nil
	})
	return objects, err
}
