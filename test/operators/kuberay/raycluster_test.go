// Package kuberay explores KubeRay's RayCluster controller, unmodified. It is a module
// of its own, so that Seatrial's importers do not inherit KubeRay's dependencies.
package kuberay

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	"github.com/ray-project/kuberay/ray-operator/controllers/ray"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/seatrial-dev/seatrial/fixtures"
	"github.com/seatrial-dev/seatrial/scenarios"
)

func rayCluster() *rayv1.RayCluster {
	template := corev1.PodTemplateSpec{Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "ray", Image: "rayproject/ray:2.46.0"}}}}
	return &rayv1.RayCluster{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "ray"},
		Spec: rayv1.RayClusterSpec{
			HeadGroupSpec: rayv1.HeadGroupSpec{Template: template},
			WorkerGroupSpecs: []rayv1.WorkerGroupSpec{{
				GroupName: "small", Replicas: new(int32(1)), MinReplicas: new(int32(0)), MaxReplicas: new(int32(5)), Template: template,
			}},
		},
	}
}

func scenario(t *testing.T) scenarios.Scenario {
	module, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "github.com/ray-project/kuberay/ray-operator").Output()
	if err != nil {
		t.Fatal(err)
	}
	scheme := runtime.NewScheme()
	if builder := runtime.NewSchemeBuilder(clientgoscheme.AddToScheme, rayv1.AddToScheme); builder.AddToScheme(scheme) != nil {
		t.Fatal("the scheme cannot be built")
	}
	cluster := rayCluster()
	scale := func(workers int32) scenarios.Step {
		return scenarios.Update(cluster, func(c *rayv1.RayCluster) { c.Spec.WorkerGroupSpecs[0].Replicas = &workers })
	}
	return scenarios.Scenario{
		Cluster: fixtures.Options{Scheme: scheme, CRDs: []string{filepath.Join(strings.TrimSpace(string(module)), "config/crd/bases")}, Workloads: true},
		Setup: func(mgr ctrl.Manager) error {
			return ray.NewReconciler(scenarios.Context(mgr), mgr, ray.RayClusterReconcilerOptions{}).SetupWithManager(mgr, 1)
		},
		Steps: []scenarios.Step{scenarios.Create(cluster), scale(3), scale(2), scenarios.Delete(cluster)},
	}
}

// failure is a test that keeps its failure.
type failure struct {
	*testing.T
	report string
}

func (f *failure) Fatalf(format string, args ...any) { f.report = fmt.Sprintf(format, args...) }

// The controller creates its head Pod under a generated name, and refuses to go on once there are
// two. Exploration finds two ways to that state, and both are real.
func TestASecondHeadPodIsFound(t *testing.T) {
	for _, c := range []struct {
		name, mark string
		without    []string
	}{
		// The expectation of the Pod is only recorded after a create that succeeds.
		{"after a create that times out", "the write that timed out arrives now", nil},
		// Pods are listed before the expectation is checked, and the Pod can reach the cache between the two.
		{"between the list and the expectation", "STALE: the cache misses ray-head-", []string{"timeout-stored-later"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			s, got := scenario(t), &failure{T: t}
			s.Search = scenarios.Search{Without: c.without, Dir: t.TempDir()}
			s.Explore(got)
			if t.Log(got.report); !strings.Contains(got.report, "2 head pods found") || !strings.Contains(got.report, c.mark) {
				t.Error("that is not the known defect")
			}
		})
	}
}

// Without the moves that let a cache miss a new Pod, nothing is reported.
func TestNothingElseIsReported(t *testing.T) {
	s := scenario(t)
	s.Search.Without = []string{"timeout-stored-later", "delay", "expire-watch", "close-watch"}
	s.Explore(t)
}
