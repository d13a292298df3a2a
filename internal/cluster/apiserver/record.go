package apiserver

import (
	"context"
	"errors"
	"strconv"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/internal/cluster/apiserver/catalog"
	"github.com/seatrial-dev/seatrial/internal/cluster/apiserver/managed"
	"github.com/seatrial-dev/seatrial/internal/cluster/apiserver/store"
	"github.com/seatrial-dev/seatrial/internal/cluster/values"
)

// revise returns a record like old that holds obj, which the server itself has derived from old's object.
func revise(old *store.Record, obj client.Object) *store.Record {
	return &store.Record{Object: obj, Resource: old.Resource, Pending: old.Pending, Size: old.Size}
}

// at returns a record like old whose object claims another resourceVersion.
func at(old *store.Record, version uint64) *store.Record {
	record := revise(old, catalog.ShallowCopy(old.Object))
	record.Version = version
	record.Object.SetResourceVersion(strconv.FormatUint(version, 10))
	return record
}

// present returns a record's object as the request is to see it. The result is shared and immutable.
func (s *Server) present(r *request, record *store.Record) (client.Object, error) {
	obj := record.Object
	if r.managedFields && record.Pending != nil {
		obj = managed.With(obj, record.Pending.Entries())
	}
	return s.convert(r.ctx, obj, record.Resource, r.body)
}

// convert returns obj in another version, or in the same one under a newer definition.
func (s *Server) convert(ctx context.Context, obj client.Object, from, to *catalog.Resource) (client.Object, error) {
	if from == to {
		return obj, nil
	}
	if from.Definition != to.Definition {
		if current := to.Definition.Versions[from.Kind.Version]; current != nil {
			obj, err := current.Convert(obj)
			if err != nil {
				return nil, err
			}
			current.Default(obj)
			return s.convert(ctx, obj, current, to)
		}
	}
	if d := to.Definition; d != nil && d.Object.Spec.Conversion.Strategy == apiextensionsv1.WebhookConverter {
		return s.admission.Caller.Convert(ctx, obj, to)
	}
	return to.Convert(obj)
}

// save stores obj in place of old, which is nil for a creation. A write that
// changes nothing returns old, and a dry run a record that is not stored.
func (s *Server) save(
	r *request, old *store.Record, obj client.Object, write *managed.Write,
) (next *store.Record, err error) {
	stored, sent := r.resource.Stored, obj
	if stored != r.resource {
		if obj, err = s.convert(r.ctx, obj, r.resource, stored); err != nil {
			return nil, err
		}
	}
	// A real server applies a custom resource's defaults whenever it reads from storage, and so
	// restores those of the status that a creation has dropped.
	if stored != r.resource || old == nil && stored.Definition != nil && stored.Has("status") {
		stored.Default(obj)
	}
	next = newRecord(stored, obj, r.canonical && stored == r.resource)
	if stored == r.resource {
		sent = next.Object
	}
	if next.Pending, err = history(old, write, sent); err != nil {
		return nil, err
	}
	return s.commit(r, old, next)
}

// history returns the pending writes of old followed by write, if it is not nil, which led to obj.
func history(old *store.Record, write *managed.Write, obj client.Object) (*managed.History, error) {
	if write == nil {
		return nil, nil
	}
	if write.New == nil && write.Packed == nil {
		write.New = obj
	}
	if old == nil {
		return (*managed.History)(nil).Then(write, 0, nil)
	}
	var packed []byte
	if sent := old.Encoded.Load(); sent != nil && old.Resource == write.Resource &&
		sent.Format == (store.Format{Protobuf: old.Resource.Typed()}) {
		packed = sent.Data
	}
	return old.Pending.Then(write, old.Size, packed)
}

// storeDerived stores obj, which the server itself has derived from old's object.
func (s *Server) storeDerived(r *request, old *store.Record, obj client.Object) (*store.Record, error) {
	next := newRecord(old.Resource, obj, true)
	next.Pending = old.Pending
	return s.commit(r, old, next)
}

func (s *Server) commit(r *request, old, next *store.Record) (*store.Record, error) {
	switch {
	case old != nil && unchanged(old, next):
		return old, nil
	case r.dryRun:
		return next, nil
	case next.Size > maxObjectSize:
		return nil, errors.New(tooLargeToStore)
	}
	if _, err := s.store.Commit(r.ctx, old, next); err != nil {
		return nil, err
	}
	s.settle(r.ctx, next)
	return next, nil
}

// newRecord returns a record of obj as it would come back from storage, which drops
// empty lists and fractions of seconds. A canonical object has none to drop.
func newRecord(resource *catalog.Resource, obj client.Object, canonical bool) *store.Record {
	if resource.Typed() && !canonical {
		obj = values.Stored(obj)
		obj.GetObjectKind().SetGroupVersionKind(resource.Kind)
	}
	// Quantities note their text when they are first measured, which must happen before they are shared.
	return &store.Record{Object: obj, Resource: resource, Size: catalog.Size(obj)}
}

// unchanged reports whether next differs from old in nothing but the times of its managedFields.
func unchanged(old, next *store.Record) bool {
	before := old.Object
	if u, ok := before.(*unstructured.Unstructured); ok { // whose managedFields are slow to read
		after, _ := next.Object.(*unstructured.Unstructured)
		if after != nil && !values.SameJSON(u.Object["status"], after.Object["status"]) {
			return false
		}
	}
	if next.Pending == nil {
		entries, previous := next.Object.GetManagedFields(), before.GetManagedFields()
		if old.Pending != nil {
			previous = old.Pending.Entries()
		}
		if !managed.SameButForTimes(previous, entries) {
			return false
		}
		before = managed.With(before, entries)
	}
	return catalog.Identical(before, next.Object)
}

// remove takes old out of the store and returns it, under the version of its removal if a client will see it.
func (s *Server) remove(r *request, old *store.Record) (*store.Record, error) {
	if r.dryRun {
		return old, nil
	}
	version, err := s.store.Commit(r.ctx, old, nil)
	if err != nil {
		return nil, err
	}
	if s.settle(r.ctx, old); !r.resource.Rules.ReturnDeleted {
		return old, nil
	}
	return at(old, version), nil
}

// retrying repeats an attempt for as long as other writes overtake it.
func retrying(ctx context.Context, attempt func() (*store.Record, error)) (*store.Record, error) {
	for {
		record, err := attempt()
		if !errors.Is(err, store.ErrRaced) {
			return record, err
		}
		if err := ctx.Err(); err != nil {
			return nil, err
		}
	}
}
