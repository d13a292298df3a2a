package faults

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/seatrial-dev/seatrial/internal/inject"
)

// Selector picks calls, and becomes a [Rule] through one of its fault methods.
// Unless told when, a rule fires on every call that it selects. Each method
// returns a copy, so a Selector can start any number of rules.
type Selector struct{ rule inject.Rule }

// On selects the calls with one of the given verbs on obj. An object with a name
// means that object, along with the lists and watches that could hold it. One
// with no name, or a list, means its whole kind, within its namespace if it has
// one. Nil means every kind. The object is read at once and not kept.
func On(verbs Verb, obj runtime.Object) Selector {
	target, err := inject.TargetOf(obj)
	return Selector{inject.Rule{Verbs: verbs, Target: target, Mistake: err}}
}

// At selects the calls of [Point] with the given operation, or with any if it is empty.
func At(operation string) Selector {
	return Selector{inject.Rule{Verbs: inject.Outside, Target: inject.Target{Kind: operation}}}
}

// Kind narrows to a kind given as "Deployment", or with its group as "Deployment.apps".
func (s Selector) Kind(kind string) Selector {
	s.rule.SetKind(kind)
	return s
}

// Namespace narrows to one namespace, and to calls across all namespaces.
func (s Selector) Namespace(namespace string) Selector {
	s.rule.Namespace = namespace
	return s
}

// Name narrows to one object's name, or to one subject of a [Point].
func (s Selector) Name(name string) Selector {
	s.rule.Name, s.rule.NamePrefix = name, ""
	return s
}

// Subresource narrows to one subresource or, given "", to the main resource.
// Without it a rule selects both.
func (s Selector) Subresource(name string) Selector {
	s.rule.Subresource = &name
	return s
}

// Labels narrows to objects with all these labels: the object being sent, or else
// the stored one. A call on a collection is selected if its selector requires them.
func (s Selector) Labels(set map[string]string) Selector {
	s.rule.Labels = labels.Merge(s.rule.Labels, set)
	return s
}

// DryRun selects dry runs in place of real writes. Without it a rule passes them
// over, so that it is not spent on a call that stores nothing.
func (s Selector) DryRun() Selector {
	s.rule.DryRun = true
	return s
}

// Where narrows to the requests for which holds is true. It may be called concurrently.
func (s Selector) Where(holds func(Request) bool) Selector {
	s.rule.Where = append(slices.Clip(s.rule.Where), func(r inject.Request) bool { return holds(requestOf(r)) })
	return s.require(holds != nil, errors.New("the predicate is nil"))
}

// Nth fires on the nth selected call only, counted from 1. With Times, Every or
// For, it says where they start.
func (s Selector) Nth(n int) Selector {
	s.rule.Nth = n
	return s.positive("Nth", n > 0)
}

// Times stops the rule once it has fired n times.
func (s Selector) Times(n int) Selector {
	s.rule.Times = n
	return s.positive("Times", n > 0)
}

// Every fires on each nth selected call.
func (s Selector) Every(n int) Selector {
	s.rule.Every = n
	return s.positive("Every", n > 0)
}

// For stops the rule d after it first fires.
func (s Selector) For(d time.Duration) Selector {
	s.rule.For = d
	return s.positive("For", d > 0)
}

// Probability fires on each selected call with chance p. The same seed and the
// same calls give the same faults.
func (s Selector) Probability(p float64, seed uint64) Selector {
	s.rule.Probability, s.rule.Seed = p, seed
	return s.positive("Probability", p > 0)
}

// positive refuses a zero, which in a rule's data would mean no limit at all.
func (s Selector) positive(method string, ok bool) Selector {
	return s.require(ok, fmt.Errorf("%s takes a value above zero", method))
}

func (s Selector) require(ok bool, mistake error) Selector {
	if !ok {
		s.rule.Mistake = cmp.Or(s.rule.Mistake, mistake)
	}
	return s
}

func (s Selector) inject(f inject.Fault) Rule {
	s.rule.Fault = f
	return Rule(inject.HandleOf(s.rule))
}
