package apiserver

import (
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// apply merges a server-side apply patch into old, which is nil if the object is new.
func (r *request) apply(old client.Object, patch []byte, force bool) (client.Object, error) {
	intent := &unstructured.Unstructured{Object: map[string]any{}}
	data, err := yaml.ToJSON(patch)
	if err := checkDepth(data); err != nil {
		return nil, err
	}
	if err == nil {
		err = unmarshal(data, &intent.Object)
	}
	if err != nil {
		return nil, apierrors.NewBadRequest(fmt.Sprintf("error decoding YAML: %v", err))
	}
	live := r.body.New()
	if old != nil {
		// The merged object shares what it does not change, and is then pruned and defaulted in place.
		live = old.DeepCopyObject().(client.Object)
	}
	merged, err := r.body.FieldManager(r.subresource).Apply(live, intent, r.manager, force)
	if err != nil {
		return nil, err
	}
	if r.fieldValidation != metav1.FieldValidationIgnore && !yaml.IsJSONBuffer(patch) {
		if err := yaml.UnmarshalStrict(patch, &map[string]any{}); err != nil && r.judge([]error{err}) != nil {
			return nil, apierrors.NewBadRequest(fmt.Sprintf("error strict decoding YAML: %v", err))
		}
	}
	obj := merged.(client.Object)
	if err := r.accept(obj, nil); err != nil {
		return nil, r.undecodable(err)
	}
	if old == nil && obj.GetUID() != "" {
		return nil, r.conflict("uid mismatch: the provided object specified uid %s, and no existing object was found",
			obj.GetUID())
	}
	return obj, r.adoptKey(obj)
}
