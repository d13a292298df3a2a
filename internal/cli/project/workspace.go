package project

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"go/version"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/seatrial-dev/seatrial/internal/engine/trace"
)

const (
	// sourceVariable names a checkout to build in, for work on Seatrial itself.
	sourceVariable = "SEATRIAL_SOURCE"
	oldestGo       = "1.26.0"
	// The oldest minor version of client-go that Seatrial builds with, and how far that of controller-runtime is behind.
	oldestClient, runtimeLag = 34, 12
)

// A workspace joins the operator's modules and Seatrial's in a go.work file of its own.
// Each module that they share gets the higher of the two versions, and no go.mod changes.
type workspace struct {
	goTool
	// seatrial is the folder of Seatrial's module.
	seatrial string
}

func (p *Program) workspace(ctx context.Context, source fs.FS) (workspace, error) {
	w := workspace{goTool{filepath.Join(p.dir, "go.work")}, os.Getenv(sourceVariable)}
	requirement, err := p.runtimeRequirement()
	if err != nil {
		return w, UnfitError{err}
	}
	modules, err := query[goModule](ctx, goTool{}, "list", "-m", "-json")
	if err != nil {
		return w, err
	}
	lines, err := p.replacements(ctx)
	if err != nil {
		return w, err
	}
	goVersion := oldestGo
	for _, m := range modules {
		if version.Compare("go"+m.GoVersion, "go"+goVersion) > 0 {
			goVersion = m.GoVersion
		}
		if m.Path == seatrialModule {
			w.seatrial = m.Dir
		} else {
			lines = append(lines, fmt.Sprintf("use %q", m.Dir))
		}
	}
	if w.seatrial == "" {
		if w.seatrial, err = keepCopy(source, "source"); err != nil {
			return w, err
		}
	}
	pins := fmt.Sprintf("module seatrial.invalid/pins\ngo %s\n%s\n", oldestGo, requirement)
	if err := trace.WriteWhole(filepath.Join(p.dir, "pins", "go.mod"), []byte(pins)); err != nil {
		return w, err
	}
	return w, trace.WriteWhole(w.work,
		fmt.Appendf(nil, "go %s\nuse ./pins\nuse %q\n%s\n", goVersion, w.seatrial, strings.Join(lines, "\n")))
}

// runtimeRequirement refuses libraries that are too old.
// For an operator without controller-runtime, it asks for the one that fits its client-go.
func (p *Program) runtimeRequirement() (string, error) {
	own := versions(p.packages)
	var client, runtime int
	_, _ = fmt.Sscanf(own["k8s.io/client-go"], "v0.%d.", &client) // 0 stands for none
	_, _ = fmt.Sscanf(own[runtimeModule], "v0.%d.", &runtime)
	switch {
	case runtime > 0 && runtime < oldestClient-runtimeLag:
		return "", fmt.Errorf("it uses controller-runtime %s, and Seatrial needs v0.%d or later",
			own[runtimeModule], oldestClient-runtimeLag)
	case client > 0 && client < oldestClient:
		return "", fmt.Errorf("it uses client-go %s, and Seatrial needs v0.%d or later",
			own["k8s.io/client-go"], oldestClient)
	case runtime == 0 && client > 0:
		return fmt.Sprintf("require %s v0.%d.0", runtimeModule, client-runtimeLag), nil
	}
	return "", nil
}

// replacements returns the replace lines of the user's own go.work. If the main package is in a
// downloaded module, whose files the go command lets nobody overlay, it adds one for a copy of that.
func (p *Program) replacements(ctx context.Context) (lines []string, err error) {
	if m := p.main().Module; !m.isLocal() {
		dir, err := keepCopy(os.DirFS(m.Dir), "modules")
		if err != nil {
			return nil, err
		}
		lines = append(lines, fmt.Sprintf("replace %s => %q", m.Path, dir))
	}
	out, err := goTool{}.run(ctx, "env", "GOWORK")
	work := strings.TrimSpace(string(out))
	if err != nil || work == "" || work == "off" {
		return lines, err
	}
	files, err := query[struct{ Replace []struct{ Old, New goModule } }](ctx, goTool{}, "work", "edit", "-json")
	if err != nil {
		return nil, err
	}
	for _, r := range files[0].Replace {
		if r.New.Version == "" && !filepath.IsAbs(r.New.Path) {
			r.New.Path = filepath.Join(filepath.Dir(work), r.New.Path)
		}
		lines = append(lines, fmt.Sprintf("replace %s %s => %q %s", r.Old.Path, r.Old.Version, r.New.Path, r.New.Version))
	}
	return lines, nil
}

// keepCopy returns a folder with a copy of the files.
// It is named after their content, so that what was compiled there stays valid.
func keepCopy(files fs.FS, group string) (string, error) {
	digest := sha256.New()
	err := fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := fs.ReadFile(files, name)
		fmt.Fprintln(digest, name, len(data))
		digest.Write(data)
		return err
	})
	parent, errCache := cacheFolder(group)
	if err = cmp.Or(err, errCache); err != nil {
		return "", err
	}
	dir := filepath.Join(parent, fmt.Sprintf("%x", digest.Sum(nil)[:8]))
	if exists(dir, "go.mod") {
		return dir, nil
	}
	draft, err := os.MkdirTemp(parent, "draft-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(draft)
	if err = os.CopyFS(draft, files); err == nil {
		err = os.Rename(draft, dir)
	}
	if exists(dir, "go.mod") { // another command may have been first
		return dir, nil
	}
	return "", fmt.Errorf("copying a module to %s: %w", dir, err)
}

func exists(elements ...string) bool {
	_, err := os.Stat(filepath.Join(elements...))
	return err == nil
}
