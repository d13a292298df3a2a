package bugs

import (
	"context"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/seatrial-dev/seatrial/fixtures"
	"github.com/seatrial-dev/seatrial/fixtures/sample"
	"github.com/seatrial-dev/seatrial/scenarios"
)

type (
	widget = sample.Widget
	steps  = []scenarios.Step
)

const (
	finalizer  = "bugs.seatrial.dev/cleanup"
	ownerLabel = "bugs.seatrial.dev/widget"
)

var (
	scheme  = sample.Scheme()
	cluster = fixtures.Options{Scheme: scheme, CRDs: []string{"../../fixtures/sample/crds"}}
	cr      = sized(1)
)

func sized(size int32) *widget {
	w := sample.NewWidget("default", "app")
	w.Spec.Size, w.Spec.Image = size, "app:1"
	return w
}

func resize(size int32) scenarios.Step {
	return scenarios.Update(cr, func(w *widget) { w.Spec.Size = size })
}

// A kit is what a reconciler works with.
type kit struct {
	client.Client
	api client.Reader
}

type pass func(ctx context.Context, k kit, w *widget) error

// reconciler fetches the Widget for a pass, and ignores one that is gone.
func reconciler(mgr ctrl.Manager, p pass) reconcile.Func {
	k := kit{mgr.GetClient(), mgr.GetAPIReader()}
	return func(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
		w := &widget{}
		if err := k.Get(ctx, req.NamespacedName, w); err != nil {
			return ctrl.Result{}, client.IgnoreNotFound(err)
		}
		return ctrl.Result{}, p(ctx, k, w)
	}
}

func owning(mgr ctrl.Manager, kinds ...client.Object) *builder.Builder {
	b := ctrl.NewControllerManagedBy(mgr).For(&widget{})
	for _, kind := range kinds {
		b = b.Owns(kind)
	}
	return b
}

// operator is the usual wiring: one controller for Widgets that owns some kinds.
func operator(p pass, kinds ...client.Object) func(ctrl.Manager) error {
	return func(mgr ctrl.Manager) error { return owning(mgr, kinds...).Complete(reconciler(mgr, p)) }
}

// byLabel sends an object's events to the Widget that its label names.
var byLabel = handler.EnqueueRequestsFromMapFunc(func(_ context.Context, obj client.Object) []ctrl.Request {
	return []ctrl.Request{
		{NamespacedName: client.ObjectKey{Namespace: obj.GetNamespace(), Name: obj.GetLabels()[ownerLabel]}},
	}
})

func labelled(name string) client.MatchingLabels { return client.MatchingLabels{ownerLabel: name} }

// loose is the metadata of a child with no owner reference, and owned that of one with.
func loose(w *widget, suffix string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: w.Namespace, Name: w.Name + suffix, Labels: labelled(w.Name)}
}

func owned(w *widget, suffix string) metav1.ObjectMeta {
	meta := loose(w, suffix)
	meta.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(w, sample.GroupVersion.WithKind("Widget"))}
	return meta
}

func ordinal(i int32) string { return fmt.Sprint("-", i) }

func pod(meta metav1.ObjectMeta) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: meta, Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "app", Image: "app:1"}}},
	}
}

func claim(meta metav1.ObjectMeta) *corev1.PersistentVolumeClaim {
	return &corev1.PersistentVolumeClaim{ObjectMeta: meta, Spec: corev1.PersistentVolumeClaimSpec{
		AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
		Resources: corev1.VolumeResourceRequirements{
			Requests: corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")},
		},
	}}
}

func statefulSet(meta metav1.ObjectMeta) *appsv1.StatefulSet {
	return &appsv1.StatefulSet{ObjectMeta: meta, Spec: appsv1.StatefulSetSpec{
		Selector: &metav1.LabelSelector{MatchLabels: meta.Labels},
		Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: meta.Labels}, Spec: pod(meta).Spec},
	}}
}

// has reports whether the reader shows an object of obj's name, and fills obj if so.
func has(ctx context.Context, r client.Reader, obj client.Object) (bool, error) {
	err := r.Get(ctx, client.ObjectKeyFromObject(obj), obj)
	return err == nil, client.IgnoreNotFound(err)
}

// ensure creates obj unless the cache shows it.
func (k kit) ensure(ctx context.Context, obj client.Object) error {
	if found, err := has(ctx, k, obj); found || err != nil {
		return err
	}
	return client.IgnoreAlreadyExists(k.Create(ctx, obj))
}

// deleteThis deletes the object that was read, and no later namesake.
func (k kit) deleteThis(ctx context.Context, obj client.Object) error {
	err := k.Delete(ctx, obj, client.Preconditions{UID: new(obj.GetUID())})
	if apierrors.IsConflict(err) {
		return nil
	}
	return client.IgnoreNotFound(err)
}

func (k kit) setPhase(ctx context.Context, w *widget, phase string) error {
	if w.Status.Phase == phase {
		return nil
	}
	w.Status.Phase = phase
	return k.Status().Update(ctx, w)
}

func (k kit) hold(ctx context.Context, obj client.Object) error {
	if controllerutil.AddFinalizer(obj, finalizer) {
		return k.Update(ctx, obj)
	}
	return nil
}

func (k kit) release(ctx context.Context, obj client.Object) error {
	if controllerutil.RemoveFinalizer(obj, finalizer) {
		return client.IgnoreNotFound(k.Update(ctx, obj))
	}
	return nil
}

// finalizing holds the Widget with a finalizer while apply runs, and lets it go after cleanUp.
func finalizing(apply, cleanUp pass) pass {
	return func(ctx context.Context, k kit, w *widget) error {
		if w.DeletionTimestamp == nil {
			if err := k.hold(ctx, w); err != nil {
				return err
			}
			return apply(ctx, k, w)
		}
		if err := cleanUp(ctx, k, w); err != nil {
			return err
		}
		return k.release(ctx, w)
	}
}
