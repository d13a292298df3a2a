package kinds

import (
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/seatrial-dev/seatrial/internal/cluster/values"
)

// hook points at the fields that both kinds of webhook have.
type hook struct {
	name                string
	client              *admissionv1.WebhookClientConfig
	rules               []admissionv1.RuleWithOperations
	failurePolicy       **admissionv1.FailurePolicyType
	matchPolicy         **admissionv1.MatchPolicyType
	namespaces, objects **metav1.LabelSelector
	timeout             **int32
	sideEffects         *admissionv1.SideEffectClass
	versions            []string
}

func mutatingHooks(c *admissionv1.MutatingWebhookConfiguration) (hooks []hook) {
	for _, w := range each(c.Webhooks) {
		hooks = append(hooks, hook{w.Name, &w.ClientConfig, w.Rules, &w.FailurePolicy, &w.MatchPolicy,
			&w.NamespaceSelector, &w.ObjectSelector, &w.TimeoutSeconds, w.SideEffects, w.AdmissionReviewVersions})
	}
	return hooks
}

func validatingHooks(c *admissionv1.ValidatingWebhookConfiguration) (hooks []hook) {
	for _, w := range each(c.Webhooks) {
		hooks = append(hooks, hook{w.Name, &w.ClientConfig, w.Rules, &w.FailurePolicy, &w.MatchPolicy,
			&w.NamespaceSelector, &w.ObjectSelector, &w.TimeoutSeconds, w.SideEffects, w.AdmissionReviewVersions})
	}
	return hooks
}

func mutatingWebhookRules() Rules {
	type configuration = admissionv1.MutatingWebhookConfiguration
	return Rules{
		Default: on(func(c *configuration) {
			defaultHooks(mutatingHooks(c))
			for _, w := range each(c.Webhooks) {
				fillPtr(&w.ReinvocationPolicy, admissionv1.NeverReinvocationPolicy)
			}
		}),
		PrepareCreate: on(func(c *configuration) { c.Generation = 1 }),
		PrepareUpdate: onUpdate(func(c, old *configuration) {
			if !values.Same(c.Webhooks, old.Webhooks) {
				c.Generation++
			}
		}),
		Validate: checking(func(r *report, c *configuration) {
			r.hooks(mutatingHooks(c))
			for i, w := range each(c.Webhooks) {
				optionalOneOf(r, field.NewPath("webhooks").Index(i).Child("reinvocationPolicy"),
					w.ReinvocationPolicy, "IfNeeded", "Never")
			}
		}),
		RequireVersion: true,
	}
}

func validatingWebhookRules() Rules {
	type configuration = admissionv1.ValidatingWebhookConfiguration
	return Rules{
		Default:       on(func(c *configuration) { defaultHooks(validatingHooks(c)) }),
		PrepareCreate: on(func(c *configuration) { c.Generation = 1 }),
		PrepareUpdate: onUpdate(func(c, old *configuration) {
			if !values.Same(c.Webhooks, old.Webhooks) {
				c.Generation++
			}
		}),
		Validate:       checking(func(r *report, c *configuration) { r.hooks(validatingHooks(c)) }),
		RequireVersion: true,
	}
}

func defaultHooks(hooks []hook) {
	for _, h := range hooks {
		fillPtr(h.failurePolicy, admissionv1.Fail)
		fillPtr(h.matchPolicy, admissionv1.Equivalent)
		fillPtr(h.namespaces, metav1.LabelSelector{})
		fillPtr(h.objects, metav1.LabelSelector{})
		fillPtr(h.timeout, 10)
		if h.client.Service != nil {
			fillPtr(&h.client.Service.Port, 443)
		}
		for _, rule := range each(h.rules) {
			fillPtr(&rule.Scope, admissionv1.AllScopes)
		}
	}
}

func (r *report) hooks(hooks []hook) {
	names := seen[string]{}
	for i, h := range hooks {
		at := field.NewPath("webhooks").Index(i)
		r.add(validation.IsFullyQualifiedName(at.Child("name"), h.name)...)
		optionalOneOf(r, at.Child("failurePolicy"), *h.failurePolicy, admissionv1.Fail, admissionv1.Ignore)
		if h.sideEffects == nil {
			r.required(at.Child("sideEffects"), "must specify one of None, NoneOnDryRun")
		}
		optionalOneOf(r, at.Child("sideEffects"), h.sideEffects,
			admissionv1.SideEffectClassNone, admissionv1.SideEffectClassNoneOnDryRun)
		if seconds := **h.timeout; seconds < 1 || seconds > 30 {
			r.invalid(at.Child("timeoutSeconds"), seconds, "the timeout value must be between 1 and 30 seconds")
		}
		r.selector(at.Child("namespaceSelector"), *h.namespaces)
		r.selector(at.Child("objectSelector"), *h.objects)
		if url := h.client.URL; (url == nil) == (h.client.Service == nil) {
			r.required(at.Child("clientConfig"), "exactly one of url or service is required")
		} else if url != nil && !strings.HasPrefix(*url, "https://") {
			scheme, _, _ := strings.Cut(*url, ":")
			r.invalid(at.Child("clientConfig", "url"), scheme,
				"'https' is the only allowed URL scheme; desired format: https://host[/path]")
		}
		if s := h.client.Service; s != nil && s.Path != nil && *s.Path != "" && !strings.HasPrefix(*s.Path, "/") {
			r.invalid(at.Child("clientConfig", "service", "path"), *s.Path, "must start with a '/'")
		}
		optionalOneOf(r, at.Child("matchPolicy"), *h.matchPolicy, admissionv1.Equivalent, admissionv1.Exact)
		for j, rule := range h.rules {
			r.admissionRule(at.Child("rules").Index(j), rule)
		}
		if s := h.client.Service; s != nil {
			for _, detail := range validation.IsValidPortNum(int(*s.Port)) {
				r.invalid(at.Child("clientConfig", "service", "port"), *s.Port, "port is not valid: "+detail)
			}
		}
		if len(h.versions) == 0 {
			r.required(at.Child("admissionReviewVersions"), "must specify one of v1, v1beta1")
		} else if !slices.Contains(h.versions, "v1") && !slices.Contains(h.versions, "v1beta1") {
			r.invalid(at.Child("admissionReviewVersions"), h.versions, "must include at least one of v1, v1beta1")
		}
		unique(r, at.Child("name"), h.name, names)
	}
}

func (r *report) admissionRule(at *field.Path, rule admissionv1.RuleWithOperations) {
	listed := func(name string, n int) {
		if n == 0 {
			r.required(at.Child(name), "")
		}
	}
	listed("operations", len(rule.Operations))
	for i, operation := range rule.Operations {
		oneOf(r, at.Child("operations").Index(i), operation, "*", "CONNECT", "CREATE", "DELETE", "UPDATE")
	}
	listed("apiGroups", len(rule.APIGroups))
	listed("apiVersions", len(rule.APIVersions))
	listed("resources", len(rule.Resources))
	optionalOneOf(r, at.Child("scope"), rule.Scope, "*", "Cluster", "Namespaced")
}
