package admit

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	jsonpatch "gopkg.in/evanphx/json-patch.v4"
)

func TestABadPatchIsAnError(t *testing.T) {
	const double = `{"op": "copy", "from": "/a", "path": "/a/-"}`
	for name, patch := range map[string]string{
		"without a value": `[{"op": "test", "path": "/a"}]`,
		"that explodes":   "[" + strings.Repeat(double+",", 40) + double + "]",
	} {
		operations, err := jsonpatch.DecodePatch([]byte(patch))
		if err == nil {
			_, err = ApplyPatch(operations, []byte(`{"a": ["`+strings.Repeat("x", 1<<20)+`"]}`))
		}
		NewWithT(t).Expect(err).To(HaveOccurred(), name)
	}
}
