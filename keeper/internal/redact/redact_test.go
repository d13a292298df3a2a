package redact_test

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/seatrial-dev/seatrial/keeper/internal/object"
	"github.com/seatrial-dev/seatrial/keeper/internal/redact"
	"github.com/seatrial-dev/seatrial/keeper/retry"
)

func TestErrorHidesEveryFormAndKeepsItsMeaning(t *testing.T) {
	const value = "top<\"secret\">\nline"
	g, encoded := NewWithT(t), base64.StdEncoding.EncodeToString([]byte(value))
	inJSON, err := json.Marshal(value)
	g.Expect(err).NotTo(HaveOccurred())
	cause := apierrors.NewInvalid(object.Secret, "a", field.ErrorList{
		field.Invalid(field.NewPath("data"), "pin", fmt.Sprintf("%s %q %s %q %s %v %x", value, value, inJSON, inJSON, encoded, []byte(value), value)),
	})

	hidden := redact.Error(retry.After(time.Second, cause), object.Secret,
		map[string]any{"data": map[string]any{"k": encoded}, "stringData": map[string]any{"short": "pin", "shorter": "i"}})
	var status apierrors.APIStatus
	g.Expect(errors.As(hidden, &status)).To(BeTrue())
	g.Expect(fmt.Sprintf("%v %+v", hidden, status.Status())).To(And(
		ContainSubstring("is invalid"), Not(MatchRegexp(`secret|line|pin|116 111|746f70|`+encoded[:8]))))
	g.Expect(apierrors.IsInvalid(hidden) && errors.Is(hidden, cause)).To(BeTrue())
	delay, _ := retry.Delay(hidden)
	g.Expect(delay).To(Equal(time.Second))
}
