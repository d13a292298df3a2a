package matchers

import (
	"errors"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/internal/kube/ownership"
)

// BeOwnedBy matches an object with a reference that the garbage collector would
// follow to owner: the same UID, kind and name, and no other namespace. So a
// recreated namesake is not the owner. Where neither has a UID, as on the fake
// client, the rest must still agree.
func BeOwnedBy(owner client.Object) *ClusterMatcher {
	return referenceMatcher("BeOwnedBy", "be owned by", owner, func(metav1.OwnerReference) bool { return true })
}

// BeControlledBy is [BeOwnedBy] for a reference that is marked as the controller.
func BeControlledBy(owner client.Object) *ClusterMatcher {
	return referenceMatcher("BeControlledBy", "be controlled by", owner, isController)
}

// BlockOwnerDeletion is [BeOwnedBy] for a reference that holds up a foreground deletion of owner.
func BlockOwnerDeletion(owner client.Object) *ClusterMatcher {
	return referenceMatcher("BlockOwnerDeletion", "block the deletion of", owner, ownership.Blocks)
}

// BeOrphaned matches an object with no owner references.
func BeOrphaned() *ClusterMatcher {
	return newObjectMatcher("BeOrphaned", "have no owners", object.hasOwners, func(obj object) (bool, string, error) {
		return len(obj.GetOwnerReferences()) == 0, references(obj, nil), nil
	})
}

func isController(ref metav1.OwnerReference) bool { return ptr.Deref(ref.Controller, false) }

func referenceMatcher(name, phrase string, owner client.Object, has func(metav1.OwnerReference) bool) *ClusterMatcher {
	m := new(ClusterMatcher)
	m.self = m
	m.init(name, naming(phrase, owner), withOwner(owner, func(obj, owner object) (bool, string, error) {
		obj, err := m.reader.present(obj, object.hasOwners)
		if err == nil && m.reader.client != nil && owner.neverRead() {
			owner, err = m.reader.identify(owner)
		}
		if err != nil {
			return false, "", err
		}
		if err := checkIdentifiable(obj, owner); err != nil {
			return false, "", err
		}
		ok := slices.ContainsFunc(obj.GetOwnerReferences(), func(ref metav1.OwnerReference) bool {
			return refersTo(obj, ref, owner) && has(ref)
		})
		return ok, references(obj, func(ref metav1.OwnerReference) string {
			switch {
			case !names(ref, owner) || refersTo(obj, ref, owner):
				return ""
			case ref.UID != owner.GetUID():
				return "a namesake with another UID"
			}
			return "a reference cannot reach that namespace"
		}), nil
	}))
	return m
}

// identify returns the stored namesake of an owner that was never read, if there is one.
func (r *reader) identify(owner object) (object, error) {
	u, err := r.live(owner)
	if u != nil {
		owner.Object = u
	}
	return owner, err
}

// checkIdentifiable refuses an owner that a negated match would pass by accident.
func checkIdentifiable(obj, owner object) error {
	hasUID := func(ref metav1.OwnerReference) bool { return ref.UID != "" && names(ref, owner) }
	switch {
	case owner.GetUID() != "":
		return nil
	case owner.kind == "" || owner.GetName() == "":
		return errors.New("the owner has no UID, and no kind and name either")
	case slices.ContainsFunc(obj.GetOwnerReferences(), hasUID):
		return errors.New("the owner has no UID: read it from the cluster first")
	}
	return nil
}

func refKind(ref metav1.OwnerReference) schema.GroupVersionKind {
	return schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind)
}

func names(ref metav1.OwnerReference, owner object) bool {
	return ref.Name == owner.GetName() && owner.is(refKind(ref).GroupKind())
}

func refersTo(obj metav1.Object, ref metav1.OwnerReference, owner object) bool {
	return ref.UID == owner.GetUID() && names(ref, owner) &&
		(owner.GetNamespace() == "" || owner.GetNamespace() == obj.GetNamespace())
}

// references lists an object's owner references, each with a remark if there is one.
func references(obj metav1.Object, remark func(metav1.OwnerReference) string) string {
	var lines []string
	for _, ref := range obj.GetOwnerReferences() {
		line := ref.Kind + " " + ref.Name + uidNote(shownUID(ref.UID))
		if isController(ref) {
			line += ", controller"
		}
		if ownership.Blocks(ref) {
			line += ", blocks deletion"
		}
		if remark != nil && remark(ref) != "" {
			line += ": " + remark(ref)
		}
		lines = append(lines, line)
	}
	return listing("its owner references are", lines, "it has no owner references")
}
