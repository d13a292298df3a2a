package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

const module = "github.com/seatrial-dev/seatrial/"

// An action is a step of a build, as go build -debug-actiongraph reports it.
type action struct {
	Mode, Package   string
	CmdUser, CmdSys time.Duration
}

// builds measures what a user waits for before the first test: a program that only imports
// a package is compiled from nothing, linked and started. All share one empty build cache,
// and each is charged for every package that it needs.
func (l *lab) builds(ctx context.Context) error {
	if !*cold {
		return nil
	}
	dir, err := os.MkdirTemp("", "seatrial-bench")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	compiled := map[string]time.Duration{}
	table := newTable("import\tpackages\tcold compile, CPU s\tlink, CPU s\tprocess start, ms\t")
	for _, path := range []string{
		"sigs.k8s.io/controller-runtime/pkg/client/fake", "sigs.k8s.io/controller-runtime/pkg/envtest",
		module + "faults", module + "matchers", module + "keeper", module + "fixtures", module + "scenarios",
		module + "fixtures/envtest", module + "fixtures/kind",
	} {
		program := filepath.Join(dir, "program")
		actions, err := build(ctx, dir, program, path)
		if err != nil {
			return fmt.Errorf("building %s: %w", path, err)
		}
		var packages int
		var compile, link time.Duration
		for _, a := range actions {
			switch a.Mode {
			case "build":
				compiled[a.Package] = max(compiled[a.Package], a.CmdUser+a.CmdSys)
				packages, compile = packages+1, compile+compiled[a.Package]
			case "link":
				link = a.CmdUser + a.CmdSys
			}
		}
		start, err := measure(func(int) error { return exec.CommandContext(ctx, program).Run() })
		if err != nil {
			return err
		}
		name := strings.TrimPrefix(strings.TrimPrefix(path, module), "sigs.k8s.io/")
		fmt.Fprintf(table, "%s\t%d\t%.0f\t%.1f\t%d\t\n",
			name, packages, compile.Seconds(), link.Seconds(), start[0].Milliseconds())
	}
	return table.Flush()
}

func build(ctx context.Context, dir, program, path string) (actions []action, err error) {
	source, graph := filepath.Join(dir, "main.go"), filepath.Join(dir, "actions.json")
	if err := os.WriteFile(source, fmt.Appendf(nil, "package main\nimport _ %q\nfunc main() {}\n", path),
		0o600); err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(ctx, "go", "build", "-debug-actiongraph="+graph, "-o", program, source)
	cmd.Env, cmd.Stderr = append(os.Environ(), "GOCACHE="+filepath.Join(dir, "cache")), os.Stderr
	if err := cmd.Run(); err != nil {
		return nil, err
	}
	data, err := os.ReadFile(graph)
	if err != nil {
		return nil, err
	}
	return actions, json.Unmarshal(data, &actions)
}
