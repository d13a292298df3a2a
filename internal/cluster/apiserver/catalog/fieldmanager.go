package catalog

import (
	"errors"
	"maps"
	"sync"

	extensionconfigurations "k8s.io/apiextensions-apiserver/pkg/client/applyconfiguration"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/managedfields"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/applyconfigurations"
	"k8s.io/kube-openapi/pkg/validation/spec"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	smd "sigs.k8s.io/structured-merge-diff/v6/schema"
)

// FieldManager returns the manager that tracks writes to the resource or to one of its subresources.
func (r *Resource) FieldManager(subresource string) *managedfields.FieldManager {
	if m, ok := r.managers.Load(subresource); ok {
		return m.(*managedfields.FieldManager)
	}
	ignored := map[fieldpath.APIVersion]fieldpath.Filter{}
	for _, v := range r.siblings() {
		if set := v.resetFields(subresource); set != nil {
			ignored[fieldpath.APIVersion(v.Kind.GroupVersion().String())] = fieldpath.NewExcludeSetFilter(set)
		}
	}
	m, err := managedfields.NewDefaultFieldManager(r.typeConverter(), objects{r},
		objects{r}, objects{r}, r.Kind, r.Kind.GroupVersion(), subresource, ignored)
	utilruntime.Must(err)
	r.managers.Store(subresource, m)
	return m
}

// HasManagedFields reports whether obj sets managedFields, even to an empty list, without decoding them.
func HasManagedFields(obj client.Object) bool {
	if u, ok := obj.(*unstructured.Unstructured); ok {
		entries, _, _ := unstructured.NestedFieldNoCopy(u.Object, "metadata", "managedFields")
		return entries != nil
	}
	return obj.GetManagedFields() != nil
}

// siblings returns every version of the resource, itself included.
func (r *Resource) siblings() []*Resource {
	var all []*Resource
	if r.Definition != nil {
		for _, v := range r.Definition.Object.Spec.Versions {
			all = append(all, r.Definition.Versions[v.Name])
		}
		return all
	}
	for _, other := range Builtin().builtin.all {
		if other != r && other.Storage == r.Storage {
			all = append(all, other)
		}
	}
	return append(all, r)
}

// resetFields returns the fields that a write cannot change, and so does not come to own.
func (r *Resource) resetFields(subresource string) *fieldpath.Set {
	path := fieldpath.MakePathOrDie
	switch {
	case !r.Has("status"):
		return nil
	case subresource != "status" && subresource != "approval":
		return fieldpath.NewSet(path("status"))
	case r.Definition != nil:
	case r.Kind.Kind == "Deployment":
		return fieldpath.NewSet(path("spec"), path("metadata", "labels"))
	case r.Kind.Kind == "Pod":
		return fieldpath.NewSet(path("spec"), path("metadata", "deletionTimestamp"), path("metadata", "ownerReferences"))
	}
	return fieldpath.NewSet(path("spec"))
}

var builtinTypes = sync.OnceValue(func() managedfields.TypeConverter {
	return applyconfigurations.NewTypeConverter(Scheme())
})

// MergeSchema returns how the fields of the built-in types merge under server-side apply.
var MergeSchema = sync.OnceValue(func() *smd.Schema {
	value, err := builtinTypes().
		ObjectToTyped(Builtin().ByKind(schema.GroupVersionKind{Version: "v1", Kind: "Pod"}).New())
	utilruntime.Must(err)
	return value.Schema()
})

func (r *Resource) typeConverter() managedfields.TypeConverter {
	switch {
	case !r.Typed() || r.Kind.Kind == "Scale": // which client-go has no schema for
	case r.Kind.Kind == "CustomResourceDefinition":
		return extensionconfigurations.NewTypeConverter(Scheme())
	default:
		return builtinTypes()
	}
	models := map[string]*spec.Schema{}
	for _, v := range r.siblings() {
		model := open()
		if s := v.Structural(); s != nil {
			model = *s.ToKubeOpenAPI()
		}
		addMetadata(&model, true)
		models[v.Kind.String()] = &model
	}
	converter, err := newNamedTypes(models)
	utilruntime.Must(err)
	return converter
}

// open returns the schema of an object that may hold anything.
func open() spec.Schema {
	s := spec.Schema{SchemaProps: spec.SchemaProps{Type: []string{"object"}}}
	s.AddExtension("x-kubernetes-preserve-unknown-fields", true)
	return s
}

// addMetadata gives the root of a schema, and each resource embedded in it, the fields that every object has.
func addMetadata(s *spec.Schema, root bool) {
	for name, property := range maps.Clone(s.Properties) {
		addMetadata(&property, false)
		s.Properties[name] = property
	}
	if s.Items != nil && s.Items.Schema != nil {
		addMetadata(s.Items.Schema, false)
	}
	if s.AdditionalProperties != nil && s.AdditionalProperties.Schema != nil {
		addMetadata(s.AdditionalProperties.Schema, false)
	}
	if embedded, _ := s.Extensions.GetBool("x-kubernetes-embedded-resource"); root || embedded {
		s.SetProperty("apiVersion", *spec.StringProperty()).SetProperty("kind", *spec.StringProperty()).
			SetProperty("metadata", metadataSchema())
	}
}

// metadataSchema says how the fields of ObjectMeta merge.
func metadataSchema() spec.Schema {
	atomic := open()
	atomic.AddExtension("x-kubernetes-map-type", "atomic")
	atomic.SetProperty("uid", *spec.StringProperty())
	owners, finalizers := spec.ArrayProperty(&atomic), spec.ArrayProperty(spec.StringProperty())
	owners.AddExtension("x-kubernetes-list-type", "map")
	owners.AddExtension("x-kubernetes-list-map-keys", []any{"uid"})
	finalizers.AddExtension("x-kubernetes-list-type", "set")
	s := spec.Schema{SchemaProps: spec.SchemaProps{Type: []string{"object"}, Properties: map[string]spec.Schema{
		"labels": *spec.MapProperty(spec.StringProperty()), "annotations": *spec.MapProperty(spec.StringProperty()),
		"ownerReferences": *owners, "finalizers": *finalizers, "managedFields": *spec.ArrayProperty(&atomic),
		"generation": *spec.Int64Property(), "deletionGracePeriodSeconds": *spec.Int64Property(),
	}}}
	for _, name := range []string{
		"name", "generateName", "namespace", "selfLink", "uid",
		"resourceVersion", "creationTimestamp", "deletionTimestamp",
	} {
		s.SetProperty(name, *spec.StringProperty())
	}
	return s
}

// objects makes, defaults and converts the objects of one resource for its field manager.
type objects struct{ resource *Resource }

func (o objects) New(schema.GroupVersionKind) (runtime.Object, error) { return o.resource.New(), nil }

func (o objects) Default(obj runtime.Object) {
	if o.resource.Typed() {
		o.resource.Default(obj.(client.Object))
	}
}

// ConvertToVersion lets the fields owned through one version be compared with a write through another.
func (o objects) ConvertToVersion(in runtime.Object, target runtime.GroupVersioner) (runtime.Object, error) {
	from := in.GetObjectKind().GroupVersionKind()
	version, _ := target.(schema.GroupVersion)
	to := o.resource
	if version != to.Kind.GroupVersion() {
		to = nil
		for _, sibling := range o.resource.siblings() {
			if sibling.Kind.GroupVersion() == version {
				to = sibling
			}
		}
		if to == nil {
			return nil, runtime.NewNotRegisteredErrForKind("catalog", version.WithKind(from.Kind))
		}
	}
	obj := in.(client.Object)
	if HasManagedFields(obj) {
		// The manager has read them by now, and would spend most of its time comparing them as fields.
		obj = ShallowCopy(obj)
		obj.SetManagedFields(nil)
	}
	if u, ok := obj.(*unstructured.Unstructured); ok && to.Typed() {
		typed, err := Scheme().New(from)
		if err != nil {
			return nil, err
		}
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(u.Object, typed); err != nil {
			return nil, err
		}
		obj = typed.(client.Object)
	}
	if from == to.Kind {
		return AsJSON(obj), nil
	}
	return to.Convert(obj)
}

func (objects) Convert(_, _, _ any) error { return errors.ErrUnsupported }

func (objects) ConvertFieldLabel(schema.GroupVersionKind, string, string) (string, string, error) {
	return "", "", errors.ErrUnsupported
}
