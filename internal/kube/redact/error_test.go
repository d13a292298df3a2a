package redact

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

func TestErrorHidesEveryFormAndKeepsItsMeaning(t *testing.T) {
	const value = "top<\"secret\">\nline"
	g, encoded := NewWithT(t), base64.StdEncoding.EncodeToString([]byte(value))
	inJSON, err := json.Marshal(value)
	g.Expect(err).NotTo(HaveOccurred())
	echo := fmt.Sprintf("%s %q %s %q %s %v %x %#v",
		value, value, inJSON, inJSON, encoded, []byte(value), value, []byte(value))
	cause := apierrors.NewInvalid(schema.GroupKind{Kind: "Secret"}, "a", field.ErrorList{
		field.Invalid(field.NewPath("data"), "pin", echo),
	})

	hidden := Error(cause, map[string]any{
		"data": map[string]any{"k": encoded}, "stringData": map[string]any{"short": "pin", "shorter": "i"},
	})
	var status apierrors.APIStatus
	g.Expect(errors.As(hidden, &status)).To(BeTrue())
	g.Expect(fmt.Sprintf("%v %+v", hidden, status.Status())).To(And(
		ContainSubstring("is invalid"), Not(MatchRegexp(`secret|line|pin|116 111|746f70|0x74|`+encoded[:8]))))
	g.Expect(apierrors.IsInvalid(hidden) && errors.Is(hidden, cause)).To(BeTrue())
}

func TestErrorHidesTheValuesOfAnyKind(t *testing.T) {
	job := map[string]any{
		"kind": "Job", "metadata": map[string]any{"name": "db-init", "labels": map[string]any{"role": "init"}},
		"spec": map[string]any{"env": []any{"root:hunter2", "template"}},
	}
	invalid := func(errs ...*field.Error) error {
		return apierrors.NewInvalid(schema.GroupKind{Kind: "Job"}, "db-init", errs)
	}
	path := field.NewPath("spec", "template")
	for want, err := range map[string]error{
		`Job "db-init" is invalid: [spec.template: Invalid value: <redacted>: field is immutable, pin: Invalid value: <redacted>: too small]`: invalid(
			field.Invalid(path, corev1.EnvVar{Name: "A", Value: "set by a webhook"}, "field is immutable"),
			field.Invalid(field.NewPath("pin"), 1234, "too small")),
		`Job "db-init" is invalid: spec.template: Forbidden: it is immutable<redacted>`: invalid(
			field.Forbidden(path, "it is immutable\n  core.Spec{\n-  Value: \"old\",\n  }")),
		`the webhook dislikes <redacted>`: apierrors.NewBadRequest("the webhook dislikes root:hunter2"),
		`checking db-init: <redacted>`:    errors.New("checking db-init: root:hunter2"),
	} {
		NewWithT(t).Expect(Error(err, job)).To(MatchError(want))
	}
}
