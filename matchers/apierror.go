package matchers

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/seatrial-dev/seatrial/internal/kube/redact"
)

// APIErrorMatcher is the matcher of [BeAPIError].
type APIErrorMatcher struct {
	base
	reason metav1.StatusReason
	fields []string
}

// BeAPIError matches an error from the API server, wrapped or not, with the
// given reason. A nil error is a call that succeeded, and does not match.
func BeAPIError(reason metav1.StatusReason) *APIErrorMatcher {
	m := &APIErrorMatcher{reason: reason}
	m.init("BeAPIError", m.describe, m.judge)
	return m
}

// OnField also wants the error to blame the given field, as in "spec.replicas".
func (m *APIErrorMatcher) OnField(path string) *APIErrorMatcher {
	m.fields = append(m.fields, path)
	return m
}

func (m *APIErrorMatcher) describe() string {
	return "fail with " + reasonAndFields(m.reason, m.fields)
}

func (m *APIErrorMatcher) judge(actual any) (verdict, error) {
	if actual == nil {
		return verdict{false, "the call", "it succeeded"}, nil
	}
	err, ok := actual.(error)
	if !ok {
		return verdict{}, fmt.Errorf("got %T, want an error", actual)
	} else if isNil(err) {
		return verdict{}, fmt.Errorf("got a nil %T, want an error", actual)
	}
	status, ok := statusOf(err)
	missing := func(field string) bool { return !slices.Contains(blamed(status), field) }
	return verdict{
		ok && status.Reason == m.reason && !slices.ContainsFunc(m.fields, missing), "the call", describeError(err),
	}, nil
}

func isNil(v any) bool {
	value := reflect.ValueOf(v)
	return value.Kind() == reflect.Pointer && value.IsNil()
}

// statusOf fills in a missing reason from the code, as apierrors.IsInternalError and its kin do.
func statusOf(err error) (metav1.Status, bool) {
	var api apierrors.APIStatus
	if !errors.As(err, &api) {
		return metav1.Status{}, false
	}
	status := api.Status()
	if status.Reason == metav1.StatusReasonUnknown {
		status.Reason = apierrors.NewGenericServerResponse(int(status.Code),
			"", schema.GroupResource{}, "", "", 0, false).ErrStatus.Reason
	}
	return status, true
}

func blamed(status metav1.Status) (fields []string) {
	if status.Details != nil {
		for _, cause := range status.Details.Causes {
			if cause.Field != "" && !slices.Contains(fields, cause.Field) {
				fields = append(fields, cause.Field)
			}
		}
	}
	return fields
}

func reasonAndFields(reason metav1.StatusReason, fields []string) string {
	if len(fields) == 0 {
		return string(reason)
	}
	return string(reason) + " on " + strings.Join(fields, ", ")
}

// quoting are the reasons whose messages can quote what was sent.
var quoting = []metav1.StatusReason{
	metav1.StatusReasonInvalid, metav1.StatusReasonBadRequest, metav1.StatusReasonInternalError,
}

func describeError(err error) string {
	if isNil(err) {
		return fmt.Sprintf("the error is a nil %T", err)
	}
	status, ok := statusOf(err)
	if !ok {
		return fmt.Sprintf("the error is not from the API server: %q", err)
	}
	message := fmt.Sprintf("%q", err)
	if slices.Contains(quoting, status.Reason) && strings.Contains(status.Message, "Secret") {
		message = redact.Hidden
	}
	return fmt.Sprintf("the error is %s: %s", reasonAndFields(status.Reason, blamed(status)), message)
}
