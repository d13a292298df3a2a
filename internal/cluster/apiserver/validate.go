package apiserver

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

var metadataPath = field.NewPath("metadata")

func (r *request) validateCreate(obj client.Object) error {
	problems := r.validateMetadata(obj)
	if validate := r.resource.Rules.Validate; validate != nil {
		problems = append(problems, validate(obj)...)
	}
	if validate := r.resource.Rules.ValidateCreate; validate != nil {
		problems = append(problems, validate(obj)...)
	}
	if len(problems) == 0 {
		r.advise(obj)
		r.adviseOnFinalizers(obj, nil)
	}
	return r.invalid(distinct(problems))
}

func (r *request) advise(obj client.Object) {
	if warnings := r.resource.Rules.Warnings; warnings != nil {
		for _, text := range warnings(obj) {
			r.warn(text)
		}
	}
}

func (r *request) validateUpdate(obj, old client.Object) error {
	rules := &r.resource.Rules
	var problems field.ErrorList
	relabelled := !sameMetadata(obj, old)
	if relabelled {
		problems = append(r.validateMetadata(obj),
			apivalidation.ValidateObjectMetaAccessorUpdate(obj, old, metadataPath)...)
	}
	if r.subresource == "status" {
		if rules.ValidateStatus != nil {
			problems = append(problems, rules.ValidateStatus(obj, old)...)
		}
		return r.invalid(distinct(problems))
	}
	if rules.Validate != nil {
		problems = append(problems, rules.Validate(obj)...)
	}
	if narrow, ok := narrowWrites[r.subresource]; !ok && rules.ValidateUpdate != nil {
		problems = append(problems, rules.ValidateUpdate(obj, old)...)
	} else if narrow.validate != nil {
		problems = append(problems, narrow.validate(obj, old)...)
	}
	if len(problems) == 0 && r.subresource == "" && obj.GetGeneration() != old.GetGeneration() {
		r.advise(obj)
	}
	if len(problems) == 0 && relabelled {
		r.adviseOnFinalizers(obj, old.GetFinalizers())
	}
	return r.invalid(distinct(problems))
}

// sameMetadata reports whether obj has the metadata of old, which has been validated
// before. It leaves out what the server has just set: the generation and managedFields.
func sameMetadata(obj, old client.Object) bool {
	return obj.GetName() == old.GetName() && obj.GetGenerateName() == old.GetGenerateName() &&
		obj.GetUID() == old.GetUID() &&
		obj.GetDeletionTimestamp() == nil && obj.GetDeletionGracePeriodSeconds() == nil &&
		maps.Equal(obj.GetLabels(), old.GetLabels()) && maps.Equal(obj.GetAnnotations(), old.GetAnnotations()) &&
		slices.Equal(obj.GetFinalizers(), old.GetFinalizers()) &&
		reflect.DeepEqual(obj.GetOwnerReferences(), old.GetOwnerReferences())
}

func (r *request) validateMetadata(obj client.Object) field.ErrorList {
	r.dropDuplicateOwners(obj)
	validName := r.resource.Rules.ValidateName
	if validName == nil {
		validName = apivalidation.NameIsDNSSubdomain
	}
	problems := apivalidation.ValidateObjectMetaAccessor(obj, r.resource.Namespaced, validName, metadataPath)
	if r.resource.Definition != nil || slices.Contains(laxAboutFinalizers, r.resource.Kind.Group) ||
		r.resource.GroupResource() == events {
		return problems
	}
	for i, name := range obj.GetFinalizers() {
		if unqualified(name) {
			problems = append(problems, field.Invalid(metadataPath.Child("finalizers").Index(i),
				name, "name is neither a standard finalizer name nor is it fully qualified"))
		}
	}
	return problems
}

func unqualified(finalizer string) bool {
	standard := []string{
		metav1.FinalizerOrphanDependents, metav1.FinalizerDeleteDependents, string(corev1.FinalizerKubernetes),
	}
	return !strings.Contains(finalizer, "/") && !slices.Contains(standard, finalizer)
}

// adviseOnFinalizers warns of the unqualified finalizers that a valid custom object has gained.
func (r *request) adviseOnFinalizers(obj client.Object, before []string) {
	if r.resource.Definition == nil {
		return
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(obj.GetFinalizers()))) {
		if !unqualified(name) || slices.Contains(before, name) {
			continue
		}
		advice := ""
		if strings.Contains(name, ".") {
			advice = " including a path (/)"
		}
		r.warn(fmt.Sprintf("metadata.finalizers: %q: prefer a domain-qualified finalizer name%s to avoid accidental "+
			"conflicts with other finalizer writers", name, advice))
	}
}

// laxAboutFinalizers lists the built-in groups that accept a finalizer without a domain.
var laxAboutFinalizers = []string{
	"apiextensions.k8s.io", "apiregistration.k8s.io", "coordination.k8s.io",
	"admissionregistration.k8s.io", "node.k8s.io", "policy",
}

func (r *request) dropDuplicateOwners(obj client.Object) {
	owners := obj.GetOwnerReferences()
	if len(owners) < 2 {
		return
	}
	var kept []metav1.OwnerReference
	var dropped []string
	seen := map[string]bool{}
	for _, owner := range owners {
		if text := owner.String(); seen[text] {
			dropped = append(dropped, string(owner.UID))
		} else {
			seen[text], kept = true, append(kept, owner)
		}
	}
	if len(dropped) > 0 {
		obj.SetOwnerReferences(kept)
		r.warn(".metadata.ownerReferences contains duplicate entries; API server dedups owner references in 1.20+, " +
			"and may reject such requests as early as 1.24; please fix your requests; duplicate UID(s) observed: " +
			strings.Join(dropped, ", "))
	}
}

// restyle words a problem with an owner reference as the release in serverVersion does.
func restyle(problem *field.Error) {
	rest, ok := strings.CutPrefix(problem.Field, "metadata.ownerReferences[")
	if !ok {
		return
	}
	_, rest, _ = strings.Cut(rest, "]")
	if problem.Field = "metadata.ownerReferences" + rest; problem.Type == field.ErrorTypeRequired {
		problem.Type, problem.BadValue = field.ErrorTypeInvalid, ""
	}
	if rest == ".apiVersion" {
		problem.Detail = "version must not be empty"
	}
}

// distinct drops the problems that more than one check has found.
func distinct(problems field.ErrorList) field.ErrorList {
	for _, problem := range problems {
		restyle(problem)
	}
	if len(problems) < 2 {
		return problems
	}
	seen := map[string]bool{}
	return slices.DeleteFunc(problems, func(problem *field.Error) bool {
		text := problem.Error()
		defer func() { seen[text] = true }()
		return seen[text]
	})
}
