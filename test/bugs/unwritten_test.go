package bugs

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/handler"

	"github.com/seatrial-dev/seatrial/fixtures"
	"github.com/seatrial-dev/seatrial/scenarios"
)

// Each story here is the one that a user would write: it only creates the objects.

var (
	standIns = fixtures.Options{Workloads: true}
	settings = fixtures.Secret("default", "settings", map[string]string{"token": "first-token"})
)

func withData(data map[string]string) *widget {
	w := sized(1)
	w.Spec.Data = data
	return w
}

// deploy keeps a Deployment that has the selector, and lets edit change its Pods.
func (k kit) deploy(
	ctx context.Context, w *widget, selector map[string]string, edit func(*appsv1.Deployment),
) (*appsv1.Deployment, error) {
	d := &appsv1.Deployment{ObjectMeta: owned(w, "")}
	_, err := controllerutil.CreateOrUpdate(ctx, k, d, func() error {
		if d.Spec.Selector == nil {
			d.Spec.Template.Spec = pod(d.ObjectMeta).Spec
		}
		d.Spec.Selector, d.Spec.Template.Labels, d.Spec.Replicas = &metav1.LabelSelector{MatchLabels: selector},
			selector, &w.Spec.Size
		edit(d)
		return nil
	})
	return d, err
}

func imageOf(w *widget) func(*appsv1.Deployment) {
	return func(d *appsv1.Deployment) { d.Spec.Template.Spec.Containers[0].Image = w.Spec.Image }
}

func rolledOut(d *appsv1.Deployment) bool {
	s := d.Status
	return s.ObservedGeneration == d.Generation && s.Replicas == *d.Spec.Replicas &&
		s.UpdatedReplicas == s.Replicas && s.ReadyReplicas == s.Replicas
}

// keepPods makes the Pods with the suffixes, and deletes those of the Widget's for which unwanted is true.
func (k kit) keepPods(
	ctx context.Context, w *widget, suffixes []string, unwanted func(p *corev1.Pod, listed bool) bool,
) error {
	pods := &corev1.PodList{}
	if err := k.List(ctx, pods, client.InNamespace(w.Namespace), labelled(w.Name)); err != nil {
		return err
	}
	for _, p := range pods.Items {
		if p.DeletionTimestamp == nil && unwanted(&p, slices.Contains(suffixes, p.Name[len(w.Name):])) {
			if err := k.deleteThis(ctx, &p); err != nil {
				return err
			}
		}
	}
	for _, suffix := range suffixes {
		if err := k.ensure(ctx, pod(owned(w, suffix))); err != nil {
			return err
		}
	}
	return nil
}

// unwatchedInput copies a Secret of the user's, and is not woken when that changes.
func unwatchedInput(fixed bool) scenarios.Scenario {
	copies := func(ctx context.Context, k kit, w *widget) error {
		source, config := &corev1.Secret{}, &corev1.Secret{ObjectMeta: owned(w, "-config")}
		if err := k.Get(ctx, client.ObjectKey{Namespace: w.Namespace, Name: settings.Name}, source); err != nil {
			return err
		}
		_, err := controllerutil.CreateOrUpdate(ctx, k, config, func() error { config.Data = source.Data; return nil })
		return err
	}
	return scenarios.Scenario{
		Steps: steps{scenarios.Create(settings), scenarios.Create(cr)}, Setup: func(mgr ctrl.Manager) error {
			b := owning(mgr, &corev1.Secret{})
			if fixed {
				b = b.Watches(&corev1.Secret{},
					handler.EnqueueRequestsFromMapFunc(func(context.Context, client.Object) []ctrl.Request {
						return []ctrl.Request{{NamespacedName: client.ObjectKeyFromObject(cr)}}
					}))
			}
			return b.Complete(reconciler(mgr, copies))
		},
	}
}

// mergedMap merges a node selector into the live one, so that no key ever leaves.
func mergedMap(fixed bool) scenarios.Scenario {
	return scenarios.Scenario{
		Steps: steps{scenarios.Create(withData(map[string]string{"disk": "ssd"}))},
		Setup: operator(func(ctx context.Context, k kit, w *widget) error {
			_, err := k.deploy(ctx, w, labelled(w.Name), func(d *appsv1.Deployment) {
				if spec := &d.Spec.Template.Spec; fixed || spec.NodeSelector == nil {
					spec.NodeSelector = w.Spec.Data
				} else {
					maps.Copy(spec.NodeSelector, w.Spec.Data)
				}
			})
			return err
		}, &appsv1.Deployment{}),
	}
}

// evictedMember counts a Pod that the kubelet has evicted as a member.
func evictedMember(fixed bool) scenarios.Scenario {
	return scenarios.Scenario{
		Cluster: standIns, Steps: steps{scenarios.Create(cr)},
		Setup: operator(func(ctx context.Context, k kit, w *widget) error {
			return k.keepPods(ctx, w, []string{"-0"}, func(p *corev1.Pod, _ bool) bool {
				return fixed && p.Status.Phase == corev1.PodFailed
			})
		}, &corev1.Pod{}),
	}
}

// nameInLabel puts a name of up to 253 characters into a label of up to 63.
func nameInLabel(fixed bool) scenarios.Scenario {
	return scenarios.Scenario{
		Steps: steps{scenarios.Create(cr)}, Setup: operator(func(ctx context.Context, k kit, w *widget) error {
			config := &corev1.ConfigMap{ObjectMeta: owned(w, "")}
			if fixed {
				config.Labels = labelled(fmt.Sprintf("%x", sha256.Sum256([]byte(w.Name)))[:32])
			}
			return k.ensure(ctx, config)
		}, &corev1.ConfigMap{}),
	}
}

// removedGroup looks only at the groups in the spec, so that one which is removed keeps its Pod.
func removedGroup(fixed bool) scenarios.Scenario {
	return scenarios.Scenario{
		Steps: steps{scenarios.Create(withData(map[string]string{"small": "cpu"}))},
		Setup: operator(func(ctx context.Context, k kit, w *widget) error {
			var groups []string
			for _, name := range slices.Sorted(maps.Keys(w.Spec.Data)) {
				groups = append(groups, "-"+name)
			}
			return k.keepPods(ctx, w, groups, func(_ *corev1.Pod, listed bool) bool { return fixed && !listed })
		}, &corev1.Pod{}),
	}
}

// neverResumed suspends a Widget that has a class, and resumes it only at an explicit class "active",
// not when the field goes.
func neverResumed(fixed bool) scenarios.Scenario {
	return scenarios.Scenario{
		Steps: steps{scenarios.Create(cr)}, Setup: operator(func(ctx context.Context, k kit, w *widget) error {
			phase, members := "Running", []string{"-0"}
			if class := w.Spec.Class; class != "active" && (class != "" || !fixed && w.Status.Phase == "Suspended") {
				phase, members = "Suspended", nil
			}
			if err := k.setPhase(ctx, w, phase); err != nil {
				return err
			}
			return k.keepPods(ctx, w, members, func(_ *corev1.Pod, listed bool) bool { return !listed })
		}, &corev1.Pod{}),
	}
}

func deploying(selector func(*widget) map[string]string) scenarios.Scenario {
	return scenarios.Scenario{
		Steps: steps{scenarios.Create(cr)}, Setup: operator(func(ctx context.Context, k kit, w *widget) error {
			_, err := k.deploy(ctx, w, selector(w), imageOf(w))
			return err
		}, &appsv1.Deployment{}),
	}
}

// sharedSelector gives every Widget's Deployment the same selector.
func sharedSelector(fixed bool) scenarios.Scenario {
	return deploying(func(w *widget) map[string]string {
		return labelled(map[bool]string{true: w.Name, false: "widget"}[fixed])
	})
}

// valueInSelector puts the size into a selector, which cannot change.
func valueInSelector(fixed bool) scenarios.Scenario {
	return deploying(func(w *widget) map[string]string {
		if fixed {
			return labelled(w.Name)
		}
		return map[string]string{ownerLabel: w.Name, "size": fmt.Sprint(w.Spec.Size)}
	})
}

// waitsForBadPods starts no rollout before the last has finished, which one to a bad image never does.
func waitsForBadPods(fixed bool) scenarios.Scenario {
	return scenarios.Scenario{
		Cluster: standIns, Steps: steps{scenarios.Create(cr)},
		Setup: operator(func(ctx context.Context, k kit, w *widget) error {
			_, err := k.deploy(ctx, w, labelled(w.Name), func(d *appsv1.Deployment) {
				if fixed || d.UID == "" || rolledOut(d) {
					imageOf(w)(d)
				}
			})
			return err
		}, &appsv1.Deployment{}),
	}
}

// cleanUpNeedsSecret cannot let a Widget go without a Secret that the deletion of their namespace removes first.
func cleanUpNeedsSecret(fixed bool) scenarios.Scenario {
	read := func(ctx context.Context, k kit, w *widget) error {
		err := k.Get(ctx, client.ObjectKey{Namespace: w.Namespace, Name: settings.Name}, &corev1.Secret{})
		if fixed && w.DeletionTimestamp != nil {
			return client.IgnoreNotFound(err)
		}
		return err
	}
	return scenarios.Scenario{
		Steps: steps{scenarios.Create(settings), scenarios.Create(cr)}, Setup: operator(finalizing(read, read)),
	}
}

// readyTooSoon calls a generation ready as long as enough Pods are, even if they are all old ones.
func readyTooSoon(fixed bool) scenarios.Scenario {
	update := scenarios.Update(cr, func(w *widget) { w.Spec.Image = "app:2" })
	return scenarios.Scenario{
		Cluster: standIns, Steps: steps{scenarios.Create(cr), update},
		Setup: operator(func(ctx context.Context, k kit, w *widget) error {
			d, err := k.deploy(ctx, w, labelled(w.Name), imageOf(w))
			ready := metav1.Condition{
				Type: "Ready", Status: metav1.ConditionFalse, Reason: "Observed", ObservedGeneration: w.Generation,
			}
			if fixed && rolledOut(d) || !fixed && d.Status.ReadyReplicas >= w.Spec.Size {
				ready.Status = metav1.ConditionTrue
			}
			if err != nil || !meta.SetStatusCondition(&w.Status.Conditions, ready) {
				return err
			}
			return k.Status().Update(ctx, w)
		}, &appsv1.Deployment{}),
	}
}
