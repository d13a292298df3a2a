package main

import (
	"context"
	"fmt"
	"reflect"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/fixtures/sample"
)

func deployment(namespace string, i int) *appsv1.Deployment {
	pods := map[string]string{"app": "web"}
	return &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: namespace, Name: "web-" + strconv.Itoa(i),
			Labels: map[string]string{"shard": strconv.Itoa(i % 100)},
		},
		Spec: appsv1.DeploymentSpec{
			Replicas: new(int32(1)),
			Selector: &metav1.LabelSelector{MatchLabels: pods},
			Template: corev1.PodTemplateSpec{
				ObjectMeta: metav1.ObjectMeta{Labels: pods},
				Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "web", Image: "example.com/web:1"}}},
			},
		},
	}
}

func widget(namespace string, i int) *sample.Widget {
	w := sample.NewWidget(namespace, "widget-"+strconv.Itoa(i))
	w.Spec.Class, w.Spec.Data = "small", map[string]string{"round": "none"}
	return w
}

func large(namespace string, i int) *corev1.ConfigMap {
	c := &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "large-" + strconv.Itoa(i)}, Data: map[string]string{},
	}
	for key := range 50 {
		c.Data["file-"+strconv.Itoa(key)] = strings.Repeat("x", 10_000)
	}
	return c
}

// A workload prepares a namespace of a cluster and returns what is then timed.
type workload func(ctx context.Context, c client.Client, namespace string) (operation, error)

// creating times the creation of new objects.
func creating[T client.Object](build func(string, int) T) workload {
	return func(ctx context.Context, c client.Client, namespace string) (operation, error) {
		return func(i int) error { return c.Create(ctx, build(namespace, i)) }, nil
	}
}

// among creates n objects, and times a step that goes round them.
func among[T client.Object](
	n int, build func(string, int) T, step func(context.Context, client.Client, T, int) error,
) workload {
	return func(ctx context.Context, c client.Client, namespace string) (operation, error) {
		objects := make([]T, n)
		for i := range objects {
			objects[i] = build(namespace, i)
			if err := c.Create(ctx, objects[i]); err != nil {
				return nil, err
			}
		}
		return func(i int) error { return step(ctx, c, objects[i%n], i) }, nil
	}
}

func get[T client.Object](ctx context.Context, c client.Client, obj T, _ int) error {
	return c.Get(ctx, client.ObjectKeyFromObject(obj), obj)
}

func getNew[T client.Object](ctx context.Context, c client.Client, obj T, _ int) error {
	return c.Get(ctx, client.ObjectKeyFromObject(obj), reflect.New(reflect.TypeOf(obj).Elem()).Interface().(T))
}

func getUnstructured(ctx context.Context, c client.Client, d *appsv1.Deployment, _ int) error {
	u := &unstructured.Unstructured{}
	u.SetGroupVersionKind(appsv1.SchemeGroupVersion.WithKind("Deployment"))
	return c.Get(ctx, client.ObjectKeyFromObject(d), u)
}

func update(ctx context.Context, c client.Client, d *appsv1.Deployment, i int) error {
	d.Spec.Replicas = new(int32(i + 2))
	return c.Update(ctx, d)
}

func updateStatus(ctx context.Context, c client.Client, d *appsv1.Deployment, i int) error {
	d.Status.Replicas = int32(i + 1)
	return c.Status().Update(ctx, d)
}

func patching[T client.Object](kind types.PatchType, format string) func(context.Context, client.Client, T, int) error {
	return func(ctx context.Context, c client.Client, obj T, i int) error {
		return c.Patch(ctx, obj, client.RawPatch(kind, fmt.Appendf(nil, format, i+2)))
	}
}

func listShard(ctx context.Context, c client.Client, d *appsv1.Deployment, _ int) error {
	var list appsv1.DeploymentList
	if err := c.List(ctx, &list, client.InNamespace(d.Namespace), client.MatchingLabels(d.Labels)); err != nil ||
		len(list.Items) == 10 {
		return err
	}
	return fmt.Errorf("listed %d Deployments, want 10", len(list.Items))
}

func listAll(ctx context.Context, c client.Client, d *appsv1.Deployment, _ int) error {
	return c.List(ctx, &appsv1.DeploymentList{}, client.InNamespace(d.Namespace))
}

// applying times applies of a ConfigMap that holds some data and one key that changes.
func applying(data map[string]string) workload {
	return func(ctx context.Context, c client.Client, namespace string) (operation, error) {
		return func(i int) error {
			intent := corev1ac.ConfigMap("settings-"+strconv.Itoa(i%5), namespace).WithData(data).
				WithData(map[string]string{"round": strconv.Itoa(i)})
			return c.Apply(ctx, intent, client.FieldOwner("bench"))
		}, nil
	}
}

func asUnstructured(build func(string, int) *appsv1.Deployment) func(string, int) *unstructured.Unstructured {
	return func(namespace string, i int) *unstructured.Unstructured {
		u := &unstructured.Unstructured{}
		utilruntime.Must(scheme.Convert(build(namespace, i), u, nil))
		return u
	}
}

func relabel(ctx context.Context, c client.Client, u *unstructured.Unstructured, i int) error {
	u.SetLabels(map[string]string{"round": strconv.Itoa(i)})
	return c.Update(ctx, u)
}

func listMetadata(ctx context.Context, c client.Client, d *appsv1.Deployment, _ int) error {
	list := &metav1.PartialObjectMetadataList{}
	list.SetGroupVersionKind(appsv1.SchemeGroupVersion.WithKind("DeploymentList"))
	return c.List(ctx, list, client.InNamespace(d.Namespace))
}

func listWidgets(ctx context.Context, c client.Client, w *sample.Widget, _ int) error {
	return c.List(ctx, &sample.WidgetList{}, client.InNamespace(w.Namespace))
}

func updateWidget(ctx context.Context, c client.Client, w *sample.Widget, i int) error {
	w.Spec.Data["round"] = strconv.Itoa(i)
	return c.Update(ctx, w)
}

func updateWidgetStatus(ctx context.Context, c client.Client, w *sample.Widget, i int) error {
	w.Status.ObservedGeneration = int64(i + 1)
	return c.Status().Update(ctx, w)
}

func updateLarge(ctx context.Context, c client.Client, m *corev1.ConfigMap, i int) error {
	m.Data["round"] = strconv.Itoa(i)
	return c.Update(ctx, m)
}
