package claimer_test

import (
	"context"
	"fmt"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/seatrial-dev/seatrial/faults"
	"github.com/seatrial-dev/seatrial/keeper/claimer"
	"github.com/seatrial-dev/seatrial/keeper/internal/testbed"
)

// The pitfalls are checked in package conformance.

var web = labels.Set{"app": "web"}

func orphans(b *testbed.Bed, n int) []*corev1.ConfigMap {
	objects := make([]*corev1.ConfigMap, n)
	for i := range objects {
		objects[i] = testbed.ConfigMap(fmt.Sprint("orphan-", i))
		objects[i].Labels = web
		testbed.Create(b, objects[i])
	}
	return objects
}

func TestFiltersAndGatheredErrors(t *testing.T) {
	b := testbed.New(t)
	objects := orphans(b, 3)
	b.Faults.Add(faults.On(faults.Patch, objects[0]).Forbidden())
	owned, err := claimer.Claimer[*corev1.ConfigMap]{
		Client: b.Client, Owner: testbed.Create(b, testbed.ConfigMap("owner")), Selector: web.AsSelector(),
		Filters: []func(*corev1.ConfigMap) bool{func(cm *corev1.ConfigMap) bool { return cm.Name != "orphan-1" }},
	}.Claim(b.Ctx, objects)
	b.Expect(err).To(MatchError(HavePrefix("adopt default/orphan-0: ")))
	b.Expect(owned).To(HaveExactElements(HaveField("Name", "orphan-2")))
}

func TestClusterScopedOwnerClaimsAnywhere(t *testing.T) {
	b := testbed.New(t)
	owner := testbed.Live(b, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: testbed.Home}})
	b.Expect(claimer.Claimer[*corev1.ConfigMap]{Client: b.Client, Owner: owner, Selector: web.AsSelector()}.Claim(b.Ctx,
		orphans(b, 1))).To(HaveLen(1))
}

func TestDefaultReaderBypassesAManagersCache(t *testing.T) {
	b := testbed.New(t)
	owner := testbed.Create(b, testbed.ConfigMap("owner"))
	cached := interceptor.NewClient(b.Client, interceptor.Funcs{
		Get: func(
			ctx context.Context, c client.WithWatch, key client.ObjectKey, obj client.Object, _ ...client.GetOption,
		) error {
			if _, ok := obj.(*unstructured.Unstructured); ok {
				return c.Get(ctx, key, obj)
			}
			owner.DeepCopyInto(obj.(*corev1.ConfigMap))
			return nil
		},
	})
	b.Must(b.Admin.Delete(b.Ctx, testbed.ConfigMap("owner")))
	_, err := claimer.Claimer[*corev1.ConfigMap]{Client: cached, Owner: owner, Selector: web.AsSelector()}.Claim(b.Ctx,
		orphans(b, 1))
	b.Expect(err).To(MatchError(claimer.ErrStaleOwner))
}

func BenchmarkClaim100(bench *testing.B) {
	b := testbed.New(bench)
	objects := orphans(b, 100)
	c := claimer.Claimer[*corev1.ConfigMap]{
		Client: b.Client, Owner: testbed.Create(b, testbed.ConfigMap("owner")), Selector: web.AsSelector(),
	}
	bench.Run("adopt", func(bench *testing.B) {
		dry := c
		dry.Client = client.NewDryRunClient(b.Client) // so that they stay orphans
		b.Measure(bench, func() { _, err := dry.Claim(b.Ctx, objects); b.Must(err) })
	})
	bench.Run("keep", func(bench *testing.B) {
		for i := range objects {
			objects[i] = testbed.Live(b, objects[i])
		}
		owned, err := c.Claim(b.Ctx, objects)
		b.Must(err)
		b.Measure(bench, func() { _, err := c.Claim(b.Ctx, owned); b.Must(err) })
	})
}
