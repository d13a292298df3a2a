package redact

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

func secret() map[string]any {
	return map[string]any{
		"apiVersion": "v1", "kind": "Secret",
		"metadata":   map[string]any{"name": "db", "annotations": map[string]any{"copy": "hunter2"}},
		"data":       map[string]any{"password": "aHVudGVyMg=="},
		"stringData": map[string]any{"key": "line\n\"two\"", "short": "db"},
	}
}

func TestContentKeepsKeysAndHidesValues(t *testing.T) {
	content := secret()
	got := fmt.Sprint(Content(schema.GroupKind{Kind: "Secret"}, content))
	want := "map[apiVersion:v1 data:map[password:<redacted>] kind:Secret metadata:map[annotations:map[copy:<redacted>] name:db] stringData:map[key:<redacted> short:<redacted>]]"
	if got != want {
		t.Errorf("got %s", got)
	}
	if other := fmt.Sprint(Content(schema.GroupKind{Group: "example.com", Kind: "Secret"},
		content)); other != fmt.Sprint(secret()) {
		t.Errorf("the argument, or another group's kind, was changed: %s", other)
	}
}

func TestTextHidesEveryForm(t *testing.T) {
	var v Values
	v.Add(&unstructured.Unstructured{Object: secret()})
	got := v.Text(fmt.Sprintf("db: hunter2 aHVudGVyMg== %q", "line\n\"two\""))
	if want := strings.ReplaceAll(`db: X X "X"`, "X", Hidden); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
