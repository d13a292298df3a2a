package scenariofile

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/seatrial-dev/seatrial/fixtures"
	"github.com/seatrial-dev/seatrial/fixtures/sample"
	"github.com/seatrial-dev/seatrial/internal/engine/checks"
	"github.com/seatrial-dev/seatrial/internal/kube/manifest"
	"github.com/seatrial-dev/seatrial/internal/testutil/spy"
	"github.com/seatrial-dev/seatrial/internal/testutil/widgets"
	"github.com/seatrial-dev/seatrial/scenarios"
)

var crds = []string{"../../../fixtures/sample/crds"}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func fromText(text string) (File, error) {
	return decode(filepath.Join("testdata", "s.yaml"), []byte(text), must(NewCluster(crds, "")))
}

func example(name string) string {
	return string(must(manifest.Text(must(os.ReadFile(filepath.Join("testdata", name))))))
}

// play runs a file once against the sample controller, and returns its failure.
func play(t *testing.T, f File) string {
	s := scenarios.Scenario{
		Cluster: fixtures.Options{Backend: "sim", Scheme: sample.Scheme(), CRDs: crds, Workloads: true},
		Setup: func(mgr manager.Manager) error {
			return (&widgets.Reconciler{Client: mgr.GetClient()}).SetupWithManager(mgr)
		},
		Steps: f.Steps, Horizon: f.Horizon,
	}
	for _, w := range f.Waivers {
		s.Waivers = append(s.Waivers, scenarios.Waiver(w))
	}
	for _, obj := range f.Objects {
		s.Cluster.Objects = append(s.Cluster.Objects, obj)
	}
	t.Setenv("SEATRIAL_PAGES", t.TempDir())
	return spy.Run(t, func(t spy.T) { s.Run(t) }).Failure
}

func TestEveryStepDoesWhatItSays(t *testing.T) {
	g := NewWithT(t)
	scale, rest := must(Read("testdata/scale.yaml", must(NewCluster(crds, "")))),
		must(fromText("\ufeff"+strings.ReplaceAll(example("rest.yaml"), "\n", "\r\n")))
	g.Expect(scale).To(And(HaveField("Name", "scale"), HaveField("Explore", true)))
	g.Expect(rest).To(And(HaveField("Name", "everything else"),
		HaveField("Explore", false), HaveField("Waivers", HaveLen(1))))
	g.Expect(play(t, scale)).To(BeEmpty())
	g.Expect(play(t, rest)).To(BeEmpty())
	g.Expect(strings.ReplaceAll(string(must(os.ReadFile("../../../docs/scenario-files.md"))), "\r", "")).
		To(ContainSubstring(example("scale.yaml")))
}

func TestEveryAssertionCanFail(t *testing.T) {
	for step, want := range map[string]string{
		"expect: {object: Deployment/other}":                                  "it does not exist",
		"expect: {object: Deployment/other, terminating: false}":              "it does not exist",
		"expect: {object: Deployment/w, gone: true}":                          "to be gone",
		"expect: {object: Deployment/w, ready: false}":                        "not to be ready",
		"expect: {object: Deployment/w, orphaned: true}":                      "to have no owners",
		"expect: {object: Deployment/w, ownedBy: Widget/other}":               "ownerReferences",
		"expect: {object: Deployment/w, contains: {spec: {replicas: 2}}}":     "spec.replicas: want 2, have 1",
		"expect: {object: Widget/w, condition: {type: Ready, status: False}}": "Ready=False",
		"expect: {object: Widget/w, finalizer: f}":                            "no finalizers",
		"expect: {object: Widget/w, event: Made}":                             "no events",
		"expect: {list: Pod, count: 2}":                                       "want a count of 2, have 1",
		"expect: {list: Pod, count: 1, terminating: true}":                    "to be terminating",
		"rejected: {delete: Widget/w}":                                        "it was accepted",
		"inject: {fault: conflict, verbs: delete}":                            "never fired",
	} {
		NewWithT(t).Expect(play(t, must(fromText("steps:\n- create: widget.yaml\n- "+step)))).
			To(And(ContainSubstring(want), ContainSubstring("s.yaml:2")), step)
	}
}

func TestMistakesHaveAPosition(t *testing.T) {
	for text, want := range map[string]string{
		"step: []":                       `s.yaml:1:1: unknown key "step"; the keys here are explore,`,
		"name: a":                        `s.yaml:1:1: the key "steps" is missing`,
		"steps: []":                      "there are no steps",
		"# nothing":                      "is empty",
		"steps: settle\n---\nname: a":    "only one document",
		"version: 2\nnovelty: 1":         "s.yaml:1:10: this Seatrial reads version 1",
		"---\nsteps:\n- settle\n- setle": `s.yaml:4:3: unknown key "setle"`,
		"steps:\n- heal:\n  settle:":     "s.yaml:2:3: a step has exactly one key",
		"steps:\n- advance: 5":           "s.yaml:2:12: want a duration",
		"steps:\n- restart: false":       "takes no value",
		"steps:\n- delete: Gadget/a":     `s.yaml:2:11: the kind "Gadget" is not served`,
		"steps:\n- delete: Widget":       "want Kind/name",
		"steps:\n- create: no.yaml":      "s.yaml:2:11: stat testdata/no.yaml",
		"steps:\n- create: {apiVersion: v1, kind: Secret, metadata: {name: a}, dta: {a: hunter2}}": `unknown field "dta"`,
		"steps:\n- update:\n    object: Widget/w\n    patch: {spec: {sise: 1}}":                    `unknown field "spec.sise"`,
		"steps:\n- expect:\n    object: Pod/a\n    condition: {type: A, staus: B}":                 `s.yaml:4:26: unknown key "staus"`,
		"steps:\n- expect: {list: Pod}":                             "a list takes",
		"steps:\n- concurrently: [settle]":                          `unknown key "settle"`,
		"steps:\n- inject: {fault: slow, verbs: get}":               "s.yaml:2:19: want one of [already-exists",
		"steps:\n- inject: {fault: conflict, verbs: get}":           "happens only on write",
		"steps:\n- inject: {fault: conflict, verbs: put}":           `unknown verb "put"`,
		"steps:\n- inject: {fault: timeout, verbs: get, times: 0}":  "above zero",
		"steps:\n- inject: {fault: timeout, verbs: get, delay: 1s}": "timeout takes no delay",
		"steps: settle\nwaivers: [{check: no-leak, reason: a}]":     "s.yaml:2:11:",
		"steps: [" + strings.Repeat("settle,", maxSteps+1) + "]":    "no more than 1000 steps",
	} {
		_, err := fromText(text)
		NewWithT(t).Expect(err).To(MatchError(And(ContainSubstring(want), Not(ContainSubstring("hunter2")))),
			"%.80s", text)
	}
}

func write(t *testing.T, text string) string {
	file := filepath.Join(t.TempDir(), "f.yaml")
	must(0, os.WriteFile(file, []byte(text), 0o600))
	return file
}

func TestWaiversInEitherForm(t *testing.T) {
	const list = "- {check: no-leaks, kind: Secret, reason: kept}\n"
	for _, text := range []string{list, "waivers:\n" + list} {
		NewWithT(t).Expect(ReadWaivers(write(t, text))).
			To(Equal([]checks.Waiver{{Check: "no-leaks", Kind: "Secret", Reason: "kept"}}))
	}
}

func TestUpdatesAreObjectsOrPatches(t *testing.T) {
	g, cluster := NewWithT(t), must(NewCluster(crds, ""))
	read := func(text string) ([]scenarios.Step, error) {
		return ReadUpdates(must(cluster.Objects("testdata/widget.yaml"))[0], cluster, write(t, text))
	}
	f := must(fromText(
		"steps:\n- create: widget.yaml\n- expect: {object: Widget/w, contains: {spec: {size: 5, data: null}}}"))
	f.Steps = slices.Insert(f.Steps, 1,
		must(read("spec: {size: 2, data: {a: b}}\n---\n"+
			strings.Replace(example("widget.yaml"), "size: 1", "size: 5", 1)))...)
	g.Expect(play(t, f)).To(BeEmpty())

	g.Expect(read("spec: {size: 1}")).Error().To(MatchError(ContainSubstring("changes nothing")))
	g.Expect(read("spec: {sise: 2}")).Error().To(MatchError(ContainSubstring(`unknown field "spec.sise"`)))
	g.Expect(read("{apiVersion: v1, kind: Pod, metadata: {name: w}}")).Error().
		To(MatchError(ContainSubstring("the sample is")))
}

func TestObjectsArePlacedAndScrubbed(t *testing.T) {
	objects := must(must(NewCluster(nil, "team")).Objects(write(t, "apiVersion: v1\nkind: List\nitems:\n"+
		"- {apiVersion: v1, kind: Secret, metadata: {name: a, resourceVersion: '7'}}\n- {apiVersion: v1, kind: Node, metadata: {name: b}}")))
	metadata := func(u *unstructured.Unstructured) any { return u.Object["metadata"] }
	NewWithT(t).Expect([]any{metadata(objects[0]), metadata(objects[1])}).
		To(Equal([]any{map[string]any{"name": "a", "namespace": "team"}, map[string]any{"name": "b"}}))
}

func FuzzDecode(f *testing.F) {
	for _, name := range []string{"scale.yaml", "rest.yaml"} {
		f.Add(strings.ReplaceAll(example(name), "widget.yaml", "{apiVersion: v1, kind: Pod, metadata: {name: w}}"))
	}
	cluster, dir := must(NewCluster(crds, "")), f.TempDir()
	cluster.files = fstest.MapFS{} // a path in a fuzzed scenario must not lead to a real file
	f.Fuzz(func(t *testing.T, text string) {
		file, err := decode(filepath.Join(dir, "s.yaml"), []byte(text), cluster)
		if err == nil && len(file.Steps) == 0 || err != nil && !strings.Contains(err.Error(), "s.yaml") {
			t.Fatalf("got %d steps, and %v", len(file.Steps), err)
		}
	})
}
