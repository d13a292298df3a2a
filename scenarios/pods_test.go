package scenarios_test

import (
	"context"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/fixtures"
	"github.com/seatrial-dev/seatrial/fixtures/sample"
	"github.com/seatrial-dev/seatrial/matchers"
	"github.com/seatrial-dev/seatrial/scenarios"
)

func TestPodsAreEvictedAndNodesLost(t *testing.T) {
	web, pod := fixtures.StatefulSet("default", "web", 1), fixtures.Pod("default", "single")
	s := scenario(t, correct, scenarios.Create(widget), scenarios.Create(web), scenarios.Create(pod),
		scenarios.Pods(pod, scenarios.PodsEvicted), scenarios.Expect(pod, HaveField("Status.Reason", "Evicted")),
		scenarios.LoseNode("seatrial-node"), scenarios.Expect(web, Not(matchers.BeReady())),
		scenarios.RecoverNode("seatrial-node"), scenarios.Expect(web, matchers.BeReady()),
		scenarios.Expect(fixtures.Pod("default", "web-0"), HaveField("Status.Phase", corev1.PodRunning)))
	s.Cluster.Workloads = true
	wantPass(t, run(t, s))
}

func TestACronJobRunsDuringAdvanceAndComesToRest(t *testing.T) {
	backups := &batchv1.CronJob{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "backups"},
		Spec: batchv1.CronJobSpec{
			Schedule: "0 3 * * *", JobTemplate: batchv1.JobTemplateSpec{Spec: fixtures.Job("", "").Spec},
		},
	}
	scheduling := func(ctx context.Context, c client.Client, w *sample.Widget) (ctrl.Result, error) {
		child := backups.DeepCopy()
		if err := ctrl.SetControllerReference(w, child, c.Scheme()); err != nil {
			return ctrl.Result{}, err
		}
		return ctrl.Result{}, client.IgnoreAlreadyExists(c.Create(ctx, child))
	}
	s := scenario(t, scheduling, scenarios.Create(widget),
		scenarios.Advance(time.Hour), scenarios.Expect(backups, HaveField("Status.Active", BeEmpty())),
		scenarios.Advance(26*time.Hour), scenarios.Expect(backups, HaveField("Status.Active", HaveLen(2))),
		scenarios.Delete(widget))
	s.Cluster.Workloads = true
	wantPass(t, explore(t, s))
}

func TestJobsCanSucceedByThemselves(t *testing.T) {
	job := fixtures.Job("default", "migrate")
	s := scenario(t, correct, scenarios.Create(widget), scenarios.Create(job),
		scenarios.Expect(job, matchers.HaveCondition(batchv1.JobComplete, "True")))
	s.Cluster.JobsSucceed = true
	wantPass(t, run(t, s))
}
