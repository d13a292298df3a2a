package project

import (
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	. "github.com/onsi/gomega"
)

// inFolderWith moves the test to a new folder with the files.
func inFolderWith(t *testing.T, files map[string]string) {
	tree := fstest.MapFS{}
	for name, text := range files {
		tree[name] = &fstest.MapFile{Data: []byte(text)}
	}
	dir := t.TempDir()
	if err := os.CopyFS(dir, tree); err != nil {
		t.Fatal(err)
	}
	t.Chdir(dir)
}

func TestRewritingKeepsLinesAndLeavesLocalNamesAlone(t *testing.T) {
	g := NewWithT(t)
	source := "\ufeff" + strings.ReplaceAll(`package main // import "x"
import (
	sys "os"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"k8s.io/klog/v2"
)
func main() {
	defer sys.
		Exit(1)
	klog.SetLogger(l)
	go servers[0].ListenAndServeTLS("a", "b")
	manager.New()
	manager := factory{}
	manager.New()
}`, "\n", "\r\n")
	text, err := rewrite("main.go", []byte(source), map[string]string{"k8s.io/klog/v2": "klog"})
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(parser.ParseFile(token.NewFileSet(), "", text, 0)).Error().NotTo(HaveOccurred())
	g.Expect(strings.Split(string(text), "\r\n")[6:14]).To(Equal([]string{
		"func seatrial_main() {", "\tdefer seatrial_standin.", "\t\tExit(1)", "\tseatrial_standin.IgnoreLogger(l)",
		`	go seatrial_standin.Serve(servers[0].ListenAndServeTLS,"a", "b")`,
		"\tseatrial_standin.NewManager()", "\tmanager := factory{}", "\tmanager.New()",
	}))
	g.Expect(rewrite("a.go", []byte("package a\nimport \"os\"\nfunc main() { os.Getenv() }"), nil)).To(BeNil())
}

func TestEveryStandInExists(t *testing.T) {
	files, _ := filepath.Glob("../standin/*.go")
	var source string
	for _, file := range files {
		text, _ := os.ReadFile(file)
		source += string(text)
	}
	for _, names := range standins {
		for _, name := range names {
			NewWithT(t).Expect(source).To(MatchRegexp(`\n(func|type) ` + name + `\b`))
		}
	}
}

func TestTheLayoutOfAProjectIsFound(t *testing.T) {
	g := NewWithT(t)
	crds, _ := filepath.Abs("../../../fixtures/sample/crds")
	const widget = "{apiVersion: sample.seatrial.dev/v1, kind: Widget, metadata: {name: w}}"
	inFolderWith(t, map[string]string{
		"go.mod": "module example.com/a", "PROJECT": "", "cmd/main.go": "", "charts/a/Chart.yaml": "",
		"config/samples/a.yaml": widget, "config/samples/sample_v1_widget.yaml": widget, "examples/w.yaml": widget,
		"config/samples/kustomization.yaml": "resources: []", "config/samples/broken.yaml": "a: [",
	})
	g.Expect(FindMain(t.Context())).To(Equal("./cmd"))
	g.Expect(FindManifests()).To(Equal(filepath.FromSlash("charts/a")))
	g.Expect(FindSamples([]string{crds})).To(And(
		HaveField("Reconciled", ConsistOf(filepath.FromSlash("config/samples/sample_v1_widget.yaml"))),
		HaveField("Unused", ConsistOf(ContainSubstring("broken.yaml")))))

	inFolderWith(t, nil)
	g.Expect(FindMain(t.Context())).Error().To(MatchError(ContainSubstring("--main")))
	g.Expect(FindManifests()).Error().To(MatchError(ContainSubstring("--install")))
	g.Expect(FindSamples([]string{crds})).Error().To(MatchError(ContainSubstring("--object")))
}

func TestASampleIsFoundAmongDeeperExamples(t *testing.T) {
	crds, _ := filepath.Abs("../../../fixtures/sample/crds")
	const widget = "{apiVersion: sample.seatrial.dev/v1, kind: Widget, metadata: {name: w}}"
	inFolderWith(t, map[string]string{
		"docs/samples/gpu.yaml": widget, "examples/first/hello-world.yaml": widget, "examples/a/broken.yaml": "a: [",
		"test/simple.yaml": widget, "vendor/samples/basic.yaml": widget,
	})
	NewWithT(t).Expect(FindSamples([]string{crds})).To(Equal(Samples{
		Reconciled: []string{filepath.FromSlash("examples/first/hello-world.yaml")},
	}))
}

func TestTheOperatorIsToldFromOtherPrograms(t *testing.T) {
	client := []string{"k8s.io/client-go/util/workqueue"}
	managed := append([]string{runtimeModule + "/pkg/manager"}, client...)
	for want, imports := range map[string]map[string][]string{
		"./a":                  {"./a": client, "./b": nil, "./clients/examples/c": managed},
		"./server":             {"./server": managed, "./cmd/manager": client},
		"./cmd/app":            {"./cmd/app": managed, "./cmd/app-controller": managed},
		"./cmd/app-controller": {"./cmd/app-controller": managed, "./cmd/router": managed},
	} {
		NewWithT(t).Expect(chooseMain(imports, "app")).To(Equal(want))
	}
	NewWithT(t).Expect(chooseMain(map[string][]string{"./a": managed, "./b": managed}, "app")).Error().
		To(MatchError(ContainSubstring("any of ./a, ./b")))
}

func TestOldLibrariesAreRefused(t *testing.T) {
	using := func(module, version string) (string, error) {
		return (&Program{packages: []goPackage{{Module: &goModule{Path: module, Version: version}}}}).runtimeRequirement()
	}
	g := NewWithT(t)
	g.Expect(using(runtimeModule, "v0.21.0")).Error().To(MatchError(ContainSubstring("needs v0.22 or later")))
	g.Expect(using(runtimeModule, "v0.23.1")).To(BeEmpty())
	g.Expect(using("k8s.io/client-go", "v0.36.2")).To(HaveSuffix("controller-runtime v0.24.0"))
}

func TestAStartingTestCopiesWhatItCanOfMain(t *testing.T) {
	inFolderWith(t, map[string]string{"main.go": `package main
import (
	appv1 "example.com/a/api/v1"
	"example.com/a/controller"
	"example.com/a/cloud"
)
func init() { must(appv1.AddToScheme(scheme)) }
func main() {
	(&controller.App{Client: mgr.GetClient(), Strict: true}).SetupWithManager(mgr)
	cloud.New(region).SetupWithManager(mgr)
}`})
	source, left, err := (&Program{packages: []goPackage{{GoFiles: []string{"main.go"}}}}).WriteTest(
		Starter{Manifests: []string{"a"}, Sample: "b"})
	NewWithT(t).Expect([]any{string(source), left}, err).To(ConsistOf(1, And(
		ContainSubstring("NewSchemeBuilder(appv1.AddToScheme)"),
		ContainSubstring(`controller "example.com/a/controller"`),
		ContainSubstring("\t(&controller.App{Client: mgr.GetClient(), Strict: true}).SetupWithManager(mgr),"),
		ContainSubstring("// cloud.New(region)"), Not(ContainSubstring("a/cloud")))))
}
