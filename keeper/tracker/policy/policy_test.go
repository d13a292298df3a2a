package policy_test

import (
	"fmt"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/seatrial-dev/seatrial/keeper/tracker/policy"
)

func TestSelectors(t *testing.T) {
	subject := policy.Subject{Component: "web", ComponentType: "service", Role: "workload", Trait: "scaler",
		Kind: schema.GroupKind{Group: "apps", Kind: "Deployment"}, Name: "shop"}
	for want, selectors := range map[bool][]policy.Selector{
		true: {
			{Components: []string{"db", "web"}}, {ComponentTypes: []string{"service"}}, {Roles: []string{"workload"}},
			{Traits: []string{"scaler"}}, {Kinds: []string{"Deployment"}},
			{Kinds: []string{"Deployment.apps"}, Names: []string{"shop"}},
		},
		false: {
			{}, {Names: []string{}}, {Kinds: []string{"Deployment.example.com"}},
			{Components: []string{"web"}, Names: []string{"other"}},
		},
	} {
		for _, selector := range selectors {
			if selector.Matches(subject) != want {
				t.Errorf("%+v matches: %t", selector, !want)
			}
		}
	}
}

func Example() {
	volumes := policy.Selector{Kinds: []string{"PersistentVolumeClaim"}}
	scratch := policy.Selector{Names: []string{"scratch"}}
	policies := policy.Set{Collect: []policy.Collect{
		{Selector: scratch, Retention: policy.UntilSuperseded},
		{Selector: volumes, Retention: policy.Forever},
	}}
	for _, name := range []string{"scratch", "data"} {
		decision := policies.For(policy.Subject{Kind: schema.GroupKind{Kind: "PersistentVolumeClaim"}, Name: name})
		fmt.Println(name, decision.Collect.Retention == policy.Forever)
	}
	// Output:
	// scratch false
	// data true
}
