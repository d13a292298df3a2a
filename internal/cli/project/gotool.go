package project

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
)

// A goPackage is what go list says of one.
type goPackage struct {
	ImportPath, Name, Dir string
	GoFiles, CgoFiles     []string
	Deps                  []string
	Module                *goModule
}

type goModule struct {
	Path, Version, Dir, GoVersion string
	Main                          bool
	Replace                       *goModule
}

// isLocal reports whether the module's files are the user's own, and not a download.
func (m *goModule) isLocal() bool {
	return m != nil && (m.Main || m.Replace != nil && m.Replace.Version == "")
}

// A goTool runs the user's go command, in a way that never changes their go.mod.
type goTool struct {
	// work is the go.work file to use in place of the user's, or "".
	work string
}

func (g goTool) run(ctx context.Context, verb string, args ...string) ([]byte, error) {
	if verb == "list" || verb == "build" {
		args = append([]string{"-mod=readonly", "-buildvcs=false"}, args...)
	}
	cmd := exec.CommandContext(ctx, "go", verb)
	if g.work != "" {
		cmd.Args, cmd.Env = append(cmd.Args, "-modfile="), append(os.Environ(), "GOWORK="+g.work)
	}
	var complaint bytes.Buffer
	cmd.Args, cmd.Stderr = append(cmd.Args, args...), &complaint
	out, err := cmd.Output()
	switch {
	case errors.Is(err, exec.ErrNotFound):
		return nil, errors.New("there is no go command on the PATH to build the operator with")
	case ctx.Err() != nil:
		return nil, errors.New("interrupted")
	case err != nil:
		lines := strings.Split(strings.TrimSpace(complaint.String()), "\n")
		return nil, fmt.Errorf("go %s failed:\n%s", verb, strings.Join(lines[max(len(lines)-20, 0):], "\n"))
	}
	return out, nil
}

// query runs the command, and decodes each JSON value that it prints.
func query[T any](ctx context.Context, g goTool, verb string, args ...string) (all []T, err error) {
	out, err := g.run(ctx, verb, args...)
	for decoder := json.NewDecoder(bytes.NewReader(out)); err == nil && decoder.More(); {
		var value T
		err = decoder.Decode(&value)
		all = append(all, value)
	}
	return all, err
}

// dependencies lists a package last, after all that it imports.
func (g goTool) dependencies(ctx context.Context, name string) ([]goPackage, error) {
	return query[goPackage](ctx, g, "list", "-deps", "-json=ImportPath,Name,Dir,GoFiles,CgoFiles,Module", "--", name)
}
