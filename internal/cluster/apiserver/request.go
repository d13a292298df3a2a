package apiserver

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/internal/cluster/apiserver/catalog"
)

// A request is one call, whichever door it came through.
type request struct {
	ctx  context.Context
	user *authenticationv1.UserInfo
	// verb is as in RBAC: get, list, watch, create, update, patch, delete or deletecollection.
	verb     string
	resource *catalog.Resource
	// body is the kind that is exchanged: the resource's own, or one such as Scale.
	body                         *catalog.Resource
	namespace, name, subresource string

	// managedFields says that answers carry them even where they are still to be worked out.
	managedFields bool
	// manager starts as the client's name and is replaced by any in the options.
	manager         string
	dryRun          bool
	fieldValidation string
	options         runtime.Object // as webhooks see them

	// admitted says that admission has seen the change in another form, such as a Scale or an Eviction.
	admitted bool
	// canonical says that the object is as protobuf would return it, and so as storage would.
	canonical bool

	warnings []string
	created  bool
}

var administrator = &authenticationv1.UserInfo{
	Username: "admin", Groups: []string{"system:masters", "system:authenticated"},
}

// internalRequest returns a request that the server makes of itself.
func (s *Server) internalRequest(ctx context.Context, resource *catalog.Resource, verb string) *request {
	return &request{
		ctx: ctx, user: administrator, verb: verb, resource: resource, body: resource, manager: "kube-apiserver",
	}
}

func (r *request) key() client.ObjectKey {
	return client.ObjectKey{Namespace: r.namespace, Name: r.name}
}

func (r *request) warn(text string) {
	if !slices.Contains(r.warnings, text) {
		r.warnings = append(r.warnings, text)
	}
}

// subresourceVerbs lists the verbs of the subresources that cannot be read and updated.
var subresourceVerbs = map[string][]string{
	"binding": {"create"}, "eviction": {"create"}, "token": {"create"}, "finalize": {"update"},
}

func verbsOf(resource *catalog.Resource, subresource string) []string {
	if subresource == "" {
		return resource.Verbs
	}
	if verbs, ok := subresourceVerbs[subresource]; ok {
		return verbs
	}
	return []string{"get", "patch", "update"}
}

// begin checks that what the request names exists and allows its verb.
func (s *Server) begin(r *request) error {
	r.body = r.resource
	if r.subresource != "" {
		if !r.resource.Has(r.subresource) {
			return r.noSubresource()
		}
		if body := catalog.Body(r.subresource); body != nil {
			r.body = body
		}
	}
	if !slices.Contains(verbsOf(r.resource, r.subresource), r.verb) {
		return errMethod
	}
	if problems := rest.IsValidPathSegmentName(r.name); len(problems) > 0 {
		return apierrors.NewBadRequest(fmt.Sprintf("Name parameter invalid: %q: %s", r.name, strings.Join(problems, ";")))
	}
	if r.resource.Deprecation != "" {
		r.warn(r.resource.Deprecation)
	}
	return nil
}

func (r *request) noSubresource() error {
	switch {
	case r.resource.Definition != nil:
		return r.notFound()
	case slices.Contains([]string{"log", "exec", "attach", "portforward", "proxy"}, r.subresource):
		return failure(http.StatusNotImplemented, metav1.StatusReasonUnknown,
			fmt.Sprintf("%s/%s is not supported: the in-memory cluster runs no containers",
				r.resource.Plural, r.subresource))
	}
	return errNoRoute
}

// setOptions adopts the options of a write, unless validating them found problems.
func (r *request) setOptions(options runtime.Object, kind string, problems field.ErrorList, dryRun []string) error {
	if len(problems) > 0 {
		return apierrors.NewInvalid(schema.GroupKind{Group: metav1.GroupName, Kind: kind}, "", problems)
	}
	r.options, r.dryRun = options, len(dryRun) > 0
	return nil
}

func (r *request) notFound() error { return apierrors.NewNotFound(r.resource.GroupResource(), r.name) }

func (r *request) conflict(format string, args ...any) error {
	return apierrors.NewConflict(r.resource.GroupResource(), r.name, fmt.Errorf(format, args...))
}

func (r *request) invalid(problems field.ErrorList) error {
	if len(problems) == 0 {
		return nil
	}
	return apierrors.NewInvalid(r.body.Kind.GroupKind(), r.name, problems)
}

var (
	errNoRoute = apierrors.NewGenericServerResponse(http.StatusNotFound, "", schema.GroupResource{}, "", "", 0, false)
	errMethod  = apierrors.NewGenericServerResponse(http.StatusMethodNotAllowed,
		"", schema.GroupResource{}, "", "", 0, false)
)

func failure(code int32, reason metav1.StatusReason, message string) *apierrors.StatusError {
	return &apierrors.StatusError{
		ErrStatus: metav1.Status{Status: metav1.StatusFailure, Code: code, Reason: reason, Message: message},
	}
}

// statusFor returns the Status that reports an error. One of no particular type is a 500.
func statusFor(err error) *metav1.Status {
	api, ok := err.(apierrors.APIStatus)
	if !ok {
		api = failure(http.StatusInternalServerError, metav1.StatusReasonUnknown, err.Error())
	}
	status := api.Status()
	return &status
}

// now returns the time as it survives serialising.
func now() metav1.Time { return metav1.Unix(time.Now().Unix(), 0) }

func without(list []string, drop ...string) []string {
	list = slices.DeleteFunc(slices.Clone(list), func(s string) bool { return slices.Contains(drop, s) })
	if len(list) == 0 {
		return nil
	}
	return list
}
