package bugs

import (
	"context"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/seatrial-dev/seatrial/scenarios"
)

// expectations counts the creates that it awaits under its parent's name, so a quick successor inherits the count.
func expectations(fixed bool) scenarios.Scenario {
	setup := func(mgr ctrl.Manager) error {
		var mu sync.Mutex
		awaited := map[string]int{}
		expect := func(name string, uid types.UID, change func(int) int) int {
			mu.Lock()
			defer mu.Unlock()
			if fixed {
				name += string(uid)
			}
			awaited[name] = max(change(awaited[name]), 0)
			return awaited[name]
		}
		lower := func(n int) int { return n - 1 }
		onCreate := handler.Funcs{
			CreateFunc: func(
				ctx context.Context, e event.CreateEvent, q workqueue.TypedRateLimitingInterface[ctrl.Request],
			) {
				w, key := &widget{}, client.ObjectKey{
					Namespace: e.Object.GetNamespace(), Name: e.Object.GetLabels()[ownerLabel],
				}
				if mgr.GetClient().Get(ctx, key, w) == nil && metav1.IsControlledBy(e.Object, w) {
					expect(w.Name, w.UID, lower)
					q.Add(ctrl.Request{NamespacedName: key})
				}
			},
		}
		return owning(mgr).Watches(&corev1.Pod{}, onCreate).
			Complete(withPods(mgr, func(ctx context.Context, k kit, w *widget, _ []corev1.Pod) error {
				if w == nil {
					expect(cr.Name, "", func(int) int { return 0 })
					return nil
				}
				if expect(w.Name, w.UID, func(n int) int { return n }) > 0 {
					return nil
				}
				for i := range w.Spec.Size {
					p := pod(owned(w, "-"+string(w.UID[:5])+ordinal(i)))
					if found, _ := has(ctx, k, p); found {
						continue
					}
					expect(w.Name, w.UID, func(n int) int { return n + 1 })
					if err := k.Create(ctx, p); err != nil {
						expect(w.Name, w.UID, lower)
						return err
					}
				}
				return nil
			}))
	}
	return scenarios.Scenario{
		Setup: setup, Steps: steps{scenarios.Create(sized(2)), scenarios.Delete(cr), scenarios.Create(sized(2))},
	}
}

func ensureConfig(ctx context.Context, k kit, w *widget) error {
	return k.ensure(ctx, &corev1.ConfigMap{ObjectMeta: owned(w, "")})
}

// kubeRS drops events whose generation it has seen under that name, and so a recreated object's first.
func kubeRS(fixed bool) scenarios.Scenario {
	setup := func(mgr ctrl.Manager) error {
		seen := map[string]int64{}
		fresh := predicate.NewPredicateFuncs(func(obj client.Object) bool {
			key := obj.GetName()
			if fixed {
				key += string(obj.GetUID())
			}
			last := seen[key]
			seen[key] = obj.GetGeneration()
			return last != obj.GetGeneration()
		})
		return ctrl.NewControllerManagedBy(mgr).For(&widget{}, builder.WithPredicates(fresh)).
			Owns(&corev1.ConfigMap{}).Complete(reconciler(mgr, ensureConfig))
	}
	return scenarios.Scenario{
		Setup: setup, Steps: steps{scenarios.Create(cr), scenarios.Delete(cr), scenarios.Create(cr)},
	}
}

// multigres stamps its condition with the current time in every pass, and each write starts the next.
func multigres(fixed bool) scenarios.Scenario {
	reconcile := func(ctx context.Context, k kit, w *widget) error {
		if !fixed {
			w.Status.Conditions = nil
		}
		meta.SetStatusCondition(&w.Status.Conditions,
			metav1.Condition{Type: "Ready", Status: metav1.ConditionTrue, Reason: "Done"})
		return k.Status().Update(ctx, w)
	}
	return scenarios.Scenario{Setup: operator(reconcile), Steps: steps{scenarios.Create(cr)}}
}

// superset leaves the replicas to an autoscaler but replaces the whole spec, so the server's default undoes the scaling.
func superset(fixed bool) scenarios.Scenario {
	apply := func(ctx context.Context, k kit, w *widget) error {
		set := statefulSet(owned(w, ""))
		_, err := controllerutil.CreateOrUpdate(ctx, k, set, func() error {
			live := set.Spec.Replicas
			if set.Spec = statefulSet(owned(w, "")).Spec; fixed {
				set.Spec.Replicas = live
			}
			return nil
		})
		return err
	}
	scaler := func(mgr ctrl.Manager) error {
		c := mgr.GetClient()
		return ctrl.NewControllerManagedBy(mgr).For(&appsv1.StatefulSet{}).
			Complete(reconcile.AsReconciler(c, scaleToTwo{c}))
	}
	return scenarios.Scenario{
		Setup: operator(apply, &appsv1.StatefulSet{}), Others: []scenarios.Process{{Name: "autoscaler", Setup: scaler}},
		Steps: steps{scenarios.Create(cr)},
	}
}

type scaleToTwo struct{ client.Client }

func (s scaleToTwo) Reconcile(ctx context.Context, set *appsv1.StatefulSet) (ctrl.Result, error) {
	if *set.Spec.Replicas == 2 {
		return ctrl.Result{}, nil
	}
	set.Spec.Replicas = new(int32(2))
	return ctrl.Result{}, s.Update(ctx, set)
}

// nfdOperator relies on its own finalizer write to start the next pass, and filters that event out.
func nfdOperator(fixed bool) scenarios.Scenario {
	reconcile := func(ctx context.Context, k kit, w *widget) error {
		if !controllerutil.ContainsFinalizer(w, finalizer) {
			return k.hold(ctx, w)
		}
		return ensureConfig(ctx, k, w)
	}
	setup := func(mgr ctrl.Manager) error {
		b := owning(mgr, &corev1.ConfigMap{})
		if !fixed {
			b = b.WithEventFilter(predicate.GenerationChangedPredicate{})
		}
		return b.Complete(reconciler(mgr, reconcile))
	}
	return scenarios.Scenario{Setup: setup, Steps: steps{scenarios.Create(cr)}}
}
