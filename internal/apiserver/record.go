package apiserver

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"strconv"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/internal/apiserver/catalog"
	"github.com/seatrial-dev/seatrial/internal/apiserver/managed"
	"github.com/seatrial-dev/seatrial/internal/apiserver/store"
)

// The limits of a real server with a default etcd.
const (
	maxBodySize     = 3 << 20
	maxObjectSize   = 3 << 19
	tooLargeToStore = "etcdserver: request is too large"
)

// message is what the built-in types offer for protobuf.
type message interface {
	Marshal() ([]byte, error)
	Unmarshal([]byte) error
}

// storedForm returns obj as a real server would store it.
func storedForm(obj client.Object) ([]byte, error) {
	if u, ok := obj.(*unstructured.Unstructured); ok {
		return json.Marshal(u.Object)
	}
	return obj.(message).Marshal()
}

// reborn returns the typed object that data encodes.
func reborn(resource *catalog.Resource, data []byte) (client.Object, error) {
	obj := resource.New()
	return obj, obj.(message).Unmarshal(data)
}

// seal returns a record of obj as it would come back from storage, and its stored form.
func seal(resource *catalog.Resource, obj client.Object) (*store.Record, []byte, error) {
	data, err := storedForm(obj)
	if err == nil && resource.Typed() {
		obj, err = reborn(resource, data)
	}
	return &store.Record{Object: obj, Resource: resource, Size: len(data)}, data, err
}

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
func (s *Server) save(r *request, old *store.Record, obj client.Object, pending *managed.History) (*store.Record, error) {
	stored := r.resource.Stored
	if stored != r.resource {
		var err error
		if obj, err = s.convert(r.ctx, obj, r.resource, stored); err != nil {
			return nil, err
		}
		stored.Default(obj)
	}
	next, data, err := seal(stored, obj)
	if err != nil {
		return nil, err
	}
	next.Pending = pending
	if old != nil && unchanged(old, next, data) {
		return old, nil
	}
	if r.dryRun {
		return next, nil
	}
	if next.Size > maxObjectSize {
		return nil, errors.New(tooLargeToStore)
	}
	if _, err := s.store.Commit(r.ctx, old, next); err != nil {
		return nil, err
	}
	s.settle(r.ctx, next)
	return next, nil
}

// unchanged reports whether next, whose stored form is data, differs from old
// in nothing but the times of its managedFields.
func unchanged(old, next *store.Record, data []byte) bool {
	before := old.Object
	if next.Pending == nil {
		entries := next.Object.GetManagedFields()
		previous := before.GetManagedFields()
		if old.Pending != nil {
			previous = old.Pending.Entries()
		}
		if !managed.SameButForTimes(previous, entries) {
			return false
		}
		before = managed.With(before, entries)
	}
	was, err := storedForm(before)
	return err == nil && bytes.Equal(was, data)
}

// remove takes old out of the store and returns it under the version of its removal.
func (s *Server) remove(r *request, old *store.Record) (*store.Record, error) {
	if r.dryRun {
		return old, nil
	}
	version, err := s.store.Commit(r.ctx, old, nil)
	if err != nil {
		return nil, err
	}
	s.settle(r.ctx, old)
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
