package apiserver_test

import (
	"strconv"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/fixtures/sample"
	"github.com/seatrial-dev/seatrial/internal/cluster/apiserver"
)

// BenchmarkUpdate is for profiling one path at a time. "make bench" compares with peers.
func BenchmarkUpdate(b *testing.B) {
	for _, door := range []string{"direct", "http", "managedFields"} {
		d, w := deployment("a"), sample.NewWidget("default", "a")
		for _, kind := range []struct {
			name string
			obj  client.Object
			edit func(i int)
		}{
			{"built-in", d, func(i int) { d.Spec.MinReadySeconds = int32(i % 100) }},
			{"custom", w, func(i int) { w.Spec.Image = strconv.Itoa(i) }},
		} {
			b.Run(door+"/"+kind.name, func(b *testing.B) {
				s := newServer(b, apiserver.Options{ManagedFields: door == "managedFields"})
				c, err := client.NewWithWatch(s.Config(), client.Options{Scheme: s.Client().Scheme()})
				if door == "direct" {
					c = s.Client()
				}
				if kind.obj.SetResourceVersion(""); err == nil {
					err = c.Create(b.Context(), kind.obj)
				}
				b.ReportAllocs()
				for i := 0; err == nil && b.Loop(); i++ {
					kind.edit(i)
					err = c.Update(b.Context(), kind.obj)
				}
				if err != nil {
					b.Fatal(err)
				}
			})
		}
	}
}

func BenchmarkGet(b *testing.B) {
	c, d := withObjects(b).Client(), deployment("a")
	b.ReportAllocs()
	for b.Loop() {
		if err := c.Get(b.Context(), client.ObjectKeyFromObject(d), d); err != nil {
			b.Fatal(err)
		}
	}
}
