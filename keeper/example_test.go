package keeper_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/seatrial-dev/seatrial/fixtures/sample"
	"github.com/seatrial-dev/seatrial/keeper"
	"github.com/seatrial-dev/seatrial/keeper/tracker"
	"github.com/seatrial-dev/seatrial/keeper/tracker/policy"
)

// In a program, pass the same options to Setup.
func ExampleNewReconciler() {
	ctx, scheme, widget := context.Background(), sample.Scheme(), sample.NewWidget("default", "shop")
	c := fake.NewClientBuilder().WithScheme(scheme).WithObjects(widget).WithStatusSubresource(widget).Build()

	r, err := keeper.NewReconciler(c, keeper.Options[*sample.Widget]{
		Name:    "widget",
		Tracker: tracker.Options{Namespace: "widget-system"},
		Declare: func(_ context.Context, w *sample.Widget, children *keeper.Children) error {
			children.Add(&corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Name: w.Name}})
			return nil
		},
		Report: func(w *sample.Widget, state keeper.State) {
			meta.SetStatusCondition(&w.Status.Conditions, state.Condition())
		},
	})
	if err != nil {
		panic(err)
	}
	key := client.ObjectKeyFromObject(widget)
	result, err := r.Reconcile(ctx, reconcile.Request{NamespacedName: key})
	fmt.Println(result.RequeueAfter, err, c.Get(ctx, key, widget))
	fmt.Println(widget.Status.Conditions[0].Message)
	// Output:
	// 10s <nil> <nil>
	// PersistentVolumeClaim default/shop is InProgress: PVC is not Bound. phase: unknown
}

// exampleSite returns a function that reconciles an owner on a fake client, and returns its Ready condition.
func exampleSite(declare func(context.Context, *sample.Widget, *keeper.Children) error) func() string {
	ctx, widget := context.Background(), sample.NewWidget("default", "shop")
	c := fake.NewClientBuilder().WithScheme(sample.Scheme()).WithObjects(widget).Build()
	var ready metav1.Condition
	r, err := keeper.NewReconciler(c, keeper.Options[*sample.Widget]{
		Name: "widget", Tracker: tracker.Options{Namespace: "widget-system"}, Declare: declare,
		Report: func(_ *sample.Widget, state keeper.State) { ready = state.Condition() },
	})
	if err != nil {
		panic(err)
	}
	return func() string {
		if _, err := r.Reconcile(ctx, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(widget)}); err != nil {
			panic(err)
		}
		return ready.Reason + ": " + ready.Message
	}
}

func ExampleSync() {
	reconcile := exampleSite(func(ctx context.Context, _ *sample.Widget, children *keeper.Children) error {
		secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "password"}}
		_, err := keeper.Sync(ctx, children, secret, func(s *corev1.Secret) error {
			if len(s.Data["password"]) == 0 {
				fmt.Println("generating a password")
				s.StringData = map[string]string{"password": rand.Text()}
			}
			return nil
		})
		return err
	})
	reconcile()
	reconcile()
	// Output: generating a password
}

func ExampleChildren_Wave() {
	reconcile := exampleSite(func(_ context.Context, _ *sample.Widget, children *keeper.Children) error {
		children.With(policy.Object{ApplyOnce: []string{"*"}}).
			Add(&batchv1.Job{ObjectMeta: metav1.ObjectMeta{Name: "migrate"}})
		children.Wave(1).Add(&corev1.Service{ObjectMeta: metav1.ObjectMeta{Name: "web"}})
		return nil
	})
	waiting, _, _ := strings.Cut(reconcile(), ";")
	fmt.Println(waiting)
	// Output: Waiting: dispatch: Service default/web: waiting for an earlier wave to be ready
}

func ExampleWaiting() {
	reconcile := exampleSite(func(context.Context, *sample.Widget, *keeper.Children) error {
		return keeper.Waiting("the backup %q is being restored", "monday")
	})
	fmt.Println(reconcile())
	// Output: Waiting: the backup "monday" is being restored
}
