package apiserver

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/apiserver/pkg/authentication/user"

	"github.com/seatrial-dev/seatrial/internal/cluster/apiserver/rbac"
)

func (s *Server) authorizer() rbac.Authorizer { return rbac.Authorizer{Store: s.store} }

// authorize refuses an action that a user's roles do not allow.
func (s *Server) authorize(who *authenticationv1.UserInfo, action rbac.Action) error {
	if who == administrator || s.authorizer().Allows(who, action) {
		return nil
	}
	return apierrors.NewForbidden(schema.GroupResource{Group: action.Group, Resource: action.Resource},
		action.Name, errors.New(action.Refusal(who.Username)))
}

// action returns what a request asks to do to a resource.
func (r *request) action(resource schema.GroupResource) rbac.Action {
	action := rbac.Action{
		Verb: r.verb, Group: resource.Group, Resource: resource.Resource,
		Subresource: r.subresource, Namespace: r.namespace, Name: r.name,
	}
	if resource == namespaces {
		action.Namespace = r.name
	}
	return action
}

type userKey struct{}

// WithUser makes an HTTP request that of a user whom the caller has authenticated.
func WithUser(ctx context.Context, name string, groups []string) context.Context {
	who := &authenticationv1.UserInfo{Username: name, Groups: append(slices.Clone(groups), user.AllAuthenticated)}
	if name == administrator.Username && slices.Equal(who.Groups, administrator.Groups) {
		who = administrator
	}
	return context.WithValue(ctx, userKey{}, who)
}

// identify returns the user of an HTTP request: the service account of its token,
// the user of its context or else the administrator, or whoever that user impersonates.
func (s *Server) identify(req *http.Request) (*authenticationv1.UserInfo, error) {
	given, _ := req.Context().Value(userKey{}).(*authenticationv1.UserInfo)
	who, header := cmp.Or(given, administrator), req.Header
	if token, ok := strings.CutPrefix(header.Get("Authorization"), "Bearer "); ok {
		var err error
		if who, _, err = s.bearer(token, nil); err != nil {
			return nil, apierrors.NewUnauthorized("Unauthorized")
		}
	}
	name, groups := header.Get(authenticationv1.ImpersonateUserHeader),
		header.Values(authenticationv1.ImpersonateGroupHeader)
	if name == "" {
		if len(groups) > 0 {
			return nil, apierrors.NewBadRequest("requested groups without impersonating a user")
		}
		return who, nil
	}
	other := &authenticationv1.UserInfo{
		Username: name, UID: header.Get(authenticationv1.ImpersonateUIDHeader), Groups: slices.Clone(groups),
	}
	needs := []rbac.Action{{Resource: "users", Name: name}}
	if namespace, account, err := serviceaccount.SplitUsername(name); err == nil {
		needs[0] = rbac.Action{Resource: "serviceaccounts", Namespace: namespace, Name: account}
		if len(groups) == 0 {
			other.Groups = serviceaccount.MakeGroupNames(namespace)
		}
	}
	for _, group := range groups {
		needs = append(needs, rbac.Action{Resource: "groups", Name: group})
	}
	if other.UID != "" {
		needs = append(needs, rbac.Action{Group: authenticationv1.GroupName, Resource: "uids", Name: other.UID})
	}
	for key, values := range header {
		if key, ok := strings.CutPrefix(key, authenticationv1.ImpersonateUserExtraHeaderPrefix); ok {
			key, _ = url.PathUnescape(strings.ToLower(key))
			if other.Extra == nil {
				other.Extra = map[string]authenticationv1.ExtraValue{}
			}
			other.Extra[key] = values
			for _, value := range values {
				needs = append(needs, rbac.Action{
					Group: authenticationv1.GroupName, Resource: "userextras", Subresource: key, Name: value,
				})
			}
		}
	}
	for _, need := range needs {
		need.Verb = "impersonate"
		if err := s.authorize(who, need); err != nil {
			return nil, err
		}
	}
	everyone := user.AllAuthenticated
	if name == user.Anonymous {
		everyone = user.AllUnauthenticated
	}
	if !slices.Contains(groups, everyone) && !slices.Contains(groups, user.AllUnauthenticated) {
		other.Groups = append(other.Groups, everyone)
	}
	return other, nil
}
