package scenarios_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/seatrial-dev/seatrial/faults"
	"github.com/seatrial-dev/seatrial/fixtures"
	"github.com/seatrial-dev/seatrial/fixtures/sample"
	"github.com/seatrial-dev/seatrial/matchers"
	"github.com/seatrial-dev/seatrial/scenarios"
)

func hasSize(size int32) OmegaMatcher { return HaveField("Status.Size", size) }

func TestExpectations(t *testing.T) {
	child := scenarios.Child(widget, &corev1.ConfigMap{})
	s := scenario(t, correct,
		scenarios.Create(widget),
		scenarios.Expect(widget, hasSize(1)),
		scenarios.Update(child, func(c *corev1.ConfigMap) { c.Data["size"] = "drifted" }),
		scenarios.Expect(child, HaveField("Data", HaveKeyWithValue("size", "1"))),
		scenarios.Expect(child, matchers.BeCollectedWith(widget)),
		scenarios.Expect(child, Not(matchers.BeGone())),
		scenarios.UpdateStatus(widget, func(w *sample.Widget) { w.Status.Size = 9 }),
		scenarios.Rejected(resize(-1), Satisfy(apierrors.IsInvalid)),
		resize(2),
		scenarios.Until(configOf(widget), HaveField("Data", HaveKeyWithValue("size", "2"))),
		scenarios.Delete(widget),
		scenarios.Expect(configOf(widget), matchers.BeGone()),
		scenarios.Expect(&corev1.ConfigMapList{}, HaveField("Items", BeEmpty()), client.InNamespace("default")),
	)
	wantPass(t, run(t, s))
	wantPass(t, explore(t, s), "120 runs passed")
}

func TestAnUnmetExpectationFails(t *testing.T) {
	absent := sample.NewWidget("default", "absent")
	for says, step := range map[string]scenarios.Step{
		"to equal":                 scenarios.Expect(widget, hasSize(2)),
		"it does not exist":        scenarios.Expect(absent, Not(BeNil())),
		"to be gone":               scenarios.Expect(widget, matchers.BeGone()),
		"never holds":              scenarios.Until(widget, hasSize(2)),
		"it was accepted":          scenarios.Rejected(resize(2), HaveOccurred()),
		"latest reconcile did not": scenarios.ExpectError(widget, HaveOccurred()),
		"count (steps_test.go:": scenarios.Verify("count", func(context.Context, client.Client) error {
			return errors.New("wrong")
		}),
	} {
		t.Run(says, func(t *testing.T) {
			wantFailure(t, run(t, scenario(t, correct, scenarios.Create(widget), step)),
				"seatrial: check expect failed", says)
		})
	}
}

func TestExpectError(t *testing.T) {
	needy := func(ctx context.Context, c client.Client, w *sample.Widget) (ctrl.Result, error) {
		return ctrl.Result{}, c.Get(ctx, client.ObjectKeyFromObject(w), &corev1.Secret{})
	}
	wantPass(t, explore(t, scenario(t, needy, scenarios.Create(widget),
		scenarios.ExpectError(widget, Satisfy(apierrors.IsNotFound)))))
}

func TestAScriptedRaceIsARegressionTest(t *testing.T) {
	story := steps{
		scenarios.Hold(faults.Watch, &corev1.Secret{}),
		scenarios.Create(widget),
		resize(2),
		scenarios.Heal(),
		scenarios.Expect(&corev1.SecretList{}, HaveField("Items", HaveLen(1))),
	}
	wantFailure(t, run(t, scenario(t, duplicating, story...)),
		"check expect failed", "STALE: the cache misses app-", "FAULT: held")

	held := steps{
		scenarios.Hold(faults.Create, &corev1.ConfigMap{}),
		scenarios.Create(widget),
		scenarios.Expect(configOf(widget), matchers.BeGone()),
		scenarios.Heal(),
		scenarios.Expect(widget, hasSize(1)),
	}
	wantPass(t, run(t, scenario(t, correct, held...)))
}

func TestInjectedFaultsLastUntilHealed(t *testing.T) {
	s := scenario(t, correct,
		scenarios.Inject(faults.On(faults.Update, widget).Subresource("status").ServerError()),
		scenarios.Create(widget),
		scenarios.Expect(widget, hasSize(0)),
		scenarios.Heal(),
		scenarios.Expect(widget, hasSize(1)),
		scenarios.Inject(faults.On(faults.Update, &corev1.ConfigMap{}).Times(2).Conflict()),
		resize(2),
		scenarios.Expect(widget, hasSize(2)),
	)
	wantPass(t, explore(t, s), "120 runs passed")
}

func TestAnInjectedLateWriteIsInTheHistory(t *testing.T) {
	s := scenario(t, correct,
		scenarios.Inject(faults.On(faults.Create, &corev1.ConfigMap{}).Times(1).Timeout().StoredAfter(5*time.Second)),
		scenarios.Create(widget),
		scenarios.Expect(widget, hasSize(7)), // so that there is a report
	)
	wantFailure(t, run(t, s), "the write that timed out arrives now", "AlreadyExists")
}

func TestAdvanceAndRestart(t *testing.T) {
	expiring := func(ctx context.Context, c client.Client, w *sample.Widget) (ctrl.Result, error) {
		if left := time.Until(w.CreationTimestamp.Add(time.Hour)); left > 0 {
			return ctrl.Result{RequeueAfter: left}, nil
		}
		return ctrl.Result{}, client.IgnoreNotFound(c.Delete(ctx, w))
	}
	s := scenario(t, nil,
		scenarios.Create(widget), scenarios.Advance(50*time.Minute), scenarios.Restart(),
		scenarios.Expect(widget, Not(matchers.BeTerminating())),
		scenarios.Advance(15*time.Minute), scenarios.Expect(widget, matchers.BeGone()),
	)
	var lives []context.Context
	s.Reset = func() { lives = nil }
	s.Setup = func(mgr ctrl.Manager) error {
		if len(lives) > 0 && lives[len(lives)-1].Err() == nil {
			return errors.New("the context of the crashed process lives on")
		}
		lives = append(lives, scenarios.Context(mgr))
		return setup(1, expiring)(mgr)
	}
	if wantPass(t, run(t, s)); len(lives) != 2 {
		t.Errorf("Setup ran %d times, want 2", len(lives))
	}
	wantPass(t, explore(t, s), "runs passed")
}

func TestManagerOptionsApply(t *testing.T) {
	s := scenario(t, correct, scenarios.Create(widget), scenarios.Create(sample.NewWidget("kube-public", "app")),
		scenarios.Expect(sample.NewWidget("kube-public", "app"), hasSize(0)))
	s.Manager.Cache.DefaultNamespaces = map[string]cache.Config{"default": {}}
	wantPass(t, explore(t, s), "120 runs passed")
}

func TestReadingOwnWritesRemovesStaleDuplicates(t *testing.T) {
	story := steps{
		scenarios.Hold(faults.Watch, &corev1.Secret{}), scenarios.Create(widget), resize(2), scenarios.Heal(),
		scenarios.Expect(&corev1.SecretList{}, HaveField("Items", HaveLen(1))),
	}
	s := scenario(t, duplicating, story...)
	s.Manager.Client.Cache = &client.CacheOptions{}
	option := reflect.ValueOf(s.Manager.Client.Cache).Elem().FieldByName("EnableReadYourWritesConsistency")
	if !option.IsValid() {
		t.Skip("this controller-runtime cannot read its own writes")
	}
	option.Set(reflect.ValueOf(new(true)))
	wantPass(t, run(t, s))
}

func TestStepsCopyTheirObjects(t *testing.T) {
	w := sample.NewWidget("", "app")
	s := scenario(t, correct, scenarios.Create(w), scenarios.Expect(w, hasSize(1)))
	w.Spec.Size = 5
	wantPass(t, run(t, s))
	wantPass(t, run(t, s))
	if w.ResourceVersion != "" || w.Namespace != "" {
		t.Errorf("the step wrote to its object: %+v", w.ObjectMeta)
	}
}

func TestWorkloadsRunAndCanBeDirected(t *testing.T) {
	deploying := func(ctx context.Context, c client.Client, w *sample.Widget) (ctrl.Result, error) {
		d := fixtures.Deployment(w.Namespace, w.Name, w.Spec.Size)
		_, err := controllerutil.CreateOrPatch(ctx, c, d, func() error {
			d.Spec.Replicas = &w.Spec.Size
			return ctrl.SetControllerReference(w, d, c.Scheme())
		})
		return ctrl.Result{}, err
	}
	web := fixtures.Deployment("default", "app", 1)
	s := scenario(t, deploying, scenarios.Create(widget))
	wantPass(t, run(t, s), "rests with Deployment default/app never ready", "set Cluster.Workloads")

	s.Cluster.Workloads = true
	s.Steps = steps{
		scenarios.Pods(widget, scenarios.PodsHeld), scenarios.Create(widget),
		scenarios.Expect(web, Not(matchers.BeReady())),
		scenarios.Pods(widget, scenarios.PodsRunning), resize(2),
		scenarios.Delete(scenarios.Child(widget, &corev1.Pod{})),
		scenarios.Expect(web, matchers.BeReady()), scenarios.Delete(widget),
	}
	wantPass(t, explore(t, s), "120 runs passed")
}

const webhookConfig = `
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: widgets}
webhooks:
- name: widgets.sample.seatrial.dev
  admissionReviewVersions: [v1]
  sideEffects: None
  clientConfig:
    service: {name: webhook-service, namespace: system, path: /mutate-sample-seatrial-dev-v1-widget}
  rules:
  - {apiGroups: [sample.seatrial.dev], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [widgets]}
`

// A defaulter reads through the manager's client, so its webhook reaches the scheduler's gates.
type defaulter struct{ client.Reader }

func (d defaulter) Default(ctx context.Context, obj runtime.Object) error {
	obj.(*sample.Widget).Spec.Class = "defaulted"
	return d.List(ctx, &corev1.SecretList{})
}

func TestWebhooksAreServedByTheManager(t *testing.T) {
	file := filepath.Join(t.TempDir(), "webhook.yaml")
	if err := os.WriteFile(file, []byte(webhookConfig), 0o600); err != nil {
		t.Fatal(err)
	}
	s := scenario(t, nil, scenarios.Create(widget), resize(2),
		scenarios.Expect(widget, HaveField("Spec.Class", "defaulted")), scenarios.Delete(widget))
	s.Cluster.Webhooks = []string{file}
	reconciler := correct
	s.Setup = func(mgr ctrl.Manager) error {
		//nolint:staticcheck,nolintlint // the builder that replaces it differs between versions
		hook := admission.WithCustomDefaulter(mgr.GetScheme(), &sample.Widget{}, defaulter{mgr.GetAPIReader()})
		mgr.GetWebhookServer().Register("/mutate-sample-seatrial-dev-v1-widget", hook)
		return setup(1, reconciler)(mgr)
	}
	wantPass(t, explore(t, s), "120 runs passed")

	// This one keeps a child for each size that it has seen, so raced runs need references in which it misses one.
	reconciler = creating(func(w *sample.Widget) client.Object {
		return &corev1.ConfigMap{ObjectMeta: ownedBy(w, w.Namespace, fmt.Sprint("size-", w.Spec.Size))}
	})
	s.Steps = steps{scenarios.Create(widget), resize(2), resize(3)}
	wantPass(t, explore(t, s), "120 runs passed")
}
