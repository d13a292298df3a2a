package claimer_test

import (
	"context"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/seatrial-dev/seatrial/keeper/claimer"
)

func Example() {
	owner := &appsv1.ReplicaSet{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "web", UID: "1"}}
	orphan := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "web-1", Labels: labels.Set{"app": "web"}},
	}
	other := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "db-1"}}

	owned, err := claimer.Claimer[*corev1.Pod]{
		Client:   fake.NewClientBuilder().WithObjects(owner, orphan, other).Build(),
		Owner:    owner,
		Selector: labels.Set{"app": "web"}.AsSelector(),
	}.Claim(context.Background(), []*corev1.Pod{orphan, other})
	for _, pod := range owned {
		fmt.Println(pod.Name, "is controlled by", metav1.GetControllerOf(pod).Name)
	}
	fmt.Println(err)
	// Output:
	// web-1 is controlled by web
	// <nil>
}
