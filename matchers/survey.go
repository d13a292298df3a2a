package matchers

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/internal/inject"
	"github.com/seatrial-dev/seatrial/internal/ownership"
)

var crdKind = schema.GroupVersionKind{Group: "apiextensions.k8s.io", Version: "v1", Kind: "CustomResourceDefinition"}

// survey is the objects that one match has read from a cluster.
type survey struct {
	*reader
	// mapper is nil for a client that does not know what is served, such as the fake.
	mapper  meta.RESTMapper
	objects map[types.UID]*unstructured.Unstructured
	// followed holds the objects whose owners have been read.
	followed map[types.UID]bool
}

func (r *reader) survey() *survey {
	s := &survey{reader: r, objects: map[types.UID]*unstructured.Unstructured{}, followed: map[types.UID]bool{}}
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

// add takes over u, and returns its UID.
func (s *survey) add(u *unstructured.Unstructured) types.UID {
	if u.GetUID() == "" {
		u.SetUID(standInUID(u.GroupVersionKind().GroupKind(), u.GetNamespace(), u.GetName()))
	}
	if s.objects[u.GetUID()] == nil {
		s.objects[u.GetUID()] = u
	}
	return u.GetUID()
}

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
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// owner returns what has the name that ref gives, or nil.
func (s *survey) owner(dependent metav1.Object, ref metav1.OwnerReference) (*unstructured.Unstructured, error) {
	if known := s.objects[ref.UID]; known != nil || ref.Name == "" {
		return known, nil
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

// unowned are the kinds that take no part in ownership, and are many or slow to list.
var unowned = []schema.GroupKind{{Kind: "Event"}, {Group: "events.k8s.io", Kind: "Event"}, {Kind: "ComponentStatus"}}

// kinds stands in for discovery, which a client does not offer: it gives the
// kinds in the client's scheme, and those of the cluster's CRDs.
func (s *survey) kinds() ([]schema.GroupVersionKind, error) {
	found := map[schema.GroupVersionKind]bool{}
	known := s.client.Scheme().AllKnownTypes()
	for kind, goType := range known {
		_, listable := known[kind.GroupVersion().WithKind(kind.Kind+"List")]
		isObject := reflect.PointerTo(goType).Implements(reflect.TypeFor[client.Object]())
		// The fake client registers an unstructured kind when it first stores one, and its list only on use.
		listable = listable || goType == reflect.TypeFor[unstructured.Unstructured]()
		if listable && isObject && kind.Group != metav1.GroupName && !slices.Contains(unowned, kind.GroupKind()) {
			found[kind] = true
		}
	}
	if s.mapper != nil {
		var err error
		if found, err = s.served(found); err != nil {
			return nil, err
		}
	}
	return slices.SortedFunc(maps.Keys(found), func(a, b schema.GroupVersionKind) int { return cmp.Compare(a.String(), b.String()) }), nil
}

// served gives one served version of each known, built-in or custom kind.
func (s *survey) served(known map[schema.GroupVersionKind]bool) (map[schema.GroupVersionKind]bool, error) {
	candidates := map[schema.GroupKind]bool{}
	for kind := range known {
		candidates[kind.GroupKind()] = true
	}
	for _, kind := range inject.BuiltinListKinds() {
		candidates[kind] = true
	}
	crds, err := s.list(crdKind)
	if err != nil && !unserved(err) {
		return nil, err
	}
	for _, crd := range crds {
		group, _, _ := unstructured.NestedString(crd.Object, "spec", "group")
		kind, _, _ := unstructured.NestedString(crd.Object, "spec", "names", "kind")
		candidates[schema.GroupKind{Group: group, Kind: kind}] = true
	}
	served := map[schema.GroupVersionKind]bool{}
	for kind := range candidates {
		if slices.Contains(unowned, kind) {
			continue
		}
		mapping, err := s.mapper.RESTMapping(kind)
		if err == nil {
			served[mapping.GroupVersionKind] = true
		} else if !unserved(err) {
			return nil, err
		}
	}
	return served, nil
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
		u := s.objects[uid]
		refs := u.GetOwnerReferences()
		for i, ref := range refs {
			if ref.UID == "" {
				if refs[i].UID = standInUID(refKind(ref).GroupKind(), "", ref.Name); s.objects[refs[i].UID] == nil {
					refs[i].UID = standInUID(refKind(ref).GroupKind(), u.GetNamespace(), ref.Name)
				}
			}
		}
		g.Put(ownership.Object{Kind: u.GroupVersionKind(), Object: &metav1.ObjectMeta{
			Namespace: u.GetNamespace(), Name: u.GetName(), UID: uid, OwnerReferences: refs, Finalizers: u.GetFinalizers(),
			CreationTimestamp: u.GetCreationTimestamp(), DeletionTimestamp: u.GetDeletionTimestamp(),
		}})
	}
	return g
}
