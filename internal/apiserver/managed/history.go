package managed

import (
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/internal/apiserver/catalog"
)

const (
	// Past foldDepth unread writes, a run of writes by an object's only manager counts as one.
	foldDepth = 16
	// Past either of these the history is worked out, which frees the states that it holds.
	maxDepth, maxBytes = 64, 2 << 20
)

// A History is a list of writes whose managedFields are not yet known. It is
// safe for concurrent use, and nil is the empty history.
type History struct {
	depth, bytes int32
	shared       bool // more than one manager has written

	mu      sync.Mutex
	parent  *History
	write   *Write // nil once entries is known
	old     []byte // stands in for write.Old
	entries []metav1.ManagedFieldsEntry
}

// Then returns the history followed by one more write, which it keeps. States
// that are no longer current are kept packed, at a tenth of their size.
func (h *History) Then(w *Write) (_ *History, err error) {
	next := &History{parent: h, write: w}
	if h == nil {
		return next, nil
	}
	if h.depth >= maxDepth || h.bytes >= maxBytes {
		h.Entries()
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	old, last := w.Old, h.write
	w.Old, next.shared = nil, h.shared || last == nil || last.Manager != w.Manager
	if h.depth >= foldDepth && !next.shared && last.Resource == w.Resource && last.Subresource == w.Subresource {
		next.parent, next.old, next.depth, next.bytes = h.parent, h.old, h.depth, h.bytes
		return next, nil
	}
	if next.old, err = catalog.Pack(old); err != nil || last == nil {
		return next, err
	}
	if last.New == old {
		last.New, last.Packed = nil, next.old
	}
	next.depth, next.bytes = h.depth+1, h.bytes+int32(len(next.old))
	return next, nil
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
			w.Old = w.Resource.Unpack(h.old)
			w.Old.SetManagedFields(h.parent.Entries())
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
		return !slices.ContainsFunc(b, func(y metav1.ManagedFieldsEntry) bool { return sameWriter(x, y) && sameFields(x.FieldsV1, y.FieldsV1) })
	})
}

func sameWriter(a, b metav1.ManagedFieldsEntry) bool {
	return a.Manager == b.Manager && a.Operation == b.Operation && a.APIVersion == b.APIVersion && a.Subresource == b.Subresource
}

func sameFields(a, b *metav1.FieldsV1) bool {
	if a == nil || b == nil {
		return a == b
	}
	return a.Equal(*b)
}
