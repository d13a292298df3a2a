package catalog

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/validation"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/rest"

	"github.com/seatrial-dev/seatrial/internal/cluster/kinds"
	"github.com/seatrial-dev/seatrial/internal/kube/versions/serverside"
)

// A Definition is a valid CustomResourceDefinition and the resources that it defines.
type Definition struct {
	Object *apiextensionsv1.CustomResourceDefinition
	// Served holds the versions that clients may use, the preferred one first.
	Served []*Resource
	// Versions holds every version, served or not, by name.
	Versions map[string]*Resource
	Stored   *Resource
}

// Define describes the resources of a CustomResourceDefinition that has been
// defaulted and validated. The object must not change afterwards.
func Define(crd *apiextensionsv1.CustomResourceDefinition) *Definition {
	d := &Definition{Object: crd, Versions: map[string]*Resource{}}
	names := crd.Spec.Names
	for i := range crd.Spec.Versions {
		v := &crd.Spec.Versions[i]
		r := &Resource{
			Kind:   schema.GroupVersionKind{Group: crd.Spec.Group, Version: v.Name, Kind: names.Kind},
			Plural: names.Plural, Singular: names.Singular, ListKind: names.ListKind,
			ShortNames: names.ShortNames, Categories: names.Categories,
			Verbs:      []string{"delete", "deletecollection", "get", "list", "patch", "create", "update", "watch"},
			Namespaced: crd.Spec.Scope == apiextensionsv1.NamespaceScoped,
			Storage:    schema.GroupResource{Group: crd.Spec.Group, Resource: names.Plural},
			Definition: d,
			schema:     sync.OnceValue(func() *compiled { return compile(v) }),
		}
		if v.Subresources != nil && v.Subresources.Status != nil {
			r.Subresources = append(r.Subresources, "status")
		}
		if v.Subresources != nil && v.Subresources.Scale != nil {
			r.Subresources = append(r.Subresources, "scale")
		}
		if v.Deprecated {
			r.Deprecation = deprecation(crd, v)
		}
		r.Rules = customRules(r, v)
		d.Versions[v.Name] = r
		if v.Served {
			d.Served = append(d.Served, r)
		}
		if v.Storage {
			d.Stored = r
		}
	}
	for _, r := range d.Versions {
		r.Stored = d.Stored
	}
	slices.SortFunc(d.Served, func(a, b *Resource) int {
		return version.CompareKubeAwareVersionStrings(b.Kind.Version, a.Kind.Version)
	})
	return d
}

// Version returns what the definition of a custom resource says about its version.
func (r *Resource) Version() *apiextensionsv1.CustomResourceDefinitionVersion {
	versions := r.Definition.Object.Spec.Versions
	return &versions[slices.IndexFunc(versions, func(v apiextensionsv1.CustomResourceDefinitionVersion) bool {
		return v.Name == r.Kind.Version
	})]
}

func deprecation(
	crd *apiextensionsv1.CustomResourceDefinition, v *apiextensionsv1.CustomResourceDefinitionVersion,
) string {
	if v.DeprecationWarning != nil {
		return *v.DeprecationWarning
	}
	text := fmt.Sprintf("%s/%s %s is deprecated", crd.Spec.Group, v.Name, crd.Spec.Names.Kind)
	newest := ""
	for _, other := range crd.Spec.Versions {
		if other.Served && !other.Deprecated &&
			version.CompareKubeAwareVersionStrings(other.Name, cmp.Or(newest, v.Name)) > 0 {
			newest = other.Name
		}
	}
	if newest != "" {
		text += fmt.Sprintf("; use %s/%s %s", crd.Spec.Group, newest, crd.Spec.Names.Kind)
	}
	return text
}

// definitionRules returns the rules of the kind CustomResourceDefinition itself.
func definitionRules() kinds.Rules {
	type definition = apiextensionsv1.CustomResourceDefinition
	noteStoredVersion := func(crd *definition) {
		for _, v := range crd.Spec.Versions {
			if v.Storage && !slices.Contains(crd.Status.StoredVersions, v.Name) {
				crd.Status.StoredVersions = append(slices.Clip(crd.Status.StoredVersions), v.Name)
				return
			}
		}
	}
	type internal = apiextensions.CustomResourceDefinition
	validate := func(check func(crd, old *internal) field.ErrorList) func(obj, old runtime.Object) field.ErrorList {
		return func(obj, old runtime.Object) field.ErrorList {
			var converted [2]internal
			for i, from := range []runtime.Object{obj, old} {
				if from == nil {
					continue
				}
				if err := Scheme().Convert(from, &converted[i], nil); err != nil {
					return field.ErrorList{field.Invalid(field.NewPath("spec"), field.OmitValueType{}, err.Error())}
				}
			}
			return check(&converted[0], &converted[1])
		}
	}
	validateCreate := validate(func(crd, _ *internal) field.ErrorList {
		return validation.ValidateCustomResourceDefinition(context.Background(), crd)
	})
	return kinds.Rules{
		Default: func(obj runtime.Object) {
			apiextensionsv1.SetObjectDefaults_CustomResourceDefinition(obj.(*definition))
		},
		PrepareCreate: func(obj runtime.Object) {
			crd := obj.(*definition)
			crd.Status, crd.Generation = apiextensionsv1.CustomResourceDefinitionStatus{}, 1
			noteStoredVersion(crd)
		},
		PrepareUpdate: func(obj, before runtime.Object) {
			crd, old := obj.(*definition), before.(*definition)
			crd.Status = old.Status
			if !equality.Semantic.DeepEqual(crd.Spec, old.Spec) {
				crd.Generation = old.Generation + 1
			}
			noteStoredVersion(crd)
		},
		PrepareStatus: func(obj, before runtime.Object) {
			crd, old := obj.(*definition), before.(*definition)
			crd.Spec, crd.Labels, crd.Annotations, crd.OwnerReferences = old.Spec,
				old.Labels, old.Annotations, old.OwnerReferences
		},
		ValidateName: func(name string, _ bool) []string { return rest.IsValidPathSegmentName(name) },
		Validate: func(obj runtime.Object) field.ErrorList {
			if obj.(*definition).ResourceVersion != "" {
				return nil // ValidateUpdate covers the whole object
			}
			return validateCreate(obj, nil)
		},
		ValidateUpdate: validate(func(crd, old *internal) field.ErrorList {
			return validation.ValidateCustomResourceDefinitionUpdate(context.Background(), crd, old)
		}),
		ValidateStatus: validate(serverside.ValidateDefinitionStatus),
		RequireVersion: true,
	}
}
