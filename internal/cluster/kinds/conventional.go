package kinds

import (
	"iter"
	"reflect"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/seatrial-dev/seatrial/internal/cluster/values"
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
		if spec := part(obj, "Spec"); spec.IsValid() &&
			!values.Same(spec.Addr().Interface(), part(old, "Spec").Addr().Interface()) {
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

// on adapts a function of one kind to any object.
func on[T runtime.Object](f func(T)) func(runtime.Object) {
	return func(obj runtime.Object) { f(obj.(T)) }
}

// onUpdate adapts a function of two versions of one kind to any objects.
func onUpdate[T runtime.Object](f func(obj, old T)) func(obj, old runtime.Object) {
	return func(obj, old runtime.Object) { f(obj.(T), old.(T)) }
}

// selectable adapts the selectable fields of one kind to any object.
func selectable[T runtime.Object](f func(T) fields.Set) func(runtime.Object) fields.Set {
	return func(obj runtime.Object) fields.Set { return f(obj.(T)) }
}

// fill sets a field that has its zero value.
func fill[T comparable](field *T, value T) {
	var zero T
	if *field == zero {
		*field = value
	}
}

// fillPtr sets an optional field that is absent, and returns the field.
func fillPtr[T any](field **T, value T) *T {
	if *field == nil {
		*field = new(value)
	}
	return *field
}

// each yields the address of each item, to change it or to spare a copy.
func each[T any](items []T) iter.Seq2[int, *T] {
	return func(yield func(int, *T) bool) {
		for i := range items {
			if !yield(i, &items[i]) {
				return
			}
		}
	}
}
