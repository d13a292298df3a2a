package apiserver

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/internal/cluster/apiserver/catalog"
	"github.com/seatrial-dev/seatrial/internal/cluster/apiserver/store"
)

// observeDefinitions keeps the catalog in step with the stored definitions.
func (s *Server) observeDefinitions(_ context.Context, e store.Event) {
	if e.Latest().Resource.Storage != definitions {
		return
	}
	current := s.catalog.Load()
	crd := e.Latest().Object.(*apiextensionsv1.CustomResourceDefinition)
	known := current.Definition(crd.Name)
	served := slices.DeleteFunc(slices.Clone(current.Definitions()), func(d *catalog.Definition) bool {
		return d == known
	})
	if e.New != nil {
		if known != nil && known.Object.Generation == crd.Generation {
			return
		}
		if reason, _ := nameConflict(crd, served); reason != "" {
			return
		}
		served = append(served, catalog.Define(crd))
	}
	s.catalog.Store(current.With(served))
}

// settle does at once what a real server's own controllers do shortly after a
// write to a definition or to one of its objects.
func (s *Server) settle(ctx context.Context, written *store.Record) {
	switch d := written.Resource.Definition; {
	case d != nil:
		s.finalizeDefinition(ctx, d.Object.Name)
	case written.Resource.Storage == definitions:
		crd := written.Object.(*apiextensionsv1.CustomResourceDefinition)
		if d := s.catalog.Load().Definition(crd.Name); d != nil && crd.DeletionTimestamp != nil {
			r := s.internalRequest(ctx, d.Stored, "deletecollection")
			// What cannot be deleted now keeps the definition terminating, as on a real cluster.
			_, _ = s.deleteCollection(r, &metav1.ListOptions{}, &metav1.DeleteOptions{})
		}
		s.finalizeDefinition(ctx, crd.Name)
		// Any definition of the group may have been waiting for a name that is now free.
		all, _, _ := s.store.List(definitions, store.Query{})
		for _, other := range all {
			if other.Object.(*apiextensionsv1.CustomResourceDefinition).Spec.Group == crd.Spec.Group {
				s.establish(ctx, other.Key.Name)
			}
		}
		s.store.Wake(storageOf(crd))
	}
}

func (s *Server) establish(ctx context.Context, name string) {
	for {
		old := s.store.Get(definitions, client.ObjectKey{Name: name})
		if old == nil {
			return
		}
		crd := catalog.ShallowCopy(old.Object).(*apiextensionsv1.CustomResourceDefinition)
		status := statusOf(crd, s.catalog.Load().Definitions())
		if equality.Semantic.DeepEqual(status, crd.Status) {
			return
		}
		crd.Status = status
		if _, err := s.store.Commit(ctx, old, revise(old, crd)); !errors.Is(err, store.ErrRaced) {
			return
		}
	}
}

// finalizeDefinition lets a terminating definition go once its objects have gone.
func (s *Server) finalizeDefinition(ctx context.Context, name string) {
	for {
		old := s.store.Get(definitions, client.ObjectKey{Name: name})
		if old == nil || !slices.Contains(old.Object.GetFinalizers(), apiextensionsv1.CustomResourceCleanupFinalizer) {
			return
		}
		crd := catalog.ShallowCopy(old.Object).(*apiextensionsv1.CustomResourceDefinition)
		if crd.DeletionTimestamp == nil || s.store.Count(storageOf(crd)) > 0 {
			return
		}
		var next *store.Record
		if crd.Finalizers = without(crd.Finalizers,
			apiextensionsv1.CustomResourceCleanupFinalizer); len(crd.Finalizers) > 0 {
			next = revise(old, crd)
		}
		if _, err := s.store.Commit(ctx, old, next); !errors.Is(err, store.ErrRaced) {
			s.store.Wake(storageOf(crd))
			return
		}
	}
}

// statusOf returns the status that a definition deserves beside those already served.
func statusOf(
	crd *apiextensionsv1.CustomResourceDefinition, served []*catalog.Definition,
) apiextensionsv1.CustomResourceDefinitionStatus {
	next := apiextensionsv1.CustomResourceDefinition{Status: *crd.Status.DeepCopy()}
	if reason, message := nameConflict(crd, served); reason != "" {
		setCondition(&next, apiextensionsv1.NamesAccepted, apiextensionsv1.ConditionFalse, reason, message)
		if !apihelpers.IsCRDConditionTrue(crd, apiextensionsv1.Established) {
			setCondition(&next, apiextensionsv1.Established, apiextensionsv1.ConditionFalse,
				"NotAccepted", "not all names are accepted")
		}
		return next.Status
	}
	next.Status.AcceptedNames = crd.Spec.Names
	setCondition(&next, apiextensionsv1.NamesAccepted, apiextensionsv1.ConditionTrue, "NoConflicts", "no conflicts found")
	setCondition(&next, apiextensionsv1.Established, apiextensionsv1.ConditionTrue,
		"InitialNamesAccepted", "the initial names have been accepted")
	return next.Status
}

func setCondition(
	crd *apiextensionsv1.CustomResourceDefinition, kind apiextensionsv1.CustomResourceDefinitionConditionType,
	status apiextensionsv1.ConditionStatus, reason, message string,
) {
	changed := !apihelpers.IsCRDConditionPresentAndEqual(crd, kind, status)
	apihelpers.SetCRDCondition(crd,
		apiextensionsv1.CustomResourceDefinitionCondition{Type: kind, Status: status, Reason: reason, Message: message})
	if changed {
		apihelpers.FindCRDCondition(crd, kind).LastTransitionTime = now()
	}
}

// nameConflict says which name of a definition another one in its group already uses, if any.
func nameConflict(crd *apiextensionsv1.CustomResourceDefinition, served []*catalog.Definition) (reason, message string) {
	mine := crd.Spec.Names
	for _, d := range served {
		if d.Object.Name == crd.Name || d.Object.Spec.Group != crd.Spec.Group {
			continue
		}
		theirs := d.Object.Spec.Names
		resources, kinds := append([]string{theirs.Plural, theirs.Singular},
			theirs.ShortNames...), []string{theirs.Kind, theirs.ListKind}
		check := func(what string, used []string, names ...string) {
			for _, name := range names {
				if slices.Contains(used, name) {
					reason, message = what+"Conflict", fmt.Sprintf("%q is already in use", name)
				}
			}
		}
		check("Plural", resources, mine.Plural)
		check("Singular", resources, mine.Singular)
		check("ShortNames", resources, mine.ShortNames...)
		check("Kind", kinds, mine.Kind)
		check("ListKind", kinds, mine.ListKind)
	}
	return reason, message
}

func storageOf(crd *apiextensionsv1.CustomResourceDefinition) schema.GroupResource {
	return schema.GroupResource{Group: crd.Spec.Group, Resource: crd.Spec.Names.Plural}
}
