package matchers

import (
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/internal/kube/marks"
	"github.com/seatrial-dev/seatrial/internal/kube/ownership"
	"github.com/seatrial-dev/seatrial/internal/kube/redact"
)

// CascadeMatcher predicts what deleting an owner would do to an object. It
// deletes nothing and needs no garbage collector, so it works on envtest and the
// fake client. It takes it that every finalizer is removed in the end, and
// that a keeper deletes what bears its marks.
//
// Without In it can judge only an object that has no owner but this one.
type CascadeMatcher struct {
	located[*CascadeMatcher]
	policy metav1.DeletionPropagation
}

// BeCollectedWith matches an object that would go if owner were deleted.
func BeCollectedWith(owner client.Object) *CascadeMatcher {
	return newCascadeMatcher("BeCollectedWith", "be collected with", owner, true)
}

// SurviveDeletionOf matches an object that would stay if owner were deleted.
func SurviveDeletionOf(owner client.Object) *CascadeMatcher {
	return newCascadeMatcher("SurviveDeletionOf", "survive the deletion of", owner, false)
}

// Under sets the propagation policy. The default is that of a delete that names
// none: background, but orphan for a Job or a ReplicationController.
func (m *CascadeMatcher) Under(policy metav1.DeletionPropagation) *CascadeMatcher {
	m.policy = policy
	return m
}

func newCascadeMatcher(name, phrase string, owner client.Object, goes bool) *CascadeMatcher {
	m := new(CascadeMatcher)
	m.self = m
	want := func() string {
		if m.policy == "" {
			return naming(phrase, owner)()
		}
		return fmt.Sprintf("%s under %s propagation", naming(phrase, owner)(), m.policy)
	}
	m.init(name, want, withOwner(owner, func(obj, owner object) (bool, string, error) {
		collected, seen, err := m.predict(obj, owner)
		return collected == goes, seen, err
	}))
	return m
}

var (
	policies = []metav1.DeletionPropagation{
		"", metav1.DeletePropagationBackground, metav1.DeletePropagationForeground, metav1.DeletePropagationOrphan,
	}
	// orphanByDefault are the kinds whose API predates garbage collection.
	orphanByDefault = []schema.GroupKind{{Group: "batch", Kind: "Job"}, {Kind: "ReplicationController"}}
)

func (m *CascadeMatcher) predict(obj, owner object) (collected bool, seen string, err error) {
	if !slices.Contains(policies, m.policy) {
		return false, "", fmt.Errorf("unknown propagation policy %q", m.policy)
	}
	if owner.group != nil && owner.groupKind() == (schema.GroupKind{Kind: "Namespace"}) &&
		owner.GetName() == obj.GetNamespace() {
		return true, "it would go, as everything in a namespace does", nil
	}
	s := m.reader.survey()
	read := s.readFamily
	if s.client == nil {
		read = s.takePair
	}
	objUID, ownerUID, err := read(obj, owner)
	if err != nil {
		return false, "", err
	}
	if s.objects[objUID].GetDeletionTimestamp() != nil {
		return false, "", errors.New("it is terminating already")
	}
	for _, u := range s.objects {
		u.SetDeletionTimestamp(nil)
		u.SetFinalizers(slices.DeleteFunc(u.GetFinalizers(), func(f string) bool {
			return f != metav1.FinalizerOrphanDependents && f != metav1.FinalizerDeleteDependents
		}))
	}
	g := s.graph()
	root, _ := g.Get(ownerUID)
	policy := m.policy
	if policy == "" && len(root.GetFinalizers()) == 0 && slices.Contains(orphanByDefault, root.Kind.GroupKind()) {
		policy = metav1.DeletePropagationOrphan
	}
	outcome := g.Cascade(ownerUID, policy, s.mapper)
	fates := map[types.UID]string{}
	for fate, objects := range map[string][]ownership.Object{
		"goes": outcome.Removed, "stuck terminating": outcome.Held, "stays": outcome.Kept,
	} {
		for _, o := range objects {
			fates[o.GetUID()] = fate
		}
	}
	if policy != metav1.DeletePropagationOrphan && fates[objUID] != "goes" &&
		slices.ContainsFunc(s.takenByKeeper(g, outcome.Removed), func(o ownership.Object) bool {
			return o.GetUID() == objUID
		}) {
		return true, "it would go, since the keeper deletes what bears that owner's mark", nil
	}
	self, _ := g.Get(objUID)
	tree := indent(g.Tree(root, func(o ownership.Object) string { return fates[o.GetUID()] }))
	switch fates[objUID] {
	case "goes":
		return true, "it would go" + tree, nil
	case "stays":
		if policy == metav1.DeletePropagationOrphan {
			return false, "it would stay, since this delete orphans dependents" + tree, nil
		}
		return false, "it would stay" + tree + "\nand " + references(self, nil), nil
	case "":
		return false, "it is not in that owner's tree" + tree + "\nand " + references(self, nil), nil
	}
	return false, "", errors.New("it would neither go nor stay: the deletion never ends" + redact.Lines(tree))
}

// readFamily reads the owner's descendants, and every other owner that could keep one alive.
func (s *survey) readFamily(obj, owner object) (objUID, ownerUID types.UID, err error) {
	if objUID, err = s.addLive(obj); err != nil {
		return "", "", err
	}
	if ownerUID, err = s.addFamily(owner); err != nil {
		return "", "", err
	}
	for _, o := range s.graph().Descendants(ownerUID) {
		if err := s.addOwners(o.GetUID()); err != nil {
			return "", "", err
		}
	}
	return objUID, ownerUID, s.addOwners(objUID)
}

// takePair makes do with the two objects given, where they settle the matter.
func (s *survey) takePair(obj, owner object) (objUID, ownerUID types.UID, err error) {
	held := keeperMarks(obj)
	if obj.neverRead() && !obj.hasOwners() && len(held.Holders) == 0 {
		return "", "", errNeverRead
	}
	if err := checkIdentifiable(obj, owner); err != nil {
		return "", "", err
	}
	if slices.ContainsFunc(held.Holders, func(h marks.Holder) bool { return !isHolder(h, owner.kind, owner) }) {
		return "", "", errNoCluster
	}
	child, err := obj.content()
	if err != nil {
		return "", "", err
	}
	parent, err := owner.content()
	if err != nil {
		return "", "", err
	}
	for _, ref := range obj.GetOwnerReferences() {
		if !refersTo(obj, ref, owner) {
			return "", "", errNoCluster
		}
		parent.SetGroupVersionKind(refKind(ref))
	}
	return s.add(child), s.add(parent), nil
}
