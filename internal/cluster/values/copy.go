package values

import (
	"maps"
	"reflect"
	"slices"
	"time"
	"unsafe"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Stored returns a deep copy of a built-in object as it would come back from
// protobuf: without its kind, empty lists or fractions of seconds.
func Stored[T any](obj T) T {
	from := reflect.ValueOf(obj)
	to := reflect.New(from.Type().Elem())
	storing.copy(to, from)
	return to.Interface().(T)
}

// CopyInto makes the struct that into points to a deep copy of another of its
// type. It does not rely on the type's DeepCopy, which may be out of date. It
// returns false, and into is not to be used, if unexported fields are in the way.
func CopyInto[T any](into, from T) bool {
	return copying.copy(reflect.ValueOf(into), reflect.ValueOf(from))
}

// A deepener makes a shallow copy deep, in place, and reports whether it could.
// It is nil for a type that shares no memory.
type deepener func(p unsafe.Pointer) bool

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
		return throughProtobuf(t), t == reflect.TypeFor[metav1.MicroTime]() || opaque(t)
	}}
)

func setting[T any](set func(*T)) deepener {
	return func(p unsafe.Pointer) bool {
		set((*T)(p))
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

func throughProtobuf(t reflect.Type) deepener {
	return func(p unsafe.Pointer) bool {
		message := reflect.NewAt(t, p).Interface().(interface {
			Marshal() ([]byte, error)
			Unmarshal([]byte) error
		})
		data, err := message.Marshal()
		at(t, p).SetZero()
		return err == nil && message.Unmarshal(data) == nil
	}
}

// unused is the deepener of a value that can be copied only while it is zero.
func unused(t reflect.Type) deepener {
	return func(p unsafe.Pointer) bool { return at(t, p).IsZero() }
}

func (c *copier) copy(to, from reflect.Value) bool {
	to.Elem().Set(from.Elem())
	return c.plans.of(to.Type().Elem(), c.build).run(to.UnsafePointer())
}

func (d deepener) run(p unsafe.Pointer) bool { return d == nil || d(p) }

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
		return c.pointee(t.Elem())
	case reflect.Array, reflect.Chan, reflect.Func, reflect.Interface, reflect.UnsafePointer:
		return unused(t)
	}
	return nil
}

func (c *copier) fields(t reflect.Type) deepener {
	type field struct {
		offset   uintptr
		deepen   deepener
		optional bool // it starts with a pointer, and needs nothing if that is nil
	}
	var fields []field
	for f := range t.Fields() {
		switch deepen, kind := c.build(f.Type), f.Type.Kind(); {
		case deepen == nil:
		case f.IsExported():
			fields = append(fields,
				field{f.Offset, deepen, kind == reflect.Pointer || kind == reflect.Slice || kind == reflect.Map})
		default:
			fields = append(fields, field{offset: f.Offset, deepen: unused(f.Type)})
		}
	}
	if fields == nil {
		return nil
	}
	return func(p unsafe.Pointer) bool {
		for _, f := range fields {
			if p := unsafe.Add(p, f.offset); (!f.optional || *(*unsafe.Pointer)(p) != nil) && !f.deepen(p) {
				return false
			}
		}
		return true
	}
}

func scalar[T any](p **T) {
	if *p != nil {
		*p = new(**p)
	}
}

func (c *copier) pointee(t reflect.Type) deepener {
	switch t.Kind() {
	case reflect.Bool:
		return setting(scalar[bool])
	case reflect.Int32:
		return setting(scalar[int32])
	case reflect.Int64:
		return setting(scalar[int64])
	case reflect.String:
		return setting(scalar[string])
	}
	deepen := c.plans.within(t, c.build)
	return func(p unsafe.Pointer) bool {
		pointer := (*unsafe.Pointer)(p)
		if *pointer == nil {
			return true
		}
		copied := reflect.New(t)
		copied.Elem().Set(at(t, *pointer))
		*pointer = copied.UnsafePointer()
		return deepen.run(*pointer)
	}
}

func (c *copier) items(t reflect.Type) deepener {
	if t.Elem().Kind() == reflect.String {
		return setting(func(s *[]string) {
			if c.dropEmpty && len(*s) == 0 {
				*s = nil
			}
			*s = slices.Clip(slices.Clone(*s))
		})
	}
	deepen, size, dropEmpty := c.plans.within(t.Elem(), c.build), t.Elem().Size(), c.dropEmpty &&
		t.Elem().Kind() != reflect.Uint8
	return func(p unsafe.Pointer) bool {
		v := at(t, p)
		n := v.Len()
		if v.IsNil() || n == 0 && dropEmpty {
			v.SetZero()
			return true
		}
		copied := reflect.MakeSlice(t, n, n)
		reflect.Copy(copied, v)
		v.Set(copied)
		for i := 0; i < n && *deepen != nil; i++ {
			if !deepen.run(unsafe.Add(copied.UnsafePointer(), uintptr(i)*size)) {
				return false
			}
		}
		return true
	}
}

func (c *copier) entries(t reflect.Type) deepener {
	if t == reflect.TypeFor[map[string]string]() {
		return setting(func(m *map[string]string) {
			if c.dropEmpty && len(*m) == 0 {
				*m = nil
			}
			*m = maps.Clone(*m)
		})
	}
	deepen := c.plans.within(t.Elem(), c.build)
	return func(p unsafe.Pointer) bool {
		v := at(t, p)
		if v.IsNil() || c.dropEmpty && v.Len() == 0 {
			v.SetZero()
			return true
		}
		copied, key, slot := reflect.MakeMapWithSize(t, v.Len()), reflect.New(t.Key()).Elem(), reflect.New(t.Elem())
		for entry, value := v.MapRange(), slot.Elem(); entry.Next(); {
			key.SetIterKey(entry)
			if value.SetIterValue(entry); !deepen.run(slot.UnsafePointer()) {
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
