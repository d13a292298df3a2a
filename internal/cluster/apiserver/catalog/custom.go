package catalog

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel/model"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/listtype"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
	"k8s.io/apiserver/pkg/cel/common"

	"github.com/seatrial-dev/seatrial/internal/cluster/kinds"
	"github.com/seatrial-dev/seatrial/internal/cluster/values"
	"github.com/seatrial-dev/seatrial/internal/kube/versions/serverside"
)

func contentOf(obj runtime.Object) map[string]any { return obj.(*unstructured.Unstructured).Object }

// copyField makes to[name] equal from[name], absence included.
func copyField(to, from map[string]any, name string) {
	if value, ok := from[name]; ok {
		to[name] = value
	} else {
		delete(to, name)
	}
}

// statusRules returns the generation and status rules of unstructured objects.
func statusRules(hasStatus bool) kinds.Rules {
	return kinds.Rules{
		RequireVersion: true,
		PrepareCreate: func(obj runtime.Object) {
			if hasStatus {
				delete(contentOf(obj), "status")
			}
			obj.(*unstructured.Unstructured).SetGeneration(1)
		},
		PrepareUpdate: func(obj, old runtime.Object) {
			u, before := obj.(*unstructured.Unstructured), contentOf(old)
			if hasStatus {
				copyField(u.Object, before, "status")
			}
			changed := len(u.Object) != len(before)
			for name, value := range u.Object {
				previous, had := before[name]
				changed = changed || !had || name != "metadata" && !values.SameJSON(value, previous)
			}
			if changed {
				u.SetGeneration(u.GetGeneration() + 1)
			}
		},
		PrepareStatus: func(obj, old runtime.Object) {
			u := obj.(*unstructured.Unstructured)
			kept := contentOf(ShallowCopy(old.(*unstructured.Unstructured)))
			copyField(kept, u.Object, "status")
			copyField(kept["metadata"].(map[string]any), u.Object["metadata"].(map[string]any), "managedFields")
			u.Object = kept
		},
	}
}

func customRules(r *Resource, v *apiextensionsv1.CustomResourceDefinitionVersion) kinds.Rules {
	rules := statusRules(r.Has("status"))
	rules.Default = func(obj runtime.Object) { defaulting.Default(contentOf(obj), r.schema().defaults) }
	rules.Validate = func(obj runtime.Object) field.ErrorList {
		if obj.(*unstructured.Unstructured).GetResourceVersion() != "" {
			return nil // ValidateUpdate covers the whole object, and forgives what was invalid before
		}
		return r.validate(contentOf(obj), nil, false)
	}
	rules.ValidateUpdate = func(obj, old runtime.Object) field.ErrorList {
		return r.validate(contentOf(obj), contentOf(old), false)
	}
	rules.ValidateStatus = func(obj, old runtime.Object) field.ErrorList {
		return r.validate(contentOf(obj), contentOf(old), true)
	}
	if len(v.SelectableFields) > 0 {
		rules.Fields = func(obj runtime.Object) fields.Set {
			set := fields.Set{}
			for _, f := range v.SelectableFields {
				name := strings.TrimPrefix(f.JSONPath, ".")
				set[name] = ""
				if value, _, _ := unstructured.NestedFieldNoCopy(contentOf(obj), Path(f.JSONPath)...); value != nil {
					set[name] = fmt.Sprint(value)
				}
			}
			return set
		}
	}
	return rules
}

// Path splits a simple JSON path such as .spec.replicas.
func Path(jsonPath string) []string { return strings.Split(strings.TrimPrefix(jsonPath, "."), ".") }

// validate checks a custom object against its schema. old is nil on creation.
func (r *Resource) validate(obj, old map[string]any, statusOnly bool) (errs field.ErrorList) {
	c, ctx := r.schema(), context.Background()
	var previous any
	var pair *common.CorrelatedObject
	var options []cel.Option
	if old != nil {
		pair = common.NewCorrelatedObject(obj, old, &model.Structural{Structural: c.structural})
		previous, options = old, []cel.Option{cel.WithRatcheting(pair)}
	}
	switch status, hasStatus := obj["status"]; {
	case c.screen.passes(obj, previous):
	case old == nil:
		errs = validation.ValidateCustomResource(nil, obj, validation.NewSchemaValidatorFromOpenAPI(c.openAPI))
	case !statusOnly:
		errs = validation.ValidateCustomResourceUpdate(nil, obj, old,
			validation.NewSchemaValidatorFromOpenAPI(c.openAPI), validation.WithRatcheting(pair))
	case hasStatus:
		validator := validation.NewSchemaValidatorFromOpenAPI(new(c.openAPI.Properties["status"]))
		errs = validation.ValidateCustomResourceUpdate(field.NewPath("status"), status,
			old["status"], validator, validation.WithRatcheting(pair.Key("status")))
	}
	sortByField(errs)
	if r.Has("scale") {
		errs = append(errs, validateScale(obj, r.Version().Subresources.Scale, statusOnly)...)
	}
	if !statusOnly {
		errs = append(errs, sortByField(serverside.ValidateEmbedded(obj, c.embedded))...)
	}
	if duplicates := listtype.ValidateListSetsAndMaps(nil, c.lists, obj); len(duplicates) > 0 &&
		(old == nil || len(listtype.ValidateListSetsAndMaps(nil, c.lists, old)) == 0) {
		errs = append(errs, sortByField(duplicates)...)
	}
	rules := c.rules()
	if rules == nil {
		return errs
	}
	if slices.ContainsFunc(errs, stopsRules) {
		return append(errs, field.Invalid(nil, nil,
			"some validation rules were not checked because the object was invalid; "+
				"correct the existing errors to complete validation"))
	}
	w := writeOf(underRules(rules, obj), underRules(rules, old))
	if c.passed.has(w) {
		return errs
	}
	broken, _ := rules.Validate(ctx, nil, c.structural, obj, previous, celconfig.RuntimeCELCostBudget, options...)
	if len(broken) == 0 {
		c.passed.add(w)
	}
	return append(errs, sortByField(broken)...)
}

// sortByField orders what a validator found while walking maps, so that the same request gets the same answer.
func sortByField(errs field.ErrorList) field.ErrorList {
	slices.SortStableFunc(errs, func(a, b *field.Error) int { return strings.Compare(a.Field, b.Field) })
	return errs
}

// stopsRules reports whether an error breaks the assumptions under which CEL rules were compiled.
func stopsRules(err *field.Error) bool {
	return slices.Contains([]field.ErrorType{
		field.ErrorTypeNotSupported, field.ErrorTypeRequired, field.ErrorTypeTooLong,
		field.ErrorTypeTooMany, field.ErrorTypeTypeInvalid,
	}, err.Type)
}

func validateScale(
	obj map[string]any, scale *apiextensionsv1.CustomResourceSubresourceScale, statusOnly bool,
) (errs field.ErrorList) {
	paths := []string{scale.SpecReplicasPath, scale.StatusReplicasPath}
	if statusOnly {
		paths = paths[1:]
	}
	for _, path := range paths {
		switch n, _, err := unstructured.NestedInt64(obj, Path(path)...); {
		case err != nil:
			errs = append(errs, field.Invalid(field.NewPath(path), n, err.Error()))
		case n < 0:
			errs = append(errs, field.Invalid(field.NewPath(path), n, "should be a non-negative integer"))
		case n > math.MaxInt32:
			errs = append(errs, field.Invalid(field.NewPath(path), n,
				fmt.Sprintf("should be less than or equal to %v", math.MaxInt32)))
		}
	}
	if path := scale.LabelSelectorPath; path != nil {
		if selector, _, err := unstructured.NestedString(obj, Path(*path)...); err != nil {
			errs = append(errs, field.Invalid(field.NewPath(*path), selector, err.Error()))
		}
	}
	return errs
}
