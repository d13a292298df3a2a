package admit

import (
	"context"
	"errors"
	"fmt"
	"sync"

	celgo "github.com/google/cel-go/cel"
	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/admission/plugin/cel"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/apiserver/pkg/cel/environment"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/internal/cluster/apiserver/rbac"
	"github.com/seatrial-dev/seatrial/internal/kube/versions/serverside"
)

// An expression is CEL text, with the type that it must yield and, for a variable, its name.
type expression struct {
	name, text string
	yields     *celgo.Type
}

func (e expression) GetName() string            { return e.name }
func (e expression) GetExpression() string      { return e.text }
func (e expression) ReturnTypes() []*celgo.Type { return []*celgo.Type{e.yields} }

// A scope is what expressions can see besides the request.
type scope struct {
	variables []admissionregistrationv1.Variable
	params    runtime.Object
	namespace *corev1.Namespace
}

var programs sync.Map // the text of expressions and variables to cel.ConditionEvaluator

func compile(
	texts []string, yields *celgo.Type, variables []admissionregistrationv1.Variable,
) (cel.ConditionEvaluator, error) {
	key := fmt.Sprintf("%q %v %q", texts, yields, variables)
	if known, ok := programs.Load(key); ok {
		return known.(cel.ConditionEvaluator), nil
	}
	compiler, err := cel.NewCompositedCompiler(serverside.CELEnvironment())
	if err != nil {
		return nil, err
	}
	declared := serverside.CELVariables()
	for _, v := range variables {
		compiler.CompileAndStoreVariable(expression{v.Name, v.Expression, celgo.AnyType},
			declared, environment.StoredExpressions)
	}
	var expressions []cel.ExpressionAccessor
	for _, text := range texts {
		expressions = append(expressions, expression{text: text, yields: yields})
	}
	program := compiler.CompileCondition(expressions, declared, environment.StoredExpressions)
	programs.Store(key, program)
	return program, nil
}

func (c *Chain) evaluate(
	ctx context.Context, v view, s *scope, yields *celgo.Type, texts ...string,
) ([]cel.EvaluationResult, error) {
	if s == nil {
		s = &scope{}
	}
	program, err := compile(texts, yields, s.variables)
	if err != nil {
		return nil, err
	}
	bindings := cel.OptionalVariableBindings{VersionedParams: s.params, Authorizer: c.authorizer()}
	results, _, err := program.ForInput(ctx, v.VersionedAttributes, v.request(),
		bindings, cel.CreateNamespaceObject(s.namespace), celconfig.RuntimeCELCostBudget)
	return results, err
}

// conditionsHold reports whether all conditions are true. One that is false outweighs others that fail.
func (c *Chain) conditionsHold(
	ctx context.Context, v view, conditions []admissionregistrationv1.MatchCondition, s *scope,
) (bool, error) {
	if len(conditions) == 0 {
		return true, nil
	}
	var texts []string
	for _, condition := range conditions {
		texts = append(texts, condition.Expression)
	}
	results, err := c.evaluate(ctx, v, s, celgo.BoolType, texts...)
	for _, result := range results {
		if result.Error == nil && result.EvalResult.Value() == false {
			return false, nil
		}
		err = errors.Join(err, result.Error)
	}
	return err == nil, err
}

// celAuthorizer answers the questions that expressions put to their variable "authorizer".
type celAuthorizer struct{ rbac rbac.Authorizer }

func (z celAuthorizer) Authorize(_ context.Context, a authorizer.Attributes) (authorizer.Decision, string, error) {
	action := rbac.Action{
		Verb: a.GetVerb(), Group: a.GetAPIGroup(), Resource: a.GetResource(), Subresource: a.GetSubresource(),
		Namespace: a.GetNamespace(), Name: a.GetName(), Path: a.GetPath(),
	}
	if z.rbac.Allows(&authenticationv1.UserInfo{Username: a.GetUser().GetName(), Groups: a.GetUser().GetGroups()},
		action) {
		return authorizer.DecisionAllow, "", nil
	}
	return authorizer.DecisionNoOpinion, "", nil
}

// CheckExpressions returns the conditions and validations of a policy or a
// webhook configuration that do not compile. Any other object has none.
func CheckExpressions(obj client.Object) (problems field.ErrorList) {
	var variables []admissionregistrationv1.Variable
	check := func(path *field.Path, text string) {
		program, err := compile([]string{text}, celgo.BoolType, variables)
		if err == nil {
			err = errors.Join(program.CompilationErrors()...)
		}
		if err != nil {
			problems = append(problems, field.Invalid(path.Child("expression"), text, err.Error()))
		}
	}
	conditions := func(path *field.Path, list []admissionregistrationv1.MatchCondition) {
		for i, condition := range list {
			check(path.Child("matchConditions").Index(i), condition.Expression)
		}
	}
	switch obj := obj.(type) {
	case *policy:
		variables = obj.Spec.Variables
		conditions(field.NewPath("spec"), obj.Spec.MatchConditions)
		for i, validation := range obj.Spec.Validations {
			check(field.NewPath("spec", "validations").Index(i), validation.Expression)
		}
	case *admissionregistrationv1.MutatingWebhookConfiguration:
		for i, w := range obj.Webhooks {
			conditions(field.NewPath("webhooks").Index(i), w.MatchConditions)
		}
	case *admissionregistrationv1.ValidatingWebhookConfiguration:
		for i, w := range obj.Webhooks {
			conditions(field.NewPath("webhooks").Index(i), w.MatchConditions)
		}
	}
	return problems
}
