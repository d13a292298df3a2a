// Package redact keeps the values of Secrets and ConfigMaps out of messages.
package redact

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/seatrial-dev/seatrial/keeper/internal/object"
	"github.com/seatrial-dev/seatrial/keeper/retry"
)

// Mask stands in for a hidden value.
const Mask = "(redacted)"

// shortValue is the length below which a value is hidden only where it is
// quoted, since it would otherwise match parts of ordinary words.
const shortValue = 4

var payloadFields = []string{"data", "stringData", "binaryData"}

func hasPayload(kind schema.GroupKind) bool { return kind == object.Secret || kind == object.ConfigMap }

// Hidden reports whether the value at path in an object of a kind must not be
// shown.
func Hidden(kind schema.GroupKind, path []string) bool {
	last := path[len(path)-1]
	return hasPayload(kind) && slices.Contains(payloadFields, path[0]) ||
		path[0] == "metadata" && strings.Contains(last, "last-applied")
}

// Error returns err without the payload of the given states of an object. A
// server or a webhook may echo what it refuses. The result still matches err
// under errors.Is, retry.Delay and the predicates of apierrors.
func Error(err error, kind schema.GroupKind, states ...map[string]any) error {
	if err == nil || !hasPayload(kind) {
		return err
	}
	var values []string
	for _, state := range states {
		values = append(values, payload(state)...)
	}
	// Longest first, so that a value inside another does not break it up.
	slices.SortFunc(values, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	var pairs []string
	for _, value := range slices.Compact(values) {
		if len(value) < shortValue {
			value = `"` + value + `"`
		}
		pairs = append(pairs, value, Mask)
	}
	hide := strings.NewReplacer(pairs...)
	if hide.Replace(err.Error()) == err.Error() {
		return err
	}
	hidden := &hiddenError{cause: err, hide: hide}
	if delay, ok := retry.Delay(err); ok {
		return retry.After(delay, hidden)
	}
	return hidden
}

// payload lists each value of an object in the forms that a message may give it.
func payload(state map[string]any) []string {
	var values []string
	add := func(text string) {
		if text == "" {
			return
		}
		inJSON, _ := json.Marshal(text) // a string always marshals
		for _, quoted := range []string{strconv.Quote(text), string(inJSON), strconv.Quote(string(inJSON))} {
			values = append(values, strings.Trim(quoted, `"\`))
		}
		values = append(values, text, base64.StdEncoding.EncodeToString([]byte(text)))
		if len(text) >= shortValue {
			values = append(values, fmt.Sprintf("%d", []byte(text)), fmt.Sprintf("%x", text), fmt.Sprintf("%#v", []byte(text)))
		}
	}
	for _, field := range payloadFields {
		entries, _ := state[field].(map[string]any)
		for _, value := range entries {
			text := fmt.Sprint(value)
			add(text)
			if decoded, err := base64.StdEncoding.DecodeString(text); err == nil {
				add(string(decoded))
			}
		}
	}
	metadata, _ := state["metadata"].(map[string]any)
	annotations, _ := metadata["annotations"].(map[string]any)
	applied, _ := annotations[corev1.LastAppliedConfigAnnotation].(string)
	add(applied)
	return slices.DeleteFunc(values, func(v string) bool { return v == "" })
}

// hiddenError has no Unwrap, which would hand the cause's text to loggers.
type hiddenError struct {
	cause error
	hide  *strings.Replacer
}

func (e *hiddenError) Error() string { return e.hide.Replace(e.cause.Error()) }

func (e *hiddenError) Is(target error) bool { return errors.Is(e.cause, target) }

// As gives apierrors a copy of the cause's status, without the payload.
func (e *hiddenError) As(target any) bool {
	out, ok := target.(*apierrors.APIStatus)
	if !ok {
		return errors.As(e.cause, target)
	}
	if !errors.As(e.cause, out) {
		return false
	}
	status := new((*out).Status()).DeepCopy()
	status.Message = e.hide.Replace(status.Message)
	if status.Details != nil {
		for i, cause := range status.Details.Causes {
			status.Details.Causes[i].Message = e.hide.Replace(cause.Message)
		}
	}
	*out = &apierrors.StatusError{ErrStatus: *status}
	return true
}
