package remote

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/internal/backend/controlplane"
	"github.com/seatrial-dev/seatrial/internal/cluster/memory"
)

type definition = apiextensionsv1.CustomResourceDefinition

// definitions returns the CRDs of the options as an in-memory cluster has them:
// checked, defaulted, and converting through the scheme where they can.
func definitions(o memory.Options) ([]*definition, error) {
	model, err := memory.New(memory.Options{
		Scheme: o.Scheme, CRDs: o.CRDs, Route: o.Route, Bare: true,
		Objects: slices.DeleteFunc(slices.Clone(o.Objects), func(obj client.Object) bool {
			return !memory.IsDefinition(obj)
		}),
	})
	if err != nil {
		return nil, err
	}
	defer model.Close()
	var crds []*definition
	for _, obj := range model.Objects() {
		if crd, ok := obj.(*definition); ok {
			crd = crd.DeepCopy()
			crds = append(crds, &definition{
				ObjectMeta: metav1.ObjectMeta{Name: crd.Name, Labels: crd.Labels, Annotations: crd.Annotations},
				Spec:       crd.Spec,
			})
		}
	}
	slices.SortFunc(crds, func(a, b *definition) int { return strings.Compare(a.Name, b.Name) })
	return crds, nil
}

// install makes the CRDs of the options ready for use and for collection.
func (v *visit) install(ctx context.Context, o memory.Options, namespace string) error {
	h := v.host
	crds, err := definitions(o)
	if err != nil {
		return err
	}
	var newKinds []schema.GroupVersionKind
	for _, crd := range crds {
		v.custom[schema.GroupResource{Group: crd.Spec.Group, Resource: crd.Spec.Names.Plural}] = true
		if h.Tenure == Local && converts(crd) {
			h.relay(o).redirectConversion(crd)
		}
		isNew, err := v.ensure(ctx, crd)
		if err == nil && isNew {
			newKinds = append(newKinds, servedKind(crd))
			err = h.awaitServed(ctx, crd)
		}
		if err != nil {
			return fmt.Errorf("installing CustomResourceDefinition %s: %w", crd.Name, err)
		}
	}
	if h.Prepare != nil {
		return h.Prepare(ctx, newKinds)
	}
	for _, kind := range newKinds {
		if err := controlplane.AwaitCollector(ctx, h.Config, namespace, kind); err != nil {
			return err
		}
	}
	return nil
}

func converts(crd *definition) bool {
	return crd.Spec.Conversion != nil && crd.Spec.Conversion.Strategy == apiextensionsv1.WebhookConverter
}

func servedKind(crd *definition) schema.GroupVersionKind {
	served := max(0, slices.IndexFunc(crd.Spec.Versions, func(v apiextensionsv1.CustomResourceDefinitionVersion) bool {
		return v.Served
	}))
	return schema.GroupVersionKind{
		Group: crd.Spec.Group, Version: crd.Spec.Versions[served].Name, Kind: crd.Spec.Names.Kind,
	}
}

// ensure creates a CRD, unless the cluster has one that is the same or is not
// ours to replace. It reports whether the kind may be new to the cluster.
func (v *visit) ensure(ctx context.Context, crd *definition) (isNew bool, err error) {
	h, present := v.host, &definition{}
	switch err := h.admin.Get(ctx, client.ObjectKeyFromObject(crd), present); {
	case apierrors.IsNotFound(err):
	case err != nil:
		return false, err
	case h.Tenure < Shared, equality.Semantic.DeepEqual(&present.Spec, &crd.Spec):
		return h.Tenure == Shared, nil // Another process may have installed it a moment ago.
	case h.visits.Load() > 1, h.Tenure == Shared:
		return false, fmt.Errorf("another running test has a different definition of %s", crd.Spec.Names.Kind)
	default:
		if err := h.removeDefinition(ctx, present); err != nil {
			return false, err
		}
	}
	if h.Tenure != Local && converts(crd) {
		return false, fmt.Errorf("this backend's API server cannot call a conversion webhook in the test's process: "+
			"deploy %s and its webhook first", crd.Name)
	}
	if err := h.admin.Create(ctx, crd); apierrors.IsAlreadyExists(err) {
		return true, nil // Another process was quicker.
	} else if err != nil {
		return false, err
	}
	if h.Tenure < Shared {
		v.definitions = append(v.definitions, crd)
	}
	return true, nil
}

const pollInterval = 20 * time.Millisecond

func poll(ctx context.Context, done wait.ConditionWithContextFunc) error {
	return wait.PollUntilContextTimeout(ctx, pollInterval, 2*time.Minute, true, done)
}

func (h *Host) awaitServed(ctx context.Context, crd *definition) error {
	kind := servedKind(crd)
	return poll(ctx, func(ctx context.Context) (bool, error) {
		if err := h.admin.Get(ctx, client.ObjectKeyFromObject(crd), crd); err != nil {
			return false, err
		}
		if c := apihelpers.FindCRDCondition(crd, apiextensionsv1.NamesAccepted); c != nil &&
			c.Status == apiextensionsv1.ConditionFalse {
			return false, fmt.Errorf("its names are refused: %s", c.Message)
		}
		if !apihelpers.IsCRDConditionTrue(crd, apiextensionsv1.Established) {
			return false, nil
		}
		if err := h.rediscover(); err != nil {
			return false, err
		}
		_, err := h.mapper.RESTMapping(kind.GroupKind(), kind.Version)
		if meta.IsNoMatchError(err) {
			return false, nil
		}
		return true, err
	})
}

func (h *Host) removeDefinition(ctx context.Context, crd *definition) error {
	if err := h.admin.Delete(ctx, crd, client.Preconditions{UID: &crd.UID}); err != nil {
		return client.IgnoreNotFound(err)
	}
	return poll(ctx, func(ctx context.Context) (bool, error) {
		err := h.admin.Get(ctx, client.ObjectKeyFromObject(crd), &definition{})
		return err != nil, client.IgnoreNotFound(err)
	})
}
