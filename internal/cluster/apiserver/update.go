package apiserver

import (
	"cmp"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/internal/cluster/apiserver/managed"
	"github.com/seatrial-dev/seatrial/internal/cluster/apiserver/store"
)

const modifiedMessage = "the object has been modified; please apply your changes to the latest version and try again"

// An edit says how a request changes an object.
type edit struct {
	// next returns the object that is to replace old, which is nil if there is none.
	next func(old client.Object) (client.Object, error)
	// applied says that next keeps managedFields itself, and needs those of old.
	applied bool
}

// update serves a PUT.
func (s *Server) update(r *request, options *metav1.UpdateOptions, body source) (*store.Record, error) {
	if err := r.setOptions(options, "UpdateOptions",
		metavalidation.ValidateUpdateOptions(options), options.DryRun); err != nil {
		return nil, err
	}
	r.manager, r.fieldValidation = cmp.Or(options.FieldManager, r.manager), options.FieldValidation
	read := func() (client.Object, error) {
		obj, err := body()
		if err != nil {
			return nil, err
		}
		return obj, r.adoptKey(obj)
	}
	first, err := read()
	if err != nil {
		return nil, err
	}
	uid := first.GetUID()
	return s.modify(r, edit{next: func(old client.Object) (client.Object, error) {
		if uid != "" && (old == nil || old.GetUID() != uid) {
			if old == nil {
				old = r.resource.New()
			}
			return nil, r.wrongUID(uid, old.GetUID())
		}
		if obj := first; obj != nil {
			first = nil
			return obj, nil
		}
		return read()
	}})
}

// modify carries out an update or a patch.
func (s *Server) modify(r *request, e edit) (*store.Record, error) {
	if r.subresource == "scale" {
		return s.modifyScale(r, e)
	}
	return s.rewrite(r, e)
}

func (s *Server) rewrite(r *request, e edit) (*store.Record, error) {
	return retrying(r.ctx, func() (*store.Record, error) {
		record := s.store.Get(r.resource.Storage, r.key())
		if record == nil {
			return s.upsert(r, e)
		}
		old, err := s.present(r, record)
		if err != nil {
			return nil, err
		}
		if e.applied && record.Pending != nil {
			old = managed.With(old, record.Pending.Entries())
		}
		obj, err := e.next(old)
		if err != nil {
			return nil, err
		}
		var write *managed.Write
		if !e.applied {
			if write, err = s.track(r, record, old, obj); err != nil {
				return nil, err
			}
		}
		if obj, err = s.mutate(r, obj, old); err != nil {
			return nil, err
		}
		if err := r.prepareUpdate(obj, old); err != nil {
			return nil, err
		}
		release, err := s.allocate(r, obj)
		defer release()
		if err != nil {
			return nil, err
		}
		if err := r.validateUpdate(obj, old); err != nil {
			return nil, err
		}
		if err := s.review(r, obj, old); err != nil {
			return nil, err
		}
		if finalized(obj, old) {
			last := &store.Record{Object: obj, Resource: r.resource}
			if last.Pending, err = history(record, write, obj); err == nil {
				_, err = s.remove(r, record)
			}
			return last, err
		}
		settled, err := s.charge(r, obj, old)
		defer settled()
		if err != nil {
			return nil, err
		}
		return s.save(r, record, obj, write)
	})
}

// upsert creates the missing object of an update or an apply, where that is allowed.
func (s *Server) upsert(r *request, e edit) (*store.Record, error) {
	if r.subresource != "" || !e.applied && (r.verb != "update" || !r.resource.Rules.CreateOnUpdate) {
		return nil, r.notFound()
	}
	creation := r.action(r.resource.GroupResource())
	creation.Verb = "create"
	if err := s.authorize(r.user, creation); err != nil {
		return nil, err
	}
	obj, err := e.next(nil)
	if err != nil {
		return nil, err
	}
	if e.applied {
		return s.insert(r, obj, nil)
	}
	return s.introduce(r, obj)
}

// prepareUpdate checks obj's resourceVersion and restores what the request may not change.
func (r *request) prepareUpdate(obj, old client.Object) error {
	rules := &r.resource.Rules
	if err := r.checkVersion(obj, old, rules.RequireVersion); err != nil {
		return err
	}
	obj.SetResourceVersion(old.GetResourceVersion())
	obj.SetGeneration(old.GetGeneration())
	switch {
	case r.subresource == "status":
		if rules.PrepareStatus != nil {
			rules.PrepareStatus(obj, old)
		}
	case narrowWrites[r.subresource].prepare != nil:
		narrowWrites[r.subresource].prepare(obj, old)
	case rules.PrepareUpdate != nil:
		rules.PrepareUpdate(obj, old)
	}
	obj.SetSelfLink("")
	obj.SetUID(cmp.Or(obj.GetUID(), old.GetUID()))
	obj.SetCreationTimestamp(old.GetCreationTimestamp())
	if deleted := old.GetDeletionTimestamp(); deleted != nil {
		obj.SetDeletionTimestamp(deleted)
	}
	obj.SetDeletionGracePeriodSeconds(cmp.Or(obj.GetDeletionGracePeriodSeconds(), old.GetDeletionGracePeriodSeconds()))
	return nil
}

func (r *request) checkVersion(obj, old client.Object, required bool) error {
	switch version, err := parseVersion(obj.GetResourceVersion()); {
	case err != nil:
		return err
	case version == 0 && required:
		return apierrors.NewInvalid(schema.GroupKind{Group: r.resource.Kind.Group, Kind: r.resource.Plural},
			r.name, field.ErrorList{
				field.Invalid(field.NewPath("metadata", "resourceVersion"), version, "must be specified for an update"),
			})
	case version != 0 && obj.GetResourceVersion() != old.GetResourceVersion():
		return r.conflict(modifiedMessage)
	}
	return nil
}

// finalized reports whether an update removes the last thing that held a terminating object.
func finalized(obj, old client.Object) bool {
	if namespace, ok := obj.(*corev1.Namespace); ok && len(namespace.Spec.Finalizers) > 0 {
		return false
	}
	return old.GetDeletionTimestamp() != nil && len(obj.GetFinalizers()) == 0 &&
		ptr.Deref(old.GetDeletionGracePeriodSeconds(), 0) == 0
}

func parseVersion(version string) (uint64, error) {
	if version == "" {
		return 0, nil
	}
	return strconv.ParseUint(version, 10, 64)
}

// wrongUID reports a failed precondition in a real server's words, which name the object's key in etcd.
func (r *request) wrongUID(wanted, found types.UID) error {
	key := "/registry/"
	if r.resource.Definition != nil {
		key += r.resource.Kind.Group + "/"
	}
	if key += r.resource.Plural + "/"; r.resource.Storage == services {
		key += "specs/"
	}
	if r.namespace != "" {
		key += r.namespace + "/"
	}
	return r.conflict("StorageError: invalid object, Code: 4, Key: %s, ResourceVersion: 0, AdditionalErrorMsg: "+
		"Precondition failed: UID in precondition: %s, UID in object meta: %s",
		key+r.name, wanted, found)
}
