package openapi

import (
	"reflect"
	"slices"
	"strings"

	openapiv2 "k8s.io/apiextensions-apiserver/pkg/controller/openapi/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/kube-openapi/pkg/util"
	"k8s.io/kube-openapi/pkg/validation/spec"
	smd "sigs.k8s.io/structured-merge-diff/v6/schema"

	"github.com/seatrial-dev/seatrial/internal/cluster/apiserver/catalog"
	"github.com/seatrial-dev/seatrial/internal/kube/versions/serverside"
)

// A library collects the named schemas of one document.
type library struct {
	v2      bool
	schemas map[string]*spec.Schema
}

func (l *library) ref(name string) spec.Schema {
	if l.v2 {
		return *spec.RefSchema("#/definitions/" + name)
	}
	return *spec.RefSchema("#/components/schemas/" + name)
}

// add defines a resource's kind, and returns a reference to it.
func (l *library) add(r *catalog.Resource) spec.Schema {
	var name string
	if r.Typed() {
		name = l.define(reflect.TypeOf(r.New()).Elem())
	} else {
		name = util.ToRESTFriendlyName(r.Kind.Group + "/" + r.Kind.Version + "." + r.Kind.Kind)
		l.schemas[name] = l.custom(r)
	}
	l.schemas[name].AddExtension("x-kubernetes-group-version-kind", []any{kindOf(r)})
	return l.ref(name)
}

func kindOf(r *catalog.Resource) map[string]any {
	return map[string]any{"group": r.Kind.Group, "version": r.Kind.Version, "kind": r.Kind.Kind}
}

func (l *library) custom(r *catalog.Resource) *spec.Schema {
	structural := r.Structural()
	if structural == nil || l.v2 && structural.XPreserveUnknownFields {
		return &spec.Schema{SchemaProps: spec.SchemaProps{Type: []string{"object"}}}
	}
	if l.v2 {
		structural = openapiv2.ToStructuralOpenAPIV2(structural)
	}
	s := structural.ToKubeOpenAPI()
	l.addFields(s, reflect.TypeFor[metav1.PartialObjectMetadata](), nil)
	return s
}

// define adds the schema of a struct, and returns its name.
func (l *library) define(t reflect.Type) string {
	value := reflect.New(t).Interface()
	name := serverside.ModelName(value)
	if l.schemas[name] != nil {
		return name
	}
	s := &spec.Schema{SchemaProps: spec.SchemaProps{Type: []string{"object"}, Description: docs(t)[""]}}
	l.schemas[name] = s
	if scalar, ok := value.(interface {
		OpenAPISchemaType() []string
		OpenAPISchemaFormat() string
	}); ok {
		s.Type, s.Format = scalar.OpenAPISchemaType(), scalar.OpenAPISchemaFormat()
		if either, ok := value.(interface{ OpenAPIV3OneOfTypes() []string }); ok && !l.v2 {
			s.Type = nil
			for _, kind := range either.OpenAPIV3OneOfTypes() {
				s.OneOf = append(s.OneOf, spec.Schema{SchemaProps: spec.SchemaProps{Type: []string{kind}}})
			}
		}
		return name
	}
	merging, _ := catalog.MergeSchema().FindNamedType(name)
	if merging.Map != nil && merging.Map.ElementRelationship == smd.Atomic {
		s.AddExtension("x-kubernetes-map-type", "atomic")
	}
	l.addFields(s, t, merging.Map)
	return name
}

func docs(t reflect.Type) map[string]string {
	if documented, ok := reflect.Zero(t).Interface().(interface{ SwaggerDoc() map[string]string }); ok {
		return documented.SwaggerDoc()
	}
	return nil
}

func (l *library) addFields(s *spec.Schema, t reflect.Type, merging *smd.Map) {
	descriptions := docs(t)
	for f := range t.Fields() {
		tag := strings.Split(f.Tag.Get("json"), ",")
		name := tag[0]
		if f.Anonymous && name == "" {
			l.addFields(s, f.Type, merging)
		}
		if name == "" || name == "-" {
			continue
		}
		property := l.of(f.Type)
		if property.Ref.String() != "" && !l.v2 { // in version 3 a reference can have no siblings
			property = spec.Schema{SchemaProps: spec.SchemaProps{AllOf: []spec.Schema{property}}}
		}
		property.Description = descriptions[name]
		for key, extension := range map[string]string{
			"patchStrategy": "x-kubernetes-patch-strategy", "patchMergeKey": "x-kubernetes-patch-merge-key",
		} {
			if value := f.Tag.Get(key); value != "" {
				property.AddExtension(extension, value)
			}
		}
		if merging != nil {
			field, _ := merging.FindField(name)
			l.addMergeRules(&property, field)
		}
		if !slices.Contains(tag, "omitempty") && !slices.Contains(tag, "omitzero") &&
			strings.Contains(descriptions[name], "Required") {
			s.Required = append(s.Required, name)
		}
		s.SetProperty(name, property)
	}
}

func (l *library) addMergeRules(property *spec.Schema, field smd.StructField) {
	if !l.v2 {
		switch field.Default.(type) {
		case string, int, bool: // list keys rely on these
			property.Default = field.Default
		}
	}
	switch list, m := field.Type.Inlined.List, field.Type.Inlined.Map; {
	case m != nil && m.ElementRelationship == smd.Atomic:
		property.AddExtension("x-kubernetes-map-type", "atomic")
	case list == nil:
	case list.ElementRelationship == smd.Atomic:
		property.AddExtension("x-kubernetes-list-type", "atomic")
	case len(list.Keys) == 0:
		property.AddExtension("x-kubernetes-list-type", "set")
	default:
		property.AddExtension("x-kubernetes-list-type", "map")
		property.AddExtension("x-kubernetes-list-map-keys", list.Keys)
	}
}

func (l *library) of(t reflect.Type) spec.Schema {
	switch t.Kind() {
	case reflect.Pointer:
		return l.of(t.Elem())
	case reflect.Struct:
		return l.ref(l.define(t))
	case reflect.Map:
		values := l.of(t.Elem())
		return *spec.MapProperty(&values)
	case reflect.Slice:
		if t.Elem().Kind() == reflect.Uint8 {
			return *spec.StrFmtProperty("byte")
		}
		items := l.of(t.Elem())
		return *spec.ArrayProperty(&items)
	case reflect.Bool:
		return *spec.BoolProperty()
	case reflect.Int32:
		return *spec.Int32Property()
	case reflect.Int64:
		return *spec.Int64Property()
	case reflect.Float64:
		return *spec.Float64Property()
	default:
		return *spec.StringProperty()
	}
}
