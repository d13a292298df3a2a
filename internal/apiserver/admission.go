package apiserver

import (
	admissionv1 "k8s.io/api/admission/v1"
	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

var (
	mutatingWebhooks   = admissionregistrationv1.Resource("mutatingwebhookconfigurations")
	validatingWebhooks = admissionregistrationv1.Resource("validatingwebhookconfigurations")
)

func (s *Server) hasWebhooks() bool {
	return s.store.Count(mutatingWebhooks)+s.store.Count(validatingWebhooks) > 0
}

func (s *Server) mutate(_ *request, _ admissionv1.Operation, obj, _ client.Object) (client.Object, error) {
	return obj, nil
}

func (s *Server) review(_ *request, _ admissionv1.Operation, _, _ client.Object) error { return nil }

func (s *Server) answer(r *request, _ client.Object) error {
	return apierrors.NewMethodNotSupported(r.resource.GroupResource(), r.verb)
}
