package ownership

import (
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Outcome sorts an object and its descendants by what a delete does to them.
// Each list holds the objects as they were before, nearest first.
type Outcome struct {
	// Removed are gone once the collector rests.
	Removed []Object
	// Held are terminating, and wait for a finalizer of their own or, in a
	// foreground deletion, of a dependent.
	Held []Object
	// Kept are not deleted: they were orphaned, have another owner, or hang
	// from an owner that is held.
	Kept []Object
}

// Cascade predicts the outcome of deleting uid, if nobody but the collector
// acts. An empty policy stands for the one that the object's finalizers ask
// for. The graph must hold every owner of the descendants that exists. The
// mapper may be nil, as for [Graph.Judge].
//
// In a foreground deletion with shared owners, cycles or references that do not
// block, the outcome can depend on the order in which the collector works.
// Cascade gives the one for nearest first.
func (g *Graph) Cascade(uid types.UID, policy metav1.DeletionPropagation, mapper meta.RESTMapper) Outcome {
	root, ok := g.Get(uid)
	if !ok {
		return Outcome{}
	}
	if policy == "" {
		policy = ownPolicy(root)
	}
	family := append([]Object{root}, g.Descendants(uid)...)

	var todo []types.UID
	trial := &Graph{Wake: func(o Object) { todo = append(todo, o.GetUID()) }}
	for _, o := range family {
		for _, ref := range o.GetOwnerReferences() {
			if owner, ok := g.Get(ref.UID); ok {
				trial.Put(owner)
			}
		}
		trial.Put(o)
	}
	// Only what the delete sets in motion counts.
	todo = nil
	trial.play(Write{Object: root, Policy: policy})
	for i := 0; i < len(todo); i++ {
		o, _ := trial.Get(todo[i])
		w, ok := trial.Next(todo[i], func(ref metav1.OwnerReference) (metav1.Object, bool) {
			verdict := trial.Judge(o, ref, mapper)
			if verdict == Valid {
				return trial.Get(ref.UID)
			}
			return nil, verdict != UnknownKind && verdict != NamespacedOwner && g.Judge(o, ref, mapper) != NamespacedOwner
		})
		if ok {
			trial.play(w)
		}
		if w.More {
			todo = append(todo, todo[i])
		}
	}

	var outcome Outcome
	for _, o := range family {
		switch after, ok := trial.Get(o.GetUID()); {
		case !ok:
			outcome.Removed = append(outcome.Removed, o)
		case after.GetDeletionTimestamp() != nil:
			outcome.Held = append(outcome.Held, o)
		default:
			outcome.Kept = append(outcome.Kept, o)
		}
	}
	return outcome
}

// play does to the graph what the API server would do with w.
func (g *Graph) play(w Write) {
	o := w.Object
	after := &metav1.ObjectMeta{
		Name: o.GetName(), Namespace: o.GetNamespace(), UID: o.GetUID(),
		DeletionTimestamp: o.GetDeletionTimestamp(), OwnerReferences: w.Owners, Finalizers: w.Finalizers,
	}
	if w.Policy != "" {
		after.DeletionTimestamp, after.OwnerReferences = &metav1.Time{}, o.GetOwnerReferences()
		after.Finalizers = slices.Concat(
			without(o.GetFinalizers(), metav1.FinalizerOrphanDependents, metav1.FinalizerDeleteDependents),
			policyFinalizers[w.Policy])
	}
	if after.DeletionTimestamp != nil && len(after.Finalizers) == 0 {
		g.Remove(after.UID)
		return
	}
	g.Put(Object{Kind: o.Kind, Object: after})
}

var policyFinalizers = map[metav1.DeletionPropagation][]string{
	metav1.DeletePropagationOrphan:     {metav1.FinalizerOrphanDependents},
	metav1.DeletePropagationForeground: {metav1.FinalizerDeleteDependents},
}
