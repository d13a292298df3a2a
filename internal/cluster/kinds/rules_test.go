package kinds

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/diff"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/randfill"
)

// TestRulesSurviveAnyObject holds every table to what the server relies on.
// Whether they are right is for the differential suite to say.
func TestRulesSurviveAnyObject(t *testing.T) {
	for name, table := range tables {
		t.Run(name, func(t *testing.T) {
			version, kind, _ := strings.Cut(name, " ")
			rules := table()
			for seed := range int64(30) {
				filler := randfill.NewWithSeed(seed).NilChance(0.5).NumElements(0, 2).Funcs(
					func(q *resource.Quantity, c randfill.Continue) { q.SetMilli(c.Int63n(4000) - 1000) },
					func(*runtime.RawExtension, randfill.Continue) {},
					func(s *string, c randfill.Continue) { *s = []string{"", "a", "Not valid!"}[c.Intn(3)] })
				random := func() runtime.Object {
					obj, err := scheme.Scheme.New(schema.FromAPIVersionAndKind(version, kind))
					if err != nil {
						t.Fatal(err)
					}
					filler.Fill(obj)
					apply(rules.Default, obj)
					return obj
				}
				unchanged := func(what string, obj, before runtime.Object) {
					if !equality.Semantic.DeepEqual(obj, before) {
						t.Fatalf("seed %d: %s:\n%s", seed, what, diff.Diff(before, obj))
					}
				}

				old := random()
				once := old.DeepCopyObject()
				apply(rules.Default, old)
				unchanged("defaulting twice differs from once", old, once)
				apply(rules.Admit, old)
				apply(rules.PrepareCreate, old)
				stored := old.DeepCopyObject()
				ask(rules.Validate, old)
				ask(rules.ValidateCreate, old)
				ask(rules.Warnings, old)
				ask(rules.Fields, old)
				if obj := random(); rules.PrepareStatus != nil && rules.ValidateStatus != nil {
					rules.PrepareStatus(obj, old)
					rules.ValidateStatus(obj, old)
				}
				obj := random()
				if rules.PrepareUpdate != nil {
					rules.PrepareUpdate(obj, old)
				}
				if rules.ValidateUpdate != nil {
					rules.ValidateUpdate(obj, old)
				}
				unchanged("the stored object was changed", old, stored)
			}
		})
	}
}

func apply(rule func(runtime.Object), obj runtime.Object) {
	if rule != nil {
		rule(obj)
	}
}

func ask[T any](rule func(runtime.Object) T, obj runtime.Object) {
	if rule != nil {
		rule(obj)
	}
}
