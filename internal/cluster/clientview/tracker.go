package clientview

import (
	"context"
	"encoding/json"
	"reflect"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	clienttesting "k8s.io/client-go/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/internal/cluster/memory"
)

// optional gives the options of a tracker's method, which takes at most one.
func optional[Options any](given []Options) (options Options) {
	if len(given) > 0 {
		return given[0]
	}
	return options
}

// Add creates an object, or the items of a list, with its status and namespace.
func (v View) Add(obj runtime.Object) error {
	items := []runtime.Object{obj}
	if meta.IsListType(obj) {
		var err error
		if items, err = meta.ExtractList(obj); err != nil {
			return err
		}
	}
	objects := make([]client.Object, len(items))
	for i, item := range items {
		var err error
		if objects[i], err = sent(item, ""); err != nil {
			return err
		}
	}
	return memory.Load(context.Background(), v.client, objects)
}

// Get reads an object.
func (v View) Get(
	resource schema.GroupVersionResource, namespace, name string, opts ...metav1.GetOptions,
) (runtime.Object, error) {
	_, obj, err := v.React(clienttesting.NewGetActionWithOptions(resource, namespace, name, optional(opts)))
	return obj, err
}

// Create stores a new object. If its name is generated it gives that to obj,
// since client-go's reactor reads the object back by it.
func (v View) Create(
	resource schema.GroupVersionResource, obj runtime.Object, namespace string, opts ...metav1.CreateOptions,
) error {
	o := optional(opts)
	stored, err := v.create(clienttesting.NewCreateActionWithOptions(resource, namespace, obj, o))
	if err != nil || len(o.DryRun) > 0 {
		return err
	}
	obj.(client.Object).SetName(stored.GetName())
	return v.storeStatus(obj, stored)
}

// Update replaces an object and its status, if its resourceVersion is current.
func (v View) Update(
	resource schema.GroupVersionResource, obj runtime.Object, namespace string, opts ...metav1.UpdateOptions,
) error {
	o := optional(opts)
	stored, err := v.update(clienttesting.NewUpdateActionWithOptions(resource, namespace, obj, o))
	if err != nil || len(o.DryRun) > 0 {
		return err
	}
	return v.storeStatus(obj, stored)
}

// storeStatus writes the status of given, where the main write has not.
func (v View) storeStatus(given runtime.Object, stored client.Object) error {
	want, err := runtime.DefaultUnstructuredConverter.ToUnstructured(given)
	if err != nil {
		return err
	}
	have, err := runtime.DefaultUnstructuredConverter.ToUnstructured(stored)
	if err != nil || !hasStatus(given, want) || reflect.DeepEqual(want["status"], have["status"]) {
		return err
	}
	patch, err := json.Marshal([]map[string]any{{"op": "add", "path": "/status", "value": want["status"]}})
	if err != nil {
		return err
	}
	return client.IgnoreNotFound(v.client.Status().Patch(context.Background(),
		stored, client.RawPatch(types.JSONPatchType, patch)))
}

// hasStatus is false for a status that was never set, which must not wipe the server's.
func hasStatus(obj runtime.Object, content map[string]any) bool {
	field := reflect.ValueOf(obj).Elem().FieldByName("Status")
	return content["status"] != nil && (!field.IsValid() || !field.IsZero())
}

// Patch stores an object that the caller has read and patched.
func (v View) Patch(
	resource schema.GroupVersionResource, obj runtime.Object, namespace string, opts ...metav1.PatchOptions,
) error {
	o := optional(opts)
	return v.Update(resource, obj, namespace,
		metav1.UpdateOptions{DryRun: o.DryRun, FieldManager: o.FieldManager, FieldValidation: o.FieldValidation})
}

// Apply applies a configuration on the server.
func (v View) Apply(
	resource schema.GroupVersionResource, config runtime.Object, namespace string, opts ...metav1.PatchOptions,
) error {
	obj, err := sent(config, namespace)
	if err != nil {
		return err
	}
	data, err := json.Marshal(obj)
	if err != nil {
		return err
	}
	_, err = v.patch(clienttesting.NewPatchActionWithOptions(resource,
		namespace, obj.GetName(), types.ApplyPatchType, data, optional(opts)))
	return err
}

// List reads a collection.
func (v View) List(
	resource schema.GroupVersionResource, _ schema.GroupVersionKind, namespace string, opts ...metav1.ListOptions,
) (runtime.Object, error) {
	list, options, err := v.collection(resource, namespace, optional(opts))
	if err == nil {
		err = v.client.List(context.Background(), list, options)
	}
	if err != nil {
		return nil, err
	}
	return list, nil
}

// Watch watches a collection. As with client-go's own tracker, a watch that is
// given no options starts from now.
func (v View) Watch(
	resource schema.GroupVersionResource, namespace string, opts ...metav1.ListOptions,
) (watch.Interface, error) {
	list, options, err := v.collection(resource, namespace, optional(opts))
	if err == nil && len(opts) == 0 {
		err = v.client.List(context.Background(), list, client.InNamespace(namespace), client.Limit(1))
		options.Raw.ResourceVersion = list.GetResourceVersion()
	}
	if err != nil {
		return nil, err
	}
	return v.client.Watch(context.Background(), list, options)
}

func (v View) collection(
	resource schema.GroupVersionResource, namespace string, o metav1.ListOptions,
) (client.ObjectList, *client.ListOptions, error) {
	list, err := v.list(resource)
	if err != nil {
		return nil, nil, err
	}
	options, err := listOptions(namespace, o)
	return list, options, err
}

// Delete deletes an object.
func (v View) Delete(resource schema.GroupVersionResource, namespace, name string, opts ...metav1.DeleteOptions) error {
	obj, err := v.object(resource, namespace, name)
	if err != nil {
		return err
	}
	return v.client.Delete(context.Background(), obj, deleteOptions(optional(opts)))
}
