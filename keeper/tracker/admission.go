package tracker

import (
	"errors"
	"fmt"
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/kubernetes/scheme"
)

// Admission limits what may be dispatched, repaired and explicitly deleted. The
// zero value admits everything.
type Admission struct {
	// SameNamespace admits only objects in the owner's namespace, and so none that
	// is cluster-scoped.
	SameNamespace bool
	// Allow admits only the types listed, and Deny all but those. At most one may
	// be set. A type is "Secret" in the core group, "Deployment.apps" in another,
	// or "*.apps" for a whole group.
	Allow, Deny []string
}

var (
	kindPattern = regexp.MustCompile(`^([A-Z][A-Za-z0-9]*|\*)$`)
	// versionPattern catches "Deployment.v1.apps", which would never match.
	versionPattern = regexp.MustCompile(`^(v\d+((alpha|beta)\d+)?(\.|$)|core$)`)
)

func (a Admission) validate() error {
	if len(a.Allow) > 0 && len(a.Deny) > 0 {
		return errors.New("admission has both an allow list and a deny list")
	}
	for _, text := range slices.Concat(a.Allow, a.Deny) {
		kind := schema.ParseGroupKind(text)
		wellFormed := kindPattern.MatchString(kind.Kind) && !versionPattern.MatchString(kind.Group) &&
			len(validation.IsDNS1123Subdomain(kind.Group)) == 0
		if !wellFormed && !scheme.Scheme.Recognizes(corev1.SchemeGroupVersion.WithKind(text)) {
			return fmt.Errorf(
				`admission type %q is malformed: want a core kind such as "Secret", or "Deployment.apps", or "*.apps"`,
				text)
		}
	}
	return nil
}

func (a Admission) check(ref Ref, ownerNamespace string) error {
	in := func(types []string) bool {
		return slices.Contains(types, ref.groupKind().String()) || slices.Contains(types, "*."+ref.Group)
	}
	switch {
	case a.SameNamespace && ref.Namespace != ownerNamespace:
		return fmt.Errorf("%w: it is outside the owner's namespace", ErrDenied)
	case in(a.Deny), len(a.Allow) > 0 && !in(a.Allow):
		return fmt.Errorf("%w: its type is not allowed", ErrDenied)
	}
	return nil
}
