package bugs

import (
	"context"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/scenarios"
)

// crossplane takes a cache miss as proof that its recorded child is gone, and makes another.
func crossplane(fixed bool) scenarios.Scenario {
	reconcile := func(ctx context.Context, k kit, w *widget) error {
		if w.Status.Phase != "" {
			child := &corev1.Secret{ObjectMeta: owned(w, w.Status.Phase)}
			if found, err := has(ctx, k, child); found || err != nil {
				return err
			}
			if fixed { // only the API server knows, and it says so by refusing the name
				return client.IgnoreAlreadyExists(k.Create(ctx, child))
			}
		}
		if err := k.setPhase(ctx, w, "-"+rand.String(5)); err != nil {
			return err
		}
		return k.Create(ctx, &corev1.Secret{ObjectMeta: owned(w, w.Status.Phase)})
	}
	return scenarios.Scenario{Setup: operator(reconcile, &corev1.Secret{}), Steps: steps{scenarios.Create(cr)}}
}

// tekton fails a run for good when the create of its own Pod collides.
func tekton(fixed bool) scenarios.Scenario {
	reconcile := func(ctx context.Context, k kit, w *widget) error {
		if w.Status.Phase == "Failed" {
			return nil
		}
		p := pod(owned(w, ""))
		found, err := has(ctx, k, p)
		if err == nil && !found {
			err = k.Create(ctx, p)
		}
		if apierrors.IsAlreadyExists(err) && !fixed {
			return k.setPhase(ctx, w, "Failed")
		}
		if client.IgnoreAlreadyExists(err) != nil {
			return err
		}
		return k.setPhase(ctx, w, "Running")
	}
	return scenarios.Scenario{Setup: operator(reconcile, &corev1.Pod{}), Steps: steps{scenarios.Create(cr)}}
}

// zookeeper deletes PVCs by the size in a cached Widget that is older than what it has acted on.
func zookeeper(fixed bool) scenarios.Scenario {
	const stamp = "bugs.seatrial.dev/acted-on"
	reconcile := func(ctx context.Context, k kit, w *widget) error {
		set, reader := statefulSet(owned(w, "")), client.Reader(k)
		if fixed {
			reader = k.api
		}
		found, err := has(ctx, reader, set)
		if acted, _ := strconv.ParseInt(set.Annotations[stamp], 10, 64); err != nil || fixed && acted > w.Generation {
			return err
		}
		if !found || *set.Spec.Replicas != w.Spec.Size || set.Annotations[stamp] != strconv.FormatInt(w.Generation, 10) {
			set.Spec.Replicas, set.Annotations = &w.Spec.Size, map[string]string{
				stamp: strconv.FormatInt(w.Generation, 10),
			}
			if found {
				err = k.Update(ctx, set)
			} else {
				err = k.Create(ctx, set)
			}
			if err != nil {
				return err
			}
		}
		for i := range int32(3) {
			pvc := claim(owned(w, ordinal(i)))
			if i < w.Spec.Size {
				err = k.ensure(ctx, pvc)
			} else if found, err = has(ctx, k, pvc); found && fixed {
				err = k.deleteThis(ctx, pvc)
			} else if found {
				err = client.IgnoreNotFound(k.Delete(ctx, pvc))
			}
			if err != nil {
				return err
			}
		}
		return nil
	}
	return scenarios.Scenario{
		Setup: operator(reconcile, &appsv1.StatefulSet{}, &corev1.PersistentVolumeClaim{}), OlderView: true,
		Steps: steps{scenarios.Create(sized(2)), resize(1), resize(2)},
	}
}

// rabbitmq deletes the StatefulSet by name, for a terminating Widget that has long been replaced.
func rabbitmq(fixed bool) scenarios.Scenario {
	apply := func(ctx context.Context, k kit, w *widget) error { return k.ensure(ctx, statefulSet(owned(w, ""))) }
	cleanUp := func(ctx context.Context, k kit, w *widget) error {
		set := statefulSet(owned(w, ""))
		if !fixed {
			return client.IgnoreNotFound(k.Delete(ctx, set))
		}
		if found, err := has(ctx, k, set); !found || !metav1.IsControlledBy(set, w) {
			return err
		}
		return k.deleteThis(ctx, set)
	}
	return scenarios.Scenario{
		Setup: operator(finalizing(apply, cleanUp), &appsv1.StatefulSet{}), OlderView: true,
		Steps: steps{scenarios.Create(cr), scenarios.Delete(cr), scenarios.Create(cr)},
	}
}

// adoption takes back a Pod that the collector has just orphaned, as its cached parent still looks alive.
func adoption(fixed bool) scenarios.Scenario {
	reconcile := func(ctx context.Context, k kit, w *widget) error {
		var pods corev1.PodList
		if err := k.List(ctx, &pods, labelled(w.Name)); err != nil || w.DeletionTimestamp != nil {
			return err
		}
		for _, p := range pods.Items {
			if len(p.OwnerReferences) > 0 {
				continue
			}
			if fixed {
				fresh := w.DeepCopy()
				if found, err := has(ctx, k.api, fresh); !found || fresh.UID != w.UID || fresh.DeletionTimestamp != nil {
					return err
				}
			}
			p.OwnerReferences = owned(w, "").OwnerReferences
			if err := k.Update(ctx, &p); err != nil {
				return err
			}
		}
		return nil
	}
	return scenarios.Scenario{
		Setup: func(mgr ctrl.Manager) error {
			return owning(mgr).Watches(&corev1.Pod{}, byLabel).Complete(reconciler(mgr, reconcile))
		},
		Steps: steps{
			scenarios.Create(pod(loose(cr, "-pod"))), scenarios.Create(cr), scenarios.Settle(),
			scenarios.Delete(cr, client.PropagationPolicy(metav1.DeletePropagationOrphan)),
		},
	}
}
