package catalog

import (
	"reflect"
	"testing"

	"pgregory.net/rapid"
)

func TestOnlyEqualWritesAreTakenForTheSame(t *testing.T) {
	keys := []string{"a", "b"}
	rapid.Check(t, func(t *rapid.T) {
		var objects [4]map[string]any
		for i := range objects {
			objects[i] = map[string]any{"spec": anyJSON(t, 2, keys, nil, true, false, "", "1", int64(1), 1.0)}
		}
		for _, other := range [][2]int{{1, 0}, {0, 2}, {2, 1}, {2, 3}, {0, 1}} {
			obj, old := objects[other[0]], objects[other[1]]
			equal := reflect.DeepEqual(obj, objects[0]) && reflect.DeepEqual(old, objects[1])
			if same := writeOf(obj, old) == writeOf(objects[0], objects[1]); same != equal {
				t.Fatalf("taking %v for %v is %v", objects[:2], []any{obj, old}, same)
			}
		}
	})
}

func TestAWriteHasTheMetadataThatRulesCanSee(t *testing.T) {
	with := func(field, value string) map[string]any {
		return map[string]any{"metadata": map[string]any{field: value}}
	}
	for field, matters := range map[string]bool{"name": true, "generateName": true, "uid": false} {
		if differ := writeOf(with(field, "a"), nil) != writeOf(with(field, "b"), nil); differ != matters {
			t.Errorf("that %s tells two creations apart is %v", field, differ)
		}
	}
	if a := with("uid", "a"); writeOf(a, a) == writeOf(a, with("uid", "b")) {
		t.Error("an update that changes nothing is taken for one that changes the metadata")
	}
}

func TestAWriteHasTheFieldsThatRulesCanSee(t *testing.T) {
	const spec = `spec: {type: object, properties: {a: {type: string, x-kubernetes-validations: [{rule: "self != ''"}]}}}`
	obj := map[string]any{"spec": map[string]any{"a": "b"}, "status": "ready"}
	for schema, want := range map[string]map[string]any{
		`{type: object, properties: {status: {type: string}, ` + spec + `}}`: {"spec": obj["spec"]},
		`{type: object, properties: {status: {type: string}, ` + spec + `},
		  x-kubernetes-validations: [{rule: "has(self.status)"}]}`: obj,
	} {
		if got := underRules(compileText(t, schema).rules(), obj); !reflect.DeepEqual(got, want) {
			t.Errorf("rules see %v, not %v, under %s", got, want, schema)
		}
	}
}
