package values

import (
	"bytes"
	"maps"
	"reflect"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/resource"
)

// Same is equality.Semantic.DeepEqual, several times faster: empty equals nil,
// and quantities and times are compared by value.
func Same[T any](a, b T) bool {
	x, y := reflect.ValueOf(&a).Elem(), reflect.ValueOf(&b).Elem()
	if x.Kind() == reflect.Interface && x.Elem().Kind() == reflect.Pointer && !y.IsNil() && x.Elem().Type() == y.Elem().Type() {
		x, y = x.Elem(), y.Elem()
	}
	return comparers.of(x.Type(), comparerFor)(x, y)
}

// SameJSON reports whether two decoded JSON values are equal.
func SameJSON(a, b any) bool {
	switch x := a.(type) {
	case map[string]any:
		y, ok := b.(map[string]any)
		return ok && (reflect.ValueOf(x).UnsafePointer() == reflect.ValueOf(y).UnsafePointer() || maps.EqualFunc(x, y, SameJSON))
	case []any:
		y, ok := b.([]any)
		return ok && slices.EqualFunc(x, y, SameJSON)
	}
	return a == b
}

// A comparer takes two values of one type, which are addressable unless they are pointers.
type comparer func(a, b reflect.Value) bool

var comparers plans[comparer]

func by[T any](equal func(a, b T) bool) comparer {
	return func(a, b reflect.Value) bool { return equal(*at[T](a), *at[T](b)) }
}

func comparerFor(t reflect.Type) comparer {
	switch t {
	case reflect.TypeFor[time.Time]():
		return by(time.Time.Equal)
	case reflect.TypeFor[resource.Quantity]():
		return by(resource.Quantity.Equal)
	case reflect.TypeFor[map[string]string]():
		return by(maps.Equal[map[string]string, map[string]string])
	case reflect.TypeFor[[]byte]():
		return by(bytes.Equal)
	}
	switch kind := t.Kind(); {
	case kind == reflect.String:
		return func(a, b reflect.Value) bool { return a.String() == b.String() }
	case kind <= reflect.Complex128:
		return reflect.Value.Equal
	case kind == reflect.Struct && !opaque(t):
		return compareFields(t)
	case kind == reflect.Map:
		return compareEntries(t)
	case kind == reflect.Pointer:
		same := comparers.within(t.Elem(), comparerFor)
		return func(a, b reflect.Value) bool {
			return a.UnsafePointer() == b.UnsafePointer() || !a.IsNil() && !b.IsNil() && (*same)(a.Elem(), b.Elem())
		}
	case kind == reflect.Slice:
		same := comparers.within(t.Elem(), comparerFor)
		return func(a, b reflect.Value) bool {
			if a.Len() != b.Len() {
				return false
			}
			for i := 0; i < a.Len() && a.UnsafePointer() != b.UnsafePointer(); i++ {
				if !(*same)(a.Index(i), b.Index(i)) {
					return false
				}
			}
			return true
		}
	}
	return func(a, b reflect.Value) bool { return equality.Semantic.DeepEqual(a.Interface(), b.Interface()) }
}

func compareFields(t reflect.Type) comparer {
	fields := make([]comparer, t.NumField())
	for i := range fields {
		fields[i] = comparerFor(t.Field(i).Type)
	}
	return func(a, b reflect.Value) bool {
		for i, same := range fields {
			if !same(a.Field(i), b.Field(i)) {
				return false
			}
		}
		return true
	}
}

func compareEntries(t reflect.Type) comparer {
	same := comparers.within(t.Elem(), comparerFor)
	return func(a, b reflect.Value) bool {
		if a.Len() != b.Len() || a.Len() == 0 || a.UnsafePointer() == b.UnsafePointer() {
			return a.Len() == b.Len()
		}
		key, x, y := reflect.New(t.Key()).Elem(), reflect.New(t.Elem()).Elem(), reflect.New(t.Elem()).Elem()
		for entry := a.MapRange(); entry.Next(); {
			key.SetIterKey(entry)
			other := b.MapIndex(key)
			if !other.IsValid() {
				return false
			}
			x.SetIterValue(entry)
			if y.Set(other); !(*same)(x, y) {
				return false
			}
		}
		return true
	}
}
