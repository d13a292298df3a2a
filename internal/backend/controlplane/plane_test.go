package controlplane

import (
	"os"
	"strings"
	"testing"
)

func TestMissingBinariesAreNamed(t *testing.T) {
	scratch := t.TempDir()
	t.Setenv(AssetsVariable, t.TempDir())
	t.Setenv("TMPDIR", scratch)
	t.Setenv("USE_EXISTING_CLUSTER", "true")
	_, err := Start()
	if err == nil || !strings.Contains(err.Error(), "no etcd: set KUBEBUILDER_ASSETS") {
		t.Errorf("Start() = %v, want an error that names etcd and the variable", err)
	}
	if left, _ := os.ReadDir(scratch); len(left) > 0 {
		t.Errorf("a failed start left %v", left)
	}
}
