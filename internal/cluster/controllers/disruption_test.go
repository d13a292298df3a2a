package controllers_test

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/internal/cluster/controllers"
)

func haveCondition(kind corev1.PodConditionType, field string, value any) OmegaMatcher {
	return HaveField("Status.Conditions", ContainElement(And(HaveField("Type", kind), HaveField(field, value))))
}

var beReady = haveCondition(corev1.PodReady, "Status", corev1.ConditionTrue)

func TestAPodWaitsForWhatItNeeds(t *testing.T) {
	const (
		secret    = `{apiVersion: v1, kind: Secret, metadata: {name: x}, stringData: {k: v}}`
		configMap = `{apiVersion: v1, kind: ConfigMap, metadata: {name: x}, data: {k: v}}`
		account   = `{apiVersion: v1, kind: ServiceAccount, metadata: {name: x}}`
	)
	for _, c := range []struct{ container, spec, waits, cure string }{
		{"", "volumes: [{name: v, secret: {secretName: x}}]", "ContainerCreating", secret},
		{"", "volumes: [{name: v, configMap: {name: x, items: [{key: k, path: p}]}}]", "ContainerCreating", configMap},
		{"", "volumes: [{name: v, projected: {sources: [{secret: {name: x}}]}}]", "ContainerCreating", secret},
		{"", "serviceAccountName: x", "ContainerCreating", account},
		{"envFrom: [{configMapRef: {name: x}}]", "", "CreateContainerConfigError", configMap},
		{"env: [{name: A, valueFrom: {secretKeyRef: {name: x, key: k}}}]", "", "CreateContainerConfigError", secret},
		{"", "initContainers: [{name: i, image: app, envFrom: [{secretRef: {name: x}}]}]", "PodInitializing", secret},
		{"envFrom: [{secretRef: {name: x, optional: true}}]", "serviceAccountName: default", "", secret},
		{"", "volumes: [{name: v, configMap: {name: kube-root-ca.crt}}]", "", secret},
	} {
		g, b := NewWithT(t), newBench(t)
		b.create(
			fmt.Sprintf(
				`{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {containers: [{name: c, image: app, %s}], %s}}`,
				c.container, c.spec))
		if b.rest(); c.waits == "" {
			g.Expect(b.pods()).To(ConsistOf(beReady), "%v", c)
		} else {
			g.Expect(b.pods()).To(ConsistOf(And(Not(beReady), HaveField("Status.Phase", corev1.PodPending),
				HaveField("Status.ContainerStatuses", ConsistOf(HaveField("State.Waiting.Reason", c.waits))))), "%v", c)
		}
		needed := b.create(c.cure)
		b.rest()
		b.ok(b.c.Delete(t.Context(), needed)) // A Pod that has started goes on without it.
		b.rest()
		g.Expect(b.pods()).To(ConsistOf(beReady), "%v", c)
	}
}

func TestAPodWaitsForAMissingKey(t *testing.T) {
	g, b := NewWithT(t), newBench(t)
	secret := b.create(`{apiVersion: v1, kind: Secret, metadata: {name: x}, stringData: {other: v}}`)
	b.create(`{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {containers: [{name: c, image: app,
		env: [{name: A, valueFrom: {secretKeyRef: {name: x, key: k}}}]}]}}`)
	b.rest()
	g.Expect(b.pods()[0].Status.ContainerStatuses[0].State.Waiting.Message).
		To(Equal("couldn't find key k in Secret default/x"))
	b.patch(secret, "stringData: {k: v}")
	b.rest()
	g.Expect(b.pods()).To(ConsistOf(beReady))
}

func TestAnEvictedPodIsReplaced(t *testing.T) {
	evicted := And(HaveField("Status.Phase", corev1.PodFailed), HaveField("Status.Reason", "Evicted"),
		haveCondition(corev1.DisruptionTarget, "Reason", "TerminationByKubelet"))
	for text, want := range map[string][]OmegaMatcher{
		workload("Deployment", ""):  {evicted, beReady},
		job("Never", ""):            {evicted, beReady},
		workload("StatefulSet", ""): {beReady},
		workload("DaemonSet", ""):   {beReady},
	} {
		for _, annotate := range []bool{false, true} {
			g, b := NewWithT(t), newBench(t)
			obj := b.create(text)
			evict := func() error { return b.Controllers.Evict(obj.GroupVersionKind(), client.ObjectKeyFromObject(obj)) }
			g.Expect(evict()).To(MatchError(ContainSubstring("has no Pod to evict")))
			b.rest()
			first := b.pods()[0].UID
			if annotate {
				b.patch(obj, "metadata: {annotations: {seatrial.dev/pods: evict}}")
			} else {
				b.ok(evict())
			}
			b.rest()
			g.Expect(b.pods()).To(And(ConsistOf(want), Not(ContainElement(And(HaveField("UID", first), beReady)))), text)
		}
	}
}

func TestALostNodeKeepsItsPodsUntilItReturnsOrGoes(t *testing.T) {
	for name, end := range map[string]func(*bench, client.Object){
		"it returns":    func(b *bench, node client.Object) { b.patch(node, "metadata: {annotations: null}") },
		"it is deleted": func(b *bench, node client.Object) { b.ok(b.c.Delete(b.Context(), node)) },
		"it is out of service": func(b *bench, node client.Object) {
			b.patch(node, "spec: {taints: [{key: node.kubernetes.io/out-of-service, effect: NoExecute}]}")
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			g, b := NewWithT(t), newBench(t)
			node := b.create(`{apiVersion: v1, kind: Node, metadata: {name: one}}`)
			b.create(workload("StatefulSet", ""))
			b.rest()
			first := b.pods()[0].UID
			b.patch(node, "metadata: {annotations: {seatrial.dev/node: lost}}")
			b.pass(299 * time.Second)
			g.Expect(get(b, "one", &corev1.Node{}).Status.Conditions).
				To(HaveEach(HaveField("Reason", "NodeStatusUnknown")))
			g.Expect(b.pods()).To(ConsistOf(And(Not(beReady), HaveField("DeletionTimestamp", BeNil()))))
			b.pass(time.Hour)
			g.Expect(b.pods()).To(ConsistOf(And(HaveField("UID", first), HaveField("DeletionTimestamp", Not(BeNil())),
				haveCondition(corev1.DisruptionTarget, "Reason", "DeletionByTaintManager"))))
			end(b, node)
			b.pass(40 * time.Second)
			g.Expect(b.pods()).To(ConsistOf(And(beReady, HaveField("UID", Not(Equal(first))))), name)
		})
	}
}

func TestTheNodeThatStandsInCanBeLost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, b := NewWithT(t), newBench(t)
		b.create(workload("Deployment", ""))
		b.rest()
		g.Expect(b.Controllers.SetNodeLost(t.Context(), "typo", true)).
			To(MatchError(ContainSubstring("finding Node typo")))
		for _, lost := range []bool{true, false} {
			b.ok(b.Controllers.SetNodeLost(t.Context(), controllers.NodeName, lost))
			b.pass(time.Minute)
			g.Expect(get(b, "a", &appsv1.Deployment{}).Status.ReadyReplicas == 0).To(Equal(lost))
		}
		b.ok(b.Controllers.SetNodeLost(t.Context(), controllers.NodeName, true))
		b.pass(5 * time.Minute)
		g.Expect(b.pods()).To(ConsistOf(Not(beReady), And(beReady, HaveField("Spec.NodeName", "seatrial-node-2"))))
	})
}

func TestABudgetLetsPodsGoOneByOne(t *testing.T) {
	g, b := NewWithT(t), newBench(t)
	b.create(workload("Deployment", "replicas: 2"))
	b.create(
		`{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: a}, spec: {maxUnavailable: 1, selector: {matchLabels: {app: a}}}}`)
	b.rest()
	pods := b.pods()
	evict := func(i int) error {
		return b.c.SubResource("eviction").Create(t.Context(), &pods[i], &policyv1.Eviction{})
	}
	g.Expect(evict(0)).To(Succeed())
	g.Expect(evict(1)).To(MatchError(apierrors.IsTooManyRequests, "is over budget"))
	b.rest()
	g.Expect(evict(1)).To(Succeed())
}

func TestACronJobKeepsItsScheduleOnlyWhenAsked(t *testing.T) {
	for _, c := range []struct {
		spec         string
		fate         controllers.Fate
		jobs, active int
	}{
		{"", controllers.Ready, 6, 6},
		{"", controllers.Succeed, 3, 0},
		{"concurrencyPolicy: Forbid", controllers.Ready, 1, 1},
		{"concurrencyPolicy: Replace", controllers.Ready, 1, 1},
		{"suspend: true", controllers.Ready, 0, 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			g, b := NewWithT(t), newBench(t)
			b.direct(b.create(`{apiVersion: batch/v1, kind: CronJob, metadata: {name: a}, spec: {schedule: "*/10 * * * *",
				jobTemplate: {spec: {template: {spec: {restartPolicy: Never, containers: [{name: c, image: app}]}}}}, `+
				c.spec+`}}`), c.fate)
			b.pass(time.Hour)
			g.Expect(b.pods()).To(BeEmpty())
			b.Controllers.RunSchedules(time.Hour)
			for b.rest(); ; {
				due, waiting := b.Controllers.NextDue()
				if !waiting {
					break
				}
				b.pass(time.Until(due))
			}
			g.Expect(list(b, &batchv1.JobList{}).Items).To(HaveLen(c.jobs), "%v", c)
			g.Expect(b.pods()).To(HaveLen(c.jobs), "%v", c)
			status := get(b, "a", &batchv1.CronJob{}).Status
			g.Expect(status.Active).To(HaveLen(c.active), "%v", c)
			g.Expect(status.LastSuccessfulTime != nil).To(Equal(c.fate == controllers.Succeed), "%v", c)
		})
	}
}
