package apiserver

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/internal/cluster/apiserver/catalog"
	"github.com/seatrial-dev/seatrial/internal/cluster/apiserver/managed"
	"github.com/seatrial-dev/seatrial/internal/cluster/apiserver/store"
)

// nameAttempts is how many generated names a creation tries.
const nameAttempts = 8

// A source yields the object that a request carries, decoded for r.body and
// defaulted. Each call returns an object that the server may keep.
type source func() (client.Object, error)

// create serves a POST. It returns no record where the answer is a bare Status.
func (s *Server) create(r *request, options *metav1.CreateOptions, body source) (*store.Record, error) {
	if err := r.setOptions(options, "CreateOptions",
		metavalidation.ValidateCreateOptions(options), options.DryRun); err != nil {
		return nil, err
	}
	r.manager, r.fieldValidation, r.created = cmp.Or(options.FieldManager, r.manager), options.FieldValidation, true
	obj, err := body()
	if err != nil {
		return nil, err
	}
	if err := r.adoptNamespace(obj); err != nil {
		return nil, err
	}
	if r.subresource != "" || len(r.resource.Verbs) == 1 {
		return s.act(r, obj)
	}
	r.name = obj.GetName()
	clearSystemFields(obj)
	record, err := s.introduce(r, obj)
	if errors.Is(err, store.ErrRaced) {
		if obj.GetGenerateName() != "" {
			return nil, apierrors.NewGenerateNameConflict(r.resource.GroupResource(), r.name, 1)
		}
		exists := apierrors.NewAlreadyExists(r.resource.GroupResource(), r.name)
		if other := s.store.Get(r.resource.Storage, r.key()); other != nil && other.Object.GetDeletionTimestamp() != nil {
			exists.ErrStatus.Message = "object is being deleted: " + exists.ErrStatus.Message
		}
		return nil, exists
	}
	return record, err
}

// insert admits, validates and stores a new object. It returns store.ErrRaced if the name is taken.
func (s *Server) insert(r *request, obj client.Object, write *managed.Write) (*store.Record, error) {
	rules := &r.resource.Rules
	if err := s.admitLifecycle(r, obj); err != nil {
		return nil, err
	}
	if err := s.admission.Complete(obj); err != nil {
		return nil, r.forbidden(obj, err)
	}
	if rules.Admit != nil {
		rules.Admit(obj)
	}
	obj, err := s.mutate(r, obj, nil)
	if err != nil {
		return nil, err
	}
	clearSystemFields(obj)
	obj.SetUID(s.random.uid())
	obj.SetCreationTimestamp(now())
	if r.name = obj.GetName(); r.name == "" && obj.GetGenerateName() != "" {
		for range nameAttempts {
			if r.name = s.random.name(obj.GetGenerateName()); s.store.Get(r.resource.Storage, r.key()) == nil {
				break
			}
		}
		obj.SetName(r.name)
	}
	version := obj.GetResourceVersion()
	obj.SetResourceVersion("")
	if rules.PrepareCreate != nil {
		rules.PrepareCreate(obj)
	}
	release, err := s.allocate(r, obj)
	defer release()
	if err != nil {
		return nil, err
	}
	if err := r.validateCreate(obj); err != nil {
		return nil, err
	}
	if err := s.review(r, obj, nil); err != nil {
		return nil, err
	}
	settled, err := s.charge(r, obj, nil)
	defer settled()
	if err != nil {
		return nil, err
	}
	if n, err := parseVersion(version); r.verb == "create" && !r.dryRun && err == nil && n != 0 {
		return nil, errors.New("resourceVersion should not be set on objects to be created")
	}
	if s.store.Get(r.resource.Storage, r.key()) != nil {
		return nil, store.ErrRaced
	}
	r.created = true
	return s.save(r, nil, obj, write)
}

// amendedKinds are those to which the server adds fields that no manager owns.
var amendedKinds = []string{
	"CertificateSigningRequest", "DaemonSet", "Ingress", "Job", "Namespace", "Node",
	"PersistentVolume", "PersistentVolumeClaim", "Pod", "Service", "ServiceAccount",
}

// track notes who makes a write other than an apply: on obj if its managedFields
// are wanted now, and otherwise in the write that it returns. record and old
// are what obj replaces, as stored and as the request sees it.
func (s *Server) track(r *request, record *store.Record, old, obj client.Object) (_ *managed.Write, err error) {
	write := &managed.Write{
		Resource: r.resource, Subresource: r.subresource, Manager: r.manager, Old: old, Time: time.Now().Unix(),
	}
	if r.managedFields || record != nil && record.Pending == nil || catalog.HasManagedFields(obj) {
		if record != nil && record.Pending != nil {
			write.Old = managed.With(old, record.Pending.Entries())
		}
		write.New = obj
		obj.SetManagedFields(write.Entries())
		return nil, nil
	}
	// The manager owns what it sent, which for most writes is what gets stored.
	if r.resource.Typed() && slices.Contains(amendedKinds, r.resource.Kind.Kind) || s.admission.Active() {
		write.Packed, err = catalog.Pack(obj)
	}
	return write, err
}

// introduce inserts an object that is not applied.
func (s *Server) introduce(r *request, obj client.Object) (*store.Record, error) {
	write, err := s.track(r, nil, nil, obj)
	if err != nil {
		return nil, err
	}
	return s.insert(r, obj, write)
}

func clearSystemFields(obj client.Object) {
	obj.SetUID("")
	obj.SetSelfLink("")
	obj.SetCreationTimestamp(metav1.Time{})
	obj.SetDeletionTimestamp(nil)
	obj.SetDeletionGracePeriodSeconds(nil)
}

// adoptNamespace gives obj the namespace of the request, unless it names another.
func (r *request) adoptNamespace(obj client.Object) error {
	switch namespace := obj.GetNamespace(); {
	case namespace == r.namespace:
	case namespace == "" || r.namespace == "":
		obj.SetNamespace(r.namespace)
	default:
		return apierrors.NewBadRequest(
			"the namespace of the provided object does not match the namespace sent on the request")
	}
	return nil
}

// adoptKey is adoptNamespace for a request that also names the object.
func (r *request) adoptKey(obj client.Object) error {
	if err := r.adoptNamespace(obj); err != nil {
		return err
	}
	switch name := obj.GetName(); name {
	case r.name:
		return nil
	case "":
		return apierrors.NewBadRequest(
			fmt.Sprintf("the name of the object (%s based on URL) was undeterminable: name must be provided", r.name))
	default:
		return apierrors.NewBadRequest(
			fmt.Sprintf("the name of the object (%s) does not match the name on the URL (%s)", name, r.name))
	}
}
