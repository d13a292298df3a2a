package faults_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

func TestFaultsAndMatchersCompileNoCluster(t *testing.T) {
	const module = "github.com/seatrial-dev/seatrial/"
	allowed := []string{"faults", "matchers", "internal/inject"}
	out, err := exec.Command("go", "list", "-deps", module+"faults", module+"matchers").Output()
	if err != nil || !strings.Contains(string(out), module+"internal/inject") {
		t.Fatalf("go list: %v\n%s", err, out)
	}
	for _, dep := range strings.Fields(string(out)) {
		own, isOwn := strings.CutPrefix(dep, module)
		isHelper := strings.HasPrefix(own, "internal/kube/")
		if isOwn && !isHelper && !slices.Contains(allowed, own) || strings.HasPrefix(dep, "sigs.k8s.io/kind") ||
			strings.HasPrefix(dep, "k8s.io/apiserver") {
			t.Errorf("importing them compiles %s", dep)
		}
	}
}
