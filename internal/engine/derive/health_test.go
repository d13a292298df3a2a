package derive

import (
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/seatrial-dev/seatrial/internal/engine/trace"
)

func TestOnlyWordsAndBooleansClaimReadiness(t *testing.T) {
	for status, want := range map[string]string{
		`{ready: true}`:              "ready",
		`{ready: "False"}`:           "unready",
		`{ready: 1}`:                 "silent",
		`{ready: 2/2}`:               "silent",
		`{ready: 0, phase: Running}`: "ready",
		`{phase: Pending}`:           "unready",
		`{phase: Green}`:             "silent",
		`{conditions: [{type: Ready, status: "True"}]}`:  "ready",
		`{conditions: [{type: Ready, status: Unknown}]}`: "unready",
	} {
		u := &unstructured.Unstructured{}
		if err := yaml.Unmarshal([]byte("{kind: Site, status: "+status+"}"), u); err != nil {
			t.Fatal(err)
		}
		c, got := (&object{Object: trace.Object{Object: u}}).claim(), "silent"
		if c.ready {
			got = "ready"
		} else if c.unready() {
			got = "unready"
		}
		if got != want {
			t.Errorf("%s counts as %s, not as %s", status, got, want)
		}
	}
}
