package controllers_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/seatrial-dev/seatrial/internal/cluster/controllers"
)

func workload(kind, spec string) string {
	return fmt.Sprintf(`{apiVersion: apps/v1, kind: %s, metadata: {name: a}, spec: {selector: {matchLabels: {app: a}},
		template: {metadata: {labels: {app: a}}, spec: {containers: [{name: c, image: old, ports: [{name: http, containerPort: 8080}]}]}}, %s}}`, kind, spec)
}

func job(restart, spec string) string {
	return fmt.Sprintf(
		`{apiVersion: batch/v1, kind: Job, metadata: {name: a}, spec: {template: {spec: {restartPolicy: %s, containers: [{name: c, image: app}]}}, %s}}`, restart, spec)
}

const (
	newImage = `spec: {template: {spec: {containers: [{name: c, image: new}]}}}`
	claims   = `volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]`
)

// census counts the Pods that are not terminating, those of them that are
// ready, and by image all that have not ended.
func (b *bench) census() (living, ready int, images map[string]int) {
	images = map[string]int{}
	for _, pod := range b.pods() {
		if pod.Status.Phase != corev1.PodSucceeded {
			images[pod.Spec.Containers[0].Image]++
		}
		if pod.DeletionTimestamp == nil {
			if living++; len(pod.Status.ContainerStatuses) > 0 && pod.Status.ContainerStatuses[0].Ready {
				ready++
			}
		}
	}
	return living, ready, images
}

func TestRolloutsKeepEnoughPodsReadyInAnyOrder(t *testing.T) {
	for _, c := range []struct {
		kind, spec   string
		pods, fewest int
		mixed        bool
	}{
		{"Deployment", "replicas: 4", 4, 3, true},
		{"Deployment", "replicas: 2, strategy: {rollingUpdate: {maxSurge: 0, maxUnavailable: 1}}", 2, 1, true},
		{"Deployment", "replicas: 2, strategy: {type: Recreate}", 2, 0, false},
		{"StatefulSet", "replicas: 3, " + claims, 3, 2, true},
		{"StatefulSet", "replicas: 3, podManagementPolicy: Parallel", 3, 2, true},
		{"DaemonSet", "", 3, 2, true},
	} {
		for seed := range uint64(8) {
			b, order := newBench(t), rand.New(rand.NewPCG(seed, 0)).IntN
			for _, name := range []string{"x", "y", "z"} {
				b.create(`{apiVersion: v1, kind: Node, metadata: {name: "` + name + `"}}`)
			}
			obj := b.create(workload(c.kind, c.spec))
			b.run(order, func() {})
			b.patch(obj, newImage)
			b.run(order, func() {
				if living, ready, images := b.census(); ready < c.fewest || !c.mixed && len(images) > 1 {
					t.Fatalf("%s %s, seed %d: %d Pods, %d ready, of %v", c.kind, c.spec, seed, living, ready, images)
				}
			})
			if _, ready, images := b.census(); ready != c.pods || images["new"] != c.pods || images["old"] != 0 {
				t.Fatalf("%s %s, seed %d: ended with %d ready, of %v", c.kind, c.spec, seed, ready, images)
			}
			b.ok(b.c.Delete(t.Context(), obj))
			b.run(order, func() {})
			if left := b.pods(); len(left) > 0 {
				t.Fatalf("%s %s, seed %d: %d Pods outlive it", c.kind, c.spec, seed, len(left))
			}
		}
	}
}

func TestADeploymentReportsItsProgress(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, b := NewWithT(t), newBench(t)
		status := func() appsv1.DeploymentStatus { return get(b, "a", &appsv1.Deployment{}).Status }
		d := b.create(workload("Deployment", "replicas: 2, minReadySeconds: 10"))
		b.rest()
		g.Expect(status()).To(And(HaveField("ReadyReplicas", int32(2)), HaveField("AvailableReplicas", int32(0))))
		b.pass(10 * time.Second)
		g.Expect(status().Conditions).To(HaveExactElements(HaveField("Reason", "MinimumReplicasAvailable"),
			HaveField("Reason", "NewReplicaSetAvailable")))
		_, waiting := b.Controllers.NextDue()
		g.Expect(waiting).To(BeFalse())

		b.direct(d, controllers.Hold)
		b.patch(d, newImage)
		b.pass(10 * time.Minute)
		g.Expect(status()).To(And(HaveField("AvailableReplicas", int32(2)),
			HaveField("Conditions", ContainElement(HaveField("Reason", "ProgressDeadlineExceeded")))))
		b.direct(d, controllers.Fail)
		b.rest()
		g.Expect(status().ReadyReplicas).To(BeZero())
		g.Expect(b.pods()).To(HaveEach(HaveField("Status.ContainerStatuses",
			ConsistOf(HaveField("State.Waiting.Reason", "CrashLoopBackOff")))))
	})
}

func TestAPartitionKeepsTheOldRevision(t *testing.T) {
	g, b := NewWithT(t), newBench(t)
	set := b.create(workload("StatefulSet", "replicas: 2, updateStrategy: {rollingUpdate: {partition: 1}}"))
	b.rest()
	b.patch(set, newImage)
	b.rest()
	b.ok(b.c.Delete(t.Context(), get(b, "a-0", &corev1.Pod{})))
	b.rest()
	image := func(name string) OmegaMatcher {
		return HaveField("Spec.Containers", ConsistOf(HaveField("Image", name)))
	}
	g.Expect(b.pods()).To(HaveExactElements(image("old"), image("new")))
	status := get(b, "a", &appsv1.StatefulSet{}).Status
	g.Expect(status.CurrentRevision).NotTo(Equal(status.UpdateRevision))
}

func TestAStatefulSetThatIsEditedDuringItsFirstStepKeepsItsFirstRevision(t *testing.T) {
	g, b := NewWithT(t), newBench(t)
	set := b.create(workload("StatefulSet", ""))
	b.direct(set, controllers.Hold)
	interrupted := controllers.New(editAfterPod{b.c, func() { b.patch(set, newImage) }},
		controllers.Options{Workloads: true})
	interrupted.Observe(set.GroupVersionKind(), nil, get(b, "a", &appsv1.StatefulSet{}))
	b.ok(interrupted.Run(t.Context(), interrupted.Pending()[0]))
	b.rest()
	first := get(b, "a-0", &corev1.Pod{}).Labels[appsv1.ControllerRevisionHashLabelKey]
	g.Expect(get(b, "a", &appsv1.StatefulSet{}).Status).To(And(
		HaveField("CurrentRevision", first), HaveField("UpdateRevision", Not(Equal(first)))))
}

func TestAStatefulSetsStatusIsRetriedOnlyAfterAnEdit(t *testing.T) {
	g, b := NewWithT(t), newBench(t)
	set, attempts := b.create(workload("StatefulSet", "")), 0
	refused := controllers.New(interceptor.NewClient(b.Client(), interceptor.Funcs{
		SubResourceUpdate: func(context.Context, client.Client, string, client.Object, ...client.SubResourceUpdateOption) error {
			attempts++
			g.Expect(attempts).To(Equal(1))
			return apierrors.NewConflict(appsv1.Resource("statefulsets"), "a", errors.New("a webhook says so"))
		},
	}), controllers.Options{Workloads: true})
	refused.Observe(set.GroupVersionKind(), nil, get(b, "a", &appsv1.StatefulSet{}))
	_ = refused.Run(t.Context(), refused.Pending()[0])
	g.Expect(attempts).To(Equal(1))
}

// editAfterPod calls edit whenever it has created a Pod.
type editAfterPod struct {
	client.Client
	edit func()
}

func (c editAfterPod) Create(ctx context.Context, obj client.Object, options ...client.CreateOption) error {
	if _, ok := obj.(*corev1.Pod); ok {
		defer c.edit()
	}
	return c.Client.Create(ctx, obj, options...)
}

func TestAWorkloadWithTheLongestNameGetsARevision(t *testing.T) {
	g, b := NewWithT(t), newBench(t)
	b.create(strings.Replace(workload("DaemonSet", ""), "{name: a}", "{name: "+strings.Repeat("a", 253)+"}", 1))
	b.rest()
	g.Expect(list(b, &appsv1.ControllerRevisionList{}).Items).To(HaveLen(1))
}

func TestClaimsFollowTheRetentionPolicy(t *testing.T) {
	for policy, want := range map[string][2]int{
		"{}": {2, 2}, "{whenScaled: Delete}": {1, 1}, "{whenDeleted: Delete}": {2, 0},
	} {
		g, b := NewWithT(t), newBench(t)
		expect := func(n int) {
			b.rest()
			g.Expect(list(b, &corev1.PersistentVolumeClaimList{}).Items).To(HaveLen(n), policy)
			g.Expect(list(b, &corev1.PersistentVolumeList{}).Items).To(HaveLen(n), policy)
		}
		set := b.create(workload("StatefulSet", "replicas: 2, persistentVolumeClaimRetentionPolicy: "+policy+", "+claims))
		expect(2)
		b.patch(set, "spec: {replicas: 1}")
		expect(want[0])
		b.ok(b.c.Delete(t.Context(), set))
		expect(want[1])
	}
}

func TestAClaimWaitsForItsConsumerAndGrows(t *testing.T) {
	g, b := NewWithT(t), newBench(t)
	b.create(
		`{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: late}, provisioner: p, volumeBindingMode: WaitForFirstConsumer, allowVolumeExpansion: true}`)
	claim := b.create(
		`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: a}, spec: {storageClassName: late, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`)
	b.rest()
	g.Expect(get(b, "a", &corev1.PersistentVolumeClaim{}).Status.Phase).To(Equal(corev1.ClaimPending))
	b.create(
		`{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {containers: [{name: c, image: app}], volumes: [{name: v, persistentVolumeClaim: {claimName: a}}]}}`)
	b.rest()
	g.Expect(get(b, "a", &corev1.Pod{}).Status.Phase).To(Equal(corev1.PodRunning))
	b.patch(claim, "spec: {resources: {requests: {storage: 2Gi}}}")
	b.rest()
	g.Expect(get(b, "a", &corev1.PersistentVolumeClaim{}).Status.Capacity.Storage().String()).To(Equal("2Gi"))
}

func TestAClaimMayNameItsClassInAnAnnotation(t *testing.T) {
	g, b := NewWithT(t), newBench(t)
	b.create(`{apiVersion: v1, kind: PersistentVolumeClaim,
		metadata: {name: a, annotations: {volume.beta.kubernetes.io/storage-class: fast}},
		spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`)
	b.rest()
	g.Expect(list(b, &corev1.PersistentVolumeList{}).Items).To(ConsistOf(HaveField("Spec.StorageClassName", "fast")))
}

func TestAJobEndsAsDirected(t *testing.T) {
	for _, c := range []struct {
		restart, spec     string
		fate              controllers.Fate
		end               batchv1.JobConditionType
		succeeded, failed int32
	}{
		{"Never", "", controllers.Succeed, batchv1.JobComplete, 1, 0},
		{
			"Never", "completions: 5, parallelism: 2, completionMode: Indexed",
			controllers.Succeed, batchv1.JobComplete, 5, 0,
		},
		{"OnFailure", "parallelism: 2", controllers.Succeed, batchv1.JobComplete, 2, 0},
		{"Never", "backoffLimit: 2", controllers.Fail, batchv1.JobFailed, 0, 3},
		{"OnFailure", "", controllers.Fail, batchv1.JobFailed, 0, 1},
	} {
		g, b := NewWithT(t), newBench(t)
		obj := b.create(job(c.restart, c.spec))
		b.rest()
		g.Expect(get(b, "a", &batchv1.Job{}).Status).
			To(And(HaveField("Active", Not(BeZero())), HaveField("Conditions", BeEmpty())), "%v", c)
		b.direct(obj, c.fate)
		b.rest()
		g.Expect(get(b, "a", &batchv1.Job{}).Status).
			To(And(HaveField("Conditions", ContainElement(HaveField("Type", c.end))),
				HaveField("Succeeded", c.succeeded), HaveField("Failed", c.failed)), "%v", c)
	}
}

func TestAJobThatNeverGivesUpSlowsDown(t *testing.T) {
	for _, spec := range []string{
		"podFailurePolicy: {rules: [{action: Ignore, onExitCodes: {operator: In, values: [1]}}]}",
		"backoffLimit: 1000000",
		"completionMode: Indexed, completions: 1, backoffLimitPerIndex: 1000000",
	} {
		synctest.Test(t, func(t *testing.T) {
			g, b := NewWithT(t), newBench(t)
			b.direct(b.create(job("Never", spec)), controllers.Fail)
			b.rest()
			before := len(b.pods())
			b.pass(10 * time.Minute)
			g.Expect(b.pods()).To(HaveLen(before+1), spec)
		})
	}
}

func TestAPodEndsInSteps(t *testing.T) {
	g, b := NewWithT(t), newBench(t)
	pod := b.create(`{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {containers: [{name: c, image: app}]}}`)
	b.rest()
	b.patch(pod, "metadata: {annotations: {seatrial.dev/pods: hold}}")
	b.ok(b.c.Delete(t.Context(), pod))
	b.rest()
	g.Expect(b.pods()).To(ConsistOf(HaveField("Status.Phase", corev1.PodRunning)))

	b.patch(pod, "metadata: {annotations: null}")
	var seen []string
	b.run(func(int) int { return 0 }, func() {
		if pods := b.pods(); len(pods) > 0 {
			seen = append(seen, string(pods[0].Status.Phase))
		} else {
			seen = append(seen, "gone")
		}
	})
	g.Expect(seen).To(Equal([]string{"Succeeded", "gone"}))
}

func TestEndpointsFollowReadiness(t *testing.T) {
	g, b := NewWithT(t), newBench(t)
	service := b.create(
		`{apiVersion: v1, kind: Service, metadata: {name: a}, spec: {selector: {app: a}, ports: [{port: 80, targetPort: http}]}}`)
	d := b.create(workload("Deployment", "replicas: 2"))
	expect := func(ready bool) {
		b.rest()
		g.Expect(list(b, &discoveryv1.EndpointSliceList{}).Items).To(ConsistOf(And(
			HaveField("Ports", ConsistOf(HaveField("Port", HaveValue(Equal(int32(8080)))))),
			HaveField("Endpoints", And(HaveLen(2), HaveEach(HaveField("Conditions.Ready", HaveValue(Equal(ready)))))))))
	}
	expect(true)
	b.direct(d, controllers.Unready)
	expect(false)
	b.ok(b.c.Delete(t.Context(), service))
	b.rest()
	g.Expect(list(b, &discoveryv1.EndpointSliceList{}).Items).To(BeEmpty())
	g.Expect(list(b, &corev1.EndpointsList{}).Items).To(BeEmpty())
}

func TestATaskThatFailsIsTriedAgainLater(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, b := NewWithT(t), newBench(t)
		set := b.create(workload("ReplicaSet", ""))
		b.patch(set, "spec: {template: {spec: {priorityClassName: late}}}")
		g.Expect(b.Controllers.Run(t.Context(), b.Controllers.Pending()[0])).
			To(MatchError(ContainSubstring("replicaset: ReplicaSet default/a: ")))
		b.create(`{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: late}, value: 1}`)
		b.rest()
		g.Expect(b.pods()).To(BeEmpty())
		b.pass(time.Second)
		g.Expect(b.pods()).To(HaveLen(1))
	})
}
