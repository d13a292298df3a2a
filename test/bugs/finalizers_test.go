package bugs

import (
	"context"
	"errors"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/seatrial-dev/seatrial/scenarios"
)

// kubermatic has two controllers that each replace the whole list of finalizers, with no lock.
func kubermatic(fixed bool) scenarios.Scenario {
	named := func(name string) pass {
		return func(ctx context.Context, k kit, w *widget) error {
			patch := client.MergeFrom(w.DeepCopy())
			if fixed {
				patch = client.MergeFromWithOptions(w.DeepCopy(), client.MergeFromWithOptimisticLock{})
			}
			config := &corev1.ConfigMap{ObjectMeta: loose(w, "-"+name)}
			if w.DeletionTimestamp != nil {
				if !controllerutil.RemoveFinalizer(w, finalizer+"-"+name) {
					return nil
				}
				if err := k.Delete(ctx, config); client.IgnoreNotFound(err) != nil {
					return err
				}
				return client.IgnoreNotFound(k.Patch(ctx, w, patch))
			}
			if controllerutil.AddFinalizer(w, finalizer+"-"+name) {
				if err := k.Patch(ctx, w, patch); err != nil {
					return err
				}
			}
			return k.ensure(ctx, config)
		}
	}
	return scenarios.Scenario{
		Setup: func(mgr ctrl.Manager) error {
			return errors.Join(owning(mgr).Named("a").Complete(reconciler(mgr, named("a"))),
				owning(mgr).Named("b").Complete(reconciler(mgr, named("b"))))
		},
		Steps: steps{scenarios.Create(cr), scenarios.Delete(cr)},
	}
}

// withPods runs a pass over a Widget's Pods. Its Widget is nil if that is gone.
func withPods(mgr ctrl.Manager, p func(context.Context, kit, *widget, []corev1.Pod) error) reconcile.Func {
	k := kit{mgr.GetClient(), mgr.GetAPIReader()}
	return func(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
		w, pods := &widget{}, &corev1.PodList{}
		if err := k.Get(ctx, req.NamespacedName, w); apierrors.IsNotFound(err) {
			w = nil
		} else if err != nil {
			return ctrl.Result{}, err
		}
		if err := k.List(ctx, pods, labelled(req.Name)); err != nil {
			return ctrl.Result{}, err
		}
		return ctrl.Result{}, p(ctx, k, w, pods.Items)
	}
}

// cassandra deletes a PVC only in a pass that sees its Pod terminating, and nothing holds the Pod there.
func cassandra(fixed bool) scenarios.Scenario {
	reconcile := func(ctx context.Context, k kit, w *widget, pods []corev1.Pod) (err error) {
		var wanted []string
		for i := int32(0); w != nil && i < w.Spec.Size && err == nil; i++ {
			member := pod(owned(w, ordinal(i)))
			if wanted = append(wanted, member.Name); fixed {
				member.Finalizers = []string{finalizer}
			}
			if err = k.ensure(ctx, member); err == nil {
				err = k.ensure(ctx, claim(owned(w, ordinal(i))))
			}
		}
		for _, p := range pods {
			switch {
			case err != nil:
			case p.DeletionTimestamp != nil:
				if err = client.IgnoreNotFound(k.Delete(ctx,
					claim(loose(cr, strings.TrimPrefix(p.Name, cr.Name))))); err == nil {
					err = k.release(ctx, &p)
				}
			case w != nil && !slices.Contains(wanted, p.Name):
				err = k.deleteThis(ctx, &p)
			}
		}
		return err
	}
	s := scenarios.Scenario{
		Cluster: cluster,
		Setup:   func(mgr ctrl.Manager) error { return owning(mgr, &corev1.Pod{}).Complete(withPods(mgr, reconcile)) },
		Steps:   steps{scenarios.Create(sized(2)), resize(1), scenarios.Delete(cr)},
	}
	s.Cluster.Workloads = true // its kubelet ends Pods gracefully
	return s
}

// jobTracking routes a Pod's event to its parent, which may be gone by the time the key is handled.
func jobTracking(fixed bool) scenarios.Scenario {
	const orphans = "orphans-of-"
	setup := func(mgr ctrl.Manager) error {
		route := handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, obj client.Object) []ctrl.Request {
			parent := client.ObjectKey{Namespace: obj.GetNamespace(), Name: obj.GetLabels()[ownerLabel]}
			if mgr.GetClient().Get(ctx, parent, &widget{}) != nil {
				parent.Name = orphans + parent.Name
			}
			return []ctrl.Request{{NamespacedName: parent}}
		})
		sync := func(releaseOrphans bool) reconcile.Func {
			return withPods(mgr, func(ctx context.Context, k kit, w *widget, pods []corev1.Pod) error {
				for _, p := range pods {
					if p.DeletionTimestamp != nil && (w != nil || releaseOrphans) {
						return k.release(ctx, &p)
					}
				}
				if w == nil {
					return nil
				}
				worker := pod(owned(w, "-worker"))
				worker.Finalizers = []string{finalizer}
				return k.ensure(ctx, worker)
			})
		}
		return owning(mgr).Watches(&corev1.Pod{}, route).
			Complete(reconcile.Func(func(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
				var orphaned bool
				req.Name, orphaned = strings.CutPrefix(req.Name, orphans)
				return sync(orphaned || fixed)(ctx, req)
			}))
	}
	return scenarios.Scenario{
		Setup: setup,
		Steps: steps{scenarios.Create(cr), scenarios.Delete(scenarios.Child(cr, &corev1.Pod{})), scenarios.Delete(cr)},
	}
}

// kafkaBroker needs a Secret to finalize, and nothing keeps the Secret from going first.
func kafkaBroker(fixed bool) scenarios.Scenario {
	secret := &corev1.Secret{ObjectMeta: loose(cr, "-auth")}
	setup := func(mgr ctrl.Manager) error {
		misses := 0
		apply := func(ctx context.Context, k kit, w *widget) error { return k.setPhase(ctx, w, "Ready") }
		cleanUp := func(ctx context.Context, k kit, _ *widget) error {
			err := k.Get(ctx, client.ObjectKeyFromObject(secret), &corev1.Secret{})
			if misses++; fixed && misses > 5 {
				return client.IgnoreNotFound(err)
			}
			return err
		}
		return operator(finalizing(apply, cleanUp))(mgr)
	}
	return scenarios.Scenario{
		Setup: setup,
		Steps: steps{scenarios.Create(secret), scenarios.Create(cr), scenarios.Delete(secret), scenarios.Delete(cr)},
	}
}
