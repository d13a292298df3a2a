// Package lws explores LeaderWorkerSet's two controllers and its webhooks, unmodified.
package lws

import (
	"errors"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	ctrl "sigs.k8s.io/controller-runtime"
	lwsv1 "sigs.k8s.io/lws/api/leaderworkerset/v1"
	"sigs.k8s.io/lws/pkg/controllers"
	"sigs.k8s.io/lws/pkg/webhooks"

	"github.com/seatrial-dev/seatrial/fixtures"
	_ "github.com/seatrial-dev/seatrial/fixtures/envtest" // to confirm a finding on the real control plane
	"github.com/seatrial-dev/seatrial/internal/testutil/modules"
	"github.com/seatrial-dev/seatrial/scenarios"
)

const module = "sigs.k8s.io/lws"

// setup registers what the operator's main does for LeaderWorkerSets, with no gang scheduler.
func setup(mgr ctrl.Manager) error {
	recorder := mgr.GetEventRecorder("leaderworkerset")
	return errors.Join(
		controllers.SetupIndexes(mgr.GetFieldIndexer()),
		controllers.NewLeaderWorkerSetReconciler(mgr.GetClient(), mgr.GetScheme(), recorder).SetupWithManager(mgr),
		controllers.NewPodReconciler(mgr.GetClient(), mgr.GetScheme(), recorder, nil).SetupWithManager(mgr),
		webhooks.SetupLeaderWorkerSetWebhook(mgr),
		webhooks.NewPodWebhook(nil).Setup(mgr),
	)
}

// A set with one group of a leader and a worker gets a new image, and is deleted.
func TestLeaderWorkerSet(t *testing.T) {
	scheme := runtime.NewScheme()
	if err := errors.Join(clientgoscheme.AddToScheme(scheme), lwsv1.AddToScheme(scheme)); err != nil {
		t.Fatal(err)
	}
	set := &lwsv1.LeaderWorkerSet{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "model"},
		Spec: lwsv1.LeaderWorkerSetSpec{
			Replicas:      new(int32(1)),
			StartupPolicy: lwsv1.LeaderCreatedStartupPolicy,
			LeaderWorkerTemplate: lwsv1.LeaderWorkerTemplate{
				Size: new(int32(2)),
				WorkerTemplate: corev1.PodTemplateSpec{Spec: corev1.PodSpec{
					Containers: []corev1.Container{{Name: "server", Image: "server:1"}},
				}},
			},
		},
	}
	scenarios.Scenario{
		Cluster: fixtures.Options{
			Scheme:    scheme,
			CRDs:      modules.Paths(t, module, "config/crd/bases"),
			RBAC:      modules.Paths(t, module, "config/rbac/role.yaml"),
			Webhooks:  modules.Paths(t, module, "config/webhook/manifests.yaml"),
			Workloads: true,
		},
		Setup: setup,
		Steps: []scenarios.Step{
			scenarios.Create(set),
			scenarios.Update(set, func(s *lwsv1.LeaderWorkerSet) {
				s.Spec.LeaderWorkerTemplate.WorkerTemplate.Spec.Containers[0].Image = "server:2"
			}),
			scenarios.Delete(set),
		},
	}.Explore(t)
}
