package edits

import (
	"reflect"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// A Schema describes a value.
type Schema = apiextensionsv1.JSONSchemaProps

// encodedOtherwise holds the Go types whose JSON is not that of their fields.
var encodedOtherwise = map[reflect.Type]Schema{
	reflect.TypeFor[resource.Quantity]():  {XIntOrString: true, Format: "quantity"},
	reflect.TypeFor[intstr.IntOrString](): {XIntOrString: true},
	reflect.TypeFor[metav1.Time]():        {Type: "string", Format: "date-time"},
	reflect.TypeFor[metav1.MicroTime]():   {},
	reflect.TypeFor[metav1.Duration]():    {Type: "string", Format: "duration"},
	reflect.TypeFor[[]byte]():             {Type: "string", Format: "byte"},
	reflect.TypeFor[metav1.ObjectMeta](): {
		Type: "object", Properties: map[string]Schema{"labels": textMap, "annotations": textMap},
	},
}

var textMap = Schema{
	Type: "object", AdditionalProperties: &apiextensionsv1.JSONSchemaPropsOrBool{Schema: &Schema{Type: "string"}},
}

// SchemaOf describes a Go type. A field that JSON never omits counts as required.
func SchemaOf(t reflect.Type) *Schema { return schemaOf(t, map[reflect.Type]*Schema{}) }

func schemaOf(t reflect.Type, known map[reflect.Type]*Schema) *Schema {
	if s, ok := encodedOtherwise[t]; ok {
		return &s
	}
	if known[t] != nil {
		return known[t]
	}
	known[t] = &Schema{} // where a type holds itself, the inner one stays undescribed
	s := &Schema{}
	switch t.Kind() {
	case reflect.Pointer:
		s = schemaOf(t.Elem(), known)
	case reflect.String:
		s.Type = "string"
	case reflect.Bool:
		s.Type = "boolean"
	case reflect.Int, reflect.Int32, reflect.Int64:
		s.Type = "integer"
	case reflect.Slice:
		s.Type, s.Items = "array", &apiextensionsv1.JSONSchemaPropsOrArray{Schema: schemaOf(t.Elem(), known)}
	case reflect.Map:
		s.Type, s.AdditionalProperties = "object",
			&apiextensionsv1.JSONSchemaPropsOrBool{Schema: schemaOf(t.Elem(), known)}
	case reflect.Struct:
		s.Type, s.Properties = "object", map[string]Schema{}
		for field := range t.Fields() {
			name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
			if field.Anonymous && name == "" {
				for name, inner := range schemaOf(field.Type, known).Properties {
					s.Properties[name] = inner
				}
			} else if name != "" && name != "-" {
				if s.Properties[name] = *schemaOf(field.Type, known); !strings.Contains(options, "omit") {
					s.Required = append(s.Required, name)
				}
			}
		}
	}
	known[t] = s
	return s
}

// guess describes a value for which there is no schema.
func guess(value any) *Schema {
	switch v := value.(type) {
	case string:
		return &Schema{Type: "string"}
	case bool:
		return &Schema{Type: "boolean"}
	case int64:
		return &Schema{Type: "integer"}
	case []any:
		return &Schema{Type: "array"}
	case map[string]any:
		s := &Schema{Type: "object", Properties: map[string]Schema{}}
		for key := range v {
			s.Properties[key] = Schema{}
		}
		return s
	}
	return &Schema{}
}
