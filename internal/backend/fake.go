package backend

import (
	"context"
	"errors"
	"reflect"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/uuid"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/seatrial-dev/seatrial/internal/cluster/memory"
	"github.com/seatrial-dev/seatrial/internal/inject"
)

func init() { Register(Fake, openFake) }

// openFake sets up controller-runtime's fake client with what it is usually
// missing: scopes, status subresources and UIDs.
func openFake(ctx context.Context, o memory.Options) (*Cluster, error) {
	if o.Workloads || len(o.RBAC) > 0 || len(o.Webhooks) > 0 {
		return nil, errors.New("the fake client has no workloads, RBAC or webhooks")
	}
	// An in-memory server reads the CRDs, and knows every kind's scope.
	definitions := slices.DeleteFunc(slices.Clone(o.Objects), func(obj client.Object) bool {
		return !memory.IsDefinition(obj)
	})
	server, err := memory.New(memory.Options{CRDs: o.CRDs, Objects: definitions, Bare: true})
	if err != nil {
		return nil, err
	}
	defer server.Close()

	// The fake adds to its scheme as it goes, so it must not have one that tests share.
	scheme := runtime.NewScheme()
	undefined := meta.NewDefaultRESTMapper(o.Scheme.PrioritizedVersionsAllGroups())
	builder := fake.NewClientBuilder().WithScheme(scheme)
	for kind, goType := range o.Scheme.AllKnownTypes() {
		obj := reflect.New(goType).Interface().(runtime.Object)
		scheme.AddKnownTypeWithName(kind, obj)
		if _, isObject := obj.(client.Object); !isObject || inject.IsBuiltinGroup(kind.Group) {
			continue
		}
		if _, err := server.RESTMapper().RESTMapping(kind.GroupKind(), kind.Version); err != nil {
			undefined.Add(kind, meta.RESTScopeNamespace)
			if _, hasStatus := goType.FieldByName("Status"); hasStatus {
				builder.WithStatusSubresource(blank(kind))
			}
		}
	}
	for _, obj := range server.Objects() {
		if crd, ok := obj.(*apiextensionsv1.CustomResourceDefinition); ok {
			builder.WithStatusSubresource(withStatus(crd)...)
		}
	}
	c := builder.
		WithRESTMapper(meta.FirstHitRESTMapper{MultiRESTMapper: meta.MultiRESTMapper{server.RESTMapper(), undefined}}).
		WithInterceptorFuncs(interceptor.Funcs{Create: createWithUID}).
		Build()
	if err := memory.Load(ctx, c, slices.DeleteFunc(slices.Clone(o.Objects), memory.IsDefinition)); err != nil {
		return nil, err
	}
	return &Cluster{Client: c, Close: func(bool) error { return nil }}, nil
}

func blank(kind schema.GroupVersionKind) client.Object {
	obj := new(unstructured.Unstructured)
	obj.SetGroupVersionKind(kind)
	return obj
}

func withStatus(crd *apiextensionsv1.CustomResourceDefinition) (objects []client.Object) {
	for _, v := range crd.Spec.Versions {
		if v.Subresources != nil && v.Subresources.Status != nil {
			objects = append(objects,
				blank(schema.GroupVersionKind{Group: crd.Spec.Group, Version: v.Name, Kind: crd.Spec.Names.Kind}))
		}
	}
	return objects
}

func createWithUID(ctx context.Context, c client.WithWatch, obj client.Object, opts ...client.CreateOption) error {
	given := obj.GetUID()
	obj.SetUID(uuid.NewUUID())
	err := c.Create(ctx, obj, opts...)
	if err != nil {
		obj.SetUID(given)
	}
	return err
}
