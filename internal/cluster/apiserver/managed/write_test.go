package managed_test

import (
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"pgregory.net/rapid"

	"github.com/seatrial-dev/seatrial/internal/cluster/apiserver/catalog"
	"github.com/seatrial-dev/seatrial/internal/cluster/apiserver/managed"
)

var edits = []func(d *appsv1.Deployment, value string){
	func(d *appsv1.Deployment, v string) { d.Labels = map[string]string{v: v} },
	func(d *appsv1.Deployment, v string) { d.Spec.Replicas = new(int32(len(v))) },
	func(d *appsv1.Deployment, _ string) { d.Spec.Replicas = nil },
	func(d *appsv1.Deployment, v string) {
		d.Spec.Selector = metav1.SetAsLabelSelector(map[string]string{"app": v})
	},
	func(d *appsv1.Deployment, v string) { d.Spec.Template.Spec.Containers[0].Image = v },
	func(d *appsv1.Deployment, v string) {
		d.Spec.Template.Spec.Containers[0].Env = []corev1.EnvVar{{Name: v}}
	},
	func(d *appsv1.Deployment, v string) { d.Spec.Template.Spec.Tolerations = []corev1.Toleration{{Key: v}} },
	func(d *appsv1.Deployment, v string) { d.Spec.Template.Spec.ServiceAccountName = v },
	func(d *appsv1.Deployment, _ string) { d.Spec.Template.Spec.ServiceAccountName = "" },
	func(d *appsv1.Deployment, v string) {
		d.Spec.Template.Spec.Overhead = corev1.ResourceList{"cpu": resource.MustParse(v)}
	},
	func(d *appsv1.Deployment, v string) { d.Spec.Strategy.Type = appsv1.DeploymentStrategyType(v) },
	func(d *appsv1.Deployment, _ string) { d.Spec.Strategy = appsv1.DeploymentStrategy{} },
	func(d *appsv1.Deployment, v string) {
		d.Spec.Strategy.RollingUpdate = &appsv1.RollingUpdateDeployment{MaxSurge: new(intstr.FromString(v))}
	},
}

// A history leaves out unchanged fields and packs old states, and must still agree with the plain field manager.
func TestAHistoryAgreesWithTheFieldManager(t *testing.T) {
	deployments := catalog.Builtin().ByKind(appsv1.SchemeGroupVersion.WithKind("Deployment"))
	rapid.Check(t, func(t *rapid.T) {
		current := deployments.New().(*appsv1.Deployment)
		current.UID, current.Spec.Template.Spec.Containers = "uid", []corev1.Container{{Name: "main"}}
		var history *managed.History
		write, tracked := &managed.Write{Resource: deployments, Manager: "creator", New: current},
			deployments.New().(*appsv1.Deployment)
		for range 10 {
			want, err := deployments.FieldManager("").Update(tracked, current.DeepCopy(), write.Manager)
			if err == nil {
				history, err = history.Then(write, rapid.SampledFrom([]int{100, 100_000}).Draw(t, "size"), nil)
			}
			if err != nil {
				t.Fatal(err)
			}
			tracked = want.(*appsv1.Deployment)
			next := current.DeepCopy()
			for range 2 {
				rapid.SampledFrom(edits).Draw(t, "edit")(next, rapid.SampledFrom([]string{"1", "22"}).Draw(t, "value"))
			}
			write, current = &managed.Write{
				Resource: deployments, Manager: rapid.SampledFrom([]string{"a", "b"}).Draw(t, "manager"),
				Old: current, New: next,
			}, next
		}
		if got := history.Entries(); !managed.SameButForTimes(got, tracked.ManagedFields) {
			t.Fatalf("got %v\nwant %v", got, tracked.ManagedFields)
		}
	})
}
