package matchers

import (
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/internal/kube/ownership"
)

// BeDescendantOf matches an object from which a chain of valid owner references
// leads to ancestor. It needs In.
func BeDescendantOf(ancestor client.Object) *ClusterMatcher {
	return newClusterMatcher("BeDescendantOf", naming("descend from", ancestor),
		func(r *reader) func(any) (verdict, error) {
			return withOwner(ancestor, func(obj, ancestor object) (bool, string, error) {
				s, g, self, err := r.ancestry(obj)
				if err != nil {
					return false, "", err
				}
				stored, err := r.live(ancestor)
				if err != nil {
					return false, "", err
				}
				found := false
				var lines []string
				met := map[ownership.Object]bool{}
				var climb func(o ownership.Object, indent string)
				climb = func(o ownership.Object, indent string) {
					for _, ref := range o.GetOwnerReferences() {
						owner, _ := g.Get(ref.UID)
						if validity := g.Judge(o, ref, s.mapper); validity != ownership.Valid {
							lines = append(lines, indent+ref.Kind+" "+ref.Name+": the reference "+string(validity))
						} else if lines = append(lines, indent+owner.String()); !met[owner] {
							met[owner] = true
							found = found || stored != nil && owner.GetUID() == s.add(stored)
							climb(owner, indent+"  ")
						}
					}
				}
				climb(self, "")
				return found, listing("its owners, and theirs, are", lines, "it has no owner references"), nil
			})
		})
}

// HaveValidOwners matches an object whose every owner reference leads to a
// living object that may own it, with at most one marked as the controller. An
// object with no owners matches. It needs In.
func HaveValidOwners() *ClusterMatcher {
	return newClusterMatcher("HaveValidOwners", fixed("have valid owners"), func(r *reader) func(any) (verdict, error) {
		return onObject(func(obj object) (bool, string, error) {
			s, g, self, err := r.ancestry(obj)
			if err != nil {
				return false, "", err
			}
			refs := self.GetOwnerReferences()
			first := slices.IndexFunc(refs, isController)
			flaw := func(ref metav1.OwnerReference) string {
				if validity := g.Judge(self, ref, s.mapper); validity != ownership.Valid {
					return string(validity)
				} else if isController(ref) && ref.UID != refs[first].UID {
					return "is a second controller"
				}
				return ""
			}
			return !slices.ContainsFunc(refs,
				func(ref metav1.OwnerReference) bool { return flaw(ref) != "" }), references(self, flaw), nil
		})
	})
}

// ancestry reads obj and its owners. One that was never read and has owner references
// need not be stored yet.
func (r *reader) ancestry(obj object) (s *survey, g *ownership.Graph, self ownership.Object, err error) {
	kind, err := r.kindOf(obj)
	if err != nil {
		return nil, nil, self, err
	}
	u, err := r.mustLive(obj)
	if apierrors.IsNotFound(err) && obj.neverRead() && obj.hasOwners() {
		u, err = obj.content()
	}
	if err != nil {
		return nil, nil, self, err
	}
	u.SetGroupVersionKind(kind)
	s = r.survey()
	uid := s.add(u)
	if err := s.addOwners(uid); err != nil {
		return nil, nil, self, err
	}
	g = s.graph()
	self, _ = g.Get(uid)
	return s, g, self, nil
}
