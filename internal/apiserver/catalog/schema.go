package catalog

import (
	"reflect"
	"sync"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	structuralschema "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/objectmeta"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
	"k8s.io/kube-openapi/pkg/validation/spec"
)

// compiled is the schema of one version of a custom resource, ready for use.
type compiled struct {
	structural *structuralschema.Structural
	openAPI    *spec.Schema
	validator  validation.SchemaValidator
	rules      func() *cel.Validator // returns nil if the schema has none
}

// compile cannot fail, because validating a definition takes the same steps.
func compile(v *apiextensionsv1.CustomResourceDefinitionVersion) *compiled {
	var props apiextensions.JSONSchemaProps
	utilruntime.Must(apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(v.Schema.OpenAPIV3Schema, &props, nil))
	structural, err := structuralschema.NewStructural(&props)
	utilruntime.Must(err)
	c := &compiled{structural: structural.DeepCopy()}
	utilruntime.Must(defaulting.PruneDefaults(c.structural))
	c.validator, c.openAPI, err = validation.NewSchemaValidator(&props)
	utilruntime.Must(err)
	c.rules = sync.OnceValue(func() *cel.Validator { return cel.NewValidator(c.structural, true, celconfig.PerCallLimit) })
	return c
}

// forChanges returns a validator for the update of old to value. An update is
// forgiven whatever is wrong with a field that it leaves alone, so the validator
// does not look at such fields.
func forChanges(s spec.Schema, value, old any) validation.SchemaValidator {
	return validation.NewSchemaValidatorFromOpenAPI(new(withoutUnchanged(s, value, old)))
}

func withoutUnchanged(s spec.Schema, value, old any) spec.Schema {
	fields, _ := value.(map[string]any)
	before, _ := old.(map[string]any)
	if fields == nil || before == nil || s.Properties == nil || s.AdditionalProperties != nil {
		return s
	}
	changed := map[string]spec.Schema{}
	for name, field := range fields {
		previous, had := before[name]
		if property, known := s.Properties[name]; known && (!had || !reflect.DeepEqual(field, previous)) {
			changed[name] = withoutUnchanged(property, field, previous)
		}
	}
	s.Properties = changed
	return s
}

// Structural returns the schema of a custom resource, and nil for a built-in one.
func (r *Resource) Structural() *structuralschema.Structural {
	if r.schema == nil {
		return nil
	}
	return r.schema().structural
}

// Prune removes from an unstructured object what its schema does not know, and
// returns the paths that it removed. It fails on malformed metadata.
func (r *Resource) Prune(u *unstructured.Unstructured) (unknown []string, err error) {
	metadata, found, unknown, err := objectmeta.GetObjectMetaWithOptions(u.Object, objectmeta.ObjectMetaOptions{ReturnUnknownFieldPaths: true})
	if err != nil {
		return nil, err
	}
	if s := r.Structural(); s != nil {
		unknown = append(unknown, pruning.PruneWithOptions(u.Object, s, true, structuralschema.UnknownFieldPathOptions{TrackUnknownFieldPaths: true})...)
		defaulting.PruneNonNullableNullsWithoutDefaults(u.Object, s)
		invalid, embedded := objectmeta.CoerceWithOptions(nil, u.Object, s, false, objectmeta.CoerceOptions{ReturnUnknownFieldPaths: true})
		if invalid != nil {
			return nil, invalid
		}
		unknown = append(unknown, embedded...)
	}
	if found {
		err = objectmeta.SetObjectMeta(u.Object, metadata)
	}
	return unknown, err
}
