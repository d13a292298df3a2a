package scenarios_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/fixtures/sample"
)

func TestManyWritesAreNoLoop(t *testing.T) {
	const limit, many = 40, 120
	t.Run("children", func(t *testing.T) {
		s := scenario(t, func(ctx context.Context, c client.Client, w *sample.Widget) (ctrl.Result, error) {
			for i := range many {
				if err := c.Create(ctx,
					&corev1.ConfigMap{ObjectMeta: ownedBy(w, w.Namespace, fmt.Sprint("child-", i))}); err != nil {
					return ctrl.Result{}, client.IgnoreAlreadyExists(err)
				}
			}
			return ctrl.Result{}, nil
		}, lifecycle...)
		s.MaxWrites = limit
		wantPass(t, run(t, s))
	})
	t.Run("a write that changes nothing for each child", func(t *testing.T) {
		wantPass(t, run(t, scenario(t, func(ctx context.Context, c client.Client, w *sample.Widget) (ctrl.Result, error) {
			var children corev1.ConfigMapList
			if err := errors.Join(c.Update(ctx, w), c.List(ctx, &children)); err != nil || len(children.Items) >= many {
				return ctrl.Result{}, err
			}
			return ctrl.Result{}, c.Create(ctx,
				&corev1.ConfigMap{ObjectMeta: ownedBy(w, w.Namespace, fmt.Sprint("child-", len(children.Items)))})
		})))
	})
	t.Run("owners", func(t *testing.T) {
		s := scenario(t, correct)
		for i := range many {
			s.Cluster.Objects = append(s.Cluster.Objects, sample.NewWidget("default", fmt.Sprint("widget-", i)))
		}
		s.MaxWrites = limit
		wantPass(t, run(t, s))
	})
	t.Run("replicas", func(t *testing.T) {
		s := scenario(t, creating(func(w *sample.Widget) client.Object {
			labels := map[string]string{"app": w.Name}
			return &appsv1.Deployment{ObjectMeta: ownedBy(w, w.Namespace, w.Name), Spec: appsv1.DeploymentSpec{
				Replicas: new(int32(many)), Selector: &metav1.LabelSelector{MatchLabels: labels},
				Template: corev1.PodTemplateSpec{
					ObjectMeta: metav1.ObjectMeta{Labels: labels},
					Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "app", Image: "example.com/app"}}},
				},
			}}
		}), lifecycle...)
		s.MaxWrites, s.Cluster.Workloads = limit, true
		wantPass(t, run(t, s))
	})
}

func TestEveryShapeOfLoopIsFound(t *testing.T) {
	another := func(w *sample.Widget) *corev1.ConfigMap {
		child := &corev1.ConfigMap{ObjectMeta: ownedBy(w, w.Namespace, "")}
		child.GenerateName = "child-"
		return child
	}
	for name, loop := range map[string]func(context.Context, client.Client, *sample.Widget) error{
		"a new object in each reconcile": func(ctx context.Context, c client.Client, w *sample.Widget) error {
			return c.Create(ctx, another(w))
		},
		"new objects in one reconcile": func(ctx context.Context, c client.Client, w *sample.Widget) (err error) {
			for err == nil {
				err = c.Create(ctx, another(w))
			}
			return err
		},
		"objects that come and go in one reconcile": func(
			ctx context.Context, c client.Client, w *sample.Widget,
		) (err error) {
			for err == nil {
				child := another(w)
				if err = c.Create(ctx, child); err == nil {
					err = c.Delete(ctx, child)
				}
			}
			return err
		},
		"a new owner for each": func(ctx context.Context, c client.Client, w *sample.Widget) error {
			return client.IgnoreAlreadyExists(c.Create(ctx, sample.NewWidget(w.Namespace, "after-"+string(w.UID))))
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := scenario(t, func(ctx context.Context, c client.Client, w *sample.Widget) (ctrl.Result, error) {
				return ctrl.Result{}, loop(ctx, c, w)
			})
			s.MaxWrites = 20
			wantFailure(t, run(t, s), "check converges failed: writes never stop")
		})
	}
}
