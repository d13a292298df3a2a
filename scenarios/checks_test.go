package scenarios_test

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	mathrand "math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	metav1ac "k8s.io/client-go/applyconfigurations/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/seatrial-dev/seatrial/faults"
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
			creating(func(w *sample.Widget) client.Object { return &rbacv1.ClusterRole{ObjectMeta: ownedBy(w, "", "role")} }), "is namespaced",
			[]scenarios.Waiver{{Check: "valid-owners", Kind: "ClusterRole", Name: "role"}, {Check: "no-leaks", Kind: "ClusterRole"}},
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
			[]scenarios.Waiver{{Check: "cache-untouched", Kind: "Widget", Name: "app", Fields: []string{"spec.data.seen"}}},
		},
		"same-outcome": {
			func(ctx context.Context, c client.Client, w *sample.Widget) (ctrl.Result, error) {
				if w.Status.Phase == "" {
					if _, err := correct(ctx, c, w.DeepCopy()); err != nil {
						return ctrl.Result{}, c.Status().Patch(ctx, w, client.RawPatch("application/merge-patch+json", []byte(`{"status":{"phase":"Failed"}}`)))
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
	wantFailure(t, explore(t, s), "check converges failed: widget keeps failing to reconcile default/app", "already exists")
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
	wantFailure(t, run(t, s), "check finalizes failed", "check converges failed: writes never stop")
}

// These controllers are right, and each does something that a naive comparison would report.
func TestCorrectControllersRaiseNoAlarm(t *testing.T) {
	other := sample.NewWidget("default", "other")
	for name, c := range map[string]struct {
		pass  pass
		story steps
	}{
		"plain":          {correct, lifecycle},
		"recreated":      {correct, steps{scenarios.Create(widget), scenarios.Delete(widget), scenarios.Create(widget)}},
		"child repaired": {correct, steps{scenarios.Create(widget), scenarios.Delete(configOf(widget)), resize(2)}},
		"foreground":     {correct, steps{scenarios.Create(widget), scenarios.Delete(widget, client.PropagationPolicy(metav1.DeletePropagationForeground))}},
		"concurrent":     {correct, steps{scenarios.Create(widget), scenarios.Concurrently(resize(2), resize(3), scenarios.Create(other))}},
		"orphaned": {
			creating(func(w *sample.Widget) client.Object {
				return &corev1.ConfigMap{ObjectMeta: ownedBy(w, w.Namespace, w.Name)}
			}),
			steps{scenarios.Create(widget), scenarios.Delete(widget, client.PropagationPolicy(metav1.DeletePropagationOrphan))},
		},
		"random values": {creating(func(w *sample.Widget) client.Object {
			return &corev1.ConfigMap{ObjectMeta: ownedBy(w, w.Namespace, w.Name), Data: map[string]string{
				"password": rand.Text(), "coin": fmt.Sprint(mathrand.IntN(2)), "at": time.Now().String(), rand.Text(): "key", "version": w.ResourceVersion,
			}}
		}), lifecycle},
		"volumes kept on scaling down": {func(ctx context.Context, c client.Client, w *sample.Widget) (_ ctrl.Result, err error) {
			for i := int32(0); i < w.Spec.Size && err == nil; i++ {
				err = client.IgnoreAlreadyExists(c.Create(ctx, &corev1.ConfigMap{ObjectMeta: ownedBy(w, w.Namespace, fmt.Sprint("data-", i))}))
			}
			return ctrl.Result{}, err
		}, steps{scenarios.Create(widget), resize(3), resize(1)}},
		"shared with a living owner": {
			creating(func(*sample.Widget) client.Object { return configOf(sample.NewWidget("default", "shared")) }),
			steps{scenarios.Create(widget), scenarios.Create(other), scenarios.Delete(widget)},
		},
		"polls each second": {func(ctx context.Context, c client.Client, w *sample.Widget) (ctrl.Result, error) {
			_, err := correct(ctx, c, w)
			return ctrl.Result{RequeueAfter: time.Second}, err
		}, lifecycle},
		"retries after ten minutes": {func(ctx context.Context, c client.Client, w *sample.Widget) (ctrl.Result, error) {
			if _, err := correct(ctx, c, w); err != nil {
				return ctrl.Result{RequeueAfter: 10 * time.Minute}, nil
			}
			return ctrl.Result{}, nil
		}, lifecycle},
		"drops its context": {func(_ context.Context, c client.Client, w *sample.Widget) (ctrl.Result, error) {
			return correct(context.Background(), c, w)
		}, lifecycle},
		"cleans up by finalizer": {func(ctx context.Context, c client.Client, w *sample.Widget) (ctrl.Result, error) {
			if w.DeletionTimestamp == nil && !controllerutil.AddFinalizer(w, "example.com/hold") {
				return ctrl.Result{}, client.IgnoreAlreadyExists(c.Create(ctx, configOf(w)))
			}
			if w.DeletionTimestamp != nil {
				if err := c.Delete(ctx, configOf(w)); client.IgnoreNotFound(err) != nil {
					return ctrl.Result{}, err
				}
				controllerutil.RemoveFinalizer(w, "example.com/hold")
			}
			return ctrl.Result{}, client.IgnoreNotFound(c.Update(ctx, w))
		}, lifecycle},
		"applies and patches without a lock": {func(ctx context.Context, c client.Client, w *sample.Widget) (ctrl.Result, error) {
			owner := metav1ac.OwnerReference().WithAPIVersion(sample.GroupVersion.String()).WithKind("Widget").WithName(w.Name).WithUID(w.UID).WithController(true)
			config := corev1ac.ConfigMap(w.Name, w.Namespace).WithOwnerReferences(owner).WithData(map[string]string{"size": fmt.Sprint(w.Spec.Size)})
			if err := c.Apply(ctx, config, client.FieldOwner("test"), client.ForceOwnership); err != nil {
				return ctrl.Result{}, err
			}
			patch := client.MergeFrom(w.DeepCopy())
			w.Status.Size = w.Spec.Size
			return ctrl.Result{}, client.IgnoreNotFound(c.Status().Patch(ctx, w, patch))
		}, lifecycle},
		"generated children, surplus removed": {func(ctx context.Context, c client.Client, w *sample.Widget) (ctrl.Result, error) {
			var all corev1.ConfigMapList
			if err := c.List(ctx, &all); err != nil || len(all.Items) == int(w.Spec.Size) {
				return ctrl.Result{}, err
			}
			if len(all.Items) > int(w.Spec.Size) {
				last := slices.MaxFunc(all.Items, func(a, b corev1.ConfigMap) int { return strings.Compare(a.Name, b.Name) })
				return ctrl.Result{}, client.IgnoreNotFound(c.Delete(ctx, &last))
			}
			child := &corev1.ConfigMap{ObjectMeta: ownedBy(w, w.Namespace, "")}
			child.GenerateName = w.Name + "-"
			return ctrl.Result{}, c.Create(ctx, child)
		}, steps{scenarios.Create(widget), resize(3), resize(2), scenarios.Delete(widget)}},
		"a condition that clears": {func(ctx context.Context, c client.Client, w *sample.Widget) (ctrl.Result, error) {
			_, err := correct(ctx, c, w)
			degraded := metav1.Condition{Type: "Degraded", Status: metav1.ConditionFalse, Reason: "Checked"}
			if err != nil {
				degraded.Status = metav1.ConditionTrue
			}
			if (err != nil || len(w.Status.Conditions) > 0) && meta.SetStatusCondition(&w.Status.Conditions, degraded) {
				err = errors.Join(err, c.Status().Update(ctx, w))
			}
			return ctrl.Result{}, err
		}, lifecycle},
	} {
		t.Run(name, func(t *testing.T) {
			s := scenario(t, c.pass, c.story...)
			s.Search.Runs = *runs
			wantPass(t, explore(t, s), "runs passed")
		})
	}
}

func TestAHeartbeatIsRest(t *testing.T) {
	s := scenario(t, nil)
	s.Setup = func(mgr ctrl.Manager) error {
		c := mgr.GetClient()
		return ctrl.NewControllerManagedBy(mgr).For(&sample.Widget{}, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
			Complete(reconcile.Func(func(ctx context.Context, _ ctrl.Request) (ctrl.Result, error) {
				patch := fmt.Appendf(nil, `{"metadata":{"annotations":{"checked":%q}}}`, time.Now().Format(time.RFC3339))
				return ctrl.Result{RequeueAfter: 30 * time.Second}, c.Patch(ctx, widget.DeepCopy(), client.RawPatch("application/merge-patch+json", patch))
			}))
	}
	wantPass(t, explore(t, s), "runs passed")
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
			wantFailure(t, got, "check same-outcome failed: Outside", "call create-bucket app", `state.bucket-1: want (absent), got "app"`)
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
