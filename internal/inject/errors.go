package inject

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"net/http"
	"net/url"
	"os"
	"path"
	"strings"
	"syscall"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The names that injected errors give to things that do not exist.
const (
	userName    = "seatrial"
	quotaName   = "seatrial"
	webhookName = "down.seatrial.dev"
	webhookURL  = "https://127.0.0.1:1/"
)

func conflictError(_ Fault, c Call) error {
	return apierrors.NewConflict(c.groupResource(), c.Name,
		errors.New("the object has been modified; please apply your changes to the latest version and try again"))
}

// timeoutError is that of the server's timeout filter. It sends a status with no
// kind, which client-go therefore takes for plain text.
func timeoutError(_ Fault, c Call) error {
	return textError(c, http.StatusGatewayTimeout,
		`{"metadata":{},"status":"Failure","message":"Timeout: request did not complete within the allotted timeout","reason":"Timeout","details":{},"code":504}`, 0)
}

// etcdTimeoutError has no reason, like every error that the server passes on from its store.
func etcdTimeoutError(Fault, Call) error {
	return &apierrors.StatusError{ErrStatus: metav1.Status{
		Status: metav1.StatusFailure, Code: http.StatusInternalServerError, Message: "etcdserver: request timed out",
	}}
}

func deadlineError(_ Fault, c Call) error { return networkError(c, context.DeadlineExceeded) }

func resetError(_ Fault, c Call) error {
	return networkError(c, &net.OpError{Op: "read", Net: "tcp", Err: os.NewSyscallError("read", syscall.ECONNRESET)})
}

func serverError(Fault, Call) error {
	return apierrors.NewInternalError(errors.New("injected by seatrial"))
}

func throttledError(f Fault, c Call) error {
	return textError(c, http.StatusTooManyRequests, "Too many requests, please try again later.",
		int(math.Ceil(f.Delay.Seconds())))
}

func unavailableError(_ Fault, c Call) error {
	return textError(c, http.StatusServiceUnavailable, "service unavailable", 0)
}

func forbiddenError(_ Fault, c Call) error {
	verb, name, scope := c.Verb, c.Name, "at the cluster scope"
	if verb == Apply {
		verb = Patch
	}
	if verb == Create && c.Subresource == "" {
		name = "" // authorisation comes before the body is read
	}
	if c.Group == "" && c.Resource == "namespaces" {
		c.Namespace = name // to authorisation, a namespace lies within itself
	}
	if c.Namespace != "" {
		scope = fmt.Sprintf("in the namespace %q", c.Namespace)
	}
	return apierrors.NewForbidden(c.groupResource(), name, fmt.Errorf("User %q cannot %s resource %q in API group %q %s", //nolint:staticcheck // the server's wording
		userName, verb, path.Join(c.Resource, c.Subresource), c.Group, scope))
}

func quotaError(_ Fault, c Call) error {
	return apierrors.NewForbidden(c.groupResource(), c.Name, fmt.Errorf(
		"exceeded quota: %s, requested: count/%[2]s=1, used: count/%[2]s=0, limited: count/%[2]s=0",
		quotaName, c.groupResource()))
}

func webhookError(Fault, Call) error {
	return apierrors.NewInternalError(fmt.Errorf(
		"failed calling webhook %q: failed to call webhook: Post %q: dial tcp 127.0.0.1:1: connect: connection refused",
		webhookName, webhookURL+"?timeout=10s"))
}

func notFoundError(_ Fault, c Call) error { return apierrors.NewNotFound(c.groupResource(), c.Name) }

func alreadyExistsError(_ Fault, c Call) error {
	return apierrors.NewAlreadyExists(c.groupResource(), c.Name)
}

// expiredStatus is the ERROR event that ends a watch which has fallen behind.
func expiredStatus(version string) *metav1.Status {
	status := apierrors.NewResourceExpired(fmt.Sprintf("too old resource version: %s (%[1]s)", version)).Status()
	status.Kind, status.APIVersion = "Status", "v1"
	return &status
}

// textError is what client-go makes of a plain-text answer, which is what the
// server's outer filters give.
func textError(c Call, code int, text string, retryAfter int) error {
	if c.Verb == Create && c.Subresource == "" {
		c.Name = ""
	}
	return apierrors.NewGenericServerResponse(code, method(c.Verb), c.groupResource(), c.Name, text, retryAfter, true)
}

// networkError wraps err as net/http does.
func networkError(c Call, err error) error {
	if c.Verb == Outside {
		return err
	}
	m := method(c.Verb)
	return &url.Error{Op: m[:1] + strings.ToLower(m[1:]), URL: "https://kubernetes.default.svc" + c.path(), Err: err}
}

func method(v Verb) string {
	switch v {
	case Create, Outside:
		return http.MethodPost
	case Update:
		return http.MethodPut
	case Patch, Apply:
		return http.MethodPatch
	case Delete, DeleteAllOf:
		return http.MethodDelete
	}
	return http.MethodGet
}

// path is the URL path of the call's object or collection.
func (c Call) path() string {
	p := c.versionPath()
	if c.Namespace != "" {
		p = path.Join(p, "namespaces", c.Namespace)
	}
	return path.Join(p, c.Resource, c.Name)
}

func (c Call) versionPath() string {
	if c.Group == "" {
		return "/api/" + c.Version
	}
	return "/apis/" + c.Group + "/" + c.Version
}
