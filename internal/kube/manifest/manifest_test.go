package manifest

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"golang.org/x/text/encoding/unicode"
	corev1 "k8s.io/api/core/v1"
)

const (
	mapA  = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\ndata:\n  text: |\n    é\n    two\n"
	mapB  = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: b\n"
	jsonA = `{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"a"},"data":{"text":"é\ntwo\n"}}`
	jsonB = `{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"b"}}`
	both  = mapA + "---\n" + mapB
	crd   = "apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nmetadata:\n  name: as.example.com\nspec:\n  group: example.com\n"
)

func forms() map[string]string {
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(both)
	return map[string]string{
		"empty documents": "---\n---\n# note\n---\n" + mapA + "--- # b\n\n---\n" + mapB + "---\n",
		"CRLF":            strings.ReplaceAll(both, "\n", "\r\n"),
		"CR":              strings.ReplaceAll(both, "\n", "\r"),
		"BOM":             "\ufeff---\n" + both,
		"joined BOMs":     "\ufeff" + mapA + "\ufeff---\n" + mapB,
		"UTF-16":          utf16,
		"no last newline": strings.TrimSpace(both),
		"document ends":   mapA + "...\n---\n" + mapB + "...\n",
		"JSON stream":     "\ufeff" + jsonA + "\n" + jsonB,
		"JSON and YAML":   jsonA + "\n---\n" + mapB,
		"List":            `{"apiVersion":"v1","kind":"List","items":[` + jsonA + ",\n\t" + jsonB + `]}`,
		"typed list":      mapA + "---\napiVersion: v1\nkind: ConfigMapList\nitems:\n- metadata: {name: b}\n",
		"merge key":       mapA + "---\napiVersion: v1\nkind: ConfigMap\nmetadata:\n  <<: {name: x}\n  name: b\n",
		"kustomization":   both + "---\napiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization\n",
	}
}

func TestEveryFormGivesTheSameObjects(t *testing.T) {
	want, err := Parse("clean", []byte(both))
	if err != nil || len(want) != 2 {
		t.Fatal(want, err)
	}
	for name, text := range forms() {
		if got, err := Parse(name, []byte(text)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %v, %v", name, got, err)
		}
	}
}

func TestBadFileIsNamedWithDocumentAndCause(t *testing.T) {
	laughs := "a0: &a0 [x, x]\n"
	for i := 1; i < 40; i++ {
		laughs += fmt.Sprintf("a%d: &a%d [*a%d, *a%d]\n", i, i, i-1, i-1)
	}
	for _, c := range []struct{ text, want string }{
		{mapB + "---\nkind: A\n\tb: c\n", "f.yaml: document 2 (from line 6): yaml: line 6"},
		{mapB + "---\n" + mapB + mapB, `line 10: key "apiVersion" repeats line 6`},
		{"apiVersion: v1\ndata: {password: hunter2}\n", "document 1 (from line 1): kind is missing"},
		{"metadata:\n\tname: a\n", `has "\t" where YAML wants plain spaces`},
		{"kind:\u00a0A\nname: a\n", `has "\u00a0" where`},
		{"kind: A\n", "apiVersion is missing"},
		{"```yaml\n" + mapB + "```\n", "a line starts with ```"},
		{"{\n  // note\n  \"a\": 1,\n  \"b\": 2\n}", "a line starts with //"},
		{mapB + "data: {a: {{ .Values.a }}}\n", "line 5: a key is a map, as in a template"},
		{"[" + strings.Repeat("a,", maxItems) + "]", "1000000 lines and list items"},
		{"- a\n", "not an object"},
		{mapB + "  labels: {version: 1}\n", "metadata: json: cannot unmarshal number"},
		{mapB + "...\n" + mapA, "document 1"},
		{"apiVersion: v1\nkind: List\nitems: [{name: a}]\n", "items[0]: kind is missing"},
		{mapB + "data: {a: \xe9}\n", "not UTF-8"},
		{laughs, "aliases expanded, larger than the limit"},
		{"a: &a " + strings.Repeat("x", 1<<20) + "\nb: [" + strings.Repeat("*a,", 99) + "]", "aliases expanded"},
		{"a: &a [*a]\n", "nested deeper"},
		{"a: " + strings.Repeat("[", 300) + strings.Repeat("]", 300), "nested deeper"},
		{strings.Repeat("#", MaxFileSize+1), "larger than the limit of 32 MiB"},
	} {
		_, err := Read(fstest.MapFS{"f.yaml": {Data: []byte(c.text)}}, "f.yaml")
		if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%.60q: got %v, want %q", c.text, err, c.want)
		}
	}
}

func TestFolder(t *testing.T) {
	fsys := fstest.MapFS{
		"d/2.YML": {Data: []byte(mapB)}, "d/1.json": {Data: []byte(jsonA)},
		"d/kustomization.yaml": {Data: []byte("resources: [1.json]")},
		"d/._1.json":           {Data: []byte{0, 5}}, "d/README.md": {Data: []byte("text")},
		"d/sub/3.yaml": {Data: []byte(mapB)},
	}
	got, err := Read(fsys, "./d/")
	if err != nil || len(got) != 2 || got[0].GetName() != "a" || got[1].GetName() != "b" {
		t.Errorf("got %v, %v", got, err)
	}
	if _, err := Read(fsys, "."); err == nil || !strings.Contains(err.Error(), "only when named: d") {
		t.Errorf("folder of folders: %v", err)
	}
}

func TestCRDs(t *testing.T) {
	dir := t.TempDir()
	write := func(name, text string) string {
		name = filepath.Join(dir, name)
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		return name
	}
	file, plain := write("a.yaml", mapB+"---\n"+crd), write("b.yaml", mapB)
	write("patch.yaml", "- op: add\n")
	first, err := CRDs(dir, file)
	if err != nil || len(first) != 1 || first[0].Spec.Group != "example.com" {
		t.Fatal(first, err)
	}
	if again, _ := CRDs(file); again[0] != first[0] {
		t.Error("the same content gave another pointer")
	}
	old := write("old.yaml", crd)
	if err := os.Chtimes(old, settled, settled.Add(-time.Hour)); err != nil {
		t.Fatal(err)
	}
	if crds, err := CRDs(old); err != nil || crds[0].Spec.Group != "example.com" {
		t.Fatal(crds, err)
	}
	if crds, err := CRDs(write("old.yaml", strings.ReplaceAll(crd, ".com", ".org"))); err != nil ||
		crds[0].Spec.Group != "example.org" {
		t.Errorf("an edit of the same size went unseen: %v, %v", crds, err)
	}
	for path, want := range map[string]string{
		plain:                                   "holds no CustomResourceDefinition",
		filepath.Join(dir, "missing"):           "missing",
		write("c.yaml", crd+"  scope: Cluster"): "defined differently",
		write("d.yaml", strings.Replace(crd, "/v1", "/v1beta1", 1)): "only apiextensions.k8s.io/v1 is served",
	} {
		if _, err := CRDs(file, path); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", path, err, want)
		}
	}
}

func TestIntoNamesTheWrongField(t *testing.T) {
	for text, want := range map[string]string{"dat: {}": `unknown field "dat"`, "data: {port: 80}": "ConfigMap.data"} {
		objects, _ := Parse("f", []byte(mapB+text))
		if err := Into(objects[0], new(corev1.ConfigMap)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, text := range forms() {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		objects, err := Parse("f.yaml", data)
		if err != nil && !strings.HasPrefix(err.Error(), "f.yaml: ") {
			t.Fatalf("the error names no file: %v", err)
		}
		for _, obj := range objects {
			if gvk := obj.DeepCopy().GroupVersionKind(); gvk.Kind == "" || gvk.Version == "" {
				t.Fatalf("an object has no type: %v", obj)
			}
		}
	})
}
