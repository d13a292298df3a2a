package scenariofile

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/internal/cluster/memory"
	"github.com/seatrial-dev/seatrial/internal/inject"
	"github.com/seatrial-dev/seatrial/internal/kube/manifest"
)

// A Cluster knows the kinds that files may name, so that a mistake in one is
// found before the operator is started.
type Cluster struct {
	server *memory.Cluster
	// namespace is for objects that name none. It may be empty.
	namespace string
	// files is nil for the operating system's.
	files fs.FS
}

// NewCluster knows the built-in kinds, and those of the CRDs in the given files and folders.
func NewCluster(crds []string, namespace string) (*Cluster, error) {
	server, err := memory.New(memory.Options{CRDs: crds, Bare: true})
	return &Cluster{server: server, namespace: namespace}, err
}

// Objects reads manifests, puts them in the namespace, and checks their kinds and fields.
func (c *Cluster) Objects(paths ...string) (all []*unstructured.Unstructured, err error) {
	for _, path := range paths {
		objects, err := manifest.Read(c.files, path)
		if err != nil {
			return nil, err
		}
		if err := c.admit(objects); err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		all = append(all, objects...)
	}
	return all, nil
}

func (c *Cluster) admit(objects []*unstructured.Unstructured) error {
	for _, obj := range objects {
		scrub(obj)
		err := c.place(obj)
		if err == nil {
			err = c.checkFields(obj)
		}
		if err == nil && obj.GetKind() == "CustomResourceDefinition" {
			err = client.IgnoreAlreadyExists(c.server.Client().Create(context.Background(), obj.DeepCopy()))
		}
		if err != nil {
			return fmt.Errorf("%s %q: %w", obj.GetKind(), obj.GetName(), err)
		}
	}
	return nil
}

// scrub drops what kubectl get adds, so that an exported object can be created again.
func scrub(obj *unstructured.Unstructured) {
	for _, field := range []string{
		"uid", "resourceVersion", "generation", "creationTimestamp", "managedFields", "selfLink",
	} {
		unstructured.RemoveNestedField(obj.Object, "metadata", field)
	}
}

func (c *Cluster) place(obj *unstructured.Unstructured) error {
	switch namespaced, err := c.server.Client().IsObjectNamespaced(obj); {
	case err != nil:
		return fmt.Errorf("%s %s is not served; is its CRD among those given?", obj.GetAPIVersion(), obj.GetKind())
	case namespaced:
		obj.SetNamespace(cmp.Or(obj.GetNamespace(), c.namespace))
	default:
		obj.SetNamespace("")
	}
	return nil
}

// checkFields refuses a field that the server would drop. Validation is left to
// the run, where the operator's webhooks may first fill something in.
func (c *Cluster) checkFields(obj *unstructured.Unstructured) error {
	obj = obj.DeepCopy()
	if obj.GetNamespace() == "" {
		obj.SetNamespace(metav1.NamespaceDefault)
	}
	err := c.server.Client().Create(context.Background(), obj,
		client.DryRunAll, client.FieldValidation(metav1.FieldValidationStrict))
	if apierrors.IsBadRequest(err) {
		return err
	}
	return nil
}

// kind finds a kind that is given as to kubectl: Deployment, deployments or Deployment.apps.
func (c *Cluster) kind(name, apiVersion string) (schema.GroupVersionKind, error) {
	if apiVersion != "" {
		return schema.FromAPIVersionAndKind(apiVersion, name), nil
	}
	resource, group, _ := strings.Cut(strings.ToLower(name), ".")
	kinds, err := c.server.RESTMapper().KindsFor(schema.GroupVersionResource{Group: group, Resource: resource})
	if err != nil || len(kinds) == 0 {
		return schema.GroupVersionKind{}, fmt.Errorf("the kind %q is not served; is its CRD among those given?", name)
	}
	for _, other := range kinds {
		if other.Group != kinds[0].Group && other.Group != "events.k8s.io" {
			return other, fmt.Errorf("the kind %q is in both %q and %q: give its apiVersion",
				name, kinds[0].GroupVersion(), other.GroupVersion())
		}
	}
	return kinds[0], nil
}

// Custom reports whether a CRD defines the object's kind.
func (c *Cluster) Custom(obj *unstructured.Unstructured) bool {
	group := obj.GroupVersionKind().Group
	return !inject.IsBuiltinGroup(group) && group != "apiextensions.k8s.io"
}
