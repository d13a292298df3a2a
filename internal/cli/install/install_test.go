package install

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/seatrial-dev/seatrial/internal/cluster/memory"
	"github.com/seatrial-dev/seatrial/internal/kube/manifest"
)

const (
	widgetCRDs = "../../../fixtures/sample/crds"
	shipped    = "testdata/shipped"
)

func folderWith(t *testing.T, files map[string]string) string {
	contents := map[string][]byte{}
	for name, text := range files {
		contents[name] = []byte(text)
	}
	dir := t.TempDir()
	if err := writeFiles(dir, contents); err != nil {
		t.Fatal(err)
	}
	return dir
}

func TestAKustomizationGivesTheClusterAndTheContainer(t *testing.T) {
	g := NewWithT(t)
	in, err := Read(t.Context(), Options{Paths: []string{shipped, widgetCRDs}}, t.TempDir())
	g.Expect(err).NotTo(HaveOccurred())

	c := in.Container
	g.Expect(c.Args).To(Equal([]string{
		"run", "--config=/etc/widgets/config.yaml", "--home=widgets", "--token=hunter2", "--level=2",
	}))
	g.Expect(c.Env).To(Equal([]string{"POD_NAMESPACE=widgets", "TOKEN=hunter2"}))
	g.Expect(os.ReadFile(strings.TrimPrefix(c.Mounts.Apply(c.Args)[1], "--config="))).To(BeEquivalentTo("workers: 2"))
	g.Expect(os.ReadFile(c.Mounts.Path("/certs/tls.key"))).To(ContainSubstring("PRIVATE KEY"))
	g.Expect(os.ReadFile(c.Mounts.Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace"))).
		To(BeEquivalentTo("widgets"))
	g.Expect(c.Mounts.Path("/etc/widgets-other")).To(Equal("/etc/widgets-other"))

	roles, account, err := memory.RoleObjects(in.RBAC...)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(account.UserName).To(Equal("system:serviceaccount:widgets:my-operator"))
	g.Expect(roles).To(HaveLen(3), "the binding, its role and the one that this aggregates")
	g.Expect(os.ReadFile(in.Webhooks[0])).
		To(And(ContainSubstring("own.example.com"), Not(ContainSubstring("other.example.com"))))
	g.Expect(manifest.CRDs(in.CRDs...)).NotTo(BeEmpty())
	g.Expect(strings.Join(in.Remarks, "\n")).To(And(
		ContainSubstring("not installed: Certificate.cert-manager.io"), ContainSubstring("Deployment my-console"),
		ContainSubstring("other.example.com"), Not(ContainSubstring("hunter2"))))
}

func TestEveryFormOfOneInstallationGivesTheSame(t *testing.T) {
	built, err := kustomize(shipped)
	if err != nil {
		t.Fatal(err)
	}
	text := string(built)
	forms := map[string]Options{
		"kustomization's file": {Paths: []string{shipped + "/kustomization.yaml"}},
		"standard input":       {Paths: []string{"-"}, Stdin: strings.NewReader(text)},
		"subfolder": {
			Paths: []string{folderWith(t, map[string]string{"a/all.yml": text, "docs/README": "words"})},
		},
		"saved on Windows": {
			Paths: []string{
				folderWith(t, map[string]string{"all.yaml": "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n")}),
			},
		},
		"twice": {Paths: []string{shipped, shipped}},
	}
	if _, err := exec.LookPath("helm"); err == nil {
		forms["chart"] = Options{Paths: []string{folderWith(t, map[string]string{
			"Chart.yaml": "{apiVersion: v2, name: widgets, version: 1.0.0}", "values.yaml": "verb: run",
			"templates/all.yaml": strings.Replace(text, "- run", "- {{ .Values.verb }}", 1),
		})}}
	}
	want, _ := Read(t.Context(), Options{Paths: []string{shipped}}, t.TempDir())
	for name, o := range forms {
		got, err := Read(t.Context(), o, t.TempDir())
		NewWithT(t).Expect(got.Remarks, err).To(Equal(want.Remarks), name)
	}
}

func TestAMistakeIsNamed(t *testing.T) {
	deployment := func(name string) string {
		return "{apiVersion: apps/v1, kind: Deployment, metadata: {name: " +
			name + "}, spec: {template: {spec: {containers: [{name: c}]}}}}\n---\n"
	}
	for want, text := range map[string]string{
		"it is a template, as in a Helm chart": "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {{ include \"name\" . }}\n",
		`the kind "CustomResourceDefinitions"`: "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinitions, metadata: {name: a}}",
		`the kind "ClusterRol"`:                "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRol, metadata: {name: a}}",
		"name it with --deployment":            deployment("a") + deployment("b"),
		"no binding names default/default": deployment("a") +
			"{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: a}}",
		"holds no object": "# nothing",
	} {
		_, err := Read(t.Context(),
			Options{Paths: []string{folderWith(t, map[string]string{"a.yaml": text})}}, t.TempDir())
		NewWithT(t).Expect(err).To(MatchError(ContainSubstring(want)))
	}
	_, err := manifest.CRDs(widgetCRDs,
		folderWith(t, map[string]string{"a.yaml": "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResource}"}))
	NewWithT(t).Expect(err).To(MatchError(ContainSubstring(`the kind "CustomResource"`)))

	t.Setenv("PATH", t.TempDir())
	_, err = Read(t.Context(),
		Options{Paths: []string{filepath.Join(folderWith(t, map[string]string{"Chart.yaml": ""}), "Chart.yaml")}},
		t.TempDir())
	NewWithT(t).Expect(err).To(MatchError(ContainSubstring("no helm on the PATH")))
}
