// Package project finds the parts of a Go operator's repository, builds its main package with
// Seatrial inside, and writes a starting test for it. It works in the current folder.
package project

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/seatrial-dev/seatrial/internal/cli/install"
	"github.com/seatrial-dev/seatrial/internal/inject"
	"github.com/seatrial-dev/seatrial/internal/kube/manifest"
)

// FindMain returns the folder of the operator's main package.
func FindMain(ctx context.Context) (string, error) {
	if !exists("go.mod") {
		return "", errors.New(
			"there is no go.mod here. Run this in the folder of a Go operator, name its main package with --main, " +
				"or give any operator's command after --")
	}
	if exists("PROJECT") && exists("cmd", "main.go") { // Kubebuilder and the Operator SDK
		return "./cmd", nil
	}
	packages, err := query[goPackage](ctx, goTool{}, "list", "-e", "-json=Name,Dir,Deps", "./...")
	if err != nil {
		return "", err
	}
	here, _ := filepath.Abs(".") // the go command has just found it
	var found []string
	for _, pkg := range packages {
		dir, _ := filepath.Rel(here, pkg.Dir)
		dir = filepath.ToSlash(dir)
		top, _, _ := strings.Cut(dir, "/")
		if pkg.Name == "main" && slices.Contains(pkg.Deps, "k8s.io/client-go/util/workqueue") &&
			!slices.Contains([]string{"hack", "test", "tools"}, top) {
			found = append(found, strings.TrimSuffix("./"+dir, "/."))
		}
	}
	for _, usual := range []string{
		".", "./cmd", "./cmd/manager", "./cmd/operator", "./cmd/controller", "./cmd/" + filepath.Base(here),
	} {
		if slices.Contains(found, usual) {
			return usual, nil
		}
	}
	switch len(found) {
	case 0:
		return "", errors.New("no main package here runs a controller; name the operator's with --main")
	case 1:
		return found[0], nil
	}
	return "", fmt.Errorf("any of %s could be the operator; name it with --main", strings.Join(found, ", "))
}

// FindManifests returns the path of what the operator ships.
func FindManifests() (string, error) {
	if dir := filepath.Join("config", "default"); install.IsKustomization(dir) {
		return dir, nil
	}
	if file := filepath.Join("dist", "install.yaml"); exists(file) {
		return file, nil
	}
	var charts []string
	for _, pattern := range []string{
		"chart", "helm", "charts/*", "helm/*", "helm-chart/*", "dist/chart", "deploy/chart*", "deploy/*/*",
	} {
		dirs, _ := filepath.Glob(filepath.FromSlash(pattern)) // the patterns are well formed
		charts = append(charts, slices.DeleteFunc(dirs, func(dir string) bool { return !install.IsChart(dir) })...)
	}
	if len(charts) == 1 {
		return charts[0], nil
	}
	for _, dir := range []string{"deploy", "manifests"} {
		if len(charts) == 0 && exists(dir) {
			return dir, nil
		}
	}
	return "", errors.New("found neither config/default, dist/install.yaml nor a single chart; " +
		"name what the operator ships with --install")
}

// Samples are the files of sample objects, one for each kind that has any.
type Samples struct {
	// Reconciled are those to judge the operator by. Others are of kinds that PROJECT lists with no controller.
	Reconciled, Others []string
	// Unused says why each of some files is no sample.
	Unused []string
}

// FindSamples looks for objects of the kinds that some files define.
func FindSamples(crdFiles []string) (Samples, error) {
	var s Samples
	crds, err := manifest.CRDs(crdFiles...)
	if err != nil {
		return s, err
	}
	candidates := map[string][]string{}
	for _, dir := range []string{"config/samples", "config/samples/*", "samples", "examples"} {
		files, _ := filepath.Glob(filepath.FromSlash(dir + "/*.y*ml")) // the patterns are well formed
		found := map[string][]string{}
		for _, file := range files {
			objects, err := manifest.Read(nil, file)
			if err != nil && !strings.HasPrefix(filepath.Base(file), "kustomization.") {
				s.Unused = append(s.Unused, err.Error())
			}
			custom := slices.DeleteFunc(objects, func(obj *unstructured.Unstructured) bool {
				return inject.IsBuiltinGroup(obj.GroupVersionKind().Group)
			})
			if len(custom) == 1 && serves(crds, custom[0]) {
				found[custom[0].GetKind()] = append(found[custom[0].GetKind()], file)
			}
		}
		maps.Copy(found, candidates) // an earlier folder wins
		candidates = found
	}
	passive := kindsWithoutController()
	for _, kind := range slices.Sorted(maps.Keys(candidates)) {
		best := slices.MinFunc(candidates[kind], func(a, b string) int {
			return cmp.Or(cmp.Compare(oddness(a, kind), oddness(b, kind)), cmp.Compare(len(a), len(b)))
		})
		if passive[kind] {
			s.Others = append(s.Others, best)
		} else {
			s.Reconciled = append(s.Reconciled, best)
		}
	}
	if len(s.Reconciled) == 0 {
		return s, errors.New(strings.Join(
			append([]string{"config/samples has no object of the operator's kinds; name one with --object"},
				s.Unused...), "\n"))
	}
	return s, nil
}

func serves(crds []*apiextensionsv1.CustomResourceDefinition, obj *unstructured.Unstructured) bool {
	kind := obj.GroupVersionKind()
	return slices.ContainsFunc(crds, func(crd *apiextensionsv1.CustomResourceDefinition) bool {
		return crd.Spec.Group == kind.Group && crd.Spec.Names.Kind == kind.Kind &&
			slices.ContainsFunc(crd.Spec.Versions, func(v apiextensionsv1.CustomResourceDefinitionVersion) bool {
				return v.Served && v.Name == kind.Version
			})
	})
}

// oddness is 0 for a file that is named as Kubebuilder names a kind's sample, and 1 for one that is called plain.
func oddness(file, kind string) int {
	switch name := strings.TrimSuffix(filepath.Base(file), filepath.Ext(file)); {
	case strings.HasSuffix(name, "_"+strings.ToLower(kind)):
		return 0
	case slices.ContainsFunc([]string{"sample", "simple", "basic", "minimal"}, func(word string) bool {
		return strings.Contains(name, word)
	}):
		return 1
	}
	return 2
}

// kindsWithoutController reads Kubebuilder's PROJECT file. If it gives no kind a controller, it is out of date.
func kindsWithoutController() map[string]bool {
	var project struct {
		Resources []struct {
			Kind        string
			Controller  bool
			Controllers []struct{}
		}
	}
	data, _ := manifest.ReadFile(nil, "PROJECT")
	_ = yaml.Unmarshal(data, &project) // without it, every kind counts
	passive, active := map[string]bool{}, map[string]bool{}
	for _, r := range project.Resources {
		if passive[r.Kind] = true; r.Controller || len(r.Controllers) > 0 {
			active[r.Kind] = true
		}
	}
	maps.DeleteFunc(passive, func(kind string, _ bool) bool { return active[kind] || len(active) == 0 })
	return passive
}

// Remarks says in sentences what was found.
func (s Samples) Remarks() (remarks []string) {
	for _, file := range s.Reconciled {
		remarks = append(remarks, "Found a sample: "+file)
	}
	for _, file := range s.Others {
		remarks = append(remarks, "The kind in "+file+" has no controller, so that object exists from the start.")
	}
	for _, why := range s.Unused {
		remarks = append(remarks, "Passed over "+why)
	}
	return remarks
}
