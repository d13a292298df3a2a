package catalog

import (
	"fmt"
	"strconv"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/kube-openapi/pkg/schemaconv"
	"k8s.io/kube-openapi/pkg/validation/spec"
	smd "sigs.k8s.io/structured-merge-diff/v6/schema"
	"sigs.k8s.io/structured-merge-diff/v6/typed"
)

// namedTypes is a type converter in whose schema every map and list has a name. At each field of an object, the field manager
// compares that field's type with itself, down to the next named types. With the types of a CRD as they are
// written, all in place, that is much of the work of an apply.
type namedTypes struct{ parser *typed.Parser }

// newNamedTypes takes each model under the text of its GroupVersionKind.
func newNamedTypes(models map[string]*spec.Schema) (namedTypes, error) {
	converted, err := schemaconv.ToSchemaFromOpenAPI(models, false)
	if err != nil {
		return namedTypes{}, err
	}
	types := converted.Types
	name := func(ref *smd.TypeRef) {
		if ref.Inlined.Map != nil || ref.Inlined.List != nil {
			id := strconv.Itoa(len(types))
			types = append(types, smd.TypeDef{Name: id, Atom: ref.Inlined})
			ref.NamedType, ref.Inlined = &id, smd.Atom{}
		}
	}
	for i := 0; i < len(types); i++ { // it grows
		if list := types[i].List; list != nil {
			name(&list.ElementType)
		}
		if fields := types[i].Map; fields != nil {
			name(&fields.ElementType)
			for j := range fields.Fields {
				name(&fields.Fields[j].Type)
			}
		}
	}
	return namedTypes{&typed.Parser{Schema: smd.Schema{Types: types}}}, nil
}

func (n namedTypes) ObjectToTyped(obj runtime.Object, options ...typed.ValidationOptions) (*typed.TypedValue, error) {
	kind := obj.GetObjectKind().GroupVersionKind()
	model := n.parser.Type(kind.String())
	if !model.IsValid() {
		return nil, runtime.NewNotRegisteredErrForKind("catalog", kind)
	}
	if u, ok := obj.(*unstructured.Unstructured); ok {
		return model.FromUnstructured(u.Object, options...)
	}
	return model.FromStructured(obj, options...)
}

func (namedTypes) TypedToObject(value *typed.TypedValue) (runtime.Object, error) {
	content := value.AsValue().Unstructured()
	fields, ok := content.(map[string]any)
	if !ok {
		return nil, fmt.Errorf("%T is not an object", content)
	}
	return &unstructured.Unstructured{Object: fields}, nil
}
