// Package testbed is the cluster on which the keeper's own tests run.
package testbed

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"github.com/go-logr/logr"
	"github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/seatrial-dev/seatrial/faults"
	"github.com/seatrial-dev/seatrial/fixtures"
	"github.com/seatrial-dev/seatrial/fixtures/sample"
	"github.com/seatrial-dev/seatrial/keeper/internal/object"
)

// Home is a namespace for records.
const Home = "home"

// Bed is a cluster that serves Widgets, and Gomega's assertions.
type Bed struct {
	*gomega.WithT
	Ctx     context.Context
	Cluster *fixtures.Cluster
	// Admin gets no faults. Client goes through Faults.
	Admin, Client client.WithWatch
	Faults        *faults.Injector
}

// New returns a bed that lasts as long as the test.
func New(t testing.TB, objects ...client.Object) *Bed {
	objects = append(objects, sample.CRD(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: Home}})
	cluster := fixtures.New(t, fixtures.Options{Scheme: sample.Scheme(), Objects: objects})
	injector := faults.New(t)
	return &Bed{
		WithT: gomega.NewWithT(t), Ctx: log.IntoContext(t.Context(), logr.Discard()),
		Cluster: cluster, Admin: cluster.Client(), Client: injector.Client(cluster.Client()), Faults: injector,
	}
}

// Named returns the metadata of an object in the default namespace.
func Named(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Namespace: "default", Name: name} }

// ConfigMap takes its data as keys and values in turn.
func ConfigMap(name string, data ...string) *corev1.ConfigMap {
	cm := &corev1.ConfigMap{ObjectMeta: Named(name), Data: map[string]string{}}
	for pair := range slices.Chunk(data, 2) {
		cm.Data[pair[0]] = pair[1]
	}
	return cm
}

// Must fails the test on an error.
func (b *Bed) Must(err error) { b.ExpectWithOffset(1, err).NotTo(gomega.HaveOccurred()) }

// Create stores obj and returns it.
func Create[T client.Object](b *Bed, obj T) T {
	b.ExpectWithOffset(1, b.Admin.Create(b.Ctx, obj)).To(gomega.Succeed())
	return obj
}

// Live returns the stored namesake of obj.
func Live[T client.Object](b *Bed, obj T) T {
	live, err := object.Get(b.Ctx, b.Admin, b.Admin, obj)
	b.ExpectWithOffset(1, err).NotTo(gomega.HaveOccurred())
	return live
}

// Exists reports whether obj has a stored namesake.
func (b *Bed) Exists(obj client.Object) bool {
	_, err := object.Get(b.Ctx, b.Admin, b.Admin, obj)
	b.Must(client.IgnoreNotFound(err))
	return !apierrors.IsNotFound(err)
}

// Patch merges JSON into the stored namesake of obj, and reads it into obj.
func (b *Bed) Patch(obj client.Object, format string, args ...any) {
	b.ExpectWithOffset(1, b.Admin.Patch(b.Ctx, obj, merge(format, args))).To(gomega.Succeed())
}

// PatchStatus is Patch for the status subresource.
func (b *Bed) PatchStatus(obj client.Object, format string, args ...any) {
	b.ExpectWithOffset(1, b.Admin.Status().Patch(b.Ctx, obj, merge(`{"status":`+format+`}`, args))).To(gomega.Succeed())
}

func merge(format string, args []any) client.Patch {
	return client.RawPatch(types.MergePatchType, fmt.Appendf(nil, format, args...))
}

// Terminate starts the deletion of obj, holds it up, and reads it into obj.
func (b *Bed) Terminate(obj client.Object) {
	b.Patch(obj, `{"metadata":{"finalizers":["example.com/hold"]}}`)
	b.Must(b.Admin.Delete(b.Ctx, object.Copy(obj)))
	object.Assign(obj, Live(b, obj))
}

// Calls runs f, and returns its calls through Client that have one of the verbs.
func (b *Bed) Calls(verbs faults.Verb, f func()) []faults.Record {
	b.Faults.ClearCalls()
	f()
	return slices.DeleteFunc(b.Faults.Calls(), func(r faults.Record) bool { return r.Verb&verbs == 0 })
}

// Measure runs op as a benchmark, and reports the requests that it makes.
func (b *Bed) Measure(bench *testing.B, op func()) {
	var reads, writes int
	bench.ReportAllocs()
	for bench.Loop() {
		for _, call := range b.Calls(faults.Any, op) {
			if call.Verb&faults.Write != 0 {
				writes++
			} else {
				reads++
			}
		}
	}
	bench.ReportMetric(float64(reads)/float64(bench.N), "reads/op")
	bench.ReportMetric(float64(writes)/float64(bench.N), "writes/op")
}
