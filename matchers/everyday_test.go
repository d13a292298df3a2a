package matchers_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/onsi/gomega/format"
	"github.com/onsi/gomega/types"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/seatrial-dev/seatrial/faults"
	"github.com/seatrial-dev/seatrial/fixtures/sample"
	"github.com/seatrial-dev/seatrial/matchers"
)

func widgetAt(generation, observed int64, ready metav1.ConditionStatus) *sample.Widget {
	w := sample.NewWidget("default", "w")
	w.Generation, w.Status.ObservedGeneration = generation, observed
	w.Status.Conditions = []metav1.Condition{{Type: "Ready", Status: ready, Reason: "Done", Message: "all up"}}
	return w
}

func TestConditions(t *testing.T) {
	ready := func() *matchers.ConditionMatcher { return matchers.HaveCondition("Ready", metav1.ConditionTrue) }
	stale := widgetAt(2, 2, "True")
	stale.Status.Conditions[0].ObservedGeneration = 1
	pod := &corev1.Pod{
		Status: corev1.PodStatus{
			Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}},
		},
	}
	check(t,
		row{ready().WithReason("Done").WithMessage("up").Current(), widgetAt(2, 2, "True"), "pass:"},
		row{
			ready().Current(), stale,
			`fail: Expected Widget default/w to have the condition Ready=True, for its present generation but its generation is 2, and its conditions are Ready=True, reason Done, message "all up", observed generation 1`,
		},
		row{ready().Current(), widgetAt(2, 0, "True"), "fail:"},
		row{ready().WithObservedGeneration(1), forms(stale)[1], "pass:"},
		row{ready().WithObservedGeneration(2), stale, "fail:"},
		row{ready().WithReason("Other"), stale, "fail:"},
		row{ready().WithMessage("down"), stale, "fail:"},
		row{ready(), widgetAt(1, 1, "False"), "fail:"},
		row{ready(), named(&sample.Widget{}, "w", "1"), "fail: it has no conditions"},
		row{ready(), stale.Status.Conditions, "pass:"},
		row{ready(), []corev1.Pod{*pod}, "error: want conditions"},
		row{ready(), forms(stale)[2], "error: only its metadata"},
		row{matchers.HaveCondition(corev1.PodReady, corev1.ConditionTrue), pod, "pass:"},
	)
}

func TestBeReady(t *testing.T) {
	rolling := named(&appsv1.Deployment{}, "web", "1")
	rolled := rolling.DeepCopy()
	rolled.Status = appsv1.DeploymentStatus{Replicas: 1, UpdatedReplicas: 1, ReadyReplicas: 1, AvailableReplicas: 1,
		Conditions: []appsv1.DeploymentCondition{{Type: appsv1.DeploymentAvailable, Status: "True"}}}
	check(t,
		row{matchers.BeReady(), rolled, "pass: but it is Current"},
		row{matchers.BeReady(), rolling, "fail: to be ready but it is InProgress: Replicas: 0/1"},
		row{matchers.BeReady(), configMap("c", "1"), "pass:"},
		row{matchers.BeReady(), widgetAt(2, 2, "True"), "pass:"},
		row{matchers.BeReady(), widgetAt(2, 1, "True"), "fail: generation"},
		row{matchers.BeReady(), forms(widgetAt(2, 2, "False"))[1], "fail:"},
		row{matchers.BeReady(), named(&sample.Widget{}, "w", "1"), "fail: no status yet"},
		row{matchers.BeReady(), forms(rolled)[2], "error: only its metadata"},
	)
}

func TestEvents(t *testing.T) {
	obj := configMap("c", "1")
	about := corev1.ObjectReference{Kind: "ConfigMap", Name: "c", UID: "1"}
	c := fakeWith(
		named(&corev1.Event{InvolvedObject: about, Type: "Normal", Reason: "Made", Message: "made\x1b it"}, "a", ""),
		named(&eventsv1.Event{Regarding: about, Type: "Warning", Reason: "Broke", Note: "broke it"}, "b", ""))
	check(t,
		row{matchers.HaveEvent("Made").In(c), obj, "pass:"},
		row{matchers.HaveEvent("Broke").OfType("Warning").WithMessage("broke").In(c), obj, "pass:"},
		row{
			matchers.HaveEvent("Made").OfType("Warning").In(c), obj,
			`fail: to have the event Warning Made but its events are Normal Made "made\x1b it" Warning Broke "broke it"`,
		},
		row{matchers.HaveEvent("Made").In(c), configMap("c", "2"), "fail: it has no events"},
		row{matchers.HaveEvent("Made").WithMessage("it all"), "Normal Made made it all", "pass:"},
		row{matchers.HaveEvent("Made"), "Normal Broke Made", "fail:"},
	)
}

func TestContainYAML(t *testing.T) {
	pod := named(&corev1.Pod{Spec: corev1.PodSpec{Priority: new(int32(7)), Containers: []corev1.Container{
		{Name: "app", Image: "app:1", Args: []string{"-a", "-b"}}, {Name: "proxy", Image: "app:1"},
	}}}, "p", "1")
	yaml := matchers.ContainYAML
	check(t,
		row{yaml(`
			apiVersion: v1
			kind: Pod
			spec:
			  priority: 7.0
			  nodeName: null
			  volumes: []
			  containers:
			  - image: app:1
			  - {name: app, args: [-b, -a]}
		`), pod, "pass: not to contain the given YAML at apiVersion, kind, spec"},
		row{
			yaml(`{"spec": {"priority": "7", "hostname": "h"}}`), pod,
			`fail: spec.hostname: want "h", have nothing spec.priority: want "7", have 7`,
		},
		row{
			yaml("spec: {containers: [{name: proxy, image: app:2}]}"), forms(pod)[1],
			`fail: spec.containers[1].image: want "app:2", have "app:1"`,
		},
		row{yaml("spec: {containers: [{name: app}, {name: app}]}"), pod, `fail: want an item {"name":"app"}`},
		row{yaml("spec: {containers: []}"), pod, "fail: want []"},
		row{yaml("spec: {priority: null}"), pod, "fail: want nothing, have 7"},
		row{yaml("metadata: {name: p}"), forms(pod)[2], "pass:"},
		row{yaml("spec: {nodeName: null}"), forms(pod)[2], "error: only its metadata"},
		row{yaml("# nothing"), pod, "error: empty"},
		row{yaml("a: [b"), pod, "error: line 1"},
	)
}

func FuzzContainYAML(f *testing.F) {
	f.Add("\n\tdata:\n\t  a: b\n")
	f.Add("stringData: {password: [1]}\nmetadata: []")
	secret := named(&corev1.Secret{Data: map[string][]byte{"password": []byte(marker)}}, "s", "")
	secret.Annotations = map[string]string{"copy": marker}
	f.Fuzz(func(t *testing.T, text string) {
		if got := outcome(matchers.ContainYAML(text), secret); leaks(got) && !leaks(text) {
			t.Fatal(got)
		}
	})
}

func TestAPIErrors(t *testing.T) {
	invalid := fmt.Errorf("wrapped: %w", apierrors.NewInvalid(schema.GroupKind{Kind: "Widget"},
		"w", field.ErrorList{field.Required(field.NewPath("spec", "size"), "")}))
	check(t,
		row{
			matchers.BeAPIError(metav1.StatusReasonInvalid).OnField("spec.size"),
			invalid, "pass: not to fail with Invalid on spec.size",
		},
		row{
			matchers.BeAPIError(metav1.StatusReasonInvalid).OnField("spec"),
			invalid, "fail: but the error is Invalid on spec.size",
		},
		row{matchers.BeAPIError(metav1.StatusReasonConflict), invalid, "fail:"},
		row{
			matchers.BeAPIError(metav1.StatusReasonInternalError),
			&apierrors.StatusError{ErrStatus: metav1.Status{Code: 500}}, "pass:",
		},
		row{matchers.BeAPIError(metav1.StatusReasonConflict), errors.New("plain"), "fail: not from the API server"},
		row{matchers.BeAPIError(metav1.StatusReasonConflict), nil, "fail: it succeeded"},
		row{matchers.BeAPIError(metav1.StatusReasonConflict), (*apierrors.StatusError)(nil), "error: nil"},
		row{matchers.BeAPIError(metav1.StatusReasonConflict), 409, "error: got int"},
	)
}

func TestRequeue(t *testing.T) {
	minute := reconcile.Result{RequeueAfter: time.Minute}
	check(t,
		row{matchers.Requeue(), minute, "pass: not to requeue but it requeues after 1m0s"},
		row{matchers.Requeue(), reconcile.Result{}, "fail: it is done"},
		row{matchers.Requeue().After(time.Minute), &minute, "pass:"},
		row{matchers.Requeue().After(time.Second), minute, "fail: to requeue after 1s"},
		row{matchers.Requeue().Between(time.Second, time.Hour), minute, "pass:"},
		row{matchers.Requeue().Between(time.Hour, time.Second), minute, "error: no result can"},
	)
}

func TestWrites(t *testing.T) {
	in := faults.New(t, faults.On(faults.Update, nil).Conflict(), faults.On(faults.Delete, nil).Timeout().Stored())
	check(t, row{matchers.HaveWrites(), in, "pass: there are none"})
	c, obj := in.Client(fakeWith()), configMap("c", "")
	_, _, _, _ = c.Create(t.Context(), obj), c.List(t.Context(),
		&corev1.PodList{}), c.Status().Update(t.Context(), obj), c.Delete(t.Context(), obj)
	check(t,
		row{matchers.HaveWritten(faults.Create, obj), in, "pass:"},
		row{matchers.HaveWritten(faults.Write, nil).Times(2), in.Calls(), "pass:"},
		row{matchers.HaveWritten(faults.Create, &corev1.Secret{}), in, "fail:"},
		row{
			matchers.HaveWritten(faults.Update, obj), in,
			"fail: Expected the writes to include update ConfigMap default/c but they are create ConfigMap default/c update ConfigMap default/c status [conflict]",
		},
		row{matchers.HaveWritten(faults.Update, obj).Attempted().Subresource("status"), in, "pass:"},
		row{matchers.HaveWritten(faults.Update, obj).Attempted().Subresource(""), in, "fail:"},
		row{matchers.HaveWritten(faults.Get, obj), in, "error: not a write"},
		row{
			matchers.HaveWrites("create ConfigMap default/c", "update ConfigMap default/c status [conflict]",
				"delete ConfigMap default/c [timeout-stored]"), in, "pass:",
		},
		row{matchers.HaveWrites(), in, "fail: to be none"},
	)
}

func TestAWriteThatIsHeldHasNotBeenWritten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		gate, obj := faults.NewGate(), configMap("c", "")
		in := faults.New(t, faults.On(faults.Create, nil).Hold(gate))
		go func() { _ = in.Client(fakeWith()).Create(t.Context(), obj.DeepCopy()) }()
		synctest.Wait()
		check(t, row{matchers.HaveWritten(faults.Create, obj), in, "fail:"},
			row{matchers.HaveWritten(faults.Create, obj).Attempted(), in, "pass:"})
		gate.Release()
		synctest.Wait()
		check(t, row{matchers.HaveWritten(faults.Create, obj), in, "pass:"})
	})
}

// all has one of each matcher but those of errors, for which nil is a value.
func all(c client.Client, owner client.Object) []types.GomegaMatcher {
	return []types.GomegaMatcher{
		matchers.BeOwnedBy(owner), matchers.BeControlledBy(owner),
		matchers.BlockOwnerDeletion(owner), matchers.BeOrphaned(),
		matchers.BeDescendantOf(owner).In(c), matchers.HaveValidOwners().In(c),
		matchers.OwnTree(matchers.Child(owner)).In(c),
		matchers.BeGone().In(c), matchers.BeTerminating(),
		matchers.HaveFinalizer("f"), matchers.LeaveNothingBehind().In(c),
		matchers.BeCollectedWith(owner).In(c), matchers.SurviveDeletionOf(owner), matchers.HaveCondition("Ready", "True"),
		matchers.BeReady(), matchers.HaveEvent("Made").In(c), matchers.Requeue(),
		matchers.HaveWritten(faults.Write, owner), matchers.HaveWrites(),
		matchers.ContainYAML("stringData: {password: " + marker + "-not}"),
		matchers.ContainYAML("{data: [], metadata: {annotations: {}}}"),
		matchers.ContainYAML("metadata: null"),
	}
}

func TestNilOrWrongTypeIsAnError(t *testing.T) {
	for _, m := range all(fakeWith(), configMap("owner", "1")) {
		for _, actual := range []any{nil, (*corev1.Pod)(nil), 7, &corev1.PodList{}} {
			check(t, row{m, actual, "error: got "})
		}
	}
}

const marker = "hunter2"

func leaks(text string) bool {
	return strings.Contains(text, marker) || strings.Contains(text, "aHVudGVyM") ||
		strings.Contains(text, "104, 117, 110")
}

func TestSecretValuesNeverAppear(t *testing.T) {
	secret := named(&corev1.Secret{
		Data: map[string][]byte{"password": []byte(marker)}, StringData: map[string]string{"token": marker},
	}, "s", "1")
	secret.Annotations = map[string]string{corev1.LastAppliedConfigAnnotation: marker}
	c := fakeWith(secret, named(&corev1.Event{
		InvolvedObject: corev1.ObjectReference{Kind: "Secret", Name: "s"}, Message: "set to " + marker,
	}, "e", ""))
	rejected := apierrors.NewInvalid(schema.GroupKind{}, "",
		field.ErrorList{field.Invalid(field.NewPath("patch"), `{"kind":"Secret","data":"`+marker+`"}`, "")})
	for _, m := range append(all(c, secret), matchers.BeGone(), matchers.BeAPIError("Invalid")) {
		for _, actual := range []any{secret, forms(secret)[1], forms(secret)[2], []corev1.Secret{*secret}, rejected} {
			if got := outcome(m, actual) + format.Object(m, 0); leaks(got) {
				t.Errorf("%T: %s", actual, got)
			}
		}
	}
	check(t, row{matchers.ContainYAML("stringData: {password: " + marker + "}"), secret, "pass:"})
}
