// Package clusterapi explores Cluster API's controllers of MachineDeployments, MachineSets and Machines, unmodified.
package clusterapi

import (
	"errors"
	"fmt"
	"testing"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	clusterv1beta1 "sigs.k8s.io/cluster-api/api/core/v1beta1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/controllers/clustercache"
	"sigs.k8s.io/cluster-api/core/reconcilers/machine"
	"sigs.k8s.io/cluster-api/core/reconcilers/machinedeployment"
	"sigs.k8s.io/cluster-api/core/reconcilers/machineset"
	capisetup "sigs.k8s.io/cluster-api/core/setup"
	"sigs.k8s.io/cluster-api/core/webhooks/admission"
	"sigs.k8s.io/cluster-api/util/index"
	"sigs.k8s.io/cluster-api/util/test/builder"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"

	"github.com/seatrial-dev/seatrial/fixtures"
	_ "github.com/seatrial-dev/seatrial/fixtures/envtest" // to confirm findings on a real control plane
	"github.com/seatrial-dev/seatrial/internal/testutil/modules"
	"github.com/seatrial-dev/seatrial/scenarios"
)

const module = "sigs.k8s.io/cluster-api"

func setup(mgr ctrl.Manager) error {
	ctx, c, live := scenarios.Context(mgr), mgr.GetClient(), mgr.GetAPIReader()
	options := controller.Options{MaxConcurrentReconciles: 10}
	secrets, err := capisetup.CreateSecretCachingClient(mgr)
	if err != nil {
		return err
	}
	// There is no kubeconfig Secret, so it never connects to a workload cluster.
	clusters, err := clustercache.SetupWithManager(ctx, mgr, clustercache.Options{
		SecretClient: secrets, Cache: capisetup.ClusterCacheCacheOptions(),
		Client: capisetup.ClusterCacheClientOptions("capi", 20, 30),
	}, options)
	if err != nil {
		return err
	}
	return errors.Join(
		index.AddDefaultIndexes(ctx, mgr),
		(&machine.Reconciler{
			Client: c, APIReader: live, ClusterCache: clusters, RemoteConditionsGracePeriod: 5 * time.Minute,
		}).SetupWithManager(ctx, mgr, options),
		(&machineset.Reconciler{Client: c, APIReader: live, ClusterCache: clusters}).SetupWithManager(ctx, mgr, options),
		(&machinedeployment.Reconciler{Client: c, APIReader: live}).SetupWithManager(ctx, mgr, options),
		(&admission.Cluster{Client: c, ClusterCacheReader: clusters}).SetupWebhookWithManager(mgr),
		(&admission.Machine{}).SetupWebhookWithManager(mgr),
		(&admission.MachineSet{}).SetupWebhookWithManager(mgr),
		(&admission.MachineDeployment{}).SetupWebhookWithManager(mgr),
	)
}

// A deployment of one Machine gets a second, and is deleted.
func TestMachineDeployment(t *testing.T) {
	scheme := runtime.NewScheme()
	if err := errors.Join(clientgoscheme.AddToScheme(scheme), apiextensionsv1.AddToScheme(scheme),
		clusterv1.AddToScheme(scheme), clusterv1beta1.AddToScheme(scheme)); err != nil {
		t.Fatal(err)
	}
	cluster := &clusterv1.Cluster{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "c"},
		Spec:       clusterv1.ClusterSpec{ControlPlaneEndpoint: clusterv1.APIEndpoint{Host: "127.0.0.1", Port: 1}},
	}
	template := builder.InfrastructureMachineTemplate("default", "tpl").
		WithSpecFields(map[string]any{"spec.template.spec.size": "small"}).Build()
	deployment := builder.MachineDeployment("default", "md").WithClusterName("c").WithReplicas(1).
		WithInfrastructureTemplate(template).Build()
	deployment.Spec.Template.Spec.Bootstrap.DataSecretName = new("data")
	starts := 0
	scenarios.Scenario{
		Cluster: fixtures.Options{
			Scheme:   scheme,
			CRDs:     modules.Paths(t, module, "core/config/crd/bases"),
			Webhooks: modules.Paths(t, module, "core/config/webhook/manifests.yaml"),
			Objects: []client.Object{
				builder.GenericInfrastructureMachineCRD,
				builder.GenericInfrastructureMachineTemplateCRD, cluster, template,
			},
		},
		NewManager: func() ctrl.Options {
			starts++ // the cache's options claim their name for the whole process
			return ctrl.Options{
				Cache:  capisetup.ManagerCacheOptions(scheme, fmt.Sprint("capi-", starts), "", 10*time.Minute),
				Client: capisetup.ManagerClientOptions(),
			}
		},
		Setup: setup,
		// No Machine becomes ready without a provider, and little can be derived from a sample that is not healthy.
		Search: scenarios.Search{Derive: []string{"off"}},
		Steps: []scenarios.Step{
			scenarios.Create(deployment),
			scenarios.Update(deployment, func(d *clusterv1.MachineDeployment) { d.Spec.Replicas = new(int32(2)) }),
			scenarios.Delete(deployment),
		},
	}.Explore(t)
}
