package syncer_test

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/seatrial-dev/seatrial/keeper/syncer"
)

func Example() {
	c := fake.NewClientBuilder().Build()
	for _, password := range []string{"first", "first", "second"} {
		result, err := syncer.Syncer[*corev1.Secret]{
			Client: c,
			Object: &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "db"}},
			Mutate: func(secret *corev1.Secret) error {
				secret.Data = map[string][]byte{"password": []byte(password)}
				return nil
			},
		}.Sync(context.Background())
		fmt.Println(result.Operation, err)
		if result.Operation == syncer.Updated {
			fmt.Println(result.Diff)
		}
	}
	// Output:
	// Created <nil>
	// Unchanged <nil>
	// Updated <nil>
	// data.password: (redacted) -> (redacted)
}
