package values_test

import (
	"encoding/json"
	"math"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"pgregory.net/rapid"

	"github.com/seatrial-dev/seatrial/internal/cluster/values"
)

func TestJSONIsWhatTheStandardEncoderWrites(t *testing.T) {
	text := rapid.OneOf(rapid.String(), rapid.Map(rapid.SliceOfN(rapid.Byte(), 0, 2), func(b []byte) string { return string(b) }))
	var object func(depth int) *rapid.Generator[map[string]any]
	object = func(depth int) *rapid.Generator[map[string]any] {
		value := rapid.OneOf(text.AsAny(), rapid.Int64().AsAny(), rapid.Float64().AsAny(), rapid.Bool().AsAny(),
			rapid.SampledFrom([]any{nil, []any(nil), map[string]any(nil), []string{"a"}, 1}))
		if depth > 0 {
			value = rapid.OneOf(value, object(depth-1).AsAny())
		}
		return rapid.MapOfN(text, rapid.OneOf(value, rapid.SliceOfN(value, 0, 3).AsAny()), 0, 20)
	}
	rapid.Check(t, func(t *rapid.T) {
		g, fields := NewWithT(t), object(2).Draw(t, "fields")
		want, err := json.Marshal(fields)
		g.Expect(err).NotTo(HaveOccurred())
		got, err := values.JSON(&unstructured.Unstructured{Object: fields})
		g.Expect(err).NotTo(HaveOccurred())
		_, err = values.JSON(&unstructured.Unstructured{Object: map[string]any{"a": []any{"overwrites", math.NaN()}}})
		g.Expect(err).To(MatchError(ContainSubstring("NaN")))
		g.Expect(string(got)).To(Equal(string(want)))
	})
	for c := range 256 {
		fields := map[string]any{"a": string([]byte{byte(c)})}
		want, _ := json.Marshal(fields)
		NewWithT(t).Expect(values.JSON(&unstructured.Unstructured{Object: fields})).To(Equal(want))
	}
}
