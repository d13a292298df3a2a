package rbac

import (
	"fmt"
	"slices"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/apiserver/pkg/authentication/user"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/internal/cluster/apiserver/store"
)

// An Action is what a user wants to do: to a resource, or else to a path.
type Action struct {
	Verb, Group, Resource, Subresource, Namespace, Name string
	Path                                                string
}

func (a Action) fullResource() string { return strings.TrimSuffix(a.Resource+"/"+a.Subresource, "/") }

// Refusal says that a user may not take the action, in a real server's words.
func (a Action) Refusal(username string) string {
	if a.Path != "" {
		return fmt.Sprintf("User %q cannot %s path %q", username, a.Verb, a.Path)
	}
	scope := "at the cluster scope"
	if a.Namespace != "" {
		scope = fmt.Sprintf("in the namespace %q", a.Namespace)
	}
	return fmt.Sprintf("User %q cannot %s resource %q in API group %q %s",
		username, a.Verb, a.fullResource(), a.Group, scope)
}

func (a Action) allowedBy(rule rbacv1.PolicyRule) bool {
	has := func(list []string, item string) bool {
		return slices.Contains(list, "*") || slices.Contains(list, item)
	}
	if a.Path != "" {
		return has(rule.Verbs, a.Verb) && slices.ContainsFunc(rule.NonResourceURLs, func(pattern string) bool {
			return pattern == a.Path ||
				strings.HasSuffix(pattern, "*") && strings.HasPrefix(a.Path, strings.TrimRight(pattern, "*"))
		})
	}
	return has(rule.Verbs, a.Verb) && has(rule.APIGroups, a.Group) &&
		(has(rule.Resources, a.fullResource()) || a.Subresource != "" &&
			slices.Contains(rule.Resources, "*/"+a.Subresource)) &&
		(len(rule.ResourceNames) == 0 || slices.Contains(rule.ResourceNames, a.Name))
}

var (
	all = []string{"*"}
	// standardRoles are ClusterRoles that a real cluster starts with, and that a binding may name
	// although they are not stored.
	standardRoles = map[string][]rbacv1.PolicyRule{
		"cluster-admin": {{Verbs: all, APIGroups: all, Resources: all}, {Verbs: all, NonResourceURLs: all}},
		// These are empty until a controller fills them, as on envtest.
		"admin": nil, "edit": nil, "view": nil,
		"system:auth-delegator": {
			{
				Verbs: []string{"create"}, APIGroups: []string{"authentication.k8s.io"},
				Resources: []string{"tokenreviews"},
			},
			{
				Verbs: []string{"create"}, APIGroups: []string{"authorization.k8s.io"},
				Resources: []string{"subjectaccessreviews"},
			},
		},
	}
	// commonRules are what every authenticated user may do.
	commonRules = []rbacv1.PolicyRule{
		{
			Verbs: []string{"create"}, APIGroups: []string{"authorization.k8s.io"},
			Resources: []string{"selfsubjectaccessreviews", "selfsubjectrulesreviews"},
		},
		{
			Verbs: []string{"create"}, APIGroups: []string{"authentication.k8s.io"},
			Resources: []string{"selfsubjectreviews"},
		},
		{
			Verbs: []string{"get"}, NonResourceURLs: []string{
				"/api", "/api/*", "/apis", "/apis/*", "/healthz", "/livez",
				"/openapi", "/openapi/*", "/readyz", "/version", "/version/",
			},
		},
	}
)

// An Authorizer reads the roles and bindings in a store.
type Authorizer struct{ Store *store.Store }

// Allows reports whether a user may take an action.
func (z Authorizer) Allows(who *authenticationv1.UserInfo, action Action) bool {
	if slices.Contains(who.Groups, user.SystemPrivilegedGroup) {
		return true
	}
	return slices.ContainsFunc(z.grants(who, action.Namespace), func(rules []rbacv1.PolicyRule) bool {
		return slices.ContainsFunc(rules, action.allowedBy)
	})
}

// Rules returns the rules that hold for a user in a namespace, or across the cluster if it is empty.
func (z Authorizer) Rules(who *authenticationv1.UserInfo, namespace string) []rbacv1.PolicyRule {
	return slices.Concat(z.grants(who, namespace)...)
}

// grants returns those rules role by role, without copying them.
func (z Authorizer) grants(who *authenticationv1.UserInfo, namespace string) (rules [][]rbacv1.PolicyRule) {
	grant := func(subjects []rbacv1.Subject, role rbacv1.RoleRef, namespace string) {
		if slices.ContainsFunc(subjects, func(s rbacv1.Subject) bool { return names(s, namespace, who) }) {
			granted, _ := z.role(role, namespace)
			rules = append(rules, granted)
		}
	}
	bindings, _, _ := z.Store.List(rbacv1.Resource("clusterrolebindings"), store.Query{})
	for _, record := range bindings {
		binding := record.Object.(*rbacv1.ClusterRoleBinding)
		grant(binding.Subjects, binding.RoleRef, "")
	}
	if namespace != "" {
		bindings, _, _ = z.Store.List(rbacv1.Resource("rolebindings"), store.Query{Namespace: namespace})
		for _, record := range bindings {
			binding := record.Object.(*rbacv1.RoleBinding)
			grant(binding.Subjects, binding.RoleRef, namespace)
		}
	}
	if slices.Contains(who.Groups, user.SystemPrivilegedGroup) {
		rules = append(rules, standardRoles["cluster-admin"])
	}
	if slices.Contains(who.Groups, user.AllAuthenticated) {
		rules = append(rules, commonRules)
	}
	return rules
}

// names reports whether a subject of a binding in a namespace stands for a user.
func names(subject rbacv1.Subject, namespace string, who *authenticationv1.UserInfo) bool {
	switch subject.Kind {
	case rbacv1.UserKind:
		return subject.Name == who.Username
	case rbacv1.GroupKind:
		return slices.Contains(who.Groups, subject.Name)
	case rbacv1.ServiceAccountKind:
		if subject.Namespace != "" {
			namespace = subject.Namespace
		}
		return serviceaccount.MatchesUsername(namespace, subject.Name, who.Username)
	}
	return false
}

func (z Authorizer) role(ref rbacv1.RoleRef, namespace string) (rules []rbacv1.PolicyRule, found bool) {
	if ref.Kind == "Role" {
		if record := z.Store.Get(rbacv1.Resource("roles"),
			client.ObjectKey{Namespace: namespace, Name: ref.Name}); record != nil {
			return record.Object.(*rbacv1.Role).Rules, true
		}
		return nil, false
	}
	record := z.Store.Get(clusterRoles, client.ObjectKey{Name: ref.Name})
	if record == nil {
		rules, found = standardRoles[ref.Name]
		return rules, found
	}
	return z.aggregate(record.Object.(*rbacv1.ClusterRole), map[string]bool{}), true
}

var clusterRoles = rbacv1.Resource("clusterroles")

// aggregate returns a role's rules with those that a real cluster's controller would have copied into it.
func (z Authorizer) aggregate(role *rbacv1.ClusterRole, seen map[string]bool) []rbacv1.PolicyRule {
	rules := slices.Clip(role.Rules)
	if seen[role.Name] = true; role.AggregationRule == nil {
		return rules
	}
	others, _, _ := z.Store.List(clusterRoles, store.Query{})
	for _, wanted := range role.AggregationRule.ClusterRoleSelectors {
		selector, err := metav1.LabelSelectorAsSelector(&wanted)
		for _, other := range others {
			if err == nil && !seen[other.Key.Name] && selector.Matches(labels.Set(other.Labels)) {
				rules = append(rules, z.aggregate(other.Object.(*rbacv1.ClusterRole), seen)...)
			}
		}
	}
	return rules
}
