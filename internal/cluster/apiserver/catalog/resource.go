package catalog

import (
	"maps"
	"reflect"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/internal/cluster/kinds"
)

// A Resource is one version of one kind of object.
type Resource struct {
	Kind                       schema.GroupVersionKind
	Plural, Singular, ListKind string
	ShortNames, Categories     []string
	Verbs, Subresources        []string
	Namespaced                 bool
	Rules                      kinds.Rules
	// Storage names the table that holds the objects, which all versions share.
	Storage schema.GroupResource
	// Stored is the version in which objects are written, often the resource itself.
	Stored *Resource
	// Definition is nil for a built-in resource.
	Definition *Definition
	// Deprecation is the warning that every request for this version gets, if any.
	Deprecation string

	goType   reflect.Type // nil when objects are unstructured
	schema   func() *compiled
	managers sync.Map // subresource to *managedfields.FieldManager
}

// GroupResource names the resource in errors.
func (r *Resource) GroupResource() schema.GroupResource {
	return schema.GroupResource{Group: r.Kind.Group, Resource: r.Plural}
}

// GroupVersionResource names the resource in paths.
func (r *Resource) GroupVersionResource() schema.GroupVersionResource {
	return r.Kind.GroupVersion().WithResource(r.Plural)
}

// Has reports whether the resource has a subresource.
func (r *Resource) Has(subresource string) bool { return slices.Contains(r.Subresources, subresource) }

// Typed reports whether objects are Go structs, and so also speak protobuf.
func (r *Resource) Typed() bool { return r.goType != nil }

// PatchTypes returns the media types of the patches that the resource takes.
func (r *Resource) PatchTypes() []string {
	if r.Typed() {
		return []string{
			string(types.JSONPatchType), string(types.MergePatchType),
			string(types.StrategicMergePatchType), string(types.ApplyPatchType),
		}
	}
	return []string{string(types.JSONPatchType), string(types.MergePatchType), string(types.ApplyPatchType)}
}

// Holds reports whether obj has the resource's own Go struct type.
func (r *Resource) Holds(obj client.Object) bool { return reflect.TypeOf(obj).Elem() == r.goType }

// New returns an object that is empty but for its kind.
func (r *Resource) New() client.Object {
	var obj client.Object = &unstructured.Unstructured{}
	if r.goType != nil {
		obj = reflect.New(r.goType).Interface().(client.Object)
	}
	obj.GetObjectKind().SetGroupVersionKind(r.Kind)
	return obj
}

// Default fills in the fields that have defaults.
func (r *Resource) Default(obj client.Object) {
	if r.Rules.Default != nil {
		r.Rules.Default(obj)
	}
}

// ShallowCopy returns a copy of obj on which top-level fields and the fields of
// metadata can be replaced without touching obj. Everything deeper is shared.
func ShallowCopy(obj client.Object) client.Object {
	if u, ok := obj.(*unstructured.Unstructured); ok {
		content := maps.Clone(u.Object)
		if metadata, ok := content["metadata"].(map[string]any); ok {
			content["metadata"] = maps.Clone(metadata)
		}
		return &unstructured.Unstructured{Object: content}
	}
	from := reflect.ValueOf(obj).Elem()
	to := reflect.New(from.Type())
	to.Elem().Set(from)
	return to.Interface().(client.Object)
}
