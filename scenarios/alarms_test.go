package scenarios_test

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	mathrand "math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	metav1ac "k8s.io/client-go/applyconfigurations/meta/v1"
	"k8s.io/client-go/util/retry"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/seatrial-dev/seatrial/fixtures"
	"github.com/seatrial-dev/seatrial/fixtures/sample"
	"github.com/seatrial-dev/seatrial/internal/kube/versions"
	"github.com/seatrial-dev/seatrial/scenarios"
)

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
		"foreground": {
			correct, steps{
				scenarios.Create(widget),
				scenarios.Delete(widget, client.PropagationPolicy(metav1.DeletePropagationForeground)),
			},
		},
		"concurrent": {
			correct, steps{
				scenarios.Create(widget), scenarios.Concurrently(resize(2), resize(3), scenarios.Create(other)),
			},
		},
		"orphaned": {
			creating(func(w *sample.Widget) client.Object {
				return &corev1.ConfigMap{ObjectMeta: ownedBy(w, w.Namespace, w.Name)}
			}),
			steps{
				scenarios.Create(widget),
				scenarios.Delete(widget, client.PropagationPolicy(metav1.DeletePropagationOrphan)),
			},
		},
		"random values": {creating(func(w *sample.Widget) client.Object {
			return &corev1.ConfigMap{ObjectMeta: ownedBy(w, w.Namespace, w.Name), Data: map[string]string{
				"password": rand.Text(), "coin": fmt.Sprint(mathrand.IntN(2)),
				"at": time.Now().String(), rand.Text(): "key", "version": w.ResourceVersion,
			}}
		}), lifecycle},
		"volumes kept on scaling down": {
			func(ctx context.Context, c client.Client, w *sample.Widget) (_ ctrl.Result, err error) {
				for i := int32(0); i < w.Spec.Size && err == nil; i++ {
					err = client.IgnoreAlreadyExists(c.Create(ctx,
						&corev1.ConfigMap{ObjectMeta: ownedBy(w, w.Namespace, fmt.Sprint("data-", i))}))
				}
				return ctrl.Result{}, err
			}, steps{scenarios.Create(widget), resize(3), resize(1)},
		},
		"shared with a living owner": {
			creating(func(*sample.Widget) client.Object { return configOf(sample.NewWidget("default", "shared")) }),
			steps{scenarios.Create(widget), scenarios.Create(other), scenarios.Delete(widget)},
		},
		"shared until the last user goes": {
			func(ctx context.Context, c client.Client, w *sample.Widget) (ctrl.Result, error) {
				shared := configOf(sample.NewWidget("default", "shared"))
				_, err := controllerutil.CreateOrUpdate(ctx, c, shared, func() error {
					return controllerutil.SetOwnerReference(w, shared, c.Scheme())
				})
				return ctrl.Result{RequeueAfter: time.Minute}, err
			}, steps{scenarios.Create(widget), scenarios.Create(other), scenarios.Delete(widget)},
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
		"applies and patches without a lock": {
			func(ctx context.Context, c client.Client, w *sample.Widget) (ctrl.Result, error) {
				owner := metav1ac.OwnerReference().WithAPIVersion(sample.GroupVersion.String()).WithKind("Widget").
					WithName(w.Name).WithUID(w.UID).WithController(true)
				config := corev1ac.ConfigMap(w.Name, w.Namespace).WithOwnerReferences(owner).
					WithData(map[string]string{"size": fmt.Sprint(w.Spec.Size)})
				if err := c.Apply(ctx, config, client.FieldOwner("test"), client.ForceOwnership); err != nil {
					return ctrl.Result{}, err
				}
				patch := client.MergeFrom(w.DeepCopy())
				w.Status.Size = w.Spec.Size
				return ctrl.Result{}, client.IgnoreNotFound(c.Status().Patch(ctx, w, patch))
			}, lifecycle,
		},
		"generated children, surplus removed": {
			func(ctx context.Context, c client.Client, w *sample.Widget) (ctrl.Result, error) {
				var all corev1.ConfigMapList
				if err := c.List(ctx, &all); err != nil || len(all.Items) == int(w.Spec.Size) {
					return ctrl.Result{}, err
				}
				if len(all.Items) > int(w.Spec.Size) {
					last := slices.MaxFunc(all.Items, func(a, b corev1.ConfigMap) int {
						return strings.Compare(a.Name, b.Name)
					})
					return ctrl.Result{}, client.IgnoreNotFound(c.Delete(ctx, &last))
				}
				child := &corev1.ConfigMap{ObjectMeta: ownedBy(w, w.Namespace, "")}
				child.GenerateName = w.Name + "-"
				return ctrl.Result{}, c.Create(ctx, child)
			}, steps{scenarios.Create(widget), resize(3), resize(2), scenarios.Delete(widget)},
		},
		"a passing state that a fault skips": {
			func(ctx context.Context, c client.Client, w *sample.Widget) (ctrl.Result, error) {
				progressing := metav1.Condition{Type: "Progressing", Status: metav1.ConditionFalse, Reason: "Checked"}
				err := c.Create(ctx, &corev1.ConfigMap{ObjectMeta: ownedBy(w, w.Namespace, w.Name)})
				if err == nil {
					progressing.Status = metav1.ConditionTrue
				}
				if (err == nil || apierrors.IsAlreadyExists(err) && len(w.Status.Conditions) > 0) &&
					meta.SetStatusCondition(&w.Status.Conditions, progressing) {
					err = c.Status().Update(ctx, w)
				}
				return ctrl.Result{}, client.IgnoreAlreadyExists(err)
			}, lifecycle,
		},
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
		return ctrl.NewControllerManagedBy(mgr).For(&sample.Widget{},
			builder.WithPredicates(predicate.GenerationChangedPredicate{})).
			Complete(reconcile.Func(func(ctx context.Context, _ ctrl.Request) (ctrl.Result, error) {
				patch := fmt.Appendf(nil, `{"metadata":{"annotations":{"checked":%q}}}`, time.Now().Format(time.RFC3339))
				return ctrl.Result{RequeueAfter: 30 * time.Second}, c.Patch(ctx,
					widget.DeepCopy(), client.RawPatch("application/merge-patch+json", patch))
			}))
	}
	wantPass(t, run(t, s))
	if got := s.Evaluate(t.Context(), scenarios.Exploring); !got.Passed || len(got.Findings) > 0 {
		t.Errorf("want a pass with no advice, got:\n%s", got.Text)
	}
}

func TestATimerBeyondTheHorizonRaisesNoAlarm(t *testing.T) {
	expiring := func(ctx context.Context, c client.Client, w *sample.Widget) (ctrl.Result, error) {
		if left := time.Until(w.CreationTimestamp.Add(50 * time.Minute)); left > 0 {
			return ctrl.Result{RequeueAfter: left}, nil
		}
		w.Status.Phase = "Expired"
		return ctrl.Result{}, c.Status().Update(ctx, w)
	}
	wantPass(t, explore(t, scenario(t, expiring, scenarios.Create(widget), resize(2))), "120 runs passed")
}

func TestAnObjectThatARelistHidesRaisesNoAlarm(t *testing.T) {
	quiet := creating(func(w *sample.Widget) client.Object {
		return &corev1.ConfigMap{ObjectMeta: ownedBy(w, w.Namespace, w.Name)}
	})
	s := scenario(t, quiet, scenarios.Create(widget), scenarios.Delete(configOf(widget)))
	s.Search.Runs = 200
	wantPass(t, explore(t, s), "200 runs passed")
}

func TestRetryOnConflictHidesOnlyADeadlineThatWasSet(t *testing.T) {
	retrying := func(ctx context.Context, c client.Client, w *sample.Widget) (ctrl.Result, error) {
		return ctrl.Result{}, retry.RetryOnConflict(retry.DefaultRetry, func() error {
			return client.IgnoreAlreadyExists(c.Create(ctx, &corev1.ConfigMap{ObjectMeta: ownedBy(w, w.Namespace, w.Name)}))
		})
	}
	wantPass(t, explore(t, scenario(t, retrying)))
	got := explore(t, scenario(t, func(ctx context.Context, c client.Client, w *sample.Widget) (ctrl.Result, error) {
		ctx, cancel := context.WithTimeout(ctx, time.Hour)
		defer cancel()
		return retrying(ctx, c, w)
	}))
	if versions.RetryHidesDeadlines {
		wantFailure(t, got, "check same-outcome failed", "after a deadline on create ConfigMap")
	} else {
		wantPass(t, got)
	}
}

func TestAClaimThatAPodUsesIsNotStuckOnTheController(t *testing.T) {
	claim := &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "data"}}
	claim.Spec.AccessModes = []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}
	claim.Spec.Resources.Requests = corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}
	pod := fixtures.Pod("default", "user")
	pod.Spec.Volumes = []corev1.Volume{{Name: "data"}}
	pod.Spec.Volumes[0].PersistentVolumeClaim = &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim.Name}
	s := scenario(t, creating(func(*sample.Widget) client.Object { return claim.DeepCopy() }),
		scenarios.Create(widget), scenarios.Create(pod), scenarios.Delete(claim),
		scenarios.Expect(claim, HaveField("Finalizers", ConsistOf("kubernetes.io/pvc-protection"))))
	s.Cluster.Workloads = true
	wantPass(t, run(t, s))

	s.Steps, s.Cluster.Objects = nil, []client.Object{pod}
	wantPass(t, runCase(t, s, "repair-deleted"))
}
