package apiserver

import (
	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/internal/cluster/apiserver/rbac"
)

// answer fills in the status of an object that asks about identity or permission.
func (s *Server) answer(r *request, obj client.Object) (err error) {
	switch q := obj.(type) {
	case *authenticationv1.TokenRequest:
		return s.issueToken(r, q)
	case *authenticationv1.SelfSubjectReview:
		q.CreationTimestamp, q.Status.UserInfo = now(), *r.user
	case *authenticationv1.TokenReview:
		if q.Spec.Token == "" {
			return apierrors.NewBadRequest("token is required for TokenReview in authentication")
		}
		if who, audiences, err := s.bearer(q.Spec.Token, q.Spec.Audiences); err != nil {
			q.Status = authenticationv1.TokenReviewStatus{Error: err.Error()}
		} else {
			q.Status = authenticationv1.TokenReviewStatus{Authenticated: true, User: *who, Audiences: audiences}
		}
	case *authorizationv1.SubjectAccessReview:
		q.Status, err = s.access(r, q.Spec)
	case *authorizationv1.LocalSubjectAccessReview:
		if a := q.Spec.ResourceAttributes; a == nil || a.Namespace != r.namespace {
			return r.invalid(field.ErrorList{
				field.Invalid(field.NewPath("spec", "resourceAttributes", "namespace"),
					field.OmitValueType{}, "must match metadata.namespace"),
			})
		}
		q.Status, err = s.access(r, q.Spec)
	case *authorizationv1.SelfSubjectAccessReview:
		q.Status, err = s.access(r, authorizationv1.SubjectAccessReviewSpec{
			User: r.user.Username, Groups: r.user.Groups, ResourceAttributes: q.Spec.ResourceAttributes,
			NonResourceAttributes: q.Spec.NonResourceAttributes,
		})
	case *authorizationv1.SelfSubjectRulesReview:
		if q.Spec.Namespace == "" {
			return apierrors.NewBadRequest("no namespace on request")
		}
		q.Status = authorizationv1.SubjectRulesReviewStatus{}
		for _, rule := range s.authorizer().Rules(r.user, q.Spec.Namespace) {
			if len(rule.Resources) > 0 {
				q.Status.ResourceRules = append(q.Status.ResourceRules, authorizationv1.ResourceRule{
					Verbs: rule.Verbs, APIGroups: rule.APIGroups,
					Resources: rule.Resources, ResourceNames: rule.ResourceNames,
				})
			} else {
				q.Status.NonResourceRules = append(q.Status.NonResourceRules,
					authorizationv1.NonResourceRule{Verbs: rule.Verbs, NonResourceURLs: rule.NonResourceURLs})
			}
		}
	}
	return err
}

func (s *Server) access(
	r *request, spec authorizationv1.SubjectAccessReviewSpec,
) (status authorizationv1.SubjectAccessReviewStatus, err error) {
	var action rbac.Action
	switch a, path := spec.ResourceAttributes, spec.NonResourceAttributes; {
	case (a == nil) == (path == nil):
		return status, r.invalid(field.ErrorList{
			field.Invalid(field.NewPath("spec", "resourceAttributes"), field.OmitValueType{},
				"exactly one of nonResourceAttributes or resourceAttributes must be specified"),
		})
	case spec.User == "" && len(spec.Groups) == 0:
		return status, r.invalid(field.ErrorList{
			field.Invalid(field.NewPath("spec", "user"), "", "at least one of user or group must be specified"),
		})
	case a != nil:
		action = rbac.Action{
			Verb: a.Verb, Group: a.Group, Resource: a.Resource,
			Subresource: a.Subresource, Namespace: a.Namespace, Name: a.Name,
		}
	default:
		action = rbac.Action{Verb: path.Verb, Path: path.Path}
	}
	status.Allowed = s.authorizer().Allows(&authenticationv1.UserInfo{Username: spec.User, Groups: spec.Groups}, action)
	return status, nil
}
