package apiserver_test

import (
	"maps"
	"slices"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"pgregory.net/rapid"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/internal/cluster/apiserver"
)

// Whatever index a list uses, and whatever is written between its pages, it shows one moment in key order.
func TestPagedListsShowOneSnapshot(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		g, c, ctx := NewWithT(rt), newServer(t, apiserver.Options{}).Client(), t.Context()
		pick := func(from ...string) string { return rapid.SampledFrom(from).Draw(rt, "pick") }
		model := map[string]labels.Set{}
		write := func() {
			m := configMap(pick("a", "a-b", "b", "c", "d"))
			m.Namespace, m.Labels = pick("default", "kube-public"), map[string]string{pick("x", "y"): pick("1", "2")}
			key := client.ObjectKeyFromObject(m).String()
			switch {
			case model[key] == nil:
				g.Expect(c.Create(ctx, m)).To(Succeed())
			case pick("update", "delete") == "update":
				g.Expect(c.Update(ctx, m)).To(Succeed())
			default:
				g.Expect(c.Delete(ctx, m)).To(Succeed())
				delete(model, key)
				return
			}
			model[key] = m.Labels
		}
		for range 10 {
			for range 3 {
				write()
			}
			selector, err := labels.Parse(pick("", "x", "!x", "x=1", "x!=1", "y in (1,2)", "x=2,!y"))
			g.Expect(err).NotTo(HaveOccurred())
			options := &client.ListOptions{
				Namespace: pick("", "default"), LabelSelector: selector, Limit: rapid.Int64Range(0, 3).Draw(rt, "limit"),
			}
			want := slices.DeleteFunc(slices.Sorted(maps.Keys(model)), func(key string) bool {
				return key[:len(options.Namespace)] != options.Namespace || !selector.Matches(model[key])
			})
			var got []string
			for more := true; more; more = options.Continue != "" {
				var list corev1.ConfigMapList
				g.Expect(c.List(ctx, &list, options)).To(Succeed())
				for _, m := range list.Items {
					got = append(got, m.Namespace+"/"+m.Name)
				}
				options.Continue = list.Continue
				write()
			}
			g.Expect(got).To(HaveExactElements(want))
		}
	})
}
