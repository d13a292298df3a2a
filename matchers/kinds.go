package matchers

import (
	"cmp"
	"maps"
	"reflect"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/internal/inject"
)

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
	return slices.SortedFunc(maps.Keys(found), func(a, b schema.GroupVersionKind) int {
		return cmp.Compare(a.String(), b.String())
	}), nil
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
