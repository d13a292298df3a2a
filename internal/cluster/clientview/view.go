// Package clientview presents a controller-runtime client in the terms of
// client-go's fakes: as a reactor and as an ObjectTracker.
package clientview

import (
	"cmp"
	"context"
	"fmt"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clienttesting "k8s.io/client-go/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// View is a client in the terms of client-go's fakes. Those pass no context.
type View struct{ client client.WithWatch }

// New returns a view of c.
func New(c client.WithWatch) View { return View{c} }

// React carries out an action. It leaves to other reactors what is not stored,
// such as discovery and logs.
func (v View) React(action clienttesting.Action) (handled bool, result runtime.Object, err error) {
	switch a := action.(type) {
	case clienttesting.GetActionImpl:
		result, err = v.get(a)
	case clienttesting.ListActionImpl:
		result, err = v.List(a.Resource, a.Kind, a.Namespace, a.ListOptions)
	case clienttesting.CreateActionImpl:
		result, err = v.create(a)
	case clienttesting.UpdateActionImpl:
		result, err = v.update(a)
	case clienttesting.PatchActionImpl:
		result, err = v.patch(a)
	case clienttesting.DeleteActionImpl:
		err = v.Delete(a.Resource, a.Namespace, a.Name, a.DeleteOptions)
	case clienttesting.DeleteCollectionActionImpl:
		err = v.deleteCollection(a)
	default:
		return false, nil, nil
	}
	if err != nil {
		return true, nil, err
	}
	return true, result, nil
}

// blank returns an empty object, or list, of the resource's Go type. It is
// unstructured if the scheme has no such type.
func blank[Object runtime.Object](
	v View, resource schema.GroupVersionResource, suffix string, untyped Object,
) (Object, error) {
	kind, err := v.client.RESTMapper().KindFor(resource)
	if err != nil {
		return untyped, err
	}
	kind.Kind += suffix
	if obj, err := v.client.Scheme().New(kind); err == nil {
		if _, registeredUntyped := obj.(runtime.Unstructured); !registeredUntyped {
			return obj.(Object), nil
		}
	}
	untyped.GetObjectKind().SetGroupVersionKind(kind)
	return untyped, nil
}

func (v View) object(resource schema.GroupVersionResource, namespace, name string) (client.Object, error) {
	obj, err := blank[client.Object](v, resource, "", new(unstructured.Unstructured))
	obj.SetNamespace(namespace)
	obj.SetName(name)
	return obj, err
}

func (v View) list(resource schema.GroupVersionResource) (client.ObjectList, error) {
	return blank[client.ObjectList](v, resource, "List", new(unstructured.UnstructuredList))
}

// sent copies the object of a write, into the namespace of the call if it names none.
func sent(obj runtime.Object, namespace string) (client.Object, error) {
	copied, ok := obj.DeepCopyObject().(client.Object)
	if !ok {
		return nil, fmt.Errorf("a %T has no metadata", obj)
	}
	if namespace != "" && copied.GetNamespace() != "" && copied.GetNamespace() != namespace {
		return nil, apierrors.NewBadRequest(
			"the namespace of the provided object does not match the namespace sent on the request")
	}
	copied.SetNamespace(cmp.Or(namespace, copied.GetNamespace()))
	return copied, nil
}

// reply is the object that a subresource answers with.
func reply(obj client.Object, subresource string) client.Object {
	if subresource == "scale" {
		return new(autoscalingv1.Scale)
	}
	return obj
}

func (v View) get(a clienttesting.GetActionImpl) (client.Object, error) {
	obj, err := v.object(a.Resource, a.Namespace, a.Name)
	if err != nil {
		return nil, err
	}
	if a.Subresource == "" {
		return obj, v.client.Get(context.Background(), client.ObjectKeyFromObject(obj),
			obj, &client.GetOptions{Raw: &a.GetOptions})
	}
	body := reply(obj, a.Subresource)
	return body, v.client.SubResource(a.Subresource).Get(context.Background(), obj, body)
}

func (v View) create(a clienttesting.CreateActionImpl) (client.Object, error) {
	body, err := sent(a.Object, a.Namespace)
	if err != nil {
		return nil, err
	}
	o := a.CreateOptions
	options := client.CreateOptions{DryRun: o.DryRun, FieldManager: o.FieldManager, FieldValidation: o.FieldValidation}
	if a.Subresource == "" {
		return body, v.client.Create(context.Background(), body, &options)
	}
	obj, err := v.object(a.Resource, a.Namespace, cmp.Or(a.Name, body.GetName()))
	if err != nil {
		return nil, err
	}
	return body, v.client.SubResource(a.Subresource).Create(context.Background(),
		obj, body, &client.SubResourceCreateOptions{CreateOptions: options})
}

func (v View) update(a clienttesting.UpdateActionImpl) (client.Object, error) {
	body, err := sent(a.Object, a.Namespace)
	if err != nil {
		return nil, err
	}
	o := a.UpdateOptions
	options := client.SubResourceUpdateOptions{
		UpdateOptions: client.UpdateOptions{
			DryRun: o.DryRun, FieldManager: o.FieldManager, FieldValidation: o.FieldValidation,
		},
	}
	obj := body
	switch a.Subresource {
	case "":
		return body, v.client.Update(context.Background(), body, &options.UpdateOptions)
	case "scale":
		options.SubResourceBody = body
		if obj, err = v.object(a.Resource, a.Namespace, body.GetName()); err != nil {
			return nil, err
		}
	}
	return body, v.client.SubResource(a.Subresource).Update(context.Background(), obj, &options)
}

func (v View) patch(a clienttesting.PatchActionImpl) (client.Object, error) {
	obj, err := v.object(a.Resource, a.Namespace, a.Name)
	if err != nil {
		return nil, err
	}
	o, patch := a.PatchOptions, client.RawPatch(a.PatchType, a.Patch)
	options := client.SubResourcePatchOptions{
		PatchOptions: client.PatchOptions{
			DryRun: o.DryRun, Force: o.Force, FieldManager: o.FieldManager, FieldValidation: o.FieldValidation,
		},
	}
	if a.Subresource == "" {
		return obj, v.client.Patch(context.Background(), obj, patch, &options.PatchOptions)
	}
	body := reply(obj, a.Subresource)
	if body != obj {
		options.SubResourceBody = body
	}
	return body, v.client.SubResource(a.Subresource).Patch(context.Background(), obj, patch, &options)
}

func (v View) deleteCollection(a clienttesting.DeleteCollectionActionImpl) error {
	obj, err := v.object(a.Resource, "", "")
	if err != nil {
		return err
	}
	options, err := listOptions(a.Namespace, a.ListOptions)
	if err != nil {
		return err
	}
	return v.client.DeleteAllOf(context.Background(), obj,
		&client.DeleteAllOfOptions{ListOptions: *options, DeleteOptions: *deleteOptions(a.DeleteOptions)})
}

func listOptions(namespace string, o metav1.ListOptions) (*client.ListOptions, error) {
	options := &client.ListOptions{Namespace: namespace, Limit: o.Limit, Continue: o.Continue, Raw: &o}
	var err error
	if o.LabelSelector != "" {
		options.LabelSelector, err = labels.Parse(o.LabelSelector)
	}
	if o.FieldSelector != "" && err == nil {
		options.FieldSelector, err = fields.ParseSelector(o.FieldSelector)
	}
	if err != nil {
		return nil, apierrors.NewBadRequest(err.Error())
	}
	return options, nil
}

func deleteOptions(o metav1.DeleteOptions) *client.DeleteOptions {
	return &client.DeleteOptions{
		GracePeriodSeconds: o.GracePeriodSeconds, Preconditions: o.Preconditions,
		PropagationPolicy: o.PropagationPolicy, DryRun: o.DryRun, Raw: &o,
	}
}
