package apiserver

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/internal/cluster/apiserver/catalog"
	"github.com/seatrial-dev/seatrial/internal/cluster/apiserver/store"
	"github.com/seatrial-dev/seatrial/internal/cluster/values"
)

// The resources that the server itself reads or treats specially.
var (
	namespaces  = schema.GroupResource{Resource: "namespaces"}
	services    = schema.GroupResource{Resource: "services"}
	pods        = schema.GroupResource{Resource: "pods"}
	events      = schema.GroupResource{Resource: "events"}
	definitions = apiextensionsv1.Resource("customresourcedefinitions")
)

// builtin returns the first stable version of a built-in resource.
func builtin(resource schema.GroupResource) *catalog.Resource {
	return catalog.Builtin().ByPath(resource.WithVersion("v1"))
}

// bootstrap fills a new server from templates that the process prepares once.
func (s *Server) bootstrap() error {
	templates := slices.Clip(systemObjects())
	prepareTogether(s.options.CRDs)
	var defined []*catalog.Definition
	for _, crd := range s.options.CRDs {
		prepared, err := prepareDefinition(crd)
		if err != nil {
			return fmt.Errorf("installing CustomResourceDefinition %s: %w", crd.Name, err)
		}
		d := prepared.definition
		if i := slices.IndexFunc(defined,
			func(other *catalog.Definition) bool { return other.Object.Name == crd.Name }); i >= 0 {
			if !equality.Semantic.DeepEqual(defined[i].Object.Spec, d.Object.Spec) {
				return fmt.Errorf("CustomResourceDefinition %s is given twice, with different contents", crd.Name)
			}
			continue
		}
		if _, message := nameConflict(d.Object, defined); message != "" {
			return fmt.Errorf("installing CustomResourceDefinition %s: %s", crd.Name, message)
		}
		defined, templates = append(defined, d), append(templates, prepared.record)
	}
	s.catalog.Store(catalog.Builtin().With(defined))
	s.store.Observe(s.addresses.observe)
	created := now()
	for _, template := range templates {
		obj := catalog.ShallowCopy(template.Object)
		obj.SetUID(s.random.uid())
		obj.SetCreationTimestamp(created)
		if crd, ok := obj.(*apiextensionsv1.CustomResourceDefinition); ok {
			crd.Status = statusOf(crd, nil)
		}
		if _, err := s.store.Commit(context.Background(), nil, revise(template, obj)); err != nil {
			return err
		}
	}
	s.store.Observe(s.observeDefinitions)
	return nil
}

var systemObjects = sync.OnceValue(func() (records []*store.Record) {
	add := func(resource schema.GroupResource, obj client.Object) {
		record, err := template(builtin(resource), obj)
		if err != nil {
			panic(err)
		}
		records = append(records, record)
	}
	for _, name := range []string{
		metav1.NamespaceDefault, corev1.NamespaceNodeLease, metav1.NamespacePublic, metav1.NamespaceSystem,
	} {
		add(namespaces, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}})
	}
	add(services, &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: metav1.NamespaceDefault, Name: "kubernetes",
			Labels: map[string]string{"component": "apiserver", "provider": "kubernetes"},
		},
		Spec: corev1.ServiceSpec{
			ClusterIP: "10.0.0.1", ClusterIPs: []string{"10.0.0.1"},
			Ports: []corev1.ServicePort{{Name: "https", Port: 443, TargetPort: intstr.FromInt32(6443)}},
		},
	})
	return records
})

// template takes obj through the steps of a creation that do not depend on a cluster.
func template(resource *catalog.Resource, obj client.Object) (*store.Record, error) {
	r := &request{resource: resource, body: resource, name: obj.GetName(), namespace: obj.GetNamespace()}
	obj.GetObjectKind().SetGroupVersionKind(resource.Kind)
	obj.SetResourceVersion("")
	clearSystemFields(obj)
	resource.Default(obj)
	if prepare := resource.Rules.PrepareCreate; prepare != nil {
		prepare(obj)
	}
	if err := r.validateCreate(obj); err != nil {
		return nil, err
	}
	return newRecord(resource, obj, false), nil
}

type preparedDefinition struct {
	record     *store.Record
	definition *catalog.Definition
}

var preparedDefinitions sync.Map // *CustomResourceDefinition to func() (preparedDefinition, error)

func prepareDefinition(crd *apiextensionsv1.CustomResourceDefinition) (preparedDefinition, error) {
	prepare, ok := preparedDefinitions.Load(crd)
	if !ok {
		prepare, _ = preparedDefinitions.LoadOrStore(crd, sync.OnceValues(func() (preparedDefinition, error) {
			record, err := template(builtin(definitions), values.Stored(crd))
			if err != nil {
				return preparedDefinition{}, err
			}
			if record.Size > maxObjectSize {
				return preparedDefinition{}, errors.New(tooLargeToStore)
			}
			return preparedDefinition{
				record, catalog.Define(record.Object.(*apiextensionsv1.CustomResourceDefinition)),
			}, nil
		}))
	}
	return prepare.(func() (preparedDefinition, error))()
}

// prepareTogether spreads over the processors the definitions that are new to the process.
func prepareTogether(crds []*apiextensionsv1.CustomResourceDefinition) {
	var preparing sync.WaitGroup
	for _, crd := range crds {
		if _, known := preparedDefinitions.Load(crd); !known {
			preparing.Go(func() { _, _ = prepareDefinition(crd) }) // which remembers any error
		}
	}
	preparing.Wait()
}
