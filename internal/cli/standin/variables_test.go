package standin

import (
	"sync"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

type registry struct {
	mu      sync.Mutex
	entries map[string]*registry
	names   []string
}

func TestASnapshotMayBePutBackDuringAOnce(t *testing.T) {
	var once sync.Once
	once.Do(takeSnapshot("example.com/operator", []any{&once}).restore)
	once.Do(func() { t.Error("the function ran although the first one had returned") })
}

func TestASnapshotPutsBackWhatIsTheOperatorsOwn(t *testing.T) {
	var (
		count  int
		once   sync.Once
		cache  = &sync.Map{}
		inner  = &registry{names: []string{"a"}}
		outer  = any(&registry{entries: map[string]*registry{"inner": inner}})
		alias  = outer.(*registry).entries
		scheme = runtime.NewScheme()
	)
	cache.Store("initial", "value")
	alias["loop"] = outer.(*registry)
	s := takeSnapshot("github.com/seatrial-dev/seatrial", []any{&count, &once, &cache, &outer, &scheme})
	for range 2 {
		g, ran := NewWithT(t), false
		once.Do(func() { ran = true })
		_, cached := cache.LoadOrStore("key", "value")
		_, kept := cache.LoadAndDelete("initial")
		g.Expect([]any{count, ran, cached, kept, len(alias), inner.names}).
			To(Equal([]any{0, true, false, true, 2, []string{"a"}}))

		count, alias["new"], inner.names[0] = 1, nil, "changed"
		inner.names = append(inner.names, "b")
		scheme.AddKnownTypeWithName(schema.GroupVersionKind{Version: "v1", Kind: "Unknown"}, &runtime.Unknown{})
		inner.mu.Lock()
		s.restore()
		inner.mu.Unlock()
		g.Expect(scheme.AllKnownTypes()).To(HaveLen(1))
	}
}
