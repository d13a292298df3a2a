package controllers_test

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/seatrial-dev/seatrial/internal/cluster/controllers"
	"github.com/seatrial-dev/seatrial/internal/cluster/memory"
)

// A bench is a cluster whose controllers move only when it says so.
type bench struct {
	testing.TB
	*memory.Cluster
	c client.Client
}

func newBench(t testing.TB) *bench {
	cluster, err := memory.New(memory.Options{Workloads: true})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(cluster.Close)
	return &bench{t, cluster, cluster.Client()}
}

func (b *bench) ok(err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

// create makes the object that some YAML describes, in the default namespace.
func (b *bench) create(text string) *unstructured.Unstructured {
	b.Helper()
	obj := &unstructured.Unstructured{}
	b.ok(yaml.Unmarshal([]byte(text), obj))
	obj.SetNamespace("default")
	b.ok(b.c.Create(b.Context(), obj))
	return obj
}

func (b *bench) patch(obj client.Object, text string) {
	b.Helper()
	body, err := yaml.YAMLToJSON([]byte(text))
	b.ok(err)
	b.ok(b.c.Patch(b.Context(), obj, client.RawPatch("application/merge-patch+json", body)))
}

func (b *bench) direct(obj client.Object, fate controllers.Fate) {
	b.Controllers.Direct(obj.GetObjectKind().GroupVersionKind(), client.ObjectKeyFromObject(obj), fate)
}

// run takes steps until none is due. Pick chooses among n tasks, and each is
// called after every step.
func (b *bench) run(pick func(n int) int, each func()) {
	b.Helper()
	for range 5000 {
		tasks := b.Controllers.Pending()
		if len(tasks) == 0 {
			return
		}
		b.ok(b.Controllers.Run(b.Context(), tasks[pick(len(tasks))]))
		each()
	}
	b.Fatal("the controllers do not come to rest:", b.Controllers.Pending())
}

func (b *bench) rest() {
	b.Helper()
	b.run(func(int) int { return 0 }, func() {})
}

// pass lets time go by. It needs a synctest bubble.
func (b *bench) pass(d time.Duration) {
	b.Helper()
	b.rest()
	time.Sleep(d)
	b.rest()
}

func get[P client.Object](b *bench, name string, into P) P {
	b.Helper()
	b.ok(b.c.Get(b.Context(), client.ObjectKey{Namespace: "default", Name: name}, into))
	return into
}

func list[P client.ObjectList](b *bench, into P) P {
	b.Helper()
	b.ok(b.c.List(b.Context(), into))
	return into
}

func (b *bench) pods() []corev1.Pod { return list(b, &corev1.PodList{}).Items }
