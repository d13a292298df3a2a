package install

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"

	"github.com/seatrial-dev/seatrial/internal/kube/manifest"
)

// roles takes the roles and bindings out of the shipment, and returns those that apply to the operator.
// Without a workload, all do.
func (s *shipment) roles(own *workload) ([]object, error) {
	all := s.take(inGroup(rbacv1.GroupName))
	if own == nil {
		return all, nil
	}
	account := rbacv1.Subject{Kind: rbacv1.ServiceAccountKind, Namespace: own.GetNamespace(), Name: own.account()}
	var kept []object
	for _, obj := range all {
		var binding rbacv1.RoleBinding // a ClusterRoleBinding has the same fields
		if obj.GetKind() != "RoleBinding" && obj.GetKind() != "ClusterRoleBinding" {
			continue
		} else if err := manifest.Into(obj, &binding); err != nil {
			return nil, err
		}
		if !slices.ContainsFunc(binding.Subjects, func(subject rbacv1.Subject) bool {
			return covers(subject, binding.Namespace, account)
		}) {
			continue
		}
		obj.Object["subjects"] = []any{
			map[string]any{"kind": account.Kind, "namespace": account.Namespace, "name": account.Name},
		}
		kept = append(kept, obj)
		for _, role := range all {
			ref := binding.RoleRef
			if role.GetKind() == ref.Kind && role.GetName() == ref.Name &&
				(ref.Kind == "ClusterRole" || role.GetNamespace() == binding.Namespace) {
				kept = withRole(kept, role, all)
			}
		}
	}
	name := account.Namespace + "/" + account.Name
	switch {
	case len(kept) > 0:
		s.remark("The operator has the rights of the service account %s.", name)
	case len(all) > 0:
		return nil, fmt.Errorf("no binding names %s, the service account of %s, so the operator would have no rights; "+
			"if it is installed in another namespace, give that with --namespace", name, own.GetName())
	default:
		s.remark("There are no roles, so the operator has all rights.")
	}
	return kept, nil
}

// covers reports whether a subject of a binding in the given namespace includes the account.
func covers(subject rbacv1.Subject, namespace string, account rbacv1.Subject) bool {
	switch subject.Kind {
	case rbacv1.GroupKind:
		return subject.Name == "system:authenticated" ||
			slices.Contains(serviceaccount.MakeGroupNames(account.Namespace), subject.Name)
	case rbacv1.UserKind:
		return subject.Name == serviceaccount.MakeUsername(account.Namespace, account.Name)
	}
	return subject.Name == account.Name && cmp.Or(subject.Namespace, namespace) == account.Namespace
}

// withRole adds a role, and those that it aggregates.
func withRole(kept []object, role object, all []object) []object {
	if slices.Contains(kept, role) {
		return kept
	}
	kept = append(kept, role)
	var typed rbacv1.ClusterRole
	if manifest.Into(role, &typed) != nil || typed.AggregationRule == nil { // loading the role reports a mistake in it
		return kept
	}
	for _, terms := range typed.AggregationRule.ClusterRoleSelectors {
		selector, err := metav1.LabelSelectorAsSelector(&terms)
		for _, other := range all {
			if err == nil && other.GetKind() == "ClusterRole" && selector.Matches(labels.Set(other.GetLabels())) {
				kept = withRole(kept, other, all)
			}
		}
	}
	return kept
}

// webhooks takes the admission configurations out of the shipment, less the webhooks that another workload serves.
func (s *shipment) webhooks(own *workload) []object {
	return slices.DeleteFunc(s.take(inGroup(admissionregistrationv1.GroupName)), func(config object) bool {
		hooks, _ := config.Object["webhooks"].([]any)
		if own == nil || len(hooks) == 0 {
			return false
		}
		hooks = slices.DeleteFunc(hooks, func(item any) bool {
			hook, _ := item.(map[string]any)
			target, _, _ := unstructured.NestedFieldNoCopy(hook, "clientConfig", "service")
			ref, _ := target.(map[string]any)
			service := s.named("Service", fmt.Sprint(ref["namespace"]), fmt.Sprint(ref["name"]))
			if service == nil {
				return false
			}
			selector, _, _ := unstructured.NestedStringMap(service.Object, "spec", "selector")
			if labels.SelectorFromSet(selector).Matches(labels.Set(own.pod.Labels)) {
				return false
			}
			s.passOver("webhooks whose Service does not select the operator's Pods", fmt.Sprint(hook["name"]))
			return true
		})
		config.Object["webhooks"] = hooks
		return len(hooks) == 0
	})
}

// watched returns the namespace that the operator is confined to by its roles, or by the variable that
// the Operator SDK uses.
func watched(c Container, roles []object) string {
	for _, setting := range c.Env {
		if list, ok := strings.CutPrefix(setting, "WATCH_NAMESPACE="); ok && list != "" {
			first, _, _ := strings.Cut(list, ",")
			return first
		}
	}
	if len(roles) == 0 ||
		slices.ContainsFunc(roles, func(obj object) bool { return obj.GetKind() == "ClusterRoleBinding" }) {
		return ""
	}
	for _, obj := range roles {
		if obj.GetKind() == "RoleBinding" && obj.GetNamespace() != c.Namespace {
			return obj.GetNamespace()
		}
	}
	return c.Namespace
}
