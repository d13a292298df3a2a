package kinds

import (
	"reflect"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// conventional returns the rules that most kinds follow: only a status write
// changes the status, it changes no spec, and the generation counts specs.
func conventional() Rules {
	rules := withStatus()
	rules.PrepareCreate = func(obj runtime.Object) {
		clearStatus(obj)
		if part(obj, "Spec").IsValid() {
			obj.(metav1.Object).SetGeneration(1)
		}
	}
	rules.PrepareUpdate = func(obj, old runtime.Object) {
		keepStatus(obj, old)
		if spec := part(obj, "Spec"); spec.IsValid() && !same(spec.Addr().Interface(), part(old, "Spec").Addr().Interface()) {
			raiseGeneration(obj.(metav1.Object))
		}
	}
	return rules
}

// withStatus returns the rules of a kind that has a status but no generation.
func withStatus() Rules {
	return Rules{PrepareCreate: clearStatus, PrepareUpdate: keepStatus, PrepareStatus: keepSpec}
}

func part(obj runtime.Object, name string) reflect.Value {
	return reflect.ValueOf(obj).Elem().FieldByName(name)
}

func clearStatus(obj runtime.Object) {
	if status := part(obj, "Status"); status.IsValid() {
		status.SetZero()
	}
}

func keepStatus(obj, old runtime.Object) { keep("Status", obj, old) }

func keepSpec(obj, old runtime.Object) { keep("Spec", obj, old) }

func keep(name string, obj, old runtime.Object) {
	if value := part(obj, name); value.IsValid() {
		value.Set(part(old, name))
	}
}

func raiseGeneration(obj metav1.Object) { obj.SetGeneration(obj.GetGeneration() + 1) }

// same reports whether a and b mean the same: empty equals nil, and
// quantities are compared by value.
func same[T any](a, b T) bool { return equality.Semantic.DeepEqual(a, b) }
