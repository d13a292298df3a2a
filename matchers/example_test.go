package matchers_test

import (
	"fmt"

	"github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/seatrial-dev/seatrial/fixtures"
	"github.com/seatrial-dev/seatrial/matchers"
)

// printing prints failures, where a test would fail.
var printing = gomega.NewGomega(func(message string, _ ...int) { fmt.Println(message) })

func ExampleBeControlledBy() {
	owner := fixtures.Deployment("default", "web", 1)
	owner.UID = "first"
	pod := fixtures.Pod("default", "web-0", fixtures.ControlledBy(owner))
	printing.Expect(pod).To(matchers.BeControlledBy(owner))

	owner.UID = "second" // it was deleted and created again
	printing.Expect(pod).To(matchers.BeControlledBy(owner))
	// Output:
	// Expected Pod default/web-0
	// to be controlled by Deployment default/web (uid second)
	// but its owner references are
	//     Deployment web (uid first), controller, blocks deletion: a namesake with another UID
}

func ExampleBeCollectedWith() {
	owner, other := fixtures.Deployment("default", "web", 1), fixtures.Deployment("default", "api", 1)
	secret := fixtures.Secret("default", "tls", nil, fixtures.OwnedBy(owner), fixtures.OwnedBy(other))
	c := fake.NewClientBuilder().WithObjects(owner, other, secret).Build()

	printing.Expect(secret).To(matchers.BeCollectedWith(owner).In(c))
	// Output:
	// Expected Secret default/tls
	// to be collected with Deployment default/web
	// but it would stay
	//     Deployment default/web (goes)
	//     └─ Secret default/tls (stays)
	// and its owner references are
	//     Deployment web
	//     Deployment api
}

func ExampleOwnTree() {
	owner := fixtures.StatefulSet("default", "db", 2)
	c := fake.NewClientBuilder().WithObjects(fixtures.Tree(owner, fixtures.Tree(fixtures.Pod("default", "db-0")))...).
		Build()

	printing.Expect(owner).To(
		matchers.OwnTree(matchers.Child(&appsv1.ControllerRevision{}), matchers.Child(&corev1.Pod{}).Times(2)).In(c))
	// Output:
	// Expected StatefulSet default/db
	// to own exactly
	//     ControllerRevision
	//     Pod (2 times)
	// but its tree is
	//     StatefulSet default/db
	//     └─ Pod default/db-0
}

func ExampleContainYAML() {
	printing.Expect(fixtures.Service("default", "web", 80)).To(matchers.ContainYAML(`
		spec:
		  selector: {app: api}
		  ports: [{port: 80}]
	`))
	// Output:
	// Expected Service default/web
	// to contain the given YAML at spec
	// but it differs
	//     spec.selector.app: want "api", have "web"
}
