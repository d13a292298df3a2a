package matchers

import (
	"maps"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/internal/kube/marks"
	"github.com/seatrial-dev/seatrial/internal/kube/ownership"
)

var crdKind = schema.GroupVersionKind{Group: "apiextensions.k8s.io", Version: "v1", Kind: "CustomResourceDefinition"}

// survey is the objects that one match has read from a cluster.
type survey struct {
	*reader
	// mapper is nil for a client that does not know what is served, such as the fake.
	mapper  meta.RESTMapper
	objects map[types.UID]ownership.Object
	// marks are those of the objects that a keeper holds.
	marks map[types.UID]marks.Marks
	// followed holds the objects whose owners have been read.
	followed map[types.UID]bool
}

func (r *reader) survey() *survey {
	s := &survey{reader: r, objects: map[types.UID]ownership.Object{}, followed: map[types.UID]bool{}}
	s.marks = map[types.UID]marks.Marks{}
	if r.client != nil && r.client.RESTMapper() != nil {
		// Every server has this kind. If discovery is down, the reads will say so.
		if _, err := r.client.RESTMapper().RESTMapping(crdKind.GroupKind()); !meta.IsNoMatchError(err) {
			s.mapper = r.client.RESTMapper()
		}
	}
	return s
}

// standInPrefix starts the UID that an object without one has in a graph.
const standInPrefix = "stand-in:"

func standInUID(kind schema.GroupKind, namespace, name string) types.UID {
	return types.UID(standInPrefix + kind.String() + "/" + namespace + "/" + name)
}

func shownUID(uid types.UID) types.UID {
	if strings.HasPrefix(string(uid), standInPrefix) {
		return ""
	}
	return uid
}

// add keeps the metadata of u, and returns its UID.
func (s *survey) add(u *unstructured.Unstructured) types.UID {
	uid := u.GetUID()
	if uid == "" {
		uid = standInUID(u.GroupVersionKind().GroupKind(), u.GetNamespace(), u.GetName())
	}
	if !s.has(uid) {
		if held := keeperMarks(u); len(held.Holders) > 0 {
			s.marks[uid] = held
		}
		s.objects[uid] = ownership.Object{Kind: u.GroupVersionKind(), Object: &metav1.ObjectMeta{
			Namespace: u.GetNamespace(), Name: u.GetName(), UID: uid,
			OwnerReferences: u.GetOwnerReferences(), Finalizers: u.GetFinalizers(),
			CreationTimestamp: u.GetCreationTimestamp(), DeletionTimestamp: u.GetDeletionTimestamp(),
		}}
	}
	return uid
}

func (s *survey) has(uid types.UID) bool { return s.objects[uid].Object != nil }

func (s *survey) addLive(obj object) (types.UID, error) {
	u, err := s.mustLive(obj)
	if err != nil {
		return "", err
	}
	return s.add(u), nil
}

// addOwners reads the owners of an object, theirs, and so on.
func (s *survey) addOwners(uid types.UID) error {
	if s.followed[uid] {
		return nil
	}
	s.followed[uid] = true
	dependent := s.objects[uid]
	for _, ref := range dependent.GetOwnerReferences() {
		owner, err := s.owner(dependent, ref)
		if owner != nil {
			err = s.addOwners(s.add(owner))
		} else if s.has(ref.UID) {
			err = s.addOwners(ref.UID)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// owner returns what has the name that ref gives, or nil if that is missing or already read.
func (s *survey) owner(dependent metav1.Object, ref metav1.OwnerReference) (*unstructured.Unstructured, error) {
	if s.has(ref.UID) || ref.Name == "" {
		return nil, nil
	}
	kind, namespace := refKind(ref), dependent.GetNamespace()
	if s.mapper == nil {
		if !s.client.Scheme().Recognizes(kind) {
			return nil, nil
		}
		if u, err := s.get(kind, namespace, ref.Name); u != nil || err != nil {
			return u, err
		}
		return s.get(kind, "", ref.Name)
	}
	mapping, err := s.mapper.RESTMapping(kind.GroupKind(), kind.Version)
	switch {
	case meta.IsNoMatchError(err):
		return nil, nil
	case err != nil:
		return nil, err
	case mapping.Scope.Name() == meta.RESTScopeNameRoot:
		namespace = ""
	case namespace == "":
		return nil, nil
	}
	return s.get(kind, namespace, ref.Name)
}

// addAll reads every object of every kind that opts select.
func (s *survey) addAll(opts ...client.ListOption) error {
	kinds, err := s.kinds()
	if err != nil {
		return err
	}
	for _, kind := range kinds {
		items, err := s.list(kind, opts...)
		if err != nil && !unserved(err) {
			return err
		}
		for _, u := range items {
			s.add(u)
		}
	}
	return nil
}

func unserved(err error) bool {
	return meta.IsNoMatchError(err) || apierrors.IsNotFound(err) || apierrors.IsMethodNotSupported(err)
}

// addFamily reads what could hang from the owner, and returns the owner's UID.
func (s *survey) addFamily(owner object) (types.UID, error) {
	uid, err := s.addLive(owner)
	if err != nil {
		return "", err
	}
	return uid, s.addAll(client.InNamespace(owner.GetNamespace()))
}

// graph links what has been read. A reference without a UID gets the stand-in
// of the object that it names.
func (s *survey) graph() *ownership.Graph {
	g := ownership.New()
	for _, uid := range slices.Sorted(maps.Keys(s.objects)) {
		o := s.objects[uid]
		linked := *o.Object.(*metav1.ObjectMeta)
		refs := slices.Clone(linked.OwnerReferences)
		for i, ref := range refs {
			if ref.UID == "" {
				if refs[i].UID = standInUID(refKind(ref).GroupKind(), "", ref.Name); !s.has(refs[i].UID) {
					refs[i].UID = standInUID(refKind(ref).GroupKind(), o.GetNamespace(), ref.Name)
				}
			}
		}
		linked.OwnerReferences = refs
		g.Put(ownership.Object{Kind: o.Kind, Object: &linked})
	}
	return g
}
