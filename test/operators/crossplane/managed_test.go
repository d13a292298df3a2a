// Package crossplane explores Crossplane's managed reconciler, unmodified. The managed resource and
// its cloud are ours, since a real provider needs a real cloud.
package crossplane

import (
	"testing"

	"github.com/crossplane/crossplane-runtime/v2/pkg/reconciler/managed"
	"github.com/crossplane/crossplane-runtime/v2/pkg/resource"
	xpv2 "github.com/crossplane/crossplane/apis/v2/core/v2"
	"github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/seatrial-dev/seatrial/fixtures"
	_ "github.com/seatrial-dev/seatrial/fixtures/envtest" // to confirm a finding on the real control plane
	"github.com/seatrial-dev/seatrial/scenarios"
)

// A database is created, resized and deleted.
func TestManagedResource(t *testing.T) {
	scheme := runtime.NewScheme()
	if err := clientgoscheme.AddToScheme(scheme); err != nil {
		t.Fatal(err)
	}
	addDatabase(scheme)
	database := &Database{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "orders"}}
	database.Spec.ForProvider.Size = "small"
	database.Spec.WriteConnectionSecretToReference = &xpv2.LocalSecretReference{Name: "orders-connection"}

	// If it cannot know whether a create took effect, Crossplane stops on purpose and asks for a person.
	asksForHelp := gomega.HaveField("Status.Conditions",
		gomega.ContainElement(gomega.HaveField("Message", gomega.ContainSubstring("cannot determine creation result"))))

	provider := &cloud{}
	scenarios.Scenario{
		Cluster: fixtures.Options{Scheme: scheme, CRDs: []string{"testdata/databases.yaml"}},
		Reset:   provider.reset,
		Outside: provider.state,
		Setup: func(mgr ctrl.Manager) error {
			reconciler := managed.NewReconciler(mgr, resource.ManagedKind(databaseKind),
				managed.WithTypedExternalConnector(provider),
				managed.WithInitializers()) // the cloud chooses the external name
			return ctrl.NewControllerManagedBy(mgr).
				For(&Database{}).WithEventFilter(resource.DesiredStateChanged()).Complete(reconciler)
		},
		Steps: []scenarios.Step{
			scenarios.Create(database),
			scenarios.Update(database, func(d *Database) { d.Spec.ForProvider.Size = "large" }),
			scenarios.Delete(database),
		},
		Ends: []scenarios.End{scenarios.StopsWith(database, asksForHelp)},
	}.Explore(t)
}
