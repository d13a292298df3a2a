package database_test

import (
	"context"
	"fmt"
	"slices"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/seatrial-dev/seatrial/examples/operator/database"
	"github.com/seatrial-dev/seatrial/fixtures"
	"github.com/seatrial-dev/seatrial/fixtures/sample"
	"github.com/seatrial-dev/seatrial/keeper"
	"github.com/seatrial-dev/seatrial/matchers"
	"github.com/seatrial-dev/seatrial/scenarios"
)

const own, dashboards = "database-system", "dashboards"

type step = scenarios.Step

var (
	db      = sample.NewWidget("default", "db")
	objects = database.ObjectsOf(db, dashboards)
	isReady = scenarios.Expect(db, matchers.HaveCondition("Ready", "True").Current())
)

// Each story follows the creation of the database, and is followed by its deletion.
var stories = []struct {
	name  string
	steps []step
}{
	{"life", nil},
	// A new image reaches the workloads, and does not run the Job again.
	{"upgrade", []step{
		isReady,
		scenarios.Update(db, func(db *sample.Widget) { db.Spec.Image = "example.com/widget:2" }),
		isReady,
		scenarios.Expect(objects.Schema,
			matchers.ContainYAML(`spec: {template: {spec: {containers: [{image: "example.com/widget:1"}]}}}`)),
	}},
	// Larger volumes take a new StatefulSet, which keeps the old claim.
	{"resize", []step{
		isReady,
		scenarios.Update(db, func(db *sample.Widget) { db.Spec.Data = map[string]string{"storage": "2Gi"} }),
		isReady,
		scenarios.Expect(fixtures.PersistentVolumeClaim("default", "data-db-0"),
			matchers.ContainYAML("spec: {resources: {requests: {storage: 1Gi}}}")),
	}},
	// A person and an autoscaler edit the pooler, and someone deletes a Service.
	{"drift", []step{
		isReady,
		patch("autoscaler", objects.Pooler, `{"spec":{"replicas":2}}`),
		patch("kubectl-edit", objects.Pooler, `{"spec":{"minReadySeconds":5}}`),
		scenarios.Delete(objects.Service),
		scenarios.Expect(objects.Pooler, matchers.ContainYAML("spec: {replicas: 2, minReadySeconds: null}")),
		scenarios.Expect(objects.Service, Not(matchers.BeGone())),
	}},
	// The database is orphaned, and a new one of its name adopts its children.
	{"orphan", []step{
		isReady,
		scenarios.Delete(db, client.PropagationPolicy(metav1.DeletePropagationOrphan)),
		scenarios.Expect(objects.Dashboard, Not(matchers.BeGone())),
		scenarios.Expect(objects.Password, matchers.BeOrphaned()),
		scenarios.Create(db),
		isReady,
	}},
}

func patch(manager string, obj client.Object, json string) step {
	return scenarios.Do(fmt.Sprintf("%s patches %s", manager, obj.GetName()),
		func(ctx context.Context, c client.Client) error {
			changes := client.RawPatch(types.MergePatchType, []byte(json))
			return c.Patch(ctx, obj.DeepCopyObject().(client.Object), changes, client.FieldOwner(manager))
		})
}

func scenario(steps []step) scenarios.Scenario {
	namespace := func(name string) client.Object { return &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}} }
	return scenarios.Scenario{
		Cluster: fixtures.Options{
			Scheme: sample.Scheme(), Workloads: true, JobsSucceed: true,
			Objects: []client.Object{sample.CRD(), namespace(own), namespace(dashboards)},
		},
		Setup: func(mgr manager.Manager) error { return keeper.Setup(mgr, database.Options(own, dashboards)) },
		Steps: slices.Concat([]step{scenarios.Create(db)}, steps, []step{
			scenarios.Delete(db),
			scenarios.Expect(objects.Server, matchers.BeGone()),
			scenarios.Expect(objects.Role, matchers.BeGone()),
			scenarios.Expect(objects.Dashboard, matchers.BeGone()),
			scenarios.Expect(&corev1.SecretList{}, HaveField("Items", BeEmpty()), client.InNamespace(own)),
		}),
	}
}

// TestExplore makes a few runs of each story. SEATRIAL_RUNS raises the number.
func TestExplore(t *testing.T) {
	for _, story := range stories {
		t.Run(story.name, func(t *testing.T) {
			s := scenario(story.steps)
			s.Search.Runs = 3
			s.Explore(t)
		})
	}
}
