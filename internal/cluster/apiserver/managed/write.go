package managed

import (
	"cmp"
	"reflect"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/internal/cluster/apiserver/catalog"
	"github.com/seatrial-dev/seatrial/internal/cluster/values"
)

// A Write is one create, update or patch other than an apply.
type Write struct {
	Resource             *catalog.Resource
	Subresource, Manager string
	// Old is nil for a creation. Neither object is modified.
	Old, New client.Object
	// Packed stands in for New where that is nil: see catalog.Pack.
	Packed []byte
	Time   int64 // in Unix seconds
}

// Entries returns the managedFields after the write, given those of w.Old and any that w.New sets.
func (w Write) Entries() []metav1.ManagedFieldsEntry {
	if w.Old == nil {
		w.Old = w.Resource.New()
	}
	previous := w.Old.GetManagedFields()
	if w.New == nil {
		w.New = w.Resource.Unpack(w.Packed)
	}
	started := time.Now().Truncate(time.Second)
	known := slices.Concat(previous, w.New.GetManagedFields())
	old, next := differences(w.Old, w.New)
	updated, err := w.Resource.FieldManager(w.Subresource).Update(old, next, w.Manager)
	if err != nil {
		// An object that its schema cannot describe is about to fail validation, or predates the schema.
		return previous
	}
	entries := updated.(client.Object).GetManagedFields()
	for i, e := range entries {
		untouched := slices.ContainsFunc(known, func(k metav1.ManagedFieldsEntry) bool {
			return sameWriter(k, e) && k.Time.Equal(e.Time)
		})
		if e.Time != nil && !e.Time.Time.Before(started) && !untouched {
			entries[i].Time = &metav1.Time{Time: time.Unix(w.Time, 0)}
		}
	}
	slices.SortStableFunc(entries, func(a, b metav1.ManagedFieldsEntry) int {
		return cmp.Or(cmp.Compare(a.Operation, b.Operation), cmp.Compare(seconds(a.Time), seconds(b.Time)),
			cmp.Compare(a.Manager, b.Manager), cmp.Compare(a.APIVersion, b.APIVersion),
			cmp.Compare(a.Subresource, b.Subresource))
	})
	return entries
}

// differences returns shallow copies of two objects without the parts of spec,
// status and the like that are the same in both. A write changes the ownership
// only of what it changes, and the field manager is slow to find that out.
func differences(old, next client.Object) (_, _ client.Object) {
	old, next = catalog.ShallowCopy(old), catalog.ShallowCopy(next)
	a, untyped := old.(*unstructured.Unstructured)
	if !untyped {
		clearEqualFields(reflect.ValueOf(old).Elem(), reflect.ValueOf(next).Elem())
		return old, next
	}
	b := next.(*unstructured.Unstructured)
	for name, value := range a.Object {
		if other, ok := b.Object[name]; ok && name != "metadata" && name != "kind" &&
			name != "apiVersion" && values.SameJSON(value, other) {
			delete(a.Object, name)
			delete(b.Object, name)
		}
	}
	return old, next
}

// clearEqualFields descends only into structs that are held by value, which a shallow copy has made its own.
func clearEqualFields(a, b reflect.Value) {
	for i := range a.NumField() {
		switch x, y := a.Field(i), b.Field(i); {
		case !x.CanSet():
			return // a value such as a time, which is all one
		case x.Type() == reflect.TypeFor[metav1.ObjectMeta](), x.Type() == reflect.TypeFor[metav1.TypeMeta]():
		case x.Kind() == reflect.Struct:
			clearEqualFields(x, y)
		case (x.Kind() == reflect.Slice || x.Kind() == reflect.Pointer) &&
			reflect.DeepEqual(x.Interface(), y.Interface()):
			x.SetZero()
			y.SetZero()
		}
	}
}

func seconds(t *metav1.Time) int64 {
	if t == nil {
		return 0
	}
	return t.Unix()
}
