package catalog

import (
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
	"k8s.io/utils/ptr"
)

// compiled is the schema of one version of a custom resource, ready for use.
type compiled struct {
	structural *structuralschema.Structural
	openAPI    *spec.Schema
	screen     *screen
	// Most walks of an object look for one feature, so each gets the branches that have it.
	defaults, embedded, lists *structuralschema.Structural
	rules                     func() *cel.Validator // returns nil if the schema has none
	passed                    passedWrites
}

// compile cannot fail, because validating a definition takes the same steps.
func compile(v *apiextensionsv1.CustomResourceDefinitionVersion) *compiled {
	var props apiextensions.JSONSchemaProps
	utilruntime.Must(apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(
		v.Schema.OpenAPIV3Schema, &props, nil))
	structural, err := structuralschema.NewStructural(&props)
	utilruntime.Must(err)
	c := &compiled{structural: structural.DeepCopy()}
	utilruntime.Must(defaulting.PruneDefaults(c.structural))
	_, c.openAPI, err = validation.NewSchemaValidator(&props)
	utilruntime.Must(err)
	c.screen = newScreen(c.openAPI)
	c.defaults = branches(c.structural, func(s *structuralschema.Structural) bool { return s.Default.Object != nil })
	c.embedded = branches(c.structural, func(s *structuralschema.Structural) bool { return s.XEmbeddedResource })
	c.lists = branches(c.structural, func(s *structuralschema.Structural) bool {
		return ptr.Deref(s.XListType, "atomic") != "atomic"
	})
	c.rules = sync.OnceValue(func() *cel.Validator {
		return cel.NewValidator(c.structural, true, celconfig.PerCallLimit)
	})
	return c
}

// branches returns the parts of a schema that lead to a wanted node, or nil if there are none.
func branches(
	s *structuralschema.Structural, wanted func(*structuralschema.Structural) bool,
) *structuralschema.Structural {
	if s == nil {
		return nil
	}
	kept := *s
	kept.Items, kept.Properties, kept.AdditionalProperties = branches(s.Items,
		wanted), map[string]structuralschema.Structural{}, nil
	if s.AdditionalProperties != nil {
		if values := branches(s.AdditionalProperties.Structural, wanted); values != nil {
			kept.AdditionalProperties = &structuralschema.StructuralOrBool{Structural: values}
		}
	}
	for name, property := range s.Properties {
		if branch := branches(&property, wanted); branch != nil {
			kept.Properties[name] = *branch
		}
	}
	if kept.Items == nil && kept.AdditionalProperties == nil && len(kept.Properties) == 0 && !wanted(s) {
		return nil
	}
	return &kept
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
	if unknown, err = coerceMetadata(u.Object); err != nil || r.schema == nil {
		return unknown, err
	}
	c := r.schema()
	if !c.screen.leavesNothingToPrune(u.Object) {
		unknown = append(unknown, c.prune(u.Object)...)
	}
	invalid, embedded := objectmeta.CoerceWithOptions(nil, u.Object, c.embedded,
		false, objectmeta.CoerceOptions{ReturnUnknownFieldPaths: true})
	if invalid != nil {
		return nil, invalid
	}
	return append(unknown, embedded...), nil
}

func (c *compiled) prune(obj map[string]any) (unknown []string) {
	unknown = pruning.PruneWithOptions(obj, c.structural, true,
		structuralschema.UnknownFieldPathOptions{TrackUnknownFieldPaths: true})
	defaulting.PruneNonNullableNullsWithoutDefaults(obj, c.structural)
	return unknown
}
