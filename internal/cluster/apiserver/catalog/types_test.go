package catalog

import (
	"fmt"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/kube-openapi/pkg/validation/spec"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"
)

const merging = `
type: object
x-kubernetes-group-version-kind: [{group: example.com, version: v1, kind: Thing}]
properties:
  apiVersion: {type: string}
  kind: {type: string}
  keyed:
    type: array
    x-kubernetes-list-type: map
    x-kubernetes-list-map-keys: [a]
    items: {type: object, properties: {a: {type: string, default: x}, b: {type: array, items: {type: string}}}}
  set: {type: array, x-kubernetes-list-type: set, items: {type: string}}
  atomic: {type: object, x-kubernetes-map-type: atomic, properties: {a: {type: string}, b: {type: string}}}
  open: {type: object, x-kubernetes-preserve-unknown-fields: true, properties: {a: {type: object}}}
  maps: {type: object, additionalProperties: {type: object, properties: {a: {type: string}, b: {type: string}}}}
`

func TestNamingTypesChangesNoMerge(t *testing.T) {
	g, model := NewWithT(t), &spec.Schema{}
	g.Expect(yaml.Unmarshal([]byte(merging), model)).To(Succeed())
	models := map[string]*spec.Schema{"example.com/v1, Kind=Thing": model}
	upstream, err := managedfields.NewTypeConverter(models, false)
	g.Expect(err).NotTo(HaveOccurred())
	named, err := newNamedTypes(models)
	g.Expect(err).NotTo(HaveOccurred())

	// merge returns the merged object and what changed, or nothing if an object does not fit the schema.
	merge := func(g Gomega, converter managedfields.TypeConverter, a, b runtime.Object) (runtime.Object, string) {
		before, errA := converter.ObjectToTyped(a)
		applied, errB := converter.ObjectToTyped(b)
		if errA != nil || errB != nil {
			return nil, ""
		}
		after, err := before.Merge(applied)
		g.Expect(err).NotTo(HaveOccurred())
		changes, err := before.Compare(after)
		g.Expect(err).NotTo(HaveOccurred())
		owned, err := applied.ToFieldSet()
		g.Expect(err).NotTo(HaveOccurred())
		merged, err := converter.TypedToObject(after)
		g.Expect(err).NotTo(HaveOccurred())
		return merged, fmt.Sprint(changes, owned)
	}
	fitted := 0
	rapid.Check(t, func(t *rapid.T) {
		g := NewWithT(t)
		for _, field := range []string{"keyed", "set", "atomic", "open", "maps"} {
			random := func() runtime.Object {
				return &unstructured.Unstructured{Object: map[string]any{
					"apiVersion": "example.com/v1", "kind": "Thing", field: anyJSON(t, 2, []string{"a", "b"}, "x", "y"),
				}}
			}
			a, b := random(), random()
			want, wantChanges := merge(g, upstream, a, b)
			got, gotChanges := merge(g, named, a, b)
			g.Expect([]any{got, gotChanges}).To(Equal([]any{want, wantChanges}))
			if want != nil {
				fitted++
			}
		}
	})
	g.Expect(fitted).To(BeNumerically(">", 10))
}
