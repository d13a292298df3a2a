package kinds

import (
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"
)

func roleRules() Rules {
	return Rules{
		ValidateName:   anyName,
		Validate:       checking(func(r *report, role *rbacv1.Role) { r.policyRules(role.Rules, true) }),
		CreateOnUpdate: true,
	}
}

func clusterRoleRules() Rules {
	return Rules{
		ValidateName: anyName,
		Validate: checking(func(r *report, role *rbacv1.ClusterRole) {
			r.policyRules(role.Rules, false)
			for i, selector := range each(ptr.Deref(role.AggregationRule,
				rbacv1.AggregationRule{}).ClusterRoleSelectors) {
				r.selector(field.NewPath("aggregationRule", "clusterRoleSelectors").Index(i), selector)
			}
			if role.AggregationRule != nil && len(role.AggregationRule.ClusterRoleSelectors) == 0 {
				r.required(field.NewPath("aggregationRule", "clusterRoleSelectors"),
					"at least one clusterRoleSelector required if aggregationRule is non-nil")
			}
		}),
		CreateOnUpdate: true,
	}
}

func (r *report) policyRules(rules []rbacv1.PolicyRule, namespaced bool) {
	for i, rule := range each(rules) {
		at := field.NewPath("rules").Index(i)
		if len(rule.Verbs) == 0 {
			r.required(at.Child("verbs"), "verbs must contain at least one value")
		}
		if urls := rule.NonResourceURLs; len(urls) > 0 {
			if namespaced {
				r.invalid(at.Child("nonResourceURLs"), urls, "namespaced rules cannot apply to non-resource URLs")
			}
			if len(rule.APIGroups)+len(rule.Resources)+len(rule.ResourceNames) > 0 {
				r.invalid(at.Child("nonResourceURLs"), urls,
					"rules cannot apply to both regular resources and non-resource URLs")
			}
			continue
		}
		if len(rule.APIGroups) == 0 {
			r.required(at.Child("apiGroups"), "resource rules must supply at least one api group")
		}
		if len(rule.Resources) == 0 {
			r.required(at.Child("resources"), "resource rules must supply at least one resource")
		}
	}
}

func roleBindingRules() Rules {
	return Rules{
		Default:        on(func(b *rbacv1.RoleBinding) { defaultBinding(&b.RoleRef, b.Subjects) }),
		ValidateName:   anyName,
		Validate:       checking(func(r *report, b *rbacv1.RoleBinding) { r.binding(b.RoleRef, b.Subjects, true) }),
		ValidateUpdate: comparing(func(r *report, b, old *rbacv1.RoleBinding) { r.sameRole(b.RoleRef, old.RoleRef) }),
		CreateOnUpdate: true,
	}
}

func clusterRoleBindingRules() Rules {
	return Rules{
		Default:      on(func(b *rbacv1.ClusterRoleBinding) { defaultBinding(&b.RoleRef, b.Subjects) }),
		ValidateName: anyName,
		Validate: checking(func(r *report, b *rbacv1.ClusterRoleBinding) {
			r.binding(b.RoleRef, b.Subjects, false)
		}),
		ValidateUpdate: comparing(func(r *report, b, old *rbacv1.ClusterRoleBinding) {
			r.sameRole(b.RoleRef, old.RoleRef)
		}),
		CreateOnUpdate: true,
	}
}

func defaultBinding(role *rbacv1.RoleRef, subjects []rbacv1.Subject) {
	fill(&role.APIGroup, rbacv1.GroupName)
	for _, subject := range each(subjects) {
		if subject.Kind == rbacv1.UserKind || subject.Kind == rbacv1.GroupKind {
			fill(&subject.APIGroup, rbacv1.GroupName)
		}
	}
}

func (r *report) binding(role rbacv1.RoleRef, subjects []rbacv1.Subject, namespaced bool) {
	at := field.NewPath("roleRef")
	oneOf(r, at.Child("apiGroup"), role.APIGroup, rbacv1.GroupName)
	if namespaced {
		oneOf(r, at.Child("kind"), role.Kind, "Role", "ClusterRole")
	} else {
		oneOf(r, at.Child("kind"), role.Kind, "ClusterRole")
	}
	r.mandatory(at.Child("name"), role.Name, func(name string) []string { return anyName(name, false) })
	for i, subject := range subjects {
		at := field.NewPath("subjects").Index(i)
		r.present(at.Child("name"), subject.Name)
		switch subject.Kind {
		case rbacv1.ServiceAccountKind:
			r.optional(at.Child("name"), subject.Name, dnsSubdomain)
			oneOf(r, at.Child("apiGroup"), subject.APIGroup, "")
			if !namespaced {
				r.present(at.Child("namespace"), subject.Namespace)
			}
		case rbacv1.UserKind, rbacv1.GroupKind:
			oneOf(r, at.Child("apiGroup"), subject.APIGroup, rbacv1.GroupName)
		default:
			oneOf(r, at.Child("kind"), subject.Kind, rbacv1.ServiceAccountKind, rbacv1.UserKind, rbacv1.GroupKind)
		}
	}
}

func (r *report) sameRole(role, old rbacv1.RoleRef) {
	if role != old {
		r.invalid(field.NewPath("roleRef"), role, "cannot change roleRef")
	}
}
