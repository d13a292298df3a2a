package report

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/internal/engine/trace"
	"github.com/seatrial-dev/seatrial/internal/kube/ownership"
)

type node struct {
	Name     string
	Notes    []string
	AtFault  bool
	Children []*node
}

// tree returns who owns whom at the moment of the failure.
func (f *Failure) tree() []*node {
	objects := map[trace.Key]client.Object{}
	for _, obj := range f.Run.Initial {
		objects[obj.Key] = obj.Object
	}
	involved := map[trace.Key]bool{}
	for _, e := range f.Run.History[:f.end()] {
		involved[e.Key] = true
		for _, c := range e.Changes {
			involved[c.Key] = true
			if objects[c.Key] = c.New; c.New == nil {
				delete(objects, c.Key)
			}
		}
	}
	graph, keys := ownership.New(), map[types.UID]trace.Key{}
	for key, obj := range objects {
		graph.Put(ownership.Object{Kind: key.GroupKind().WithVersion(""), Object: obj})
		keys[obj.GetUID()] = key
	}
	var draw func([]ownership.Object) []*node
	draw = func(objects []ownership.Object) (nodes []*node) {
		for _, obj := range objects {
			key, undrawn := keys[obj.GetUID()]
			if dependents := graph.Dependents(obj.GetUID()); undrawn &&
				(involved[key] || len(obj.GetOwnerReferences())+len(dependents) > 0) {
				delete(keys, obj.GetUID())
				nodes = append(nodes, &node{
					f.name(key.String()), f.notesOn(obj, graph), f.concerns(key), draw(dependents),
				})
			}
		}
		return nodes
	}
	all := slices.SortedFunc(graph.All(), ownership.Compare)
	roots := slices.DeleteFunc(slices.Clone(all), func(obj ownership.Object) bool {
		return len(goneOwners(obj, graph)) < len(obj.GetOwnerReferences())
	})
	return draw(append(roots, all...)) // what is left after the roots lies in cycles
}

func goneOwners(obj ownership.Object, graph *ownership.Graph) []metav1.OwnerReference {
	return slices.DeleteFunc(slices.Clone(obj.GetOwnerReferences()), func(ref metav1.OwnerReference) bool {
		_, present := graph.Get(ref.UID)
		return present
	})
}

func (f *Failure) notesOn(obj ownership.Object, graph *ownership.Graph) []string {
	var notes []string
	if obj.GetDeletionTimestamp() != nil {
		notes = append(notes, "terminating")
	}
	for _, finalizer := range obj.GetFinalizers() {
		notes = append(notes, "finalizer "+f.name(finalizer))
	}
	for _, ref := range goneOwners(obj, graph) {
		notes = append(notes, f.name("its owner "+ref.Kind+" "+ref.Name+" is gone"))
	}
	return notes
}
