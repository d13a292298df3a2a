package standin

import (
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"
	"unsafe"
)

// variables points at the package-level variables of the operator's own packages.
var variables []any

// Keep is called by each file that has some.
func Keep(pointers ...any) { variables = append(variables, pointers...) }

// A snapshot holds what some variables lead to, so that each call of main finds them as a new process would.
// It follows pointers only to the operator's own types. What a library keeps, such as a scheme, stays as it is.
type snapshot struct {
	// module is the path of the operator's module.
	module string
	undo   []func()
	seen   map[location]bool
}

type location struct {
	address unsafe.Pointer
	of      reflect.Type
}

// locks are never put back, since a goroutine of the last process may be about to release one.
var locks = []reflect.Type{
	reflect.TypeFor[sync.Mutex](), reflect.TypeFor[sync.RWMutex](), reflect.TypeFor[sync.WaitGroup](),
}

// containers are followed although they are a library's, since they hold only what the operator puts there.
var containers = []reflect.Type{reflect.TypeFor[sync.Map](), reflect.TypeFor[sync.Once]()}

func takeSnapshot(module string, pointers []any) *snapshot {
	s := &snapshot{module: module, seen: map[location]bool{}}
	for _, pointer := range pointers {
		s.save(reflect.ValueOf(pointer).Elem())
	}
	return s
}

func (s *snapshot) restore() {
	for _, undo := range s.undo {
		undo()
	}
}

// save notes an addressable value, and what it leads to.
func (s *snapshot) save(v reflect.Value) {
	v = reflect.NewAt(v.Type(), v.Addr().UnsafePointer()).Elem() // its field may be unexported
	switch {
	case slices.Contains(locks, v.Type()) || !s.first(v.Addr()):
	case v.Type() == reflect.TypeFor[sync.Map]():
		s.saveSyncMap(v.Addr().Interface().(*sync.Map))
	case v.Kind() == reflect.Struct && s.owns(v.Type()), v.Type() == reflect.TypeFor[sync.Once](): // it holds a lock
		for i := range v.NumField() {
			s.save(v.Field(i))
		}
	default:
		saved := copyOf(v)
		s.undo = append(s.undo, func() { v.Set(saved) })
		s.follow(saved)
	}
}

// follow notes what a value that does not itself change leads to.
func (s *snapshot) follow(v reflect.Value) {
	switch v.Kind() {
	case reflect.Interface:
		s.follow(v.Elem())
	case reflect.Pointer:
		if to := v.Type().Elem(); !v.IsNil() && (s.owns(to) || slices.Contains(containers, to)) {
			s.save(v.Elem())
		}
	case reflect.Map:
		if !v.IsNil() && s.first(v) {
			s.saveEntries(v)
		}
	case reflect.Slice:
		for i := 0; i < v.Len() && v.Type().Elem().Kind() != reflect.Uint8; i++ { // bytes are mostly embedded files
			s.save(v.Index(i))
		}
	}
}

func (s *snapshot) saveEntries(m reflect.Value) {
	var keys, values []reflect.Value
	for key, value := range m.Seq2() {
		keys, values = append(keys, key), append(values, value)
		s.follow(value)
	}
	s.undo = append(s.undo, func() {
		m.Clear()
		for i, key := range keys {
			m.SetMapIndex(key, values[i])
		}
	})
}

// saveSyncMap goes through the map's methods, since it holds locks, and a copy of it shares its entries.
func (s *snapshot) saveSyncMap(m *sync.Map) {
	entries := maps.Collect(m.Range)
	for _, value := range entries {
		s.follow(reflect.ValueOf(value))
	}
	s.undo = append(s.undo, func() {
		m.Clear()
		for key, value := range entries {
			m.Store(key, value)
		}
	})
}

// first reports whether a pointer or a map is met for the first time.
func (s *snapshot) first(v reflect.Value) bool {
	at := location{v.UnsafePointer(), v.Type()}
	met := s.seen[at]
	s.seen[at] = true
	return !met
}

// owns reports whether a type is the operator's, or no package's.
func (s *snapshot) owns(t reflect.Type) bool {
	path := t.PkgPath()
	return path == "" || path == "main" || path == s.module || strings.HasPrefix(path, s.module+"/")
}

func copyOf(v reflect.Value) reflect.Value {
	copied := reflect.New(v.Type()).Elem()
	copied.Set(v)
	return copied
}
