package rbac

import (
	"fmt"
	"slices"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// CheckEscalation refuses a role or a binding that grants what its writer does
// not hold. Any other object passes. old is nil for a creation.
func (z Authorizer) CheckEscalation(who *authenticationv1.UserInfo, obj, old client.Object) error {
	var rules []rbacv1.PolicyRule
	var ref *rbacv1.RoleRef
	switch obj := obj.(type) {
	case *rbacv1.Role:
		rules = obj.Rules
	case *rbacv1.ClusterRole:
		if rules = obj.Rules; obj.AggregationRule != nil {
			rules = standardRoles["cluster-admin"]
		}
	case *rbacv1.RoleBinding:
		ref = &obj.RoleRef
	case *rbacv1.ClusterRoleBinding:
		ref = &obj.RoleRef
	default:
		return nil
	}
	resource := rbacv1.Resource(strings.ToLower(obj.GetObjectKind().GroupVersionKind().Kind) + "s")
	exemption := Action{
		Verb: "escalate", Group: rbacv1.GroupName, Resource: resource.Resource,
		Namespace: obj.GetNamespace(), Name: obj.GetName(),
	}
	found := true
	if ref != nil {
		exemption.Verb, exemption.Resource, exemption.Name = "bind", strings.ToLower(ref.Kind)+"s", ref.Name
		rules, found = z.role(*ref, obj.GetNamespace())
	}
	if z.Allows(who, exemption) || old != nil && onlyCollectorFieldsDiffer(obj, old) {
		return nil
	}
	if !found {
		return apierrors.NewNotFound(resource, ref.Name)
	}
	if missing := lacking(z.Rules(who, obj.GetNamespace()), rules); len(missing) > 0 {
		return apierrors.NewForbidden(resource, obj.GetName(), fmt.Errorf(
			"user %q (groups=%q) is attempting to grant RBAC permissions not currently held:\n%s",
			who.Username, who.Groups, strings.Join(missing, "\n")))
	}
	return nil
}

func onlyCollectorFieldsDiffer(obj, old client.Object) bool {
	same := obj.DeepCopyObject().(client.Object)
	same.SetOwnerReferences(old.GetOwnerReferences())
	same.SetFinalizers(old.GetFinalizers())
	same.SetManagedFields(old.GetManagedFields())
	return equality.Semantic.DeepEqual(same, old)
}

// lacking describes each part of wanted that held does not cover.
func lacking(held, wanted []rbacv1.PolicyRule) (missing []string) {
	check := func(what string, action Action, verbs []string) {
		verbs = slices.DeleteFunc(slices.Clone(verbs), func(verb string) bool {
			action.Verb = verb
			return slices.ContainsFunc(held, action.allowedBy)
		})
		if len(verbs) > 0 {
			missing = append(missing, fmt.Sprintf("{%s, Verbs:%q}", what, verbs))
		}
	}
	for _, rule := range wanted {
		for _, path := range rule.NonResourceURLs {
			check(fmt.Sprintf("NonResourceURLs:[%q]", path), Action{Path: path}, rule.Verbs)
		}
		for _, group := range rule.APIGroups {
			for _, resource := range rule.Resources {
				what, action := fmt.Sprintf("APIGroups:[%q], Resources:[%q]", group, resource), Action{Group: group}
				action.Resource, action.Subresource, _ = strings.Cut(resource, "/")
				if len(rule.ResourceNames) == 0 {
					check(what, action, rule.Verbs)
				}
				for _, action.Name = range rule.ResourceNames {
					check(fmt.Sprintf("%s, ResourceNames:[%q]", what, action.Name), action, rule.Verbs)
				}
			}
		}
	}
	slices.Sort(missing)
	return slices.Compact(missing)
}
