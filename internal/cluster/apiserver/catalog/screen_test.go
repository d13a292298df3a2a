package catalog

import (
	"maps"
	"reflect"
	"slices"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/objectmeta"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	"k8s.io/apimachinery/pkg/runtime"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"
)

const screened = `
type: object
properties:
  a: {type: string, maxLength: 1}
  b: {type: integer, format: int32, minimum: 1, nullable: true}
  c:
    type: object
    required: [a]
    oneOf: [{required: [b]}, {required: [c]}]
    properties: {a: {type: string}, b: {type: number}, c: {type: boolean}}
  d: {type: array, maxItems: 1, items: {type: object, properties: {a: {x-kubernetes-int-or-string: true}}}}
  e: {type: object, minProperties: 1, additionalProperties: {type: integer}}
`

// anyJSON draws from few keys and values, so that it often fits a schema.
func anyJSON(t *rapid.T, depth int, keys []string, scalars ...any) any {
	switch n := rapid.IntRange(0, 2).Draw(t, "size"); rapid.IntRange(0, 3).Draw(t, "shape") * depth / max(depth, 1) {
	case 1, 2:
		fields := map[string]any{}
		for range n {
			fields[rapid.SampledFrom(keys).Draw(t, "key")] = anyJSON(t, depth-1, keys, scalars...)
		}
		return fields
	case 3:
		items := []any{}
		for range n {
			items = append(items, anyJSON(t, depth-1, keys, scalars...))
		}
		return items
	}
	return rapid.SampledFrom(scalars).Draw(t, "scalar")
}

func compileText(t *testing.T, text string) *compiled {
	schema := &apiextensionsv1.CustomResourceValidation{}
	if err := yaml.Unmarshal([]byte(text), &schema.OpenAPIV3Schema); err != nil {
		t.Fatal(err)
	}
	return compile(&apiextensionsv1.CustomResourceDefinitionVersion{Schema: schema})
}

func TestAScreenLetsThroughOnlyWhatPruningLeavesAlone(t *testing.T) {
	c, keys := compileText(t, screened), []string{"a", "b", "c", "d", "e", "kind", "other"}
	skipped := 0
	rapid.Check(t, func(t *rapid.T) {
		for _, key := range slices.Repeat(keys, 8) {
			obj := map[string]any{key: anyJSON(t, 3, keys, nil, "a")}
			if !c.screen.leavesNothingToPrune(obj) {
				continue
			}
			skipped++
			pruned := runtime.DeepCopyJSON(obj)
			if unknown := c.prune(pruned); len(unknown) > 0 || !reflect.DeepEqual(pruned, obj) {
				t.Fatalf("%v is let through, and pruning leaves %v", obj, pruned)
			}
		}
	})
	if skipped == 0 {
		t.Error("nothing was let through")
	}
}

func TestAScreenAgreesWithTheValidator(t *testing.T) {
	c, keys := compileText(t, screened), []string{"a", "b", "c", "d", "e"}
	validator := validation.NewSchemaValidatorFromOpenAPI(c.openAPI)
	rapid.Check(t, func(t *rapid.T) {
		for _, key := range slices.Repeat(keys, 8) {
			obj := map[string]any{
				key: anyJSON(t, 3, keys[:3], nil, true, "", "xy", int64(0), int64(2), int64(1<<40), 1.5),
			}
			if errs := validation.ValidateCustomResource(nil, obj,
				validator); c.screen.passes(obj, nil) != (len(errs) == 0) {
				t.Fatalf("the screen disagrees about %v, which has the errors %v", obj, errs)
			}
		}
	})
}

func TestMetadataIsCoercedAsUpstreamDoes(t *testing.T) {
	keys := []string{"name", "uid", "generation", "labels", "finalizers", "creationTimestamp", "deletionTimestamp", "other"}
	value := func(t *rapid.T) any {
		return anyJSON(t, 1, keys, nil, "", "a", true, int64(0), int64(1),
			"2020-01-01T00:00:00Z", "2020-01-01T00:00:00+01:00", "0001-01-01T00:00:00Z")
	}
	entries := map[string]map[string]any{
		"ownerReferences": {"apiVersion": "v1", "kind": "Pod", "name": "a", "uid": "u", "controller": false},
		"managedFields": {
			"manager": "a", "time": "2020-01-01T00:00:00Z", "fieldsV1": map[string]any{"f:spec": map[string]any{}},
		},
	}
	rapid.Check(t, func(t *rapid.T) {
		for _, key := range slices.Repeat(keys, 4) {
			coercesAsUpstream(t, key, value(t))
		}
		for _, key := range slices.Sorted(maps.Keys(entries)) {
			for _, field := range append(slices.Sorted(maps.Keys(entries[key])), "other") {
				entry := runtime.DeepCopyJSON(entries[key])
				delete(entry, field)
				coercesAsUpstream(t, key, []any{runtime.DeepCopyJSON(entry)})
				entry[field] = value(t)
				coercesAsUpstream(t, key, []any{entry})
			}
		}
	})
}

func coercesAsUpstream(t *rapid.T, key string, value any) {
	got := map[string]any{"metadata": map[string]any{"namespace": "default", key: value}}
	want := runtime.DeepCopyJSON(got)
	metadata, _, strays, refused := objectmeta.GetObjectMetaWithOptions(want,
		objectmeta.ObjectMetaOptions{ReturnUnknownFieldPaths: true})
	unknown, err := coerceMetadata(got)
	if (err != nil) != (refused != nil) || err == nil &&
		(objectmeta.SetObjectMeta(want, metadata) != nil || !reflect.DeepEqual(got, want) ||
			!slices.Equal(unknown, strays)) {
		t.Fatalf("got %v, %v, %v; want %v, %v, %v", got, unknown, err, want, strays, refused)
	}
}
