package redact

import (
	"encoding/base64"
	"errors"
	"regexp"
	"strconv"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

var (
	// refusedValue is the value in a validation error, unless that is a structure.
	refusedValue = regexp.MustCompile(
		`((?:Invalid|Unsupported|Duplicate) value: )("(?:\\.|[^"\\])*"|\[.*\]|[\w.+-]+)(:|,|\]|$)`)
	// dump is a structure as Go or JSON prints it, or the diff that follows some validation errors.
	dump = regexp.MustCompile(`[\w.&*]*\{["\w]+:.*\}|\n(?s:.*)`)
)

// Error returns err without the values of the given states of one object, of any kind. A server or
// a webhook may echo what it refuses, and any value may be a credential. Names, and the paths of
// fields, stay. The result still matches err under errors.Is and the predicates of apierrors.
func Error(err error, states ...map[string]any) error {
	if err == nil {
		return nil
	}
	hidden := &HiddenError{cause: err}
	for _, state := range states {
		hidden.learn(state)
	}
	if hidden.Error() == err.Error() {
		return err
	}
	return hidden
}

// HiddenError is what [Error] returns if there was something to hide. It has no Unwrap, which
// would hand the cause's text to loggers.
type HiddenError struct {
	cause  error
	values Values
}

func (e *HiddenError) learn(state map[string]any) {
	obj := unstructured.Unstructured{Object: state}
	identity := strings.Join([]string{obj.GetAPIVersion(), obj.GetKind(), obj.GetNamespace(), obj.GetName()}, " ")
	var walk func(value any, payload bool)
	walk = func(value any, payload bool) {
		switch value := value.(type) {
		case map[string]any:
			for _, child := range value {
				walk(child, payload)
			}
		case []any:
			for _, item := range value {
				walk(item, payload)
			}
		case string:
			if !payload && strings.Contains(identity, value) {
				return
			}
			e.values.addEvenIfShort(value)
			if decoded, err := base64.StdEncoding.DecodeString(value); payload && err == nil {
				e.values.addEvenIfShort(string(decoded))
			}
		}
	}
	for field, value := range state {
		if metadata, _ := value.(map[string]any); field == "metadata" {
			value = []any{metadata["labels"], metadata["annotations"]}
		}
		if field != "status" {
			walk(value, isPayload(field))
		}
	}
}

// addEvenIfShort hides a short value where it stands in quotes.
func (v *Values) addEvenIfShort(value string) {
	if v.add(value); value != "" && len(strings.TrimSpace(value)) < minLength {
		v.remember(strconv.Quote(value))
	}
}

// Cause returns the error with its values, for code that judges it and prints nothing.
func (e *HiddenError) Cause() error { return e.cause }

// Error returns the cause's message without the values.
func (e *HiddenError) Error() string {
	var status apierrors.APIStatus
	if !errors.As(e.cause, &status) {
		return e.values.Text(e.cause.Error())
	}
	return e.hide(e.cause.Error(), status)
}

// hide goes through the server's causes one by one, so that a dump ends where its cause does, and
// a field's path is not mistaken for a value.
func (e *HiddenError) hide(text string, status apierrors.APIStatus) string {
	var b strings.Builder
	if details := status.Status().Details; details != nil {
		for _, cause := range details.Causes {
			if before, after, found := strings.Cut(text, cause.Field+": "+cause.Message); found {
				b.WriteString(e.scrub(before) + cause.Field + ": " + e.scrub(cause.Message))
				text = after
			}
		}
	}
	return b.String() + e.scrub(text)
}

func (e *HiddenError) scrub(text string) string {
	text = dump.ReplaceAllStringFunc(e.values.Text(text), func(found string) string {
		if found[0] == '\n' && !strings.ContainsAny(found, "{}") {
			return found // further lines of prose
		}
		return Hidden
	})
	return refusedValue.ReplaceAllString(text, "${1}"+Hidden+"${3}")
}

// Is reports whether the cause matches target.
func (e *HiddenError) Is(target error) bool { return errors.Is(e.cause, target) }

// As gives apierrors a copy of the cause's status, without the values.
func (e *HiddenError) As(target any) bool {
	out, ok := target.(*apierrors.APIStatus)
	if !ok {
		return errors.As(e.cause, target)
	}
	if !errors.As(e.cause, out) {
		return false
	}
	status := new((*out).Status()).DeepCopy()
	status.Message = e.hide(status.Message, *out)
	if status.Details != nil {
		for i, cause := range status.Details.Causes {
			status.Details.Causes[i].Message = e.scrub(cause.Message)
		}
	}
	*out = &apierrors.StatusError{ErrStatus: *status}
	return true
}
