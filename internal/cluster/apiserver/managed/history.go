package managed

import (
	"reflect"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/internal/cluster/apiserver/catalog"
)

const (
	// Past foldDepth unread writes, a run of writes by an object's only manager counts as one.
	foldDepth = 16
	// Past either of these the history is worked out, which frees the states that it holds.
	maxDepth, maxBytes = 64, 2 << 20
	// A state larger than this is not packed: most of it is text, which it may share with the next.
	maxPacked = 16 << 10
)

// A History is a list of writes whose managedFields are not yet known. It is
// safe for concurrent use, and nil is the empty history.
type History struct {
	depth, bytes int32
	shared       bool // more than one manager has written

	mu      sync.Mutex
	parent  *History
	write   *Write // nil once entries is known
	old     []byte // stands in for write.Old where that is nil
	entries []metav1.ManagedFieldsEntry
}

// Then returns the history followed by one more write, which it keeps. size is
// the stored size of w.Old, and packed is w.Old as catalog.Pack gives it, or nil.
// States that are no longer current are kept packed, at a tenth of their size.
func (h *History) Then(w *Write, size int, packed []byte) (_ *History, err error) {
	next := &History{parent: h, write: w}
	if h == nil {
		return next, nil
	}
	if h.depth >= maxDepth || h.bytes >= maxBytes {
		h.Entries()
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	last := h.write
	next.shared = h.shared || last == nil || last.Manager != w.Manager
	if h.depth >= foldDepth && !next.shared && last.Resource == w.Resource && last.Subresource == w.Subresource {
		w.Old, next.parent, next.old, next.depth, next.bytes = last.Old, h.parent, h.old, h.depth, h.bytes
		return next, nil
	}
	if last != nil {
		next.depth, next.bytes = h.depth+1, h.bytes+int32(size)
	}
	if packed == nil && size <= maxPacked {
		packed, err = catalog.Pack(w.Old)
	}
	if packed != nil {
		if last != nil && last.New == w.Old {
			last.New, last.Packed = nil, packed
		}
		w.Old, next.old = nil, packed
	}
	return next, err
}

// Entries returns the managedFields after the last write. The caller must not modify them.
func (h *History) Entries() []metav1.ManagedFieldsEntry {
	if h == nil {
		return nil
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.write != nil {
		w := *h.write
		if h.parent != nil {
			if w.Old == nil {
				w.Old = w.Resource.Unpack(h.old)
			}
			w.Old = With(w.Old, h.parent.Entries())
		}
		h.entries, h.write, h.parent, h.old = w.Entries(), nil, nil, nil
	}
	return h.entries
}

// With returns a shallow copy of obj that has the given managedFields.
func With(obj client.Object, entries []metav1.ManagedFieldsEntry) client.Object {
	obj = catalog.ShallowCopy(obj)
	obj.SetManagedFields(entries)
	return obj
}

// SameButForTimes reports whether two lists give the same fields to the same managers.
func SameButForTimes(a, b []metav1.ManagedFieldsEntry) bool {
	return len(a) == len(b) && !slices.ContainsFunc(a, func(x metav1.ManagedFieldsEntry) bool {
		return !slices.ContainsFunc(b, func(y metav1.ManagedFieldsEntry) bool {
			return sameWriter(x, y) && reflect.DeepEqual(x.FieldsV1, y.FieldsV1)
		})
	})
}

func sameWriter(a, b metav1.ManagedFieldsEntry) bool {
	return a.Manager == b.Manager && a.Operation == b.Operation &&
		a.APIVersion == b.APIVersion && a.Subresource == b.Subresource
}
