package values

import (
	"reflect"
	"sync"
	"unsafe"
)

// plans remembers a function for each type. Types may refer to themselves, so
// the function of a struct is found through a pointer that is set once it is known.
type plans[F any] struct {
	finished sync.Map // reflect.Type to F
	mu       sync.Mutex
	begun    map[reflect.Type]*F
}

// of returns the function of a type. It holds the lock while build runs.
func (p *plans[F]) of(t reflect.Type, build func(reflect.Type) F) F {
	if f, ok := p.finished.Load(t); ok {
		return f.(F)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	f := build(t)
	p.finished.Store(t, f)
	return f
}

// within is for the types that build reaches through a pointer, a slice or a map.
func (p *plans[F]) within(t reflect.Type, build func(reflect.Type) F) *F {
	f, ok := p.begun[t]
	if !ok {
		if p.begun == nil {
			p.begun = map[reflect.Type]*F{}
		}
		f = new(F)
		p.begun[t] = f
		*f = build(t)
	}
	return f
}

// at returns the value of type t that lies at an address.
func at(t reflect.Type, p unsafe.Pointer) reflect.Value { return reflect.NewAt(t, p).Elem() }
