package admit

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	quota "k8s.io/apiserver/pkg/quota/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

var quotas = corev1.Resource("resourcequotas")

// Charge holds a write to the ResourceQuotas of its namespace. old is nil for a
// creation. An error means that the write is forbidden. No other write is
// charged until the caller, once the write is over, calls release.
func (c *Chain) Charge(kind schema.GroupResource, obj, old client.Object) (release func(), err error) {
	if obj.GetNamespace() == "" || c.Store.Count(quotas) == 0 {
		return func() {}, nil
	}
	c.charging.Lock()
	for _, q := range stored[*corev1.ResourceQuota](c.Store, quotas, obj.GetNamespace()) {
		if err = c.charge(q, kind, obj, old); err != nil {
			break
		}
	}
	return c.charging.Unlock, err
}

func (c *Chain) charge(q *corev1.ResourceQuota, kind schema.GroupResource, obj, old client.Object) error {
	if !inScope(q, obj) {
		return nil
	}
	limited := quota.ResourceNames(q.Spec.Hard)
	if pod, ok := obj.(*corev1.Pod); ok && old == nil {
		if missing := unspecified(pod, limited); missing != "" {
			return fmt.Errorf("failed quota: %s: must specify %s", q.Name, missing)
		}
	}
	requested := quota.Mask(usage(kind, obj), limited)
	if old != nil && inScope(q, old) {
		requested = quota.SubtractWithNonNegativeResult(requested, usage(kind, old))
	}
	if requested = quota.RemoveZeros(requested); len(requested) == 0 {
		return nil
	}
	used := quota.Subtract(requested, requested)
	for _, other := range stored[client.Object](c.Store, kind, obj.GetNamespace()) {
		if inScope(q, other) {
			used = quota.Add(used, usage(kind, other))
		}
	}
	within, exceeded := quota.LessThanOrEqual(quota.Mask(quota.Add(used, requested), quota.ResourceNames(requested)),
		q.Spec.Hard)
	if within {
		return nil
	}
	slices.Sort(exceeded)
	show := func(list corev1.ResourceList) string {
		var parts []string
		for _, name := range exceeded {
			parts = append(parts, string(name)+"="+new(list[name]).String())
		}
		return strings.Join(parts, ",")
	}
	return fmt.Errorf("exceeded quota: %s, requested: %s, used: %s, limited: %s",
		q.Name, show(requested), show(used), show(q.Spec.Hard))
}

// unspecified names the containers that leave open an amount of CPU or memory which a quota limits.
func unspecified(pod *corev1.Pod, limited []corev1.ResourceName) string {
	if whole := pod.Spec.Resources; whole != nil && len(whole.Requests)+len(whole.Limits) > 0 {
		return ""
	}
	var parts []string
	for _, name := range []corev1.ResourceName{
		"cpu", "limits.cpu", "limits.memory", "memory", "requests.cpu", "requests.memory",
	} {
		var lacking []string
		for _, container := range slices.Concat(pod.Spec.Containers, pod.Spec.InitContainers) {
			if _, ok := computeUsage(container.Resources.Requests, container.Resources.Limits)[name]; !ok &&
				slices.Contains(limited, name) {
				lacking = append(lacking, container.Name)
			}
		}
		if slices.Sort(lacking); lacking != nil {
			parts = append(parts, fmt.Sprintf("%s for: %s", name, strings.Join(lacking, ",")))
		}
	}
	return strings.Join(parts, "; ")
}

// inScope reports whether a quota counts an object.
func inScope(q *corev1.ResourceQuota, obj client.Object) bool {
	var scopes []corev1.ScopedResourceSelectorRequirement
	for _, name := range q.Spec.Scopes {
		scopes = append(scopes,
			corev1.ScopedResourceSelectorRequirement{ScopeName: name, Operator: corev1.ScopeSelectorOpExists})
	}
	if q.Spec.ScopeSelector != nil {
		scopes = append(scopes, q.Spec.ScopeSelector.MatchExpressions...)
	}
	pod, _ := obj.(*corev1.Pod)
	return !slices.ContainsFunc(scopes, func(scope corev1.ScopedResourceSelectorRequirement) bool {
		return pod == nil || !podInScope(pod, scope)
	})
}

func podInScope(pod *corev1.Pod, scope corev1.ScopedResourceSelectorRequirement) bool {
	switch scope.ScopeName {
	case corev1.ResourceQuotaScopeTerminating, corev1.ResourceQuotaScopeNotTerminating:
		return (pod.Spec.ActiveDeadlineSeconds != nil) == (scope.ScopeName == corev1.ResourceQuotaScopeTerminating)
	case corev1.ResourceQuotaScopeBestEffort, corev1.ResourceQuotaScopeNotBestEffort:
		return (pod.Status.QOSClass == corev1.PodQOSBestEffort) == (scope.ScopeName == corev1.ResourceQuotaScopeBestEffort)
	case corev1.ResourceQuotaScopePriorityClass:
		class := pod.Spec.PriorityClassName
		if scope.Operator == corev1.ScopeSelectorOpIn || scope.Operator == corev1.ScopeSelectorOpNotIn {
			return slices.Contains(scope.Values, class) == (scope.Operator == corev1.ScopeSelectorOpIn)
		}
		return (class != "") == (scope.Operator == corev1.ScopeSelectorOpExists)
	}
	return false
}
