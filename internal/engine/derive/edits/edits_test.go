package edits

import (
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"github.com/seatrial-dev/seatrial/internal/engine/trace"
)

const schemaText = `
type: object
properties:
  spec:
    type: object
    required: [size]
    properties:
      size: {type: integer, minimum: 1, maximum: 1000000}
      mode: {type: string, enum: [fast, safe]}
      code: {type: string, pattern: '^[A-Z]{2}-[0-9]+$'}
      image: {type: string}
      paused: {type: boolean}
      backupURL: {type: string, default: "https://backup.example.com"}
      sink: {type: string, example: "logs.example.com:514"}
      database: {type: object, properties: {host: {type: string}, port: {type: integer}, user: {type: string}}}
      groups: {type: array, items: {type: object, required: [name], properties: {name: {type: string}, count: {type: integer}}}}
      tls: {type: object, required: [days], properties: {days: {type: integer, minimum: 30}, strict: {type: boolean}}}
`

const objectText = `spec: {size: 1, mode: fast, image: "app:1.9", database: {host: mock, port: 5432}, groups: [{name: a, count: 2}]}`

func proposals(t *testing.T, o Options) (map[string]any, []Proposal) {
	var schema Schema
	raw, err := yaml.YAMLToJSON([]byte(objectText))
	if err != nil || yaml.Unmarshal([]byte(schemaText), &schema) != nil {
		t.Fatal("the test's own YAML is wrong", err)
	}
	content := decode(raw).(map[string]any)
	all, _ := Propose(content, &schema, o)
	return content, all
}

func spell(all []Proposal) (lines []string) {
	for _, p := range all {
		var parts []string
		for _, e := range p.Edits {
			parts = append(parts, strings.TrimSpace(fmt.Sprintf("%s %s %s", e.Op, Text(e.Path), string(e.Value))))
		}
		lines = append(lines, strings.Join(parts, "; "))
	}
	return lines
}

func TestPlausibleEditsAreProposed(t *testing.T) {
	_, all := proposals(t, Options{})
	lines := spell(all)
	for _, want := range []string{
		"set spec.size 2", `set spec.mode "safe"`, "remove spec.mode",
		`set spec.code "AA-1"`, `set spec.image "app:1.10"`, "set spec.paused true",
		"remove spec.groups[0]", `copy spec.groups[1]; set spec.groups[1].name "derived"`,
		"set spec.groups[0].count 0", "set spec.groups[0].count -1",
		`set spec.tls {"days":30}; set spec.tls.strict true`, `set spec.image "app:seatrial-broken"`,
		`set spec.backupURL "http://127.0.0.1:0"`,
	} {
		if !slices.Contains(lines, want) {
			t.Errorf("%s is not among:\n%s", want, strings.Join(lines, "\n"))
		}
	}
	unwanted := regexp.MustCompile(
		`example\.com[":]|sink|database\.(host|port)|remove spec\.(database|size)$|size (0|1000000)`)
	if i := slices.IndexFunc(lines, unwanted.MatchString); i >= 0 {
		t.Errorf("%s must not be proposed", lines[i])
	}
}

func TestValuesComeFirstAndExcludedFieldsStay(t *testing.T) {
	_, all := proposals(t, Options{
		Values: map[string][]any{"spec.groups.count": {7}}, Exclude: []string{"spec.mode", "spec.groups.name"},
	})
	lines := spell(all)
	if lines[0] != "set spec.groups[0].count 7" ||
		slices.ContainsFunc(lines, regexp.MustCompile(`spec\.mode|remove spec\.groups(\[0\])?$`).MatchString) {
		t.Error(strings.Join(lines, "\n"))
	}
}

func TestEveryEditAppliesAndItsRootsUndoIt(t *testing.T) {
	content, all := proposals(t, Options{})
	template := map[string]any{"spec": map[string]any{"containers": []any{map[string]any{"name": "app", "image": "app"}}}}
	deployment := map[string]any{"spec": map[string]any{"template": template}}
	builtin, fields := Propose(deployment, SchemaOf(reflect.TypeFor[appsv1.Deployment]()), Options{})
	if !slices.Contains(fields, "spec.template.spec.tolerations") ||
		strings.HasPrefix(builtin[0].Field, "spec.template.spec.volumes") {
		t.Errorf("want the Pod's fields, after the Deployment's own; got %s first of %d", builtin[0].Field, len(fields))
	}
	for i, p := range slices.Concat(all, builtin) {
		if i == len(all) {
			content = deployment
		}
		edited := runtime.DeepCopyJSON(content)
		changes := slices.Clone(p.Edits)
		for _, root := range Roots(p.Edits) {
			changes = append(changes, Set(Get(content, root...), root...))
		}
		for _, e := range changes {
			if err := Apply(edited, e); err != nil {
				t.Fatal(p.Field, err)
			}
		}
		if !reflect.DeepEqual(edited["spec"], content["spec"]) {
			t.Fatalf("undoing %s leaves %v", spell([]Proposal{p}), edited)
		}
	}
}

func TestTheEditsOfASecretHoldNoValueAndSpareAddresses(t *testing.T) {
	all, _ := ProposeEntries(map[string]any{
		"data": map[string]any{"password": "aHVudGVyMg==", "target": "aHR0cDovL21vY2s="},
	}, true, Options{})
	if text := strings.Join(spell(all), "\n"); all[0].Edits[0].Op != trace.Alter ||
		strings.Contains(text, "aHVudGVy") || strings.Contains(text, "target") {
		t.Error(text)
	}
}
