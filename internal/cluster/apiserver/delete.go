package apiserver

import (
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/registry/rest"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/internal/cluster/apiserver/catalog"
	"github.com/seatrial-dev/seatrial/internal/cluster/apiserver/store"
)

// delete serves a DELETE. It returns the object's last state, and whether it is gone.
func (s *Server) delete(r *request, options *metav1.DeleteOptions) (record *store.Record, gone bool, err error) {
	if err := r.setOptions(options, "DeleteOptions",
		metavalidation.ValidateDeleteOptions(options), options.DryRun); err != nil {
		return nil, false, err
	}
	if r.resource.Storage == namespaces &&
		slices.Contains([]string{metav1.NamespaceDefault, metav1.NamespaceSystem, metav1.NamespacePublic}, r.name) {
		return nil, false, apierrors.NewForbidden(namespaces, r.name, errors.New("this namespace may not be deleted"))
	}
	record, err = retrying(r.ctx, func() (*store.Record, error) {
		old := s.store.Get(r.resource.Storage, r.key())
		if old == nil {
			return nil, r.notFound()
		}
		obj, options, finalizers := old.Object, new(*options), old.Object.GetFinalizers()
		if r.resource.Storage != events {
			finalizers = collectorFinalizers(finalizers, options, r.resource.Rules.OrphanByDefault)
		}
		mayLinger := len(finalizers) > 0 || r.resource.Rules.GracePeriod != nil ||
			r.resource.Storage == namespaces || r.resource.Storage == definitions
		if mayLinger {
			obj, options = catalog.ShallowCopy(obj), options.DeepCopy()
		}
		graceful, waiting, err := rest.BeforeDelete(deleteStrategy(old.Resource), r.ctx, obj, options)
		if err != nil || waiting {
			return old, err
		}
		if err := s.admitDelete(r, old); err != nil {
			return nil, err
		}
		if r.resource.Kind.Kind == "Job" && r.resource.Rules.OrphanByDefault && options.PropagationPolicy == nil && options.OrphanDependents == nil { //nolint:staticcheck // old clients still send it
			r.warn("child pods are preserved by default when jobs are deleted; " +
				"set propagationPolicy=Background to remove them or set propagationPolicy=Orphan to " +
				"suppress this warning")
		}
		if mayLinger {
			obj.SetFinalizers(finalizers)
			if held := terminate(obj, graceful); held || graceful {
				if old, err = s.storeDerived(r, old, obj); err != nil || held || *options.GracePeriodSeconds > 0 {
					return old, err
				}
			}
		}
		old, err = s.remove(r, old)
		gone = err == nil
		return old, err
	})
	return record, gone, err
}

func (s *Server) admitDelete(r *request, record *store.Record) error {
	if !s.admission.Active() {
		return nil
	}
	old, err := s.present(r, record)
	if err != nil {
		return err
	}
	if _, err := s.mutate(r, nil, old); err != nil {
		return err
	}
	return s.review(r, nil, old)
}

// terminate marks obj as being deleted if something holds it back, and reports whether something does.
func terminate(obj client.Object, graceful bool) (held bool) {
	started := now()
	switch obj := obj.(type) {
	case *corev1.Namespace:
		if obj.DeletionTimestamp == nil {
			obj.DeletionTimestamp, obj.Status.Phase = &started, corev1.NamespaceTerminating
			return true
		}
		if len(obj.Spec.Finalizers) > 0 {
			return true
		}
	case *apiextensionsv1.CustomResourceDefinition:
		if obj.DeletionTimestamp == nil {
			obj.DeletionTimestamp, obj.Status = &started, *obj.Status.DeepCopy()
			obj.Finalizers = append(without(obj.Finalizers, apiextensionsv1.CustomResourceCleanupFinalizer),
				apiextensionsv1.CustomResourceCleanupFinalizer)
			setCondition(obj, apiextensionsv1.Terminating, apiextensionsv1.ConditionTrue, "InstanceDeletionPending",
				"CustomResourceDefinition marked for deletion; CustomResource deletion will begin soon")
			return true
		}
	}
	held = len(obj.GetFinalizers()) > 0
	if held && !graceful {
		deleted := obj.GetDeletionTimestamp()
		if deleted == nil && obj.GetGeneration() > 0 {
			obj.SetGeneration(obj.GetGeneration() + 1)
		}
		if deleted == nil || deleted.After(started.Time) {
			obj.SetDeletionTimestamp(&started)
		}
		obj.SetDeletionGracePeriodSeconds(ptr.To[int64](0))
	}
	return held
}

var policyFinalizers = map[metav1.DeletionPropagation]string{
	metav1.DeletePropagationOrphan:     metav1.FinalizerOrphanDependents,
	metav1.DeletePropagationForeground: metav1.FinalizerDeleteDependents,
}

// collectorFinalizers returns finalizers with the one, if any, that tells the garbage collector the deletion's policy.
func collectorFinalizers(finalizers []string, options *metav1.DeleteOptions, orphanByDefault bool) []string {
	const orphan, foreground = metav1.FinalizerOrphanDependents, metav1.FinalizerDeleteDependents
	want := ""
	switch legacy := options.OrphanDependents; { //nolint:staticcheck // old clients still send it
	case legacy != nil:
		if *legacy {
			want = orphan
		}
	case options.PropagationPolicy != nil:
		want = policyFinalizers[*options.PropagationPolicy]
	case slices.Contains(finalizers, orphan) || slices.Contains(finalizers, foreground):
		return finalizers
	case orphanByDefault:
		want = orphan
	}
	if slices.Contains(finalizers, want) {
		return finalizers
	}
	if finalizers = without(finalizers, orphan, foreground); want != "" {
		finalizers = append(finalizers, want)
	}
	return finalizers
}

// deleteStrategy adapts a resource to rest.BeforeDelete, which checks preconditions and grace periods.
func deleteStrategy(resource *catalog.Resource) rest.RESTDeleteStrategy {
	if resource.Rules.GracePeriod != nil {
		return gracefulStrategy{plainStrategy{resource}}
	}
	return plainStrategy{resource}
}

type plainStrategy struct{ resource *catalog.Resource }

func (p plainStrategy) ObjectKinds(runtime.Object) ([]schema.GroupVersionKind, bool, error) {
	return []schema.GroupVersionKind{p.resource.Kind}, false, nil
}

func (p plainStrategy) Recognizes(kind schema.GroupVersionKind) bool { return kind == p.resource.Kind }

type gracefulStrategy struct{ plainStrategy }

func (g gracefulStrategy) CheckGracefulDelete(_ context.Context, obj runtime.Object, options *metav1.DeleteOptions) bool {
	return g.resource.Rules.GracePeriod(obj, options)
}

// deleteCollection deletes what a list would return, and returns that list.
func (s *Server) deleteCollection(
	r *request, selection *metav1.ListOptions, options *metav1.DeleteOptions,
) (*page, error) {
	if err := r.setOptions(options, "DeleteOptions",
		metavalidation.ValidateDeleteOptions(options), options.DryRun); err != nil {
		return nil, err
	}
	listed, err := s.list(r, selection)
	if err != nil {
		return nil, err
	}
	for _, record := range listed.records {
		one := *r
		one.namespace, one.name = record.Key.Namespace, record.Key.Name
		if _, _, err := s.delete(&one, options); client.IgnoreNotFound(err) != nil {
			return nil, err
		}
		r.warnings = one.warnings
	}
	return listed, nil
}
