package poller_test

import (
	"context"
	"errors"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/faults"
	"github.com/seatrial-dev/seatrial/fixtures/sample"
	"github.com/seatrial-dev/seatrial/keeper/internal/testbed"
	"github.com/seatrial-dev/seatrial/keeper/poller"
)

func (s *stream) report(group, kind, name string) poller.Report {
	reports, err := s.poller().Once(s.Ctx, []poller.Ref{{Group: group, Kind: kind, Namespace: "default", Name: name}})
	s.Must(err)
	return reports[0]
}

// beforeReading has act take place just before the poller's next read.
func (s *stream) beforeReading(act func()) {
	s.Faults.Add(faults.On(faults.Read, nil).Nth(1).Before(func(context.Context, faults.Request) { act() }))
}

func TestBadInputIsRejectedUpfront(t *testing.T) {
	s := &stream{Bed: testbed.New(t)}
	for _, path := range []string{
		"", "{.status[", "status.phase", "{.a}{.b}", "{.a} text", "{range .items[*]}", `{"text"}`,
	} {
		s.Expect(poller.New(s.Client, poller.Options{Conditions: []poller.Condition{{Kind: widgetKind, Path: path}}})).
			Error().To(HaveOccurred(), path)
	}
	s.Expect(s.poller().Poll(s.Ctx, 0, nil)).Error().To(HaveOccurred())
	s.Expect(s.poller().Wait(s.Ctx, -time.Second, poller.Current, nil)).Error().To(HaveOccurred())
	s.Expect(s.Faults.Calls()).To(BeEmpty())
}

func TestEveryConditionApplies(t *testing.T) {
	inEachMode(t, func(s *stream) {
		s.options.Conditions = []poller.Condition{
			{Kind: widgetKind, Path: ".status.phase"},
			{Kind: widgetKind, Path: "{.status.size}", Value: "3"},
			{Kind: widgetKind, Path: "$.spec.data.*", Value: "yes"},
			{Kind: schema.GroupKind{Kind: "ConfigMap"}, Path: ".immutable", Value: "true"},
		}
		w := sample.NewWidget("default", "w")
		for _, step := range []struct {
			act  func()
			want string
		}{
			{func() {}, "Waiting for .status.phase"},
			{func() { s.PatchStatus(w, `{"phase":"Up","size":2}`) }, `Waiting for {.status.size} to equal "3"`},
			{
				func() { s.PatchStatus(w, `{"size":3}`); s.Patch(w, `{"spec":{"data":{"a":"yes","b":"yes"}}}`) },
				`Waiting for $.spec.data.* to equal "yes"`,
			},
			{func() { s.Patch(w, `{"spec":{"data":{"b":null}}}`) }, "Resource is current"},
		} {
			s.beforeReading(step.act)
			report := s.report(widgetKind.Group, "Widget", "w")
			s.Expect(report.Message).To(Equal(step.want))
			s.Expect(report.Status == poller.InProgress).To(Equal(step.want != "Resource is current"))
		}
		s.Patch(testbed.Create(s.Bed, testbed.ConfigMap("a")), `{"immutable":true}`)
		s.Expect(s.report("", "ConfigMap", "a").Status).To(Equal(poller.Current))
	})
}

func TestOverrides(t *testing.T) {
	inEachMode(t, func(s *stream) {
		var err error
		s.options.Overrides = map[schema.GroupKind]func(*unstructured.Unstructured) (poller.Status, string, error){
			widgetKind: func(u *unstructured.Unstructured) (poller.Status, string, error) {
				return poller.Failed, u.GetName(), err
			},
		}
		s.Expect(s.report(widgetKind.Group, "Widget", "w").String()).
			To(Equal("Widget.sample.seatrial.dev default/w is Failed: w"))
		err = errors.New("no idea")
		s.Expect(s.report(widgetKind.Group, "Widget", "w")).
			To(And(HaveField("Status", poller.Unknown), HaveField("Err", err)))
	})
}

const (
	crashing      = `{"phase":"Running","containerStatuses":[{"name":"c","state":{"waiting":{"reason":"CrashLoopBackOff"}}}]}`
	unschedulable = `{"phase":"Pending","conditions":[{"type":"PodScheduled","status":"False","reason":"Unschedulable"}]}`
)

var template = corev1.PodTemplateSpec{
	ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"app": "web"}},
	Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "c", Image: "example.com/web"}}},
}

func childOf(owner client.Object, kind, name string) metav1.ObjectMeta {
	m := testbed.Named(name)
	if m.Labels = template.Labels; owner != nil {
		m.OwnerReferences = []metav1.OwnerReference{
			*metav1.NewControllerRef(owner, appsv1.SchemeGroupVersion.WithKind(kind)),
		}
	}
	return m
}

func (s *stream) pod(m metav1.ObjectMeta, status string) *corev1.Pod {
	pod := testbed.Create(s.Bed, &corev1.Pod{ObjectMeta: m, Spec: *template.Spec.DeepCopy()})
	s.PatchStatus(pod, "%s", status)
	return pod
}

func TestOnlyItsOwnFailingPodFailsAParent(t *testing.T) {
	inEachMode(t, func(s *stream) {
		selector := &metav1.LabelSelector{MatchLabels: template.Labels}
		d := testbed.Create(s.Bed, &appsv1.Deployment{
			ObjectMeta: testbed.Named("web"), Spec: appsv1.DeploymentSpec{Selector: selector, Template: template},
		})
		rs := testbed.Create(s.Bed, &appsv1.ReplicaSet{
			ObjectMeta: childOf(d, "Deployment", "web"),
			Spec:       appsv1.ReplicaSetSpec{Selector: selector, Template: template},
		})
		sts := testbed.Create(s.Bed, &appsv1.StatefulSet{
			ObjectMeta: testbed.Named("web"), Spec: appsv1.StatefulSetSpec{Selector: selector, Template: template},
		})
		s.pod(childOf(rs, "ReplicaSet", "unschedulable"), unschedulable)
		time.Sleep(time.Hour) // kstatus now calls it Failed
		s.beforeReading(func() {
			s.pod(childOf(nil, "", "foreign"), crashing)
			s.pod(childOf(sts, "StatefulSet", "of-another"), crashing)
			s.Terminate(s.pod(childOf(rs, "ReplicaSet", "terminating"), crashing))
		})
		s.Expect(s.report("apps", "Deployment", "web").Children).To(HaveExactElements(And(
			HaveField("Status", poller.InProgress),
			HaveField("Children", HaveExactElements(HaveField("Status", poller.Terminating),
				HaveField("Status", poller.Failed))))))
		s.Expect(s.report("apps", "StatefulSet", "web").Status).To(Equal(poller.Failed))

		s.start(poller.Ref{Group: "apps", Kind: "Deployment", Namespace: "default", Name: "web"})
		s.Expect(s.after(2)).To(HaveLen(1))
		s.pod(childOf(rs, "ReplicaSet", "crashing"), crashing)
		s.Expect(s.after(3)).To(HaveLen(1), "a change to a child is an event")
		s.Expect(s.report("apps", "ReplicaSet", "web").Status).To(Equal(poller.Failed))
	})
}

func TestStrictCompletion(t *testing.T) {
	inEachMode(t, func(s *stream) {
		job := &batchv1.Job{ObjectMeta: testbed.Named("job"), Spec: batchv1.JobSpec{Template: *template.DeepCopy()}}
		job.Spec.Template.Spec.RestartPolicy = corev1.RestartPolicyNever
		s.beforeReading(func() {
			s.PatchStatus(testbed.Create(s.Bed, job), `{"startTime":"2000-01-01T00:00:00Z","active":1}`)
			s.pod(testbed.Named("pod"), `{"phase":"Failed"}`)
		})
		statuses := func() []poller.Status {
			return []poller.Status{s.report("batch", "Job", "job").Status, s.report("", "Pod", "pod").Status}
		}
		s.Expect(statuses()).To(HaveExactElements(poller.Current, poller.Current))
		s.options.Strict = true
		s.Expect(statuses()).To(HaveExactElements(poller.InProgress, poller.Failed))
		s.PatchStatus(job, `{"active":0,"succeeded":1,"completionTime":"2000-01-01T00:00:01Z",
			"conditions":[{"type":"SuccessCriteriaMet","status":"True"},{"type":"Complete","status":"True"}]}`)
		s.Expect(statuses()[0]).To(Equal(poller.Current))
	})
}

func TestAggregate(t *testing.T) {
	for _, test := range [][]poller.Status{ // the result, then the statuses
		{poller.NotFound},
		{poller.NotFound, poller.NotFound, poller.NotFound},
		{poller.InProgress, poller.NotFound, poller.Current},
		{poller.Unknown, poller.Current, poller.Unknown},
		{poller.Failed, poller.Unknown, poller.Failed},
	} {
		var reports []poller.Report
		for _, status := range test[1:] {
			reports = append(reports, poller.Report{Status: status})
		}
		if got := poller.Aggregate(reports, poller.NotFound); got != test[0] {
			t.Errorf("%v gives %v, want %v", test[1:], got, test[0])
		}
	}
}
