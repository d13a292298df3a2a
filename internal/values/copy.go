package values

import (
	"maps"
	"reflect"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Stored returns a deep copy of a built-in object as it would come back from
// protobuf: without its kind, empty lists or fractions of seconds.
func Stored[T any](obj T) T {
	from := reflect.ValueOf(obj).Elem()
	to := reflect.New(from.Type())
	storing.copy(to.Elem(), from)
	return to.Interface().(T)
}

// CopyInto makes the struct that into points to a deep copy of another of its
// type. It does not rely on the type's DeepCopy, which may be out of date. It
// returns false, and into is not to be used, if unexported fields are in the way.
func CopyInto[T any](into, from T) bool {
	return copying.copy(reflect.ValueOf(into).Elem(), reflect.ValueOf(from).Elem())
}

// A deepener makes a shallow copy deep, in place, and reports whether it could.
// It is nil for a type that shares no memory.
type deepener func(v reflect.Value) bool

type copier struct {
	plans plans[deepener]
	// special returns the deepener of a type that is not copied field by field.
	special   func(t reflect.Type) (deepener, bool)
	dropEmpty bool
}

var (
	copying = &copier{special: func(t reflect.Type) (deepener, bool) {
		switch t {
		case reflect.TypeFor[time.Time]():
			return nil, true
		case reflect.TypeFor[resource.Quantity]():
			return setting(func(q *resource.Quantity) { *q = q.DeepCopy() }), true
		}
		return nil, false
	}}
	storing = &copier{dropEmpty: true, special: func(t reflect.Type) (deepener, bool) {
		switch t {
		case reflect.TypeFor[metav1.TypeMeta]():
			return setting(func(m *metav1.TypeMeta) { *m = metav1.TypeMeta{} }), true
		case reflect.TypeFor[metav1.Time]():
			return setting(func(t *metav1.Time) {
				if t.IsZero() {
					*t = metav1.Time{}
				} else {
					*t = metav1.Unix(t.Unix(), 0)
				}
			}), true
		}
		return throughProtobuf, t == reflect.TypeFor[metav1.MicroTime]() || opaque(t)
	}}
)

func setting[T any](set func(*T)) deepener {
	return func(v reflect.Value) bool {
		set(at[T](v))
		return true
	}
}

// opaque reports whether t is a struct whose fields do not show what it holds.
func opaque(t reflect.Type) bool {
	for i := 0; t.Kind() == reflect.Struct && i < t.NumField(); i++ {
		if f := t.Field(i); !f.IsExported() || f.Type.Kind() == reflect.Interface {
			return true
		}
	}
	return false
}

func throughProtobuf(v reflect.Value) bool {
	message := v.Addr().Interface().(interface {
		Marshal() ([]byte, error)
		Unmarshal([]byte) error
	})
	data, err := message.Marshal()
	v.SetZero()
	return err == nil && message.Unmarshal(data) == nil
}

func (c *copier) copy(to, from reflect.Value) bool {
	to.Set(from)
	return c.plans.of(to.Type(), c.build).run(to)
}

func (d deepener) run(v reflect.Value) bool { return d == nil || d(v) }

func (c *copier) build(t reflect.Type) deepener {
	if d, ok := c.special(t); ok {
		return d
	}
	switch t.Kind() {
	case reflect.Struct:
		return c.fields(t)
	case reflect.Slice:
		return c.items(t)
	case reflect.Map:
		return c.entries(t)
	case reflect.Pointer:
		element := t.Elem()
		deepen := c.plans.within(element, c.build)
		return func(v reflect.Value) bool {
			if v.IsNil() {
				return true
			}
			copied := reflect.New(element)
			copied.Elem().Set(v.Elem())
			v.Set(copied)
			return deepen.run(copied.Elem())
		}
	case reflect.Array, reflect.Chan, reflect.Func, reflect.Interface, reflect.UnsafePointer:
		return reflect.Value.IsZero
	}
	return nil
}

func (c *copier) fields(t reflect.Type) deepener {
	type field struct {
		index    int
		deepen   deepener
		optional bool // a nil one needs nothing
	}
	var fields []field
	for i := range t.NumField() {
		f := t.Field(i)
		switch deepen, kind := c.build(f.Type), f.Type.Kind(); {
		case deepen == nil:
		case f.IsExported():
			fields = append(fields, field{i, deepen, kind == reflect.Pointer || kind == reflect.Slice || kind == reflect.Map})
		default:
			fields = append(fields, field{index: i, deepen: reflect.Value.IsZero})
		}
	}
	if fields == nil {
		return nil
	}
	return func(v reflect.Value) bool {
		for _, f := range fields {
			if value := v.Field(f.index); (!f.optional || !value.IsNil()) && !f.deepen(value) {
				return false
			}
		}
		return true
	}
}

func (c *copier) items(t reflect.Type) deepener {
	deepen, dropEmpty := c.plans.within(t.Elem(), c.build), c.dropEmpty && t.Elem().Kind() != reflect.Uint8
	return func(v reflect.Value) bool {
		n := v.Len()
		if v.IsNil() || n == 0 && dropEmpty {
			v.SetZero()
			return true
		}
		copied := reflect.MakeSlice(t, n, n)
		reflect.Copy(copied, v)
		v.Set(copied)
		for i := 0; i < n && *deepen != nil; i++ {
			if !deepen.run(copied.Index(i)) {
				return false
			}
		}
		return true
	}
}

func (c *copier) entries(t reflect.Type) deepener {
	deepen, plain := c.plans.within(t.Elem(), c.build), t == reflect.TypeFor[map[string]string]()
	return func(v reflect.Value) bool {
		switch {
		case v.IsNil() || c.dropEmpty && v.Len() == 0:
			v.SetZero()
			return true
		case plain:
			m := at[map[string]string](v)
			*m = maps.Clone(*m)
			return true
		}
		copied, key, value := reflect.MakeMapWithSize(t, v.Len()), reflect.New(t.Key()).Elem(), reflect.New(t.Elem()).Elem()
		for entry := v.MapRange(); entry.Next(); {
			key.SetIterKey(entry)
			if value.SetIterValue(entry); !deepen.run(value) {
				return false
			}
			if c.dropEmpty && value.Kind() == reflect.Slice && value.IsNil() {
				value.Set(reflect.MakeSlice(t.Elem(), 0, 0)) // an entry always has a value
			}
			copied.SetMapIndex(key, value)
		}
		v.Set(copied)
		return true
	}
}
