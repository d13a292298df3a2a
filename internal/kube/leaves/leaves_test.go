package leaves

import (
	"maps"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
)

func flatten(t *testing.T, text string) Map {
	t.Helper()
	obj := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte("apiVersion: v1\nkind: Thing\n"+text), obj); err != nil {
		t.Fatal(err)
	}
	return Of(obj, func(s string) string { return strings.ReplaceAll(s, "uid-1", "<owner>") })
}

func TestPaths(t *testing.T) {
	got := flatten(t, `
metadata: {name: n, uid: u, resourceVersion: "7", labels: {example.com/a: uid-1}}
spec: {args: [b, a], empty: {}, size: 3, uid-1: true}
status:
  conditions: [{type: Ready, status: "True"}]
  nodes: [b, a]`)
	want := Map{
		"metadata.labels[example.com/a]": `"<owner>"`, "spec.args[0]": `"b"`,
		"spec.args[1]": `"a"`, "spec.size": "3", "spec[<owner>]": "true",
		"status.conditions[Ready].type": `"Ready"`, "status.conditions[Ready].status": `"True"`,
		"status.nodes[0]": `"a"`, "status.nodes[1]": `"b"`,
	}
	if !maps.Equal(got, want) {
		t.Errorf("got %v", Diff(want, got))
	}
}

func TestUnderAndParentRespectBoundaries(t *testing.T) {
	if Under("spec.sizes", "spec.size") || !Under("spec.size[0]", "spec.size") || !Under("spec", "spec") {
		t.Error("Under cuts within a key")
	}
	for path, want := range map[string]string{"a.b[x.y/z]": "a.b", "a[0].b": "a[0]", "a": ""} {
		if got := Parent(path); got != want {
			t.Errorf("Parent(%q) = %q, want %q", path, got, want)
		}
	}
}
