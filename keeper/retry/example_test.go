package retry_test

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/seatrial-dev/seatrial/keeper/retry"
)

func Example() {
	ctx := context.Background()
	cm := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "settings"}}
	c := retry.New(fake.NewClientBuilder().WithObjects(cm).Build(), retry.Options{})
	cm.ResourceVersion = "1" // stale

	fmt.Println(retry.Delay(c.Update(ctx, cm)))
	fmt.Println(retry.Delay(c.Update(ctx, cm)))

	err := retry.Mutate(ctx, c, cm, func(cm *corev1.ConfigMap) error {
		cm.Data = map[string]string{"colour": "blue"}
		return nil
	}, retry.MutateOptions{})
	fmt.Println(cm.Data, err)
	// Output:
	// 1s true
	// 0s false
	// map[colour:blue] <nil>
}
