// Package kueue explores Kueue's core controllers and its scheduler, unmodified.
package kueue

import (
	"errors"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	ctrl "sigs.k8s.io/controller-runtime"
	config "sigs.k8s.io/kueue/apis/config/v1beta2"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"
	qcache "sigs.k8s.io/kueue/pkg/cache/queue"
	schdcache "sigs.k8s.io/kueue/pkg/cache/scheduler"
	"sigs.k8s.io/kueue/pkg/controller/core"
	"sigs.k8s.io/kueue/pkg/controller/core/indexer"
	"sigs.k8s.io/kueue/pkg/scheduler"
	"sigs.k8s.io/kueue/pkg/scheduler/preemption/expectations"
	"sigs.k8s.io/kueue/pkg/webhooks"

	"github.com/seatrial-dev/seatrial/fixtures"
	_ "github.com/seatrial-dev/seatrial/fixtures/envtest" // to confirm findings on a real control plane
	"github.com/seatrial-dev/seatrial/internal/testutil/modules"
	"github.com/seatrial-dev/seatrial/scenarios"
)

const module = "sigs.k8s.io/kueue"

func setup(mgr ctrl.Manager) error {
	ctx, c, settings := scenarios.Context(mgr), mgr.GetClient(), &config.Configuration{}
	mgr.GetScheme().Default(settings)
	preemptions, requeuer, cache := expectations.New(), qcache.NewRequeuer(), schdcache.New(c)
	queues := qcache.NewManager(c, cache, requeuer, qcache.WithPreemptionExpectations(preemptions))
	if err := errors.Join(mgr.Add(requeuer), indexer.Setup(ctx, mgr.GetFieldIndexer())); err != nil {
		return err
	}
	_, errControllers := core.SetupControllers(mgr, queues, cache, settings, nil, preemptions, nil)
	_, errWebhooks := webhooks.Setup(mgr, nil)
	go queues.CleanUpOnContext(ctx)
	go cache.CleanUpOnContext(ctx)
	admitter := scheduler.New(queues, cache, c, mgr.GetEventRecorderFor("kueue-admission"),
		scheduler.WithPreemptionExpectations(preemptions))
	return errors.Join(errControllers, errWebhooks, mgr.Add(admitter))
}

// workload asks for one processor.
func workload(name string) *kueue.Workload {
	pod := corev1.PodSpec{Containers: []corev1.Container{{
		Name: "c", Image: "busybox",
		Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{"cpu": resource.MustParse("1")}},
	}}}
	return &kueue.Workload{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name},
		Spec: kueue.WorkloadSpec{
			QueueName: "lq", PodSets: []kueue.PodSet{
				{Name: "main", Count: 1, Template: corev1.PodTemplateSpec{Spec: pod}},
			},
		},
	}
}

// Two workloads take turns in a queue that has room for one. Then all is deleted.
func TestQueue(t *testing.T) {
	scheme := runtime.NewScheme()
	if err := errors.Join(clientgoscheme.AddToScheme(scheme),
		kueue.AddToScheme(scheme), config.AddToScheme(scheme)); err != nil {
		t.Fatal(err)
	}
	flavor := &kueue.ResourceFlavor{ObjectMeta: metav1.ObjectMeta{Name: "f"}}
	quota := kueue.FlavorQuotas{
		Name: "f", Resources: []kueue.ResourceQuota{{Name: "cpu", NominalQuota: resource.MustParse("1")}},
	}
	clusterQueue := &kueue.ClusterQueue{ObjectMeta: metav1.ObjectMeta{Name: "cq"}, Spec: kueue.ClusterQueueSpec{
		NamespaceSelector: &metav1.LabelSelector{},
		ResourceGroups: []kueue.ResourceGroup{
			{CoveredResources: []corev1.ResourceName{"cpu"}, Flavors: []kueue.FlavorQuotas{quota}},
		},
	}}
	localQueue := &kueue.LocalQueue{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "lq"}, Spec: kueue.LocalQueueSpec{ClusterQueue: "cq"},
	}
	a, b := workload("a"), workload("b")
	scenarios.Scenario{
		Cluster: fixtures.Options{
			Scheme:   scheme,
			CRDs:     modules.Paths(t, module, "config/components/crd/bases"),
			RBAC:     modules.Paths(t, module, "config/components/rbac/role.yaml"),
			Webhooks: modules.Paths(t, module, "config/components/webhook/manifests.yaml"),
		},
		Setup: setup,
		Steps: []scenarios.Step{
			scenarios.Create(flavor), scenarios.Create(clusterQueue), scenarios.Create(localQueue),
			scenarios.Create(a), scenarios.Create(b), scenarios.Delete(a), scenarios.Delete(b),
			scenarios.Delete(localQueue), scenarios.Delete(clusterQueue), scenarios.Delete(flavor),
		},
	}.Explore(t)
}
