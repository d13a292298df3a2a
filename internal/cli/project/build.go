package project

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/seatrial-dev/seatrial/internal/engine/trace"
)

const (
	seatrialModule = "github.com/seatrial-dev/seatrial"
	standinPath    = seatrialModule + "/standin"
)

// A Program is an operator's main package.
type Program struct {
	// Path is its import path.
	Path string
	// packages holds it last, after all that it imports.
	packages []goPackage
	// dir keeps what is built, so that the go command need not link it again.
	dir string
}

// An UnfitError says why an operator's main cannot run on the virtual clock.
type UnfitError struct{ error }

func (e UnfitError) Unwrap() error { return e.error }

// Load finds a main package, by its folder or its import path.
func Load(ctx context.Context, name string) (*Program, error) {
	if filepath.Ext(name) == ".go" {
		name = filepath.Dir(name)
	}
	if info, err := os.Stat(name); err == nil && info.IsDir() && !filepath.IsAbs(name) {
		name = "./" + name
	}
	packages, err := goTool{}.dependencies(ctx, name)
	if err != nil {
		return nil, err
	}
	if len(packages) == 0 || packages[len(packages)-1].Name != "main" || packages[len(packages)-1].Module == nil {
		return nil, fmt.Errorf("%s is not the main package of a program in a Go module", name)
	}
	p := &Program{packages: packages}
	p.Path = p.main().ImportPath
	p.dir, err = cacheFolder("operators", fmt.Sprintf("%x", sha256.Sum256([]byte(p.main().Dir)))[:16])
	return p, err
}

func (p *Program) main() goPackage { return p.packages[len(p.packages)-1] }

// cacheFolder returns a folder outside the user's repository that lasts.
func cacheFolder(elements ...string) (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("there is no folder to build in: %w", err)
	}
	dir := filepath.Join(append([]string{cache, "seatrial"}, elements...)...)
	return dir, os.MkdirAll(dir, 0o700)
}

// Build builds the operator as it is, and returns the binary.
func (p *Program) Build(ctx context.Context) (string, error) {
	binary := filepath.Join(p.dir, "plain", p.binaryName())
	_, err := goTool{}.run(ctx, "build", "-o", binary, p.Path)
	return binary, err
}

func (p *Program) binaryName() string {
	if runtime.GOOS == "windows" {
		return "operator.exe"
	}
	return "operator"
}

// BuildWithSeatrial builds a binary in which Seatrial calls the operator's main, and says what it has assumed.
// Source holds Seatrial's own module.
func (p *Program) BuildWithSeatrial(ctx context.Context, source fs.FS) (binary string, remarks []string, err error) {
	w, err := p.workspace(ctx, source)
	if err != nil {
		return "", nil, err
	}
	packages, err := w.dependencies(ctx, p.Path)
	if err != nil {
		return "", nil, UnfitError{err}
	}
	overlay, err := p.overlay(packages, w.seatrial)
	if err != nil {
		return "", nil, err
	}
	binary = filepath.Join(p.dir, p.binaryName())
	if _, err := w.run(ctx, "build", "-overlay="+overlay, "-ldflags=-s -w", "-o", binary, p.Path); err != nil {
		return "", nil, UnfitError{fmt.Errorf("it does not build together with Seatrial: %w", err)}
	}
	return binary, p.remarks(packages), nil
}

// overlay writes the rewritten files, and returns the file that tells the go command of them.
func (p *Program) overlay(packages []goPackage, seatrial string) (string, error) {
	names, replace := map[string]string{}, map[string]string{}
	for _, pkg := range packages {
		names[pkg.ImportPath] = pkg.Name
	}
	for _, pkg := range packages {
		if !isOwn(pkg) {
			continue
		}
		for _, name := range slices.Concat(pkg.GoFiles, pkg.CgoFiles) {
			file := filepath.Join(pkg.Dir, name)
			text, err := os.ReadFile(file)
			if err == nil {
				text, err = rewrite(file, text, names)
			}
			if err == nil && text != nil {
				replace[file] = filepath.Join(p.dir, "overlay", fmt.Sprintf("%x.go", sha256.Sum256([]byte(file))))
				err = trace.WriteWhole(replace[file], text)
			}
			if err != nil {
				return "", err
			}
		}
	}
	standins := filepath.Join(seatrial, "internal", "cli", "standin")
	files, err := os.ReadDir(standins)
	if err != nil {
		return "", err
	}
	for _, file := range files {
		replace[filepath.Join(seatrial, "standin", file.Name())] = filepath.Join(standins, file.Name())
	}
	data, _ := json.Marshal(struct{ Replace map[string]string }{replace}) // it holds only strings
	file := filepath.Join(p.dir, "overlay.json")
	return file, trace.WriteWhole(file, data)
}

// isOwn reports whether a package is the operator's, and not a library. Seatrial's module holds some operators too.
func isOwn(pkg goPackage) bool {
	if rest, ours := strings.CutPrefix(pkg.ImportPath, seatrialModule+"/"); ours && pkg.Module.Path == seatrialModule {
		return pkg.Name == "main" || strings.HasPrefix(rest, "examples/")
	}
	// A local copy of a library that Seatrial imports must not import Seatrial.
	return pkg.Module.isLocal() && !strings.HasPrefix(pkg.ImportPath, "k8s.io/client-go/") &&
		pkg.Module.Path != runtimeModule
}

// remarks tells where the build differs from the operator's own.
func (p *Program) remarks(built []goPackage) (remarks []string) {
	own, raised := versions(p.packages), []string{}
	with := versions(built)
	for _, module := range slices.Sorted(maps.Keys(own)) {
		if with[module] != "" && with[module] != own[module] {
			raised = append(raised, fmt.Sprintf("%s %s for %s", module, with[module], own[module]))
		}
	}
	if len(raised) > 0 {
		remarks = append(remarks,
			"Seatrial needs newer versions of some modules, so this build has "+strings.Join(raised, ", ")+".")
	}
	if slices.ContainsFunc(built, func(pkg goPackage) bool { return pkg.ImportPath == rotatorPath }) {
		remarks = append(remarks, "The certificate rotator does not run, and its certificates count as ready.")
	}
	return remarks
}

// versions maps the modules that provide some packages to their versions.
func versions(packages []goPackage) map[string]string {
	found := map[string]string{}
	for _, pkg := range packages {
		if m := pkg.Module; m != nil && !m.isLocal() {
			found[m.Path] = cmp.Or(m.Replace, m).Version
		}
	}
	return found
}
