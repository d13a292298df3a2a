package derive

import (
	"fmt"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"github.com/seatrial-dev/seatrial/internal/engine/trace"
	"github.com/seatrial-dev/seatrial/internal/kube/leaves"
)

// given returns the object of that key among those that the cluster starts with, or nil.
func (d *Deriver) given(key trace.Key) client.Object {
	for _, obj := range d.Cluster.Objects {
		kind, err := apiutil.GVKForObject(obj, d.Cluster.Scheme)
		inDefault := obj.GetNamespace() == "" || obj.GetNamespace() == metav1.NamespaceDefault
		if err == nil && kind.GroupKind() == key.GroupKind() && obj.GetName() == key.Name &&
			(obj.GetNamespace() == key.Namespace ||
				inDefault && (key.Namespace == "" || key.Namespace == d.sample.run.Namespace)) {
			return obj
		}
	}
	return nil
}

// ref returns what finds an object of the sample again in another run, and false if nothing does.
func (d *Deriver) ref(o *object) (trace.Ref, bool) {
	s := d.sample
	kind, err := apiutil.GVKForObject(d.written(o), d.Cluster.Scheme)
	if err != nil {
		kind, err = apiutil.GVKForObject(o.Object.Object, clientgoscheme.Scheme)
	}
	ref := trace.Ref{APIVersion: kind.GroupVersion().String(), Kind: kind.Kind}
	if o.Key.Namespace != s.run.Namespace {
		ref.Namespace = o.Key.Namespace
	}
	if err != nil || o.Key.Cluster != "" || !s.names.Stable(ref.Namespace) {
		return ref, false
	}
	if s.names.Stable(o.Key.Name) && o.GetGenerateName() == "" {
		ref.Name = o.Key.Name
		return ref, true
	}
	for _, reference := range o.GetOwnerReferences() {
		if owner := s.state.byUID(reference.UID); owner != nil && s.older(owner, o) {
			above, ok := d.ref(owner)
			if ref.Owner = &above; above.Owner != nil {
				ref.Owner = above.Owner
			}
			ref.Labels = maps.Clone(o.GetLabels())
			maps.DeleteFunc(ref.Labels, func(key, value string) bool {
				return !s.names.Stable(value) || incidental(o.Key, leaves.Difference{Path: key})
			})
			return ref, ok
		}
	}
	return ref, false
}

// each calls f for the objects that can be found again, with their place among those of their kind.
func (d *Deriver) each(objects []*object, f func(o *object, ref trace.Ref, nth int)) {
	seen, told := map[string]int{}, map[string]bool{}
	for _, o := range objects {
		if ref, ok := d.ref(o); ok && seen[ref.Kind] < perKind && !told[describe(ref)+fmt.Sprint(ref.Labels)] {
			f(o, ref, seen[ref.Kind])
			seen[ref.Kind]++
			told[describe(ref)+fmt.Sprint(ref.Labels)] = true
		}
	}
}

// written returns an object as the user wrote it, or else as it is stored.
func (d *Deriver) written(o *object) client.Object {
	if o.madeBy(trace.User) {
		if obj := d.Steps[d.sample.acts[o.born()-1].Step-1].Creates; obj != nil {
			return obj
		}
		for _, c := range o.birth.Changes {
			if c.Key == o.Key {
				return c.New
			}
		}
	}
	if obj := d.given(o.Key); obj != nil && o.birth == nil {
		return obj
	}
	return o.Object.Object
}

// older reports whether a was created before b. Following only older owners ends even where ownership goes round.
func (s *sample) older(a, b *object) bool {
	return slices.Index(s.run.History, a.birth) < slices.Index(s.run.History, b.birth)
}
