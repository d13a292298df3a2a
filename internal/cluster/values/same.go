package values

import (
	"bytes"
	"maps"
	"reflect"
	"slices"
	"time"
	"unsafe"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/resource"
)

// Same is equality.Semantic.DeepEqual, many times faster: empty equals nil,
// and quantities and times are compared by value.
func Same[T any](a, b T) bool {
	if x, y := reflect.ValueOf(a), reflect.ValueOf(b); x.Kind() == reflect.Pointer &&
		y.IsValid() && x.Type() == y.Type() && !x.IsNil() && !y.IsNil() {
		return comparers.of(x.Type().Elem(), comparerFor)(x.UnsafePointer(), y.UnsafePointer())
	}
	return comparers.of(reflect.TypeFor[T](), comparerFor)(unsafe.Pointer(new(a)), unsafe.Pointer(new(b)))
}

// SameJSON reports whether two decoded JSON values are equal.
func SameJSON(a, b any) bool {
	switch x := a.(type) {
	case map[string]any:
		y, ok := b.(map[string]any)
		return ok &&
			(reflect.ValueOf(x).UnsafePointer() == reflect.ValueOf(y).UnsafePointer() || maps.EqualFunc(x, y, SameJSON))
	case []any:
		y, ok := b.([]any)
		return ok && slices.EqualFunc(x, y, SameJSON)
	}
	return a == b
}

// A comparer takes the addresses of two values of one type.
type comparer func(a, b unsafe.Pointer) bool

var comparers plans[comparer]

func by[T any](equal func(a, b T) bool) comparer {
	return func(a, b unsafe.Pointer) bool { return equal(*(*T)(a), *(*T)(b)) }
}

func equal[T comparable](a, b unsafe.Pointer) bool { return *(*T)(a) == *(*T)(b) }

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
	switch t.Kind() {
	case reflect.String:
		return equal[string]
	case reflect.Bool:
		return equal[bool]
	case reflect.Int32:
		return equal[int32]
	case reflect.Int64:
		return equal[int64]
	case reflect.Map:
		return compareEntries(t)
	case reflect.Slice:
		return compareItems(t)
	case reflect.Pointer:
		same := comparers.within(t.Elem(), comparerFor)
		return by(func(a, b unsafe.Pointer) bool { return a == b || a != nil && b != nil && (*same)(a, b) })
	case reflect.Struct:
		if !opaque(t) {
			return compareFields(t)
		}
	}
	return func(a, b unsafe.Pointer) bool {
		return equality.Semantic.DeepEqual(at(t, a).Interface(), at(t, b).Interface())
	}
}

func compareFields(t reflect.Type) comparer {
	var offsets []uintptr
	var fields []comparer
	for f := range t.Fields() {
		offsets, fields = append(offsets, f.Offset), append(fields, comparerFor(f.Type))
	}
	return func(a, b unsafe.Pointer) bool {
		for i, same := range fields {
			if !same(unsafe.Add(a, offsets[i]), unsafe.Add(b, offsets[i])) {
				return false
			}
		}
		return true
	}
}

func compareItems(t reflect.Type) comparer {
	same, size := comparers.within(t.Elem(), comparerFor), t.Elem().Size()
	// Every slice has the same header, whatever its items.
	return by(func(a, b []struct{}) bool {
		x, y := unsafe.Pointer(unsafe.SliceData(a)), unsafe.Pointer(unsafe.SliceData(b))
		for i := 0; i < len(a) && len(a) == len(b) && x != y; i++ {
			if !(*same)(unsafe.Add(x, uintptr(i)*size), unsafe.Add(y, uintptr(i)*size)) {
				return false
			}
		}
		return len(a) == len(b)
	})
}

func compareEntries(t reflect.Type) comparer {
	same := comparers.within(t.Elem(), comparerFor)
	return func(p, q unsafe.Pointer) bool {
		if equal[unsafe.Pointer](p, q) {
			return true
		}
		a, b := at(t, p), at(t, q)
		if a.Len() != b.Len() {
			return false
		}
		key, x, y := reflect.New(t.Key()).Elem(), reflect.New(t.Elem()), reflect.New(t.Elem())
		for entry := a.MapRange(); entry.Next(); {
			key.SetIterKey(entry)
			other := b.MapIndex(key)
			if !other.IsValid() {
				return false
			}
			x.Elem().SetIterValue(entry)
			if y.Elem().Set(other); !(*same)(x.UnsafePointer(), y.UnsafePointer()) {
				return false
			}
		}
		return true
	}
}
