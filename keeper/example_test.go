package keeper_test

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/seatrial-dev/seatrial/fixtures/sample"
	"github.com/seatrial-dev/seatrial/keeper"
	"github.com/seatrial-dev/seatrial/keeper/tracker"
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
