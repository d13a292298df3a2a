package values_test

import (
	"encoding/json"
	"maps"
	"math/rand"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	jsonpatch "github.com/evanphx/json-patch/v5"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"pgregory.net/rapid"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/randfill"

	"github.com/seatrial-dev/seatrial/internal/cluster/apiserver/catalog"
	"github.com/seatrial-dev/seatrial/internal/cluster/values"
)

// eachKind calls check several times for each built-in kind, with a source of random objects of that kind.
func eachKind(t *testing.T, check func(g Gomega, r *catalog.Resource, random func() client.Object)) {
	filler := randfill.New().RandSource(rand.NewSource(1)).NilChance(0.3).NumElements(0, 2).MaxDepth(14).Funcs(
		func(s *string, c randfill.Continue) { *s = []string{"", "a", "b"}[c.Intn(3)] },
		func(q *resource.Quantity, c randfill.Continue) {
			*q = *resource.NewMilliQuantity(c.Int63n(3)*500, resource.DecimalSI)
		},
		func(t *time.Time, c randfill.Continue) {
			*t = []time.Time{{}, time.Unix(c.Int63n(1e9), 123456789).UTC()}[c.Intn(2)]
		},
		func(t *metav1.Time, c randfill.Continue) { c.Fill(&t.Time) },
		func(t *metav1.MicroTime, c randfill.Continue) { c.Fill(&t.Time) },
		func(v *intstr.IntOrString, c randfill.Continue) { *v = intstr.Parse([]string{"1", "5%"}[c.Intn(2)]) },
		func(r *runtime.RawExtension, _ randfill.Continue) { r.Raw = []byte(`{"a":1}`) },
		func(j *apiextensionsv1.JSON, _ randfill.Continue) { j.Raw = []byte(`{"a":1}`) },
		func(f *metav1.FieldsV1, _ randfill.Continue) { _ = f.UnmarshalJSON([]byte(`{"f:a":{}}`)) },
		func(s *apiextensionsv1.JSONSchemaProps, c randfill.Continue) {
			s.Not, s.Properties = &apiextensionsv1.JSONSchemaProps{Required: []string{}},
				map[string]apiextensionsv1.JSONSchemaProps{"a": {Type: c.String(1)}}
		},
	)
	for _, r := range catalog.Builtin().Resources() {
		if !r.Typed() {
			continue
		}
		t.Run(r.Kind.Kind, func(t *testing.T) {
			for range 8 {
				check(NewWithT(t), r, func() client.Object {
					obj := r.New()
					filler.Fill(obj)
					return obj
				})
			}
		})
	}
}

// scribble changes all that v leads to.
func scribble(v reflect.Value) {
	switch v.Kind() {
	case reflect.Pointer:
		scribble(v.Elem())
	case reflect.Struct:
		for i := range v.NumField() {
			if v.Type().Field(i).IsExported() {
				scribble(v.Field(i))
			}
		}
	case reflect.Slice:
		for i := range v.Len() {
			scribble(v.Index(i))
		}
	case reflect.Map:
		for _, value := range v.Seq2() {
			scribble(value)
		}
		v.Clear()
	}
	if v.CanSet() {
		v.SetZero()
	}
}

func TestStoredIsATripThroughProtobuf(t *testing.T) {
	eachKind(t, func(g Gomega, r *catalog.Resource, random func() client.Object) {
		obj := random()
		got := values.Stored(obj)
		data, err := catalog.Pack(obj)
		g.Expect(err).NotTo(HaveOccurred())
		want := r.Unpack(data)
		want.GetObjectKind().(*metav1.TypeMeta).Reset()
		scribble(reflect.ValueOf(obj))
		g.Expect(got).To(Equal(want))
	})
}

func TestACopyIsEqualAndSharesNothing(t *testing.T) {
	eachKind(t, func(g Gomega, _ *catalog.Resource, random func() client.Object) {
		obj, got := random(), random()
		want := obj.DeepCopyObject()
		g.Expect(values.CopyInto(got, obj)).To(BeTrue())
		scribble(reflect.ValueOf(obj))
		g.Expect(got).To(Equal(want))
	})
}

func TestWhatCannotBeSeenIsNotCopied(t *testing.T) {
	type private struct {
		Any    any
		hidden []string
	}
	g := NewWithT(t)
	g.Expect(values.CopyInto(&private{}, &private{})).To(BeTrue())
	g.Expect(values.CopyInto(&private{}, &private{hidden: []string{"a"}})).To(BeFalse())
	g.Expect(values.CopyInto(&private{}, &private{Any: map[string]any{}})).To(BeFalse())
}

// leaves returns the strings, numbers and flags that v leads to, other than through a map.
func leaves(v reflect.Value) (found []reflect.Value) {
	switch v.Kind() {
	case reflect.Pointer:
		return leaves(v.Elem())
	case reflect.Struct:
		for i := 0; i < v.NumField() && v.Type().Field(i).IsExported(); i++ {
			found = append(found, leaves(v.Field(i))...)
		}
	case reflect.Slice:
		for i := range v.Len() {
			found = append(found, leaves(v.Index(i))...)
		}
	}
	if v.CanSet() {
		found = append(found, v)
	}
	return found
}

func TestSameIsSemanticEquality(t *testing.T) {
	choose := rand.New(rand.NewSource(1))
	eachKind(t, func(g Gomega, _ *catalog.Resource, random func() client.Object) {
		obj := random()
		for range 10 {
			other := obj.DeepCopyObject().(client.Object)
			all := leaves(reflect.ValueOf(other))
			all[choose.Intn(len(all))].SetZero()
			g.Expect(values.Same(obj, other)).To(Equal(equality.Semantic.DeepEqual(obj, other)))
		}
	})
	cpu := func(amount string) corev1.ResourceList { return corev1.ResourceList{"cpu": resource.MustParse(amount)} }
	g := NewWithT(t)
	g.Expect(values.Same(cpu("1"), cpu("1000m"))).To(BeTrue())
	g.Expect(values.Same(cpu("1"), cpu("2"))).To(BeFalse())
	g.Expect(values.Same(cpu("0"), corev1.ResourceList{"memory": {}})).To(BeFalse())
}

// thin drops fields of a patch at random, and turns some into nulls and directives.
func thin(patch map[string]any, choose *rand.Rand, directives bool) {
	for _, name := range slices.Sorted(maps.Keys(patch)) {
		inner, nested := patch[name].(map[string]any)
		switch n := choose.Intn(12); {
		case n == 0:
			patch[name] = nil
		case n == 1 && nested && directives:
			inner["$patch"] = "replace"
		case n == 2 && name == "finalizers" && directives:
			delete(patch, name)
			patch["$deleteFromPrimitiveList/finalizers"] = []string{"a"}
		case n < 6:
			delete(patch, name)
		case nested:
			thin(inner, choose, directives)
		}
	}
}

func TestPatchingWhatIsDetachedIsPatchingTheWhole(t *testing.T) {
	choose, applied, overwritten := rand.New(rand.NewSource(1)), 0, 0
	eachKind(t, func(g Gomega, r *catalog.Resource, random func() client.Object) {
		encode := func(value any) []byte {
			data, err := json.Marshal(value)
			g.Expect(err).NotTo(HaveOccurred())
			return data
		}
		obj, strategic := r.New(), choose.Intn(2) == 0
		var patch map[string]any
		g.Expect(json.Unmarshal(encode(random()), obj)).To(Succeed())
		g.Expect(json.Unmarshal(encode(random()), &patch)).To(Succeed())
		thin(patch, choose, strategic)
		apply := func(document any, into client.Object) (client.Object, bool) {
			patched, err := jsonpatch.MergePatch(encode(document), encode(patch))
			if strategic {
				patched, err = strategicpatch.StrategicMergePatch(encode(document), encode(patch), obj)
			}
			if err != nil || json.Unmarshal(patched, into) != nil {
				return nil, false
			}
			applied++
			return values.Stored(into), true
		}
		obj = values.Stored(obj)
		want, valid := apply(obj, r.New())
		document, ok := values.Detach(obj, patch)
		g.Expect(ok).To(BeTrue())
		if !strategic && !strings.Contains(string(encode(patch)), "null") && values.Overwrites(patch, document) {
			overwritten++
			g.Expect(jsonpatch.MergePatch(encode(document), encode(patch))).To(MatchJSON(encode(patch)))
		}
		got, accepted := apply(document, obj)
		g.Expect(accepted).To(Equal(valid))
		g.Expect(string(encode(got))).To(MatchJSON(encode(want)), "patch %s", encode(patch))
	})
	NewWithT(t).Expect(applied).To(BeNumerically(">", 500))
	NewWithT(t).Expect(overwritten).To(BeNumerically(">", 20))
}

func TestMergeIsAMergePatch(t *testing.T) {
	var object func(depth int) *rapid.Generator[map[string]any]
	object = func(depth int) *rapid.Generator[map[string]any] {
		value := rapid.SampledFrom([]any{"a", 1.0, false, []any{}, []any{map[string]any{"x": "a"}}})
		if depth > 0 {
			value = rapid.OneOf(value, object(depth-1).AsAny())
		}
		return rapid.MapOf(rapid.SampledFrom([]string{"x", "y", "$z"}), value)
	}
	rapid.Check(t, func(t *rapid.T) {
		g, document, patch := NewWithT(t), object(3).Draw(t, "document"), object(3).Draw(t, "patch")
		before, _ := json.Marshal(document)
		changes, _ := json.Marshal(patch)
		want, err := jsonpatch.MergePatch(before, changes)
		g.Expect(err).NotTo(HaveOccurred())
		values.Merge(document, patch)
		g.Expect(json.Marshal(document)).To(MatchJSON(want))
	})
}
