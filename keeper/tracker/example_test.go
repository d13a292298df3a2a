package tracker_test

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/seatrial-dev/seatrial/keeper/tracker"
)

func Example() {
	ctx := context.Background()
	owner := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "site", UID: "1"}}
	c := fake.NewClientBuilder().WithObjects(owner).Build()
	t, err := tracker.New(c, tracker.Options{Namespace: "site-system"})
	if err != nil {
		panic(err)
	}
	for _, name := range []string{"blue", "green"} {
		set := t.For(owner, tracker.Scope{Version: name})
		page := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "web", Name: name}}
		results, err := set.Dispatch(ctx, []tracker.Manifest{{Object: page}}, tracker.DispatchOptions{Complete: true})
		if err != nil {
			panic(err)
		}
		progress, err := set.Collect(ctx, tracker.CollectOptions{})
		fmt.Println(results[0].Ref, results[0].Operation, progress.Done, err)
	}
	fmt.Println(c.Get(ctx, client.ObjectKey{Namespace: "web", Name: "blue"}, &corev1.ConfigMap{}))
	// Output:
	// ConfigMap web/blue Created true <nil>
	// ConfigMap web/green Created true <nil>
	// configmaps "blue" not found
}
