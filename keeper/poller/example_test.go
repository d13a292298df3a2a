package poller_test

import (
	"context"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/meta/testrestmapper"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/seatrial-dev/seatrial/keeper/poller"
)

func Example() {
	c := fake.NewClientBuilder().WithRESTMapper(testrestmapper.TestOnlyStaticRESTMapper(scheme.Scheme)).
		WithObjects(&appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "web"}}).Build()
	p, err := poller.New(c, poller.Options{})
	if err != nil {
		panic(err)
	}
	reports, err := p.Once(context.Background(), []poller.Ref{
		{Group: "apps", Kind: "Deployment", Namespace: "default", Name: "web"},
		{Kind: "Service", Namespace: "default", Name: "web"},
	})
	for _, report := range reports {
		fmt.Println(report)
	}
	fmt.Println(poller.Aggregate(reports, poller.Current), err)
	// Output:
	// Deployment.apps default/web is InProgress: Replicas: 0/1
	// Service default/web is NotFound: Resource not found
	// InProgress <nil>
}
