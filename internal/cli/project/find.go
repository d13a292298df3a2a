// Package project finds the parts of a Go operator's repository, builds its main package with
// Seatrial inside, and writes a starting test for it. It works in the current folder.
package project

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/seatrial-dev/seatrial/internal/cli/install"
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
	imports := map[string][]string{}
	for _, pkg := range packages {
		dir, _ := filepath.Rel(here, pkg.Dir)
		if pkg.Name == "main" {
			imports[strings.TrimSuffix("./"+filepath.ToSlash(dir), "/.")] = pkg.Deps
		}
	}
	return chooseMain(imports, filepath.Base(here))
}

var (
	// sideFolder fits the paths of programs that only help with the project.
	sideFolder = regexp.MustCompile(`/(hack|tests?|tools|dev|docs|examples?|samples)(/|$)`)
	// operatorName fits the last element of the path of an operator's main package.
	operatorName = regexp.MustCompile(`(manager|operator|controller)[^/]*$`)
)

// chooseMain picks among main packages, given by their folders with all that they import.
func chooseMain(imports map[string][]string, project string) (string, error) {
	found := slices.DeleteFunc(slices.Sorted(maps.Keys(imports)), func(dir string) bool {
		return !slices.Contains(imports[dir], "k8s.io/client-go/util/workqueue") || sideFolder.MatchString(dir)
	})
	for _, likely := range []func(dir string) bool{
		func(dir string) bool { return slices.Contains(imports[dir], runtimeModule+"/pkg/manager") },
		func(dir string) bool {
			return slices.Contains([]string{
				".", "./cmd", "./cmd/manager", "./cmd/operator", "./cmd/controller", "./cmd/" + project,
			}, dir)
		},
		operatorName.MatchString,
	} {
		if slices.ContainsFunc(found, likely) {
			found = slices.DeleteFunc(found, func(dir string) bool { return !likely(dir) })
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
	plain := []string{"deploy", "manifests", "k8s"}
	if i := slices.IndexFunc(plain, install.IsKustomization); i >= 0 {
		return plain[i], nil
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
	for _, dir := range plain {
		if len(charts) == 0 && exists(dir) {
			return dir, nil
		}
	}
	return "", errors.New("found neither config/default, dist/install.yaml nor a single chart; " +
		"name what the operator ships with --install")
}
