package fields_test

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/seatrial-dev/seatrial/keeper/internal/fields"
)

func parse(t *testing.T, text string) (object map[string]any) {
	t.Helper()
	u := &unstructured.Unstructured{}
	NewWithT(t).Expect(yaml.Unmarshal([]byte("{kind: Thing, apiVersion: v1, "+text+"}"), u)).To(Succeed())
	return u.Object
}

// managers reads entries such as "Update kubectl-edit {f:a: {}}", whose fields are those of spec.
func managers(t *testing.T, entries ...string) fields.Managers {
	for i, e := range entries {
		parts := strings.SplitN(e, " ", 3)
		entries[i] = fmt.Sprintf(`{operation: %s, manager: %s, fieldsV1: {"f:spec": %s}}`, parts[0], parts[1], parts[2])
	}
	obj := parse(t, "metadata: {managedFields: ["+strings.Join(entries, ", ")+"]}")
	return fields.ManagersOf(&unstructured.Unstructured{Object: obj}, "us")
}

func TestStray(t *testing.T) {
	manifest := parse(t, "spec: {a: 1, selector: {k: v}, ports: [{port: 53}]}")
	const udp, tcp = `{"f:ports": {'k:{"port":53,"protocol":"UDP"}': {"f:port": {}}}}`, `{"f:ports": {'k:{"port":53,"protocol":"TCP"}': {"f:port": {}}}}`
	for entry, want := range map[string]bool{
		`Update kubectl-edit {"f:b": {}}`:          true,
		`Apply kubectl {"f:b": {}}`:                true,
		`Update kubectl-edit {"f:replicas": {}}`:   false,
		`Update kubectlish {"f:b": {}}`:            false,
		`Update other {"f:selector": {}}`:          true,
		`Update other {"f:selector": {"f:x": {}}}`: false,
		`Update us {"f:default": {}}`:              false,
		`Apply us {"f:taken": {}}`:                 true,
		"Update kubectl-edit " + udp:               true,
		"Update kubectl-edit " + tcp:               false,
	} {
		NewWithT(t).Expect(managers(t, entry).Stray(manifest)).To(Equal(want), entry)
	}
}

func TestTake(t *testing.T) {
	const declared, both = `{"f:a": {}}`, `{"f:a": {}, "f:b": {}}`
	for _, test := range []struct {
		claim fields.Claim
		entry string
		want  []string // nil for no change
	}{
		{fields.Claim{}, "Apply us " + both, nil},
		{fields.Claim{}, "Update other " + both, nil},
		{fields.Claim{}, "Update us " + both, []string{"us a b"}},
		{fields.Claim{}, `Apply us {"f:a": {}, "f:replicas": {}}`, []string{"us a"}},
		{fields.Claim{}, "Update kubectl-edit " + both, []string{"us a b"}},
		{fields.Claim{KeepEdits: true}, "Update kubectl-edit " + both, nil},
		{fields.Claim{Adopt: true}, "Update kubectl-create " + both, []string{"us a"}},
		{fields.Claim{Adopt: true, Settled: true}, "Update kubectl-edit " + both, []string{"us a b"}},
		{
			fields.Claim{Adopt: true, Earlier: []map[string]any{parse(t, "spec: {b: 0}")}},
			"Update old " + both, []string{"us a b"},
		},
		{fields.Claim{Adopt: true}, `Update mesh {"f:b": {}}`, nil},
		{fields.Claim{Adopt: true}, "Apply other " + declared, nil},
	} {
		test.claim.Manifest = parse(t, "spec: {a: 1}")
		var got []string
		for _, e := range managers(t, test.entry).Take(test.claim) {
			text := e.(map[string]any)["manager"].(string)
			spec, _, _ := unstructured.NestedMap(e.(map[string]any), "fieldsV1", "f:spec")
			for _, name := range []string{"a", "b", "replicas"} {
				if spec["f:"+name] != nil {
					text += " " + name
				}
			}
			got = append(got, text)
		}
		NewWithT(t).Expect(got).To(Equal(test.want), "%+v", test)
	}
}
