package apiserver

import (
	"net/http"
	"net/url"
	"slices"
	"strings"
	"unicode"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/conversion"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/seatrial-dev/seatrial/internal/cluster/apiserver/catalog"
	"github.com/seatrial-dev/seatrial/internal/cluster/apiserver/rbac"
	"github.com/seatrial-dev/seatrial/internal/cluster/apiserver/store"
)

// serve answers one HTTP request.
func (s *Server) serve(req *http.Request, managedFields bool) *response {
	r := &request{ctx: req.Context(), managedFields: managedFields, manager: managerOf(req.UserAgent())}
	e := &encoder{server: s, request: r, media: mediaJSON}
	answer, err := s.route(req, e)
	if err != nil {
		answer = e.status(statusFor(err))
	}
	answer.warnings = r.warnings
	return answer
}

// managerOf returns the field manager of a client that names none.
func managerOf(userAgent string) string {
	name, _, _ := strings.Cut(userAgent, "/")
	name = strings.Map(func(r rune) rune {
		if !unicode.IsPrint(r) {
			return -1
		}
		return r
	}, name)
	return strings.ToValidUTF8(name[:min(len(name), metavalidation.FieldManagerMaxLength)], "")
}

// parsePath fills in what the path of a request for a resource names.
func (r *request) parsePath(path string) (resource schema.GroupVersionResource, watch, ok bool) {
	parts := strings.Split(strings.Trim(path, "/"), "/")
	switch {
	case len(parts) > 2 && parts[0] == "api":
		resource.Version, parts = parts[1], parts[2:]
	case len(parts) > 3 && parts[0] == "apis":
		resource.Group, resource.Version, parts = parts[1], parts[2], parts[3:]
	default:
		return resource, false, false
	}
	if watch = len(parts) > 1 && parts[0] == "watch"; watch {
		parts = parts[1:]
	}
	if len(parts) > 2 && parts[0] == "namespaces" && parts[2] != "status" && parts[2] != "finalize" {
		r.namespace, parts = parts[1], parts[2:]
	}
	if resource.Resource = parts[0]; len(parts) > 1 {
		r.name, r.subresource = parts[1], strings.Join(parts[2:], "/")
	}
	return resource, watch, true
}

func (s *Server) route(req *http.Request, e *encoder) (_ *response, err error) {
	r := e.request
	if r.user, err = s.identify(req); err != nil {
		return nil, err
	}
	path, watch, ok := r.parsePath(req.URL.Path)
	if !ok {
		if err := s.authorize(r.user, rbac.Action{Verb: strings.ToLower(req.Method), Path: req.URL.Path}); err != nil {
			return nil, err
		}
		return s.serveDocument(req)
	}
	query := req.URL.Query()
	var selection metav1.ListOptions
	r.verb = verbOf(req.Method, r.name != "" && !watch)
	if r.verb == "list" || r.verb == "deletecollection" {
		if err := parseOptions(query, &selection, metav1.Convert_url_Values_To_v1_ListOptions); err != nil {
			return nil, err
		}
		if r.verb == "list" && (watch || selection.Watch) {
			r.verb = "watch"
		}
	}
	action := r.action(path.GroupResource())
	if selection.FieldSelector != "" && r.name == "" && r.verb != "deletecollection" {
		// A role that names an object also allows a list or a watch of that object alone.
		if selector, err := fields.ParseSelector(selection.FieldSelector); err == nil {
			action.Name, _ = selector.RequiresExactMatch("metadata.name")
		}
	}
	if err := s.authorize(r.user, action); err != nil {
		return nil, err
	}
	if r.resource = s.catalog.Load().ByPath(path); r.resource == nil || !r.resource.Namespaced && r.namespace != "" {
		return notServed(path.Group)
	}
	if r.resource.Namespaced && r.namespace == "" && r.verb != "list" && r.verb != "watch" {
		if r.name != "" {
			return notServed(path.Group)
		}
		return nil, errMethod
	}
	if err := s.begin(r); err != nil {
		return nil, err
	}
	if (r.name == "") != (r.verb == "create" && r.subresource == "") &&
		(r.verb == "create" || r.verb == "update" || r.verb == "patch") {
		return nil, errMethod
	}
	if err := e.negotiate(req.Header.Get("Accept"), query); err != nil {
		return nil, err
	}
	switch r.verb {
	case "list":
		return e.page(s.list(r, &selection))
	case "watch":
		return e.stream(s.watch(r, &selection))
	case "get":
		return e.record(s.get(r, &metav1.GetOptions{ResourceVersion: query.Get("resourceVersion")}))
	}
	b, err := readBody(req)
	if err != nil {
		return nil, err
	}
	if r.verb == "delete" || r.verb == "deletecollection" {
		return s.serveDelete(e, b, query, &selection)
	}
	return e.record(s.serveWrite(r, b, query))
}

// notServed answers a request for an unknown path. Outside its built-in groups
// a real server does so in plain text, from which clients make their own error.
func notServed(group string) (*response, error) {
	if slices.ContainsFunc(catalog.Builtin().Resources(), func(r *catalog.Resource) bool {
		return r.Kind.Group == group
	}) {
		return nil, errNoRoute
	}
	return &response{code: http.StatusNotFound, contentType: mediaText, body: []byte("404 page not found\n")}, nil
}

func verbOf(method string, named bool) string {
	switch {
	case method == http.MethodPost:
		return "create"
	case method == http.MethodPut:
		return "update"
	case method == http.MethodPatch:
		return "patch"
	case method == http.MethodDelete && named:
		return "delete"
	case method == http.MethodDelete:
		return "deletecollection"
	case method != http.MethodGet && method != http.MethodHead:
		return strings.ToLower(method)
	case named:
		return "get"
	}
	return "list"
}

func parseOptions[T any](query url.Values, into *T, convert func(*url.Values, *T, conversion.Scope) error) error {
	if err := convert(&query, into, nil); err != nil {
		return apierrors.NewBadRequest(err.Error())
	}
	return nil
}

func (s *Server) serveWrite(r *request, b body, query url.Values) (*store.Record, error) {
	var options metav1.PatchOptions // which has the fields of the other two
	if err := parseOptions(query, &options, metav1.Convert_url_Values_To_v1_PatchOptions); err != nil {
		return nil, err
	}
	switch r.verb {
	case "create":
		return s.create(r, &metav1.CreateOptions{
			DryRun: options.DryRun, FieldManager: options.FieldManager, FieldValidation: options.FieldValidation,
		}, b.source(r))
	case "update":
		return s.update(r, &metav1.UpdateOptions{
			DryRun: options.DryRun, FieldManager: options.FieldManager, FieldValidation: options.FieldValidation,
		}, b.source(r))
	}
	return s.patch(r, &options, types.PatchType(b.media), b.data)
}

func (s *Server) serveDelete(e *encoder, b body, query url.Values, selection *metav1.ListOptions) (*response, error) {
	r, options := e.request, &metav1.DeleteOptions{}
	if len(b.data) == 0 {
		if err := parseOptions(query, options, metav1.Convert_url_Values_To_v1_DeleteOptions); err != nil {
			return nil, err
		}
	} else if err := b.decodeOptions(options); err != nil {
		return nil, err
	}
	if r.verb == "deletecollection" {
		return e.page(s.deleteCollection(r, selection, options))
	}
	record, gone, err := s.delete(r, options)
	if err != nil {
		return nil, err
	}
	if gone && !r.resource.Rules.ReturnDeleted {
		return e.status(&metav1.Status{Status: metav1.StatusSuccess, Details: &metav1.StatusDetails{
			Name: r.name, Group: r.resource.Kind.Group, Kind: r.resource.Plural, UID: record.Object.GetUID(),
		}}), nil
	}
	answer, err := e.record(record, nil)
	if legacy := options.OrphanDependents; err == nil && !gone && legacy != nil && !*legacy { //nolint:staticcheck // old clients still send it
		answer.code = http.StatusAccepted
	}
	return answer, err
}
