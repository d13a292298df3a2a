// Package modules finds the files that a dependency ships, such as an operator's CRDs and roles.
package modules

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// Paths returns where the named files or folders of a required module are on this machine.
func Paths(t testing.TB, module string, names ...string) []string {
	t.Helper()
	dir, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", module).Output()
	if err != nil {
		t.Fatalf("finding the module %s: %v", module, err)
	}
	var paths []string
	for _, name := range names {
		paths = append(paths, filepath.Join(strings.TrimSpace(string(dir)), name))
	}
	return paths
}
