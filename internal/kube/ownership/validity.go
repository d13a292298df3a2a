package ownership

import (
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Validity is the verdict on one owner reference. Its value reads as the end
// of the sentence "the reference ...".
type Validity string

// The collector treats the owner of a Dangling, Misnamed or CrossNamespace
// reference as gone. It never collects an object that has a NamespacedOwner or
// UnknownKind reference.
const (
	Valid           Validity = "is valid"
	Dangling        Validity = "points to an object that does not exist"
	Misnamed        Validity = "has the UID of an object of another kind or name"
	CrossNamespace  Validity = "points into another namespace"
	NamespacedOwner Validity = "points from a cluster-scoped object to a namespaced one"
	UnknownKind     Validity = "names a kind or version that is not served"
)

// Judge gives the verdict on one of dependent's references. With a nil mapper
// every kind counts as served, and scopes are known only from the graph.
func (g *Graph) Judge(dependent metav1.Object, ref metav1.OwnerReference, mapper meta.RESTMapper) Validity {
	owner, exists := g.Get(ref.UID)
	if exists && identifies(ref, dependent, owner) {
		return Valid
	}
	kind := schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind)
	namespaced := exists && owner.GetNamespace() != ""
	if mapper != nil {
		mapping, err := mapper.RESTMapping(kind.GroupKind(), kind.Version)
		if err != nil {
			return UnknownKind
		}
		namespaced = mapping.Scope.Name() == meta.RESTScopeNameNamespace
	}
	switch {
	case namespaced && dependent.GetNamespace() == "":
		return NamespacedOwner
	case !exists:
		return Dangling
	case owner.Kind.GroupKind() != kind.GroupKind() || owner.GetName() != ref.Name:
		return Misnamed
	}
	return Scope(dependent.GetNamespace(), owner.GetNamespace())
}

// Scope gives the verdict on a reference by the namespaces of its two ends alone. That of a cluster-scoped object is "".
func Scope(dependent, owner string) Validity {
	switch {
	case owner == "" || owner == dependent:
		return Valid
	case dependent == "":
		return NamespacedOwner
	}
	return CrossNamespace
}

// Doubtful returns the references of dependent that do not exactly identify an
// object of the graph.
func (g *Graph) Doubtful(dependent metav1.Object) []metav1.OwnerReference {
	var doubtful []metav1.OwnerReference
	for _, ref := range dependent.GetOwnerReferences() {
		if owner, ok := g.Get(ref.UID); !ok || !identifies(ref, dependent, owner) {
			doubtful = append(doubtful, ref)
		}
	}
	return doubtful
}

// SawRemoval reports whether the graph held the owner that ref identifies, and
// saw it go. The answer stands even if the owner's kind is no longer served.
func (g *Graph) SawRemoval(dependent metav1.Object, ref metav1.OwnerReference) bool {
	n := g.nodes[ref.UID]
	return n != nil && !n.present && n.object.Object != nil && identifies(ref, dependent, n.object)
}

func identifies(ref metav1.OwnerReference, dependent metav1.Object, owner Object) bool {
	return ref.Name == owner.GetName() &&
		schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind) == owner.Kind &&
		Scope(dependent.GetNamespace(), owner.GetNamespace()) == Valid
}
