//go:build unix

package main

import (
	"fmt"
	"os"
	"testing"

	. "github.com/onsi/gomega"
)

func TestExecExitsAsItsChildAndLeavesNothing(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("TMPDIR", dir)
	for script, want := range map[string]int{
		`test -s "$KUBECONFIG" && test "$USE_EXISTING_CLUSTER" = true`: 0,
		"exit 7":     7,
		"kill -9 $$": signalled + 9,
		// The child has this process signalled, and ends once the signal is passed on.
		fmt.Sprintf("trap 'exit 42' INT; kill -INT %d; while :; do sleep 0.05; done", os.Getpid()): 42,
	} {
		g := NewWithT(t)
		status, output := invoke(t.Context(), "exec", "sh", "-c", script)
		g.Expect(status).To(Equal(want), script)
		g.Expect(output).To(BeEmpty())
		g.Expect(os.ReadDir(dir)).To(BeEmpty())
	}
}
