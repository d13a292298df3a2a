package fields_test

import (
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/runtime"
	"pgregory.net/rapid"

	"github.com/seatrial-dev/seatrial/keeper/internal/fields"
)

func TestPaths(t *testing.T) {
	g := NewWithT(t)
	for _, text := range []string{"", ".", "a..b", "a[", "a[-1]", "a[*]", "a.*", "{.a}", "a b", `a[""]`} {
		g.Expect(fields.ParsePath(text)).Error().To(HaveOccurred(), text)
	}
	obj := map[string]any{"list": []any{map[string]any{}}, "text": "v"}
	for text, settable := range map[string]bool{
		"a.b": true, `.a["c.d/e"]`: true, `['f'].g`: true, "list[0].k": true,
		"list[1].k": false, "text.k": false, "absent[0]": false,
	} {
		path, err := fields.ParsePath(text)
		g.Expect(err).NotTo(HaveOccurred())
		path.Set(obj, "set")
		g.Expect(path.Get(obj) == "set").To(Equal(settable), text)
		path.Set(obj, nil)
		g.Expect(path.Get(obj)).To(BeNil(), text)
	}
}

func values(depth int) *rapid.Generator[any] {
	scalars := rapid.SampledFrom([]any{"x", "", int64(0), int64(1), true})
	if depth == 0 {
		return scalars
	}
	return rapid.OneOf(scalars, rapid.SliceOfN(values(depth-1), 0, 2).AsAny(),
		rapid.MapOf(rapid.SampledFrom([]string{"a", "b", "c"}), values(depth-1)).AsAny())
}

// With no other writer, any history of manifests ends at the last one.
func TestOverlayFollowsTheManifest(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		first, second := map[string]any{"spec": values(3).Draw(t, "first")},
			map[string]any{"spec": values(3).Draw(t, "second")}
		live := runtime.DeepCopyJSON(first)
		live["theirs"] = "kept"
		fields.Overlay(live, first, second)
		g := NewWithT(t)
		g.Expect(live).To(And(HaveKeyWithValue("spec", second["spec"]), HaveKey("theirs")))
		g.Expect(fields.Covers(live, second)).To(BeTrue())
	})
}

func FuzzParsePath(f *testing.F) {
	for _, seed := range []string{"a.b", `a["c.d/e"][0]`, `['f'].g`, "list[0].k", "list[999999999]"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		path, err := fields.ParsePath(text)
		if err != nil {
			return
		}
		obj := map[string]any{"list": []any{map[string]any{}}, "text": "v"}
		path.Set(obj, "set")
		if got := path.Get(obj); got != nil && got != "set" {
			t.Errorf("%q holds %v after it was set", text, got)
		}
	})
}
