package scenarios_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/seatrial-dev/seatrial/faults"
	"github.com/seatrial-dev/seatrial/fixtures"
	"github.com/seatrial-dev/seatrial/fixtures/sample"
	"github.com/seatrial-dev/seatrial/scenarios"
)

// creating makes a pass that creates one object, and ignores that it exists.
func creating(build func(*sample.Widget) client.Object) pass {
	return func(ctx context.Context, c client.Client, w *sample.Widget) (ctrl.Result, error) {
		return ctrl.Result{}, client.IgnoreAlreadyExists(c.Create(ctx, build(w)))
	}
}

func ownedBy(w *sample.Widget, namespace, name string) metav1.ObjectMeta {
	ref := metav1.NewControllerRef(w, sample.GroupVersion.WithKind("Widget"))
	return metav1.ObjectMeta{Namespace: namespace, Name: name, OwnerReferences: []metav1.OwnerReference{*ref}}
}

var lifecycle = steps{scenarios.Create(widget), resize(3), scenarios.Delete(widget)}

func TestEachCheckFailsAndItsWaiverAcceptsIt(t *testing.T) {
	for name, c := range map[string]struct {
		pass    pass
		says    string
		waivers []scenarios.Waiver
	}{
		"no-leaks": {
			creating(func(w *sample.Widget) client.Object { return configOf(w) }), "outlives Widget default/app",
			[]scenarios.Waiver{{Check: "no-leaks", Kind: "ConfigMap", Name: "app"}},
		},
		"valid-owners": {
			creating(func(w *sample.Widget) client.Object {
				return &rbacv1.ClusterRole{ObjectMeta: ownedBy(w, "", "role")}
			}), "is namespaced",
			[]scenarios.Waiver{
				{Check: "valid-owners", Kind: "ClusterRole", Name: "role"}, {Check: "no-leaks", Kind: "ClusterRole"},
			},
		},
		"finalizes": {
			func(ctx context.Context, c client.Client, w *sample.Widget) (ctrl.Result, error) {
				if w.DeletionTimestamp == nil && controllerutil.AddFinalizer(w, "example.com/hold") {
					return ctrl.Result{}, c.Update(ctx, w)
				}
				return ctrl.Result{}, nil
			}, `stuck on the finalizer "example.com/hold"`,
			[]scenarios.Waiver{{Check: "finalizes", Kind: "Widget", Name: "app"}},
		},
		"cache-untouched": {
			func(ctx context.Context, c client.Client, _ *sample.Widget) (ctrl.Result, error) {
				var all sample.WidgetList
				err := c.List(ctx, &all, client.UnsafeDisableDeepCopy)
				for _, w := range all.Items {
					w.Spec.Data["seen"] = "yes"
				}
				return ctrl.Result{}, err
			}, "was modified at spec.data.seen",
			[]scenarios.Waiver{
				{Check: "cache-untouched", Kind: "Widget", Name: "app", Fields: []string{"spec.data.seen"}},
			},
		},
		"same-outcome": {
			func(ctx context.Context, c client.Client, w *sample.Widget) (ctrl.Result, error) {
				if w.Status.Phase == "" {
					if _, err := correct(ctx, c, w.DeepCopy()); err != nil {
						return ctrl.Result{}, c.Status().Patch(ctx, w,
							client.RawPatch("application/merge-patch+json", []byte(`{"status":{"phase":"Failed"}}`)))
					}
				}
				return ctrl.Result{}, nil
			}, `status.phase: want (absent), got "Failed"`, nil,
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := widget.DeepCopy()
			w.Spec.Data = map[string]string{"a": "b"}
			s := scenario(t, c.pass, append(steps{scenarios.Create(w)}, lifecycle[1:]...)...)
			got := explore(t, s)
			wantFailure(t, got, "seatrial: check "+name+" failed")
			wantFailure(t, got, c.says)
			if c.waivers == nil {
				return
			}
			wantFailure(t, got, fmt.Sprintf("{Check: %q, Kind: %q, Name: %q", name, c.waivers[0].Kind, c.waivers[0].Name))
			for _, w := range c.waivers {
				w.Reason = "meant"
				s.Waivers = append(s.Waivers, w)
			}
			wantPass(t, explore(t, s), "121 runs passed") // the saved failure among them
		})
	}
}

func TestAnErrorThatOnlyFaultsCauseAndThatLastsBreaksConverges(t *testing.T) {
	s := scenario(t, func(ctx context.Context, c client.Client, w *sample.Widget) (ctrl.Result, error) {
		if w.Status.Phase != "" {
			return ctrl.Result{}, nil
		}
		if err := c.Create(ctx, &corev1.ConfigMap{ObjectMeta: ownedBy(w, w.Namespace, w.Name)}); err != nil {
			return ctrl.Result{}, err
		}
		w.Status.Phase = "Done"
		return ctrl.Result{}, c.Status().Update(ctx, w)
	})
	wantFailure(t, explore(t, s), "check converges failed: widget keeps failing to reconcile default/app",
		"already exists")
}

func TestASwallowedErrorIsFoundBehindAnEarlierWrite(t *testing.T) {
	s := scenario(t, func(ctx context.Context, c client.Client, w *sample.Widget) (ctrl.Result, error) {
		w.Status.Phase = "Seen" // its event gives a failed create a second chance
		err := c.Status().Update(ctx, w)
		if err == nil {
			_ = c.Create(ctx, &corev1.ConfigMap{ObjectMeta: ownedBy(w, w.Namespace, w.Name)})
		}
		return ctrl.Result{}, err
	})
	wantFailure(t, explore(t, s), "ConfigMap default/app is missing", "FAULT: server error", "FAULT: server error")
}

func TestALoopThatKeepsAFinalizerBreaksBothChecks(t *testing.T) {
	s := scenario(t, func(ctx context.Context, c client.Client, w *sample.Widget) (ctrl.Result, error) {
		if controllerutil.AddFinalizer(w, "example.com/hold") {
			return ctrl.Result{}, c.Update(ctx, w)
		}
		if w.DeletionTimestamp != nil {
			w.Status.Size++
		}
		return ctrl.Result{}, c.Status().Update(ctx, w)
	}, lifecycle...)
	s.MaxWrites = 50
	wantFailure(t, run(t, s), "check finalizes failed", "Also, converges: writes never stop")
}

func TestWhatOnlyLooksHarmlessIsFound(t *testing.T) {
	for name, c := range map[string]struct {
		pass pass
		says string
	}{
		"a poll that stamps a spec": {func(ctx context.Context, c client.Client, w *sample.Widget) (ctrl.Result, error) {
			w.Spec.Image = time.Now().Truncate(time.Minute).Format(time.RFC3339)
			return ctrl.Result{RequeueAfter: time.Minute}, c.Update(ctx, w)
		}, "check converges failed"},
		"a Ready that stays False": {func(ctx context.Context, c client.Client, w *sample.Widget) (ctrl.Result, error) {
			_, err := correct(ctx, c, w)
			if err != nil && meta.SetStatusCondition(&w.Status.Conditions,
				metav1.Condition{Type: "Ready", Status: metav1.ConditionFalse, Reason: "Failed"}) {
				err = errors.Join(err, c.Status().Update(ctx, w))
			}
			return ctrl.Result{}, err
		}, "status.conditions[Ready].status: want (absent)"},
		"a write that is invalid for ever": {
			func(ctx context.Context, c client.Client, w *sample.Widget) (ctrl.Result, error) {
				_, err := correct(ctx, c, w)
				return ctrl.Result{}, errors.Join(err,
					c.Create(ctx, &corev1.ConfigMap{ObjectMeta: ownedBy(w, w.Namespace, "Not A Name")}))
			}, "retrying cannot help",
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := scenario(t, c.pass)
			s.MaxWrites = 100
			wantFailure(t, explore(t, s), c.says)
		})
	}
	t.Run("a leak from a reconciler that lists", func(t *testing.T) {
		s := scenario(t, nil, lifecycle...)
		s.Setup = func(mgr ctrl.Manager) error {
			c := mgr.GetClient()
			return ctrl.NewControllerManagedBy(mgr).For(&sample.Widget{}).
				Complete(reconcile.Func(func(ctx context.Context, _ ctrl.Request) (ctrl.Result, error) {
					var all sample.WidgetList
					if err := c.List(ctx, &all); err != nil || len(all.Items) == 0 {
						return ctrl.Result{}, err
					}
					return ctrl.Result{}, client.IgnoreAlreadyExists(c.Create(ctx, configOf(&all.Items[0])))
				}))
		}
		wantFailure(t, run(t, s), "check no-leaks failed")
	})
}

func TestLeaksThatHideBehindANameOrAJob(t *testing.T) {
	s := scenario(t, creating(func(w *sample.Widget) client.Object { return configOf(w) }),
		scenarios.Create(fixtures.Service("default", "app", 80)), scenarios.Create(widget), scenarios.Delete(widget))
	wantFailure(t, run(t, s), "check no-leaks failed: ConfigMap default/app")

	s = scenario(t, func(ctx context.Context, c client.Client, w *sample.Widget) (ctrl.Result, error) {
		job := fixtures.Job(w.Namespace, w.Name)
		if w.Spec.Size > 1 {
			return ctrl.Result{}, client.IgnoreNotFound(c.Delete(ctx, job))
		}
		return ctrl.Result{}, client.IgnoreAlreadyExists(c.Create(ctx, job))
	}, lifecycle...)
	s.Cluster.Workloads = true
	wantFailure(t, run(t, s), "check no-leaks failed: Pod default/app-")
}

func TestANamesakeThatCannotBeCreatedBlamesTheFinalizer(t *testing.T) {
	s := scenario(t, func(ctx context.Context, c client.Client, w *sample.Widget) (ctrl.Result, error) {
		controllerutil.AddFinalizer(w, "example.com/hold")
		return ctrl.Result{}, c.Update(ctx, w)
	}, scenarios.Create(widget), scenarios.Delete(widget), scenarios.Create(widget))
	wantFailure(t, run(t, s), "check finalizes failed")
}

// A cloud is the fake of an outside system.
type cloud struct {
	sync.Mutex
	buckets map[string]string
}

func TestOutsideStateJoinsTheOutcome(t *testing.T) {
	for _, idempotent := range []bool{false, true} {
		var fake *cloud
		s := scenario(t, func(ctx context.Context, c client.Client, w *sample.Widget) (ctrl.Result, error) {
			if w.Status.Phase != "" {
				return ctrl.Result{}, nil
			}
			err := faults.Point(ctx, "create-bucket", w.Name, func() error {
				fake.Lock()
				defer fake.Unlock()
				if !idempotent || len(fake.buckets) == 0 {
					fake.buckets[fmt.Sprint("bucket-", len(fake.buckets))] = w.Name
				}
				return nil
			})
			if err != nil {
				return ctrl.Result{}, err
			}
			w.Status.Phase = "Done"
			return ctrl.Result{}, c.Status().Update(ctx, w)
		})
		s.Reset = func() { fake = &cloud{buckets: map[string]string{}} }
		s.Outside = func() map[string]string { return maps.Clone(fake.buckets) }
		if got := explore(t, s); idempotent {
			wantPass(t, got, "runs passed")
		} else {
			wantFailure(t, got, "check same-outcome failed: Outside",
				"call create-bucket app", `state.bucket-1: want (absent), got "app"`)
		}
	}
}

func TestAFailureThatDoesNotReplaySaysSo(t *testing.T) {
	made := 0
	s := scenario(t, func(ctx context.Context, c client.Client, w *sample.Widget) (ctrl.Result, error) {
		if made == 5 {
			panic("only once")
		}
		return correct(ctx, c, w)
	})
	s.Reset = func() { made++ }
	got := explore(t, s)
	wantFailure(t, got, "check no-panic failed", "does not replay every time", "The first difference: action")
	if strings.Contains(got.Failure, "waivers") {
		t.Errorf("a panic cannot be waived, but the report offers it:\n%s", got.Failure)
	}
}
