package admit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	celgo "github.com/google/cel-go/cel"
	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/internal/cluster/apiserver/catalog"
	"github.com/seatrial-dev/seatrial/internal/cluster/apiserver/store"
)

type (
	policy  = admissionregistrationv1.ValidatingAdmissionPolicy
	binding = admissionregistrationv1.ValidatingAdmissionPolicyBinding
)

// A breach is one validation of a policy that a request fails.
type breach struct {
	message string
	reason  metav1.StatusReason
}

var breachCodes = map[metav1.StatusReason]int32{
	metav1.StatusReasonForbidden: http.StatusForbidden, metav1.StatusReasonUnauthorized: http.StatusUnauthorized,
	metav1.StatusReasonRequestEntityTooLarge: http.StatusRequestEntityTooLarge,
}

func (c *Chain) enforcePolicies(ctx context.Context, r *Request) error {
	bindings, _, _ := c.Store.List(policyBindings, store.Query{})
	for _, record := range bindings {
		b := record.Object.(*binding)
		named := c.Store.Get(policies, client.ObjectKey{Name: b.Spec.PolicyName})
		if named == nil {
			continue
		}
		p := named.Object.(*policy)
		version := c.matchResources(r, p.Spec.MatchConstraints)
		if version == nil || c.matchResources(r, b.Spec.MatchResources) == nil {
			continue
		}
		breaches, err := c.breaches(ctx, r, version, p, b)
		if err != nil && ptr.Deref(p.Spec.FailurePolicy, "") != admissionregistrationv1.Ignore {
			breaches = append(breaches, breach{message: err.Error()})
		}
		for _, found := range breaches {
			if slices.Contains(b.Spec.ValidationActions, admissionregistrationv1.Warn) {
				r.Warn(fmt.Sprintf("Validation failed for ValidatingAdmissionPolicy '%s' with binding '%s': %s",
					p.Name, b.Name, found.message))
			}
			if slices.Contains(b.Spec.ValidationActions, admissionregistrationv1.Deny) {
				message := fmt.Sprintf("ValidatingAdmissionPolicy '%s' with binding '%s' denied request: %s",
					p.Name, b.Name, found.message)
				denial := apierrors.NewForbidden(r.Resource.GroupResource(), r.Name, errors.New(message))
				denial.ErrStatus.Reason = cmp.Or(found.reason, metav1.StatusReasonInvalid)
				denial.ErrStatus.Code = cmp.Or(breachCodes[found.reason], http.StatusUnprocessableEntity)
				denial.ErrStatus.Details.Causes = []metav1.StatusCause{{Message: message}}
				return denial
			}
		}
	}
	return nil
}

func (c *Chain) matchResources(r *Request, m *admissionregistrationv1.MatchResources) *catalog.Resource {
	if m == nil {
		return r.Resource
	}
	match := func(named []admissionregistrationv1.NamedRuleWithOperations) *catalog.Resource {
		t := target{policy: m.MatchPolicy, namespaces: m.NamespaceSelector, objects: m.ObjectSelector}
		for _, rule := range named {
			if len(rule.ResourceNames) == 0 || slices.Contains(rule.ResourceNames, r.Name) {
				t.rules = append(t.rules, rule.RuleWithOperations)
			}
		}
		return c.match(r, t)
	}
	switch {
	case match(m.ExcludeResourceRules) != nil:
		return nil
	case len(m.ResourceRules) == 0 && c.selects(r, target{namespaces: m.NamespaceSelector, objects: m.ObjectSelector}):
		return r.Resource
	}
	return match(m.ResourceRules)
}

// breaches returns the validations that a request fails, and the errors of those that could not be judged.
func (c *Chain) breaches(
	ctx context.Context, r *Request, version *catalog.Resource, p *policy, b *binding,
) (found []breach, failed error) {
	v, err := c.view(ctx, r, version)
	if err != nil {
		return nil, err
	}
	all, err := c.params(ctx, r, p, b)
	if err != nil {
		return nil, fmt.Errorf("failed to configure binding: %w", err)
	}
	var texts []string
	for _, validation := range p.Spec.Validations {
		texts = append(texts, validation.Expression)
	}
	for _, params := range all {
		s := &scope{variables: p.Spec.Variables, params: params, namespace: c.namespace(r)}
		if wanted, err := c.conditionsHold(ctx, v, p.Spec.MatchConditions, s); !wanted {
			failed = cmp.Or(failed, err)
			continue
		}
		results, err := c.evaluate(ctx, v, s, celgo.BoolType, texts...)
		failed = cmp.Or(failed, err)
		for i, result := range results {
			if failed = cmp.Or(failed, result.Error); result.Error == nil && result.EvalResult.Value() != true {
				validation := p.Spec.Validations[i]
				found = append(found, breach{c.message(ctx, v, s, validation), ptr.Deref(validation.Reason, "")})
			}
		}
	}
	return found, failed
}

func (c *Chain) message(ctx context.Context, v view, s *scope, validation admissionregistrationv1.Validation) string {
	computed := ""
	if validation.MessageExpression != "" {
		if results, err := c.evaluate(ctx, v, s, celgo.StringType, validation.MessageExpression); err == nil &&
			results[0].Error == nil {
			computed, _ = results[0].EvalResult.Value().(string)
		}
	}
	return cmp.Or(strings.TrimSpace(computed), strings.TrimSpace(validation.Message),
		"failed expression: "+strings.TrimSpace(validation.Expression))
}

// params returns the objects that a policy is evaluated with: one nil if it takes none.
func (c *Chain) params(ctx context.Context, r *Request, p *policy, b *binding) (params []runtime.Object, err error) {
	kind, ref := p.Spec.ParamKind, b.Spec.ParamRef
	if kind == nil || ref == nil {
		return []runtime.Object{nil}, nil
	}
	resource := c.Catalog().ByKind(schema.FromAPIVersionAndKind(kind.APIVersion, kind.Kind))
	if resource == nil {
		return nil, fmt.Errorf("failed to find resource referenced by paramKind: '%s, Kind=%s'",
			kind.APIVersion, kind.Kind)
	}
	query := store.Query{Name: ref.Name}
	if resource.Namespaced {
		if query.Namespace = cmp.Or(ref.Namespace, r.Namespace); query.Namespace == "" {
			return nil,
				errors.New("cannot use namespaced paramRef in policy binding that matches cluster-scoped resources")
		}
	}
	records, _, _ := c.Store.List(resource.Storage, query)
	for _, record := range records {
		if selected(ref.Selector, record.Object) {
			obj, err := c.Convert(ctx, record.Object, record.Resource, resource)
			if err != nil {
				return nil, err
			}
			params = append(params, obj)
		}
	}
	if len(params) == 0 && ptr.Deref(ref.ParameterNotFoundAction, "") == admissionregistrationv1.DenyAction {
		return nil, errors.New("no params found for policy binding with `Deny` parameterNotFoundAction")
	}
	return params, nil
}
