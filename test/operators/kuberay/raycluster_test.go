// Package kuberay explores KubeRay's RayCluster controller, unmodified. It is a module
// of its own, so that Seatrial's importers do not inherit KubeRay's dependencies.
package kuberay

import (
	"errors"
	"testing"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	"github.com/ray-project/kuberay/ray-operator/controllers/ray"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/seatrial-dev/seatrial/fixtures"
	_ "github.com/seatrial-dev/seatrial/fixtures/envtest" // to confirm a finding on the real control plane
	"github.com/seatrial-dev/seatrial/internal/testutil/modules"
	"github.com/seatrial-dev/seatrial/scenarios"
)

const module = "github.com/ray-project/kuberay/ray-operator"

func rayCluster() *rayv1.RayCluster {
	template := corev1.PodTemplateSpec{Spec: corev1.PodSpec{
		Containers: []corev1.Container{{Name: "ray", Image: "rayproject/ray:2.46.0"}},
	}}
	return &rayv1.RayCluster{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "ray"},
		Spec: rayv1.RayClusterSpec{
			HeadGroupSpec: rayv1.HeadGroupSpec{Template: template},
			WorkerGroupSpecs: []rayv1.WorkerGroupSpec{{
				GroupName: "small", Template: template,
				Replicas: new(int32(1)), MinReplicas: new(int32(0)), MaxReplicas: new(int32(5)),
			}},
		},
	}
}

// A cluster is created, scaled up and down, and deleted.
func TestRayCluster(t *testing.T) {
	scheme := runtime.NewScheme()
	if err := errors.Join(clientgoscheme.AddToScheme(scheme), rayv1.AddToScheme(scheme)); err != nil {
		t.Fatal(err)
	}
	cluster := rayCluster()
	scale := func(workers int32) scenarios.Step {
		return scenarios.Update(cluster, func(c *rayv1.RayCluster) { c.Spec.WorkerGroupSpecs[0].Replicas = &workers })
	}
	scenarios.Scenario{
		Cluster: fixtures.Options{Scheme: scheme, CRDs: modules.Paths(t, module, "config/crd/bases"), Workloads: true},
		Setup: func(mgr ctrl.Manager) error {
			reconciler := ray.NewReconciler(scenarios.Context(mgr), mgr, ray.RayClusterReconcilerOptions{})
			return reconciler.SetupWithManager(mgr, 1)
		},
		Steps: []scenarios.Step{scenarios.Create(cluster), scale(3), scale(2), scenarios.Delete(cluster)},
	}.Explore(t)
}
