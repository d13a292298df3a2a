// Package serverside is the part of package versions that needs the libraries of an API server.
package serverside

import (
	"context"
	"fmt"
	"reflect"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/validation"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/objectmeta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/admission/plugin/cel"
	"k8s.io/apiserver/pkg/cel/environment"
)

type definition = apiextensions.CustomResourceDefinition

// ValidateDefinitionStatus validates an update of a CRD's status. The library takes a context from 0.37 on.
func ValidateDefinitionStatus(crd, old *definition) field.ErrorList {
	switch validate := any(validation.ValidateUpdateCustomResourceDefinitionStatus).(type) {
	case func(_, _ *definition) field.ErrorList:
		return validate(crd, old)
	case func(_ context.Context, _, _ *definition) field.ErrorList:
		return validate(context.Background(), crd, old)
	default:
		panic(unknown(validate))
	}
}

// ValidateEmbedded validates the metadata of the objects that are embedded in a custom resource.
// The library takes a context from 0.37 on.
func ValidateEmbedded(obj map[string]any, s *schema.Structural) field.ErrorList {
	switch validate := any(objectmeta.Validate).(type) {
	case func(*field.Path, any, *schema.Structural, bool) field.ErrorList:
		return validate(nil, obj, s, false)
	case func(context.Context, *field.Path, any, *schema.Structural, bool) field.ErrorList:
		return validate(context.Background(), nil, obj, s, false)
	default:
		panic(unknown(validate))
	}
}

// CELEnvironment returns the environment of admission expressions, with strict costs as on a real server.
// They are a parameter in 0.34, and always on from 0.35.
func CELEnvironment() *environment.EnvSet {
	switch base := any(environment.MustBaseEnvSet).(type) {
	case func(*version.Version, bool) *environment.EnvSet:
		return base(environment.DefaultCompatibilityVersion(), true)
	case func(*version.Version) *environment.EnvSet:
		return base(environment.DefaultCompatibilityVersion())
	default:
		panic(unknown(base))
	}
}

// CELVariables declares the variables params and authorizer, for use with [CELEnvironment].
func CELVariables() cel.OptionalVariableDeclarations {
	declared := cel.OptionalVariableDeclarations{HasParams: true, HasAuthorizer: true}
	if strict := reflect.ValueOf(&declared).Elem().FieldByName("StrictCost"); strict.IsValid() {
		strict.SetBool(true)
	}
	return declared
}

// SetObjects sets the new and the old object of a request. From 0.37 on, the fields are wrappers.
func SetObjects(attributes *admission.VersionedAttributes, obj, old runtime.Object) {
	setObject(&attributes.VersionedObject, obj)
	setObject(&attributes.VersionedOldObject, old)
}

func setObject(target any, obj runtime.Object) {
	switch target := target.(type) {
	case *runtime.Object:
		*target = obj
	case interface{ Set(runtime.Object) }:
		target.Set(obj)
	default:
		panic(unknown(target))
	}
}

func unknown(value any) string {
	return fmt.Sprintf("seatrial: this version of the Kubernetes libraries is not supported: it has an unknown %T. "+
		"Upgrade Seatrial, or use controller-runtime 0.22 to 0.25", value)
}
