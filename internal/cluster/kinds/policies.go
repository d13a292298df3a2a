package kinds

import (
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"
)

func policyRules() Rules {
	rules := conventional()
	rules.RequireVersion = true
	rules.Default = on(func(policy *admissionv1.ValidatingAdmissionPolicy) {
		fillPtr(&policy.Spec.FailurePolicy, admissionv1.Fail)
		defaultMatch(policy.Spec.MatchConstraints)
	})
	rules.Validate = checking((*report).policy)
	return rules
}

func policyBindingRules() Rules {
	rules := conventional()
	rules.RequireVersion = true
	rules.Default = on(func(binding *admissionv1.ValidatingAdmissionPolicyBinding) {
		defaultMatch(binding.Spec.MatchResources)
	})
	rules.Validate = checking((*report).policyBinding)
	return rules
}

func defaultMatch(match *admissionv1.MatchResources) {
	if match == nil {
		return
	}
	fillPtr(&match.MatchPolicy, admissionv1.Equivalent)
	fillPtr(&match.NamespaceSelector, metav1.LabelSelector{})
	fillPtr(&match.ObjectSelector, metav1.LabelSelector{})
	for _, rules := range [][]admissionv1.NamedRuleWithOperations{match.ResourceRules, match.ExcludeResourceRules} {
		for _, rule := range each(rules) {
			fillPtr(&rule.Scope, admissionv1.AllScopes)
		}
	}
}

func (r *report) policy(policy *admissionv1.ValidatingAdmissionPolicy) {
	spec := &policy.Spec
	optionalOneOf(r, specPath.Child("failurePolicy"), spec.FailurePolicy, admissionv1.Fail, admissionv1.Ignore)
	if kind := spec.ParamKind; kind != nil {
		r.present(specPath.Child("paramKind", "apiVersion"), kind.APIVersion)
		r.present(specPath.Child("paramKind", "kind"), kind.Kind)
	}
	r.match(specPath.Child("matchConstraints"), spec.MatchConstraints)
	for i, variable := range spec.Variables {
		at := specPath.Child("variables").Index(i)
		r.specified(at, "name", variable.Name)
		r.specified(at, "expression", variable.Expression)
	}
	for i, check := range spec.Validations {
		optionalOneOf(r, specPath.Child("validations").Index(i).Child("reason"),
			check.Reason, "Forbidden", "Invalid", "RequestEntityTooLarge")
	}
	for i, annotation := range spec.AuditAnnotations {
		at := specPath.Child("auditAnnotations").Index(i)
		r.format(at.Child("key"), policy.Name+"/"+annotation.Key, validation.IsQualifiedName)
		r.specified(at, "valueExpression", annotation.ValueExpression)
	}
}

func (r *report) specified(parent *field.Path, name, value string) {
	if strings.TrimSpace(value) == "" {
		r.required(parent.Child(name), name+" is not specified")
	}
}

func (r *report) policyBinding(binding *admissionv1.ValidatingAdmissionPolicyBinding) {
	spec := &binding.Spec
	r.mandatory(specPath.Child("policyName"), spec.PolicyName, dnsSubdomain)
	if at, ref := specPath.Child("paramRef"), spec.ParamRef; ref != nil {
		r.selector(at.Child("selector"), ref.Selector)
		if ref.Name == "" && ref.Selector == nil {
			r.required(at, "one of name or selector must be specified")
		}
		if action := ptr.Deref(ref.ParameterNotFoundAction,
			""); r.present(at.Child("parameterNotFoundAction"), string(action)) {
			oneOf(r, at.Child("parameterNotFoundAction"), action, admissionv1.DenyAction, admissionv1.AllowAction)
		}
	}
	r.match(specPath.Child("matchResources"), spec.MatchResources)
	for i, action := range spec.ValidationActions {
		oneOf(r, specPath.Child("validationActions").Index(i), action,
			admissionv1.Audit, admissionv1.Deny, admissionv1.Warn)
	}
}

func (r *report) match(at *field.Path, match *admissionv1.MatchResources) {
	if match == nil {
		return
	}
	optionalOneOf(r, at.Child("matchPolicy"), match.MatchPolicy, admissionv1.Equivalent, admissionv1.Exact)
	r.selector(at.Child("namespaceSelector"), match.NamespaceSelector)
	r.selector(at.Child("objectSelector"), match.ObjectSelector)
	for i, rule := range match.ResourceRules {
		r.admissionRule(at.Child("resourceRules").Index(i), rule.RuleWithOperations)
	}
	for i, rule := range match.ExcludeResourceRules {
		r.admissionRule(at.Child("excludeResourceRules").Index(i), rule.RuleWithOperations)
	}
}
