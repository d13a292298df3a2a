// Package jobset explores JobSet's two controllers and its webhooks, unmodified.
package jobset

import (
	"errors"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	ctrl "sigs.k8s.io/controller-runtime"
	jobsetv1 "sigs.k8s.io/jobset/api/jobset/v1alpha2"
	"sigs.k8s.io/jobset/pkg/controllers"
	"sigs.k8s.io/jobset/pkg/webhooks"

	"github.com/seatrial-dev/seatrial/fixtures"
	_ "github.com/seatrial-dev/seatrial/fixtures/envtest" // to confirm a finding on the real control plane
	"github.com/seatrial-dev/seatrial/internal/testutil/modules"
	"github.com/seatrial-dev/seatrial/matchers"
	"github.com/seatrial-dev/seatrial/scenarios"
)

const module = "sigs.k8s.io/jobset"

// setup registers what the operator's main does.
func setup(mgr ctrl.Manager) error {
	ctx, client, scheme := scenarios.Context(mgr), mgr.GetClient(), mgr.GetScheme()
	return errors.Join(
		controllers.SetupJobSetIndexes(ctx, mgr.GetFieldIndexer()),
		controllers.SetupPodIndexes(ctx, mgr.GetFieldIndexer()),
		controllers.NewJobSetReconciler(client, scheme, mgr.GetEventRecorder("jobset")).SetupWithManager(mgr),
		controllers.NewPodReconciler(client, scheme, mgr.GetEventRecorder("pod")).SetupWithManager(mgr),
		webhooks.Setup(mgr),
	)
}

func jobs(name string, replicas int32) jobsetv1.ReplicatedJob {
	return jobsetv1.ReplicatedJob{Name: name, Replicas: replicas, Template: batchv1.JobTemplateSpec{Spec: batchv1.JobSpec{
		Parallelism: new(int32(1)), Completions: new(int32(1)), BackoffLimit: new(int32(0)),
		Template: corev1.PodTemplateSpec{Spec: corev1.PodSpec{
			RestartPolicy: corev1.RestartPolicyNever,
			Containers:    []corev1.Container{{Name: "train", Image: "train:1"}},
		}},
	}}}
}

// A set of a driver and two workers is suspended and resumed. It restarts when its Pods are evicted, and completes.
func TestJobSet(t *testing.T) {
	scheme := runtime.NewScheme()
	if err := errors.Join(clientgoscheme.AddToScheme(scheme), jobsetv1.AddToScheme(scheme)); err != nil {
		t.Fatal(err)
	}
	set := &jobsetv1.JobSet{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "training"},
		Spec: jobsetv1.JobSetSpec{
			ReplicatedJobs: []jobsetv1.ReplicatedJob{jobs("driver", 1), jobs("worker", 2)},
			FailurePolicy:  &jobsetv1.FailurePolicy{MaxRestarts: 2},
		},
	}
	suspend := func(suspend bool) scenarios.Step {
		return scenarios.Update(set, func(s *jobsetv1.JobSet) { s.Spec.Suspend = &suspend })
	}
	scenarios.Scenario{
		Cluster: fixtures.Options{
			Scheme:    scheme,
			CRDs:      modules.Paths(t, module, "config/components/crd/bases"),
			RBAC:      modules.Paths(t, module, "config/components/rbac/role.yaml"),
			Webhooks:  modules.Paths(t, module, "config/components/webhook/manifests.yaml"),
			Workloads: true,
		},
		Setup: setup,
		Steps: []scenarios.Step{
			scenarios.Create(set),
			suspend(true),
			suspend(false),
			scenarios.Pods(set, scenarios.PodsEvicted),
			scenarios.Pods(set, scenarios.PodsSucceeded),
			scenarios.Expect(set, matchers.HaveCondition("Completed", metav1.ConditionTrue)),
			scenarios.Delete(set),
		},
	}.Explore(t)
}
