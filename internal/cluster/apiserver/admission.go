package apiserver

import (
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/admission"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/internal/cluster/apiserver/admit"
	"github.com/seatrial-dev/seatrial/internal/cluster/apiserver/catalog"
)

func (s *Server) newChain() *admit.Chain {
	return &admit.Chain{
		Store: s.store, Catalog: s.catalog.Load, Convert: s.convert,
		Caller: &admit.Caller{Route: s.options.Webhooks, NewUID: s.random.uid},
		Decode: func(resource *catalog.Resource, data []byte) (client.Object, error) {
			return (&request{
				resource: resource, body: resource, fieldValidation: metav1.FieldValidationIgnore,
			}).decodeJSON(data)
		},
	}
}

// admissible returns the request as admission control sees it, or nil if there
// is nobody to ask. obj is nil for a deletion, and old for a creation.
func (s *Server) admissible(r *request, obj, old client.Object) *admit.Request {
	if r.admitted || !s.admission.Active() {
		return nil
	}
	a := &admit.Request{
		Resource: r.resource, Body: r.body, Subresource: r.subresource, Namespace: r.namespace, Name: r.name,
		DryRun: r.dryRun, User: r.user, Object: obj, Old: old, Warn: r.warn,
	}
	var dryRun []string
	if r.dryRun {
		dryRun = []string{metav1.DryRunAll}
	}
	kind := func(name string) metav1.TypeMeta {
		return metav1.TypeMeta{APIVersion: metav1.SchemeGroupVersion.String(), Kind: name}
	}
	switch {
	case obj == nil:
		options := r.options.(*metav1.DeleteOptions).DeepCopy()
		options.TypeMeta = kind("DeleteOptions")
		a.Operation, a.Options = admission.Delete, options
	case old == nil:
		a.Operation, a.Options = admission.Create, &metav1.CreateOptions{
			TypeMeta: kind("CreateOptions"), DryRun: dryRun,
			FieldManager: namedManager(r.options), FieldValidation: r.fieldValidation,
		}
	default:
		a.Operation, a.Options = admission.Update, &metav1.UpdateOptions{
			TypeMeta: kind("UpdateOptions"), DryRun: dryRun,
			FieldManager: namedManager(r.options), FieldValidation: r.fieldValidation,
		}
	}
	return a
}

func namedManager(options runtime.Object) string {
	switch options := options.(type) {
	case *metav1.CreateOptions:
		return options.FieldManager
	case *metav1.UpdateOptions:
		return options.FieldManager
	case *metav1.PatchOptions:
		return options.FieldManager
	}
	return ""
}

// mutate returns obj as the mutating webhooks leave it.
func (s *Server) mutate(r *request, obj, old client.Object) (client.Object, error) {
	a := s.admissible(r, obj, old)
	if a == nil {
		return obj, nil
	}
	if err := s.admission.Mutate(r.ctx, a); err != nil || obj == nil {
		return nil, err
	}
	r.canonical = r.canonical && a.Object == obj
	return a.Object, r.adoptNamespace(a.Object)
}

// review has the last word on a write that is valid in itself.
func (s *Server) review(r *request, obj, old client.Object) error {
	if err := r.invalid(admit.CheckExpressions(obj)); err != nil {
		return err
	}
	if err := s.admission.CheckResize(obj, old); err != nil {
		return r.forbidden(obj, err)
	}
	if r.body == r.resource && !r.admitted {
		warnings, err := s.admission.CheckPodSecurity(r.ctx, r.resource, r.subresource, obj, old)
		for _, text := range warnings {
			r.warn(text)
		}
		if err != nil {
			return err
		}
	}
	if r.user != administrator {
		if err := s.authorizer().CheckEscalation(r.user, obj, old); err != nil {
			return err
		}
	}
	if a := s.admissible(r, obj, old); a != nil {
		return s.admission.Validate(r.ctx, a)
	}
	return nil
}

// charge holds a reviewed write to the quotas. The caller calls release when the write is over, however it ends.
func (s *Server) charge(r *request, obj, old client.Object) (release func(), err error) {
	if r.subresource != "" && r.subresource != "resize" {
		return func() {}, nil
	}
	if release, err = s.admission.Charge(r.resource.Storage, obj, old); err != nil {
		err = apierrors.NewForbidden(r.resource.GroupResource(), r.name, err)
	}
	return release, err
}
