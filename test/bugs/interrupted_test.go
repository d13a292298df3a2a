package bugs

import (
	"cmp"
	"context"
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/seatrial-dev/seatrial/fixtures/sample"
	"github.com/seatrial-dev/seatrial/scenarios"
)

// percona takes the first of two Secrets as the sign that both exist.
func percona(fixed bool) scenarios.Scenario {
	reconcile := func(ctx context.Context, k kit, w *widget) error {
		first := &corev1.Secret{ObjectMeta: owned(w, "-tls")}
		if found, err := has(ctx, k, first); found && !fixed || err != nil {
			return err
		}
		if err := k.ensure(ctx, first); err != nil {
			return err
		}
		return k.ensure(ctx, &corev1.Secret{ObjectMeta: owned(w, "-tls-internal")})
	}
	return scenarios.Scenario{Setup: operator(reconcile, &corev1.Secret{}), Steps: steps{scenarios.Create(cr)}}
}

// nifikop notes that its Pod needs a restart only in the pass that updated the ConfigMap.
func nifikop(fixed bool) scenarios.Scenario {
	reconcile := func(ctx context.Context, k kit, w *widget) error {
		config := &corev1.ConfigMap{ObjectMeta: owned(w, ""), Data: map[string]string{"image": w.Spec.Image}}
		if err := k.ensure(ctx, config); err != nil {
			return err
		}
		if config.Data["image"] != w.Spec.Image {
			config.Data["image"] = w.Spec.Image
			if err := k.Update(ctx, config); err != nil {
				return err
			}
			if !fixed {
				return k.setPhase(ctx, w, "NeedsRestart")
			}
		}
		p := pod(owned(w, ""))
		if fixed {
			p.Annotations = map[string]string{"config": w.Spec.Image}
		}
		if err := k.ensure(ctx, p); err != nil {
			return err
		}
		if fixed && p.Annotations["config"] != w.Spec.Image || w.Status.Phase == "NeedsRestart" {
			if err := k.deleteThis(ctx, p); err != nil {
				return err
			}
		}
		return k.setPhase(ctx, w, "Running")
	}
	return scenarios.Scenario{
		Setup: operator(reconcile, &corev1.ConfigMap{}, &corev1.Pod{}),
		Steps: steps{scenarios.Create(cr), scenarios.Update(cr, func(w *widget) { w.Spec.Image = "app:2" })},
	}
}

// allocator returns a slot to its pool after any failed write, also one that was stored.
func allocator(fixed bool) scenarios.Scenario {
	setup := func(mgr ctrl.Manager) error {
		var taken map[int32]bool
		// A write of the previous process may still be on its way, so the pool is built only after it must have landed.
		safe := time.Now().Add(2 * time.Second)
		allocate := reconciler(mgr, func(ctx context.Context, k kit, w *widget) error {
			if taken == nil {
				var all sample.WidgetList
				if err := k.api.List(ctx, &all); err != nil {
					return err
				}
				taken = map[int32]bool{0: true}
				for _, other := range all.Items {
					taken[other.Status.Size] = true
				}
			}
			if taken[w.Status.Size] = true; w.Status.Size != 0 {
				return nil
			}
			for taken[w.Status.Size] {
				w.Status.Size++
			}
			slot := w.Status.Size
			err := k.Status().Update(ctx, w)
			taken[slot] = err == nil || fixed && !apierrors.IsConflict(err)
			return err
		})
		return owning(mgr).Complete(reconcile.Func(func(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
			if wait := time.Until(safe); wait > 0 {
				return ctrl.Result{RequeueAfter: wait}, nil
			}
			return allocate(ctx, req)
		}))
	}
	unique := func(ctx context.Context, c client.Reader) error {
		var all sample.WidgetList
		holders := map[int32]string{}
		err := c.List(ctx, &all)
		for _, w := range all.Items {
			if other := holders[w.Status.Size]; other != "" && w.Status.Size != 0 {
				return fmt.Errorf("%s and %s both hold slot %d", other, w.Name, w.Status.Size)
			}
			holders[w.Status.Size] = w.Name
		}
		return err
	}
	return scenarios.Scenario{
		Setup: setup,
		Steps: steps{
			scenarios.Create(sample.NewWidget("default", "a")), scenarios.Create(sample.NewWidget("default", "b")),
		},
		Invariants: []scenarios.Invariant{{Name: "slots are unique", Check: unique}},
		Waivers: []scenarios.Waiver{
			{Check: "same-outcome", Kind: "Widget", Fields: []string{"status.size"}, Reason: "any free slot will do"},
		},
	}
}

// certManager gives each request a random name, so a create in flight is made twice.
func certManager(fixed bool) scenarios.Scenario {
	reconcile := func(ctx context.Context, k kit, w *widget) error {
		var requests corev1.ConfigMapList
		if err := k.api.List(ctx, &requests, labelled(w.Name)); err != nil {
			return err
		}
		switch len(requests.Items) {
		case 0:
			request := &corev1.ConfigMap{ObjectMeta: owned(w, "-1")}
			if !fixed {
				request.Name, request.GenerateName = "", w.Name+"-"
			}
			return client.IgnoreAlreadyExists(k.Create(ctx, request))
		case 1:
			return k.setPhase(ctx, w, "Issued")
		}
		return k.setPhase(ctx, w, "Ambiguous")
	}
	return scenarios.Scenario{Setup: operator(reconcile, &corev1.ConfigMap{}), Steps: steps{scenarios.Create(cr)}}
}

// cloudNativePG counts a PVC as a bootstrapped instance, and polls for a Pod that nobody will create.
func cloudNativePG(fixed bool) scenarios.Scenario {
	setup := func(mgr ctrl.Manager) error {
		var waiting bool
		bootstrap := reconciler(mgr, func(ctx context.Context, k kit, w *widget) error {
			pvc, job := claim(owned(w, "-1")), pod(owned(w, "-initdb"))
			exists, err := has(ctx, k, pvc)
			if err != nil {
				return err
			}
			if exists && !fixed {
				started, err := has(ctx, k, job)
				waiting = !started
				return err
			}
			if err := cmp.Or(k.ensure(ctx, pvc), k.setPhase(ctx, w, "Bootstrapping")); err != nil {
				return err
			}
			return k.ensure(ctx, job)
		})
		return owning(mgr, &corev1.PersistentVolumeClaim{}, &corev1.Pod{}).
			Complete(reconcile.Func(func(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
				result, err := bootstrap(ctx, req)
				if err == nil && waiting {
					result.RequeueAfter = time.Second
				}
				return result, err
			}))
	}
	return scenarios.Scenario{Setup: setup, Steps: steps{scenarios.Create(cr)}}
}

// clickhouse takes any error from reading its StatefulSet to mean that there is nothing to clean up.
func clickhouse(fixed bool) scenarios.Scenario {
	apply := func(ctx context.Context, k kit, w *widget) error {
		if err := k.ensure(ctx, statefulSet(owned(w, ""))); err != nil {
			return err
		}
		return k.ensure(ctx, claim(loose(w, "-data")))
	}
	cleanUp := func(ctx context.Context, k kit, w *widget) error {
		found, err := has(ctx, k.api, statefulSet(owned(w, "")))
		if err != nil && fixed {
			return err
		}
		if !found {
			return nil
		}
		return client.IgnoreNotFound(k.Delete(ctx, claim(loose(w, "-data"))))
	}
	return scenarios.Scenario{
		Setup: operator(finalizing(apply, cleanUp), &appsv1.StatefulSet{}),
		Steps: steps{scenarios.Create(cr), scenarios.Delete(cr)},
	}
}
