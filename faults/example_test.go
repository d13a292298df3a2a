package faults_test

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clientsetfake "k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/seatrial-dev/seatrial/faults"
	"github.com/seatrial-dev/seatrial/internal/testutil/spy"
)

func Example() {
	t, end := spy.Example() // in a test, this is your *testing.T
	defer end()

	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "web"}}
	injector := faults.New(t, faults.On(faults.Update, pod).Subresource("status").Times(2).Conflict())
	c := injector.Client(fake.NewClientBuilder().WithObjects(pod).Build())

	fmt.Println(retry.RetryOnConflict(retry.DefaultRetry, func() error {
		return c.Status().Update(context.Background(), pod)
	}))
	for _, call := range injector.Calls() {
		fmt.Println(call)
	}
	// Output:
	// <nil>
	// update Pod default/web status [conflict]
	// update Pod default/web status [conflict]
	// update Pod default/web status
}

func ExampleRule_Stored() {
	t, end := spy.Example()
	defer end()

	clientset := clientsetfake.NewClientset()
	faults.New(t, faults.On(faults.Create, &corev1.Pod{}).Times(1).Timeout().Stored()).Clientset(&clientset.Fake)

	for range 2 {
		_, err := clientset.CoreV1().Pods("default").Create(context.Background(),
			&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "web"}}, metav1.CreateOptions{})
		fmt.Println(apierrors.ReasonForError(err))
	}
	// Output:
	// Timeout
	// AlreadyExists
}

func ExamplePoint() {
	t, end := spy.Example()
	defer end()

	buckets := 0
	createBucket := func(ctx context.Context, name string) error {
		return faults.Point(ctx, "CreateBucket", name, func() error {
			buckets++
			return nil
		})
	}
	injector := faults.New(t, faults.At("CreateBucket").DeadlineExceeded().Stored())

	fmt.Println(createBucket(injector.Context(context.Background()), "logs"))
	fmt.Println(buckets, injector.Calls())
	// Output:
	// context deadline exceeded
	// 1 [call CreateBucket logs [deadline-stored]]
}
