package checks

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/internal/kube/leaves"
)

// flattened is an object's comparable fields, and all that they depend on.
type flattened struct {
	of     client.Object
	tended bool
	// rewrites holds each string of the object, before and after.
	rewrites [][2]string
	fields   leaves.Map
}

// comparable returns the fields of an object that must not depend on how it got there.
// Most objects are the same at one rest as at the last, and then so is the map.
func (l *ledger) comparable(it *life) leaves.Map {
	if it.builtin() || it.birth == nil && it.latest == it.first {
		return nil
	}
	f := &it.flattened
	if f.of != it.latest || f.tended != it.tended || slices.ContainsFunc(f.rewrites, func(r [2]string) bool { return l.rewrite(r[0]) != r[1] }) {
		*f = flattened{of: it.latest, tended: it.tended, rewrites: f.rewrites[:0]}
		f.fields = flatten(it, func(s string) string {
			rewritten := l.rewrite(s)
			f.rewrites = append(f.rewrites, [2]string{s, rewritten})
			return rewritten
		})
	}
	return f.fields
}

func flatten(it *life, rewrite func(string) string) leaves.Map {
	fields := leaves.Of(it.latest, rewrite)
	// Of what was there before the run, such as a CRD of a megabyte, only the changes are compared.
	if it.birth == nil {
		changes := leaves.Diff(leaves.Of(it.first, rewrite), fields)
		clear(fields)
		for _, d := range changes {
			fields[d.Path] = cmp.Or(d.Got, "(removed)")
		}
	}
	maps.DeleteFunc(fields, func(path, _ string) bool {
		last := strings.TrimSuffix(path, "]")
		return strings.HasSuffix(last, "Generation") || strings.HasSuffix(last, "generation") ||
			it.tended && (leaves.Under(path, "status") || strings.HasPrefix(path, "metadata.annotations[deployment.kubernetes.io/"))
	})
	return fields
}
