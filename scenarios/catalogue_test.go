package scenarios_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrlconfig "sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/seatrial-dev/seatrial/fixtures/sample"
	"github.com/seatrial-dev/seatrial/internal/testutil/spy"
	"github.com/seatrial-dev/seatrial/scenarios"
)

// conforming is correct, with a status that says which generation is ready.
func conforming(ctx context.Context, c client.Client, w *sample.Widget) (ctrl.Result, error) {
	if w.DeletionTimestamp != nil {
		return ctrl.Result{}, nil
	}
	if _, err := correct(ctx, c, w); err != nil {
		return ctrl.Result{}, err
	}
	return ctrl.Result{}, markReady(ctx, c, w)
}

func markReady(ctx context.Context, c client.Client, w *sample.Widget) error {
	ready := metav1.Condition{
		Type: "Ready", Status: metav1.ConditionTrue, Reason: "Applied", ObservedGeneration: w.Generation,
	}
	if !meta.SetStatusCondition(&w.Status.Conditions, ready) {
		return nil
	}
	return c.Status().Update(ctx, w)
}

const roles = `
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: operator}
rules:
- {apiGroups: [sample.seatrial.dev], resources: [widgets], verbs: [list, watch]}
- {apiGroups: [sample.seatrial.dev], resources: [widgets/status], verbs: [update]}
- {apiGroups: [""], resources: [secrets], verbs: [list, watch, delete]}
- {apiGroups: [""], resources: [configmaps], verbs: [list, watch, create`

func withRoles(t *testing.T, s scenarios.Scenario, moreVerbs string) scenarios.Scenario {
	file := filepath.Join(t.TempDir(), "role.yaml")
	if err := os.WriteFile(file, []byte(roles+moreVerbs+"]}\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	s.Cluster.RBAC = []string{file}
	return s
}

func conformance(t *testing.T, p pass) scenarios.Scenario {
	s := scenario(t, p)
	s.Steps, s.Search.Runs, s.Search.Derive = nil, 100, []string{"undo"}
	return s
}

// plainly runs a pass under a manager of its own, so that the scheduler sees no reconciles.
func plainly(p pass) func(context.Context, *rest.Config) error {
	return func(ctx context.Context, config *rest.Config) error {
		mgr, err := ctrl.NewManager(config, ctrl.Options{
			Scheme: cluster.Scheme, Metrics: server.Options{BindAddress: "0"},
			Controller: ctrlconfig.Controller{SkipNameValidation: new(true)},
		})
		if err != nil {
			return err
		}
		return errors.Join(setup(1, p)(mgr), mgr.Start(ctx))
	}
}

func runCase(t *testing.T, s scenarios.Scenario, name string) spy.Result {
	cases := s.Catalogue(widget, resize(2))
	i := slices.IndexFunc(cases, func(c scenarios.Case) bool { return c.Name == name })
	return spy.Run(t, func(t spy.T) { cases[i].Run(t) })
}

func TestAConformingControllerPassesEveryCase(t *testing.T) {
	for _, c := range withRoles(t, conformance(t, conforming), ", update").Catalogue(widget, resize(2)) {
		got := spy.Run(t, func(t spy.T) { c.Run(t) })
		if wantPass(t, got); c.Name == "rbac" {
			wantPass(t, got, "granted and never used: delete on secrets\n")
		}
		if strings.Contains(got.Log, "not applicable") {
			t.Errorf("%s checked nothing: %s", c.Name, got.Log)
		}
	}
}

func TestADurationCutsNoCaseShort(t *testing.T) {
	s := conformance(t, conforming)
	s.Search.Runs, s.Search.Duration = 0, time.Nanosecond
	wantPass(t, runCase(t, s, "update"), "1 played")
}

func TestABadUpdateIsNamedInEveryCase(t *testing.T) {
	for _, c := range conformance(t, conforming).Catalogue(widget, scenarios.Create(nil))[:2] {
		wantFailure(t, spy.Run(t, func(t spy.T) { c.Run(t) }), "step 1")
	}
}

func TestEachCaseFailsAControllerThatBreaksIt(t *testing.T) {
	once := func(ctx context.Context, c client.Client, w *sample.Widget) (ctrl.Result, error) {
		if len(w.Status.Conditions) > 0 {
			return ctrl.Result{}, nil
		}
		return conforming(ctx, c, w)
	}
	loose := creating(func(w *sample.Widget) client.Object { return configOf(w) })
	var known map[string]bool
	needsChild := func(ctx context.Context, c client.Client, w *sample.Widget) (ctrl.Result, error) {
		if w.DeletionTimestamp == nil {
			if controllerutil.AddFinalizer(w, "example.com/hold") {
				return ctrl.Result{}, c.Update(ctx, w)
			}
			return conforming(ctx, c, w)
		}
		farewell := &corev1.ConfigMap{ObjectMeta: ownedBy(w, w.Namespace, "farewell")}
		if err := c.Create(ctx, farewell); client.IgnoreAlreadyExists(err) != nil {
			return ctrl.Result{RequeueAfter: time.Minute}, nil
		}
		controllerutil.RemoveFinalizer(w, "example.com/hold")
		return ctrl.Result{}, c.Update(ctx, w)
	}
	for name, c := range map[string]struct {
		pass pass
		says []string
	}{
		"create": {func(ctx context.Context, c client.Client, w *sample.Widget) (ctrl.Result, error) {
			_, _ = conforming(ctx, c, w)
			return ctrl.Result{}, apierrors.NewBadRequest("always")
		}, []string{"check converges failed", "always"}},
		"update": {once, []string{"check same-outcome failed", `data.size: want "2", got "1"`}},
		"resync": {func(ctx context.Context, c client.Client, w *sample.Widget) (ctrl.Result, error) {
			if known[w.Name] {
				return ctrl.Result{}, nil
			}
			known[w.Name], w.Status.Phase = true, w.Status.Phase+"x"
			return ctrl.Result{}, c.Status().Update(ctx, w)
		}, []string{"check idempotent failed", "a restart changes"}},
		"repair-deleted":    {once, []string{"ConfigMap default/app is missing"}},
		"repair-edited":     {once, []string{`data.size: want "1", got "edited"`}},
		"ownership":         {loose, []string{"check no-leaks failed", "has no owner reference"}},
		"delete-background": {loose, []string{"check no-leaks failed", "outlives"}},
		"delete-foreground": {loose, []string{"check no-leaks failed", "outlives"}},
		"delete-orphan": {func(ctx context.Context, c client.Client, w *sample.Widget) (ctrl.Result, error) {
			if controllerutil.AddFinalizer(w, "example.com/hold") {
				return ctrl.Result{}, c.Update(ctx, w)
			}
			return ctrl.Result{}, nil
		}, []string{"check finalizes failed"}},
		"recreate": {func(ctx context.Context, c client.Client, w *sample.Widget) (ctrl.Result, error) {
			if known[w.Name] {
				return ctrl.Result{}, nil
			}
			known[w.Name] = true
			return conforming(ctx, c, w)
		}, []string{"ConfigMap default/app is missing"}},
		"delete-namespace": {needsChild, []string{"check finalizes failed"}},
		"foreign-object": {func(ctx context.Context, c client.Client, w *sample.Widget) (ctrl.Result, error) {
			config := configOf(w)
			_, err := controllerutil.CreateOrUpdate(ctx, c, config, func() error {
				config.OwnerReferences = ownedBy(w, "", "").OwnerReferences
				return nil
			})
			return ctrl.Result{}, err
		}, []string{"check valid-owners failed", "takes over ConfigMap default/app"}},
		"observed-generation": {func(ctx context.Context, c client.Client, w *sample.Widget) (ctrl.Result, error) {
			if err := markReady(ctx, c, w); err != nil {
				return ctrl.Result{}, err
			}
			return correct(ctx, c, w)
		}, []string{"claims to be ready at generation 2"}},
		"backoff": {func(ctx context.Context, c client.Client, w *sample.Widget) (ctrl.Result, error) {
			if _, err := conforming(ctx, c, w); err != nil {
				return ctrl.Result{RequeueAfter: time.Millisecond}, nil
			}
			return ctrl.Result{}, nil
		}, []string{"check converges failed", "no back-off"}},
		"faults": {duplicating, []string{"check no-duplicates failed"}},
	} {
		t.Run(name, func(t *testing.T) {
			s := conformance(t, c.pass)
			s.Setup = func(mgr ctrl.Manager) error {
				known = map[string]bool{}
				return setup(1, c.pass)(mgr)
			}
			wantFailure(t, runCase(t, s, name), c.says...)
		})
	}
	t.Run("a leak where no reconcile is seen", func(t *testing.T) {
		s := conformance(t, nil)
		s.Setup, s.Start = nil, plainly(loose)
		wantFailure(t, runCase(t, s, "delete-background"),
			"check no-leaks failed: ConfigMap default/app", "outlives Widget")
	})
	t.Run("rbac", func(t *testing.T) {
		wantFailure(t, runCase(t, withRoles(t, conformance(t, conforming), ""), "rbac"),
			"roles do not let it update configmaps")
	})
}

func TestARealClockWaitsForASlowController(t *testing.T) {
	s := scenario(t, func(ctx context.Context, c client.Client, w *sample.Widget) (ctrl.Result, error) {
		if w.Status.Phase == "" {
			w.Status.Phase = time.Now().Add(500 * time.Millisecond).Format(time.RFC3339Nano)
			return ctrl.Result{}, c.Status().Update(ctx, w)
		}
		if due, _ := time.Parse(time.RFC3339Nano, w.Status.Phase); time.Until(due) > 0 {
			return ctrl.Result{RequeueAfter: time.Until(due)}, nil
		}
		return ctrl.Result{}, client.IgnoreAlreadyExists(c.Create(ctx, configOf(w)))
	}, scenarios.Create(widget), scenarios.Delete(widget))
	s.RealClock = true
	wantFailure(t, run(t, s), "check no-leaks failed")
}

func TestARealClockWaitsOutARequeueBeforeItAccuses(t *testing.T) {
	s := scenario(t, func(ctx context.Context, c client.Client, w *sample.Widget) (ctrl.Result, error) {
		if client.IgnoreAlreadyExists(c.Create(ctx,
			&corev1.ConfigMap{ObjectMeta: ownedBy(w, w.Namespace, w.Name)})) != nil {
			return ctrl.Result{RequeueAfter: 2 * time.Second}, nil
		}
		return ctrl.Result{}, nil
	})
	s.RealClock, s.Horizon, s.Search.Runs = true, time.Second, 0
	s.Search.Without = []string{"timeout-stored", "crash-after", "delay"}
	wantPass(t, explore(t, s), "1 of the 1 single faults")
}

func TestARealClockAllowsRealIO(t *testing.T) {
	outside := make(chan struct{})
	close(outside)
	waiting := func(p pass) pass {
		return func(ctx context.Context, c client.Client, w *sample.Widget) (ctrl.Result, error) {
			<-outside
			return p(ctx, c, w)
		}
	}
	s := scenario(t, waiting(correct), scenarios.Create(widget), scenarios.Expect(widget, hasSize(1)))
	s.RealClock, s.Search.Runs = true, 6
	wantPass(t, explore(t, s), "6 runs passed")

	s = scenario(t, waiting(duplicating))
	found := explore(t, s)
	s.RealClock, s.Horizon, s.Search.Replay = true, time.Second, savedFile(t, s)
	wantFailure(t, found, "check no-duplicates failed")
	wantFailure(t, explore(t, s), "check no-duplicates failed", "confirmed on a real clock")
}

// The server fills parts of these in, and refuses a copy that keeps or loses the wrong ones.
func TestAForeignObjectCanStandInForAnyChild(t *testing.T) {
	pod := corev1.PodSpec{
		RestartPolicy: corev1.RestartPolicyNever, Containers: []corev1.Container{{Name: "app", Image: "example.com/app"}},
	}
	for name, child := range map[string]client.Object{
		"Job":              &batchv1.Job{Spec: batchv1.JobSpec{Template: corev1.PodTemplateSpec{Spec: pod}}},
		"Pod":              &corev1.Pod{Spec: pod},
		"headless Service": &corev1.Service{Spec: corev1.ServiceSpec{ClusterIP: corev1.ClusterIPNone}},
		"NodePort Service": &corev1.Service{
			Spec: corev1.ServiceSpec{Type: corev1.ServiceTypeNodePort, Ports: []corev1.ServicePort{{Port: 80}}},
		},
	} {
		t.Run(name, func(t *testing.T) {
			seizing := func(ctx context.Context, c client.Client, w *sample.Widget) (ctrl.Result, error) {
				obj := child.DeepCopyObject().(client.Object)
				obj.SetNamespace(w.Namespace)
				obj.SetName(w.Name)
				_, err := controllerutil.CreateOrUpdate(ctx, c, obj, func() error {
					obj.SetOwnerReferences(ownedBy(w, "", "").OwnerReferences)
					return nil
				})
				return ctrl.Result{}, err
			}
			wantFailure(t, runCase(t, conformance(t, seizing), "foreign-object"),
				"check valid-owners failed", "takes over")
		})
	}
}

// Such a controller makes no call at all in that case, and no reconcile of it can be seen.
func TestAPlainControllerMayLeaveAForeignObjectAlone(t *testing.T) {
	s := conformance(t, nil)
	s.Setup, s.Start = nil, plainly(func(ctx context.Context, c client.Client, w *sample.Widget) (ctrl.Result, error) {
		if config := configOf(w); c.Get(ctx, client.ObjectKeyFromObject(w), config) == nil &&
			!metav1.IsControlledBy(config, w) {
			return ctrl.Result{}, nil
		}
		return correct(ctx, c, w)
	})
	got := runCase(t, s, "foreign-object")
	if wantPass(t, got); strings.Contains(got.Log, "not applicable") {
		t.Error(got.Log)
	}
}

func TestAControllerOfTheChildsKindMayServeAForeignObject(t *testing.T) {
	s := conformance(t, nil)
	s.Setup = func(mgr ctrl.Manager) error {
		stamp := client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"labels":{"served":"yes"}}}`))
		serve := reconcile.AsReconciler(mgr.GetClient(), serving{mgr.GetClient(), stamp})
		children := creating(func(w *sample.Widget) client.Object {
			return &corev1.ConfigMap{ObjectMeta: ownedBy(w, w.Namespace, w.Name)}
		})
		return errors.Join(setup(1, children)(mgr),
			ctrl.NewControllerManagedBy(mgr).For(&corev1.ConfigMap{}).Complete(serve))
	}
	wantPass(t, runCase(t, s, "foreign-object"), "1 played")
}

// serving patches every ConfigMap.
type serving struct {
	client.Client
	patch client.Patch
}

func (s serving) Reconcile(ctx context.Context, config *corev1.ConfigMap) (ctrl.Result, error) {
	return ctrl.Result{}, client.IgnoreNotFound(s.Patch(ctx, config, s.patch))
}

func TestWorkThatTheSampleSchedulesIsNoLoop(t *testing.T) {
	s := conformance(t, func(ctx context.Context, c client.Client, w *sample.Widget) (ctrl.Result, error) {
		const period = 2 * time.Minute
		now := time.Now()
		backup := &corev1.ConfigMap{ObjectMeta: ownedBy(w, w.Namespace, fmt.Sprint("at-", now.Truncate(period).Unix()))}
		return ctrl.Result{RequeueAfter: period}, client.IgnoreAlreadyExists(c.Create(ctx, backup))
	})
	s.MaxWrites = 20
	wantFailure(t, runCase(t, s, "create"), "writes never stop", "from a timer")

	run := func(field string, index int) spy.Result {
		w := widget.DeepCopy()
		w.Spec.Data = map[string]string{field: "*/2 * * * *"}
		return spy.Run(t, func(t spy.T) { s.Catalogue(w)[index].Run(t) })
	}
	wantFailure(t, run("schedulerName", 0), "writes never stop")
	wantFailure(t, run("backupSchedule", 0), "no case applies", "has a schedule")
	wantPass(t, run("backupSchedule", 2), "not applicable", "has a schedule")
}

func TestAChildThatBelongsToAChildNeedsNoRepair(t *testing.T) {
	s := conformance(t, func(ctx context.Context, c client.Client, w *sample.Widget) (ctrl.Result, error) {
		parent := &corev1.Secret{ObjectMeta: ownedBy(w, w.Namespace, w.Name)}
		if _, err := ctrl.CreateOrUpdate(ctx, c, parent, func() error { return nil }); err != nil {
			return ctrl.Result{}, err
		}
		config := &corev1.ConfigMap{ObjectMeta: configOf(w).ObjectMeta, Data: map[string]string{"made": "once"}}
		return ctrl.Result{}, errors.Join(ctrl.SetControllerReference(parent, config, c.Scheme()),
			client.IgnoreAlreadyExists(c.Create(ctx, config)))
	})
	wantPass(t, runCase(t, s, "repair-edited"), "advises", "is not put back")
}
