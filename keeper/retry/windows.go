package retry

import (
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
)

// identity is an object's UID or, failing that, its kind and name.
type identity struct {
	uid  types.UID
	kind schema.GroupKind
	name types.NamespacedName
}

// windows remembers which objects have conflicted lately.
type windows struct {
	length time.Duration

	mu     sync.Mutex
	isOpen map[identity]bool
	byAge  []window
}

type window struct {
	object identity
	closes time.Time
}

// open opens a window for an object, and reports false if one is open already.
func (w *windows) open(object identity) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	now := time.Now()
	for len(w.byAge) > 0 && !now.Before(w.byAge[0].closes) {
		delete(w.isOpen, w.byAge[0].object)
		w.byAge = w.byAge[1:]
	}
	if w.isOpen[object] {
		return false
	}
	w.isOpen[object] = true
	w.byAge = append(w.byAge, window{object, now.Add(w.length)})
	return true
}
