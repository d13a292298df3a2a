package kinds

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"
)

var quotaScopes = []corev1.ResourceQuotaScope{
	"Terminating", "NotTerminating", "BestEffort", "NotBestEffort",
	"PriorityClass", "CrossNamespacePodAffinity", "VolumeAttributesClass",
}

func quotaRules() Rules {
	rules := withStatus()
	rules.ReturnDeleted = true
	rules.Validate = checking(func(r *report, quota *corev1.ResourceQuota) {
		for _, name := range slices.Sorted(maps.Keys(quota.Spec.Hard)) {
			r.quantity(specPath.Child("hard").Key(string(name)), quota.Spec.Hard[name])
		}
		for _, scope := range quota.Spec.Scopes {
			if !slices.Contains(quotaScopes, scope) {
				r.invalid(specPath.Child("scopes"), quota.Spec.Scopes, "unsupported scope")
			}
		}
		for _, e := range ptr.Deref(quota.Spec.ScopeSelector, corev1.ScopeSelector{}).MatchExpressions {
			at := specPath.Child("scopeSelector", "matchExpressions")
			if !slices.Contains(quotaScopes, e.ScopeName) {
				r.invalid(at.Child("scopeName"), e.ScopeName, "unsupported scope")
			}
			if !slices.Contains([]corev1.ScopeSelectorOperator{"In", "NotIn", "Exists", "DoesNotExist"}, e.Operator) {
				r.invalid(at.Child("operator"), e.Operator, "not a valid selector operator")
			}
		}
	})
	rules.ValidateUpdate = comparing(func(r *report, quota, old *corev1.ResourceQuota) {
		immutable(r, specPath.Child("scopes"), slices.Sorted(slices.Values(quota.Spec.Scopes)),
			slices.Sorted(slices.Values(old.Spec.Scopes)))
	})
	return rules
}

func limitRangeRules() Rules {
	return Rules{
		Default: on(func(limits *corev1.LimitRange) {
			for _, item := range each(limits.Spec.Limits) {
				if item.Type == corev1.LimitTypeContainer {
					FillResources(&item.Default, item.Max)
					FillResources(&item.DefaultRequest, item.Default)
					FillResources(&item.DefaultRequest, item.Min)
				}
			}
		}),
		Validate: checking(func(r *report, limits *corev1.LimitRange) {
			for i, item := range limits.Spec.Limits {
				at, name := specPath.Child("limits").Index(i).Child("type"), string(item.Type)
				r.format(at, name, validation.IsQualifiedName)
				if !strings.Contains(name, "/") &&
					!slices.Contains([]string{"Pod", "Container", "PersistentVolumeClaim"}, name) {
					r.invalid(at, name, "must be a standard limit type or fully qualified")
				}
			}
		}),
		CreateOnUpdate: true,
	}
}
