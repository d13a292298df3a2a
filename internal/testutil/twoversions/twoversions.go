// Package twoversions is a custom resource in two versions, for tests of conversion.
package twoversions

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/conversion"

	"github.com/seatrial-dev/seatrial/internal/kube/manifest"
)

type rope struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Length            int64 `json:"length"`
}

type (
	// InFeet is the version that is stored.
	InFeet rope
	// InFathoms is the other version.
	InFathoms rope
)

// Hub marks the version that others convert to.
func (r *InFeet) Hub() {}

// DeepCopyObject implements runtime.Object.
func (r *InFeet) DeepCopyObject() runtime.Object {
	return &InFeet{r.TypeMeta, *r.DeepCopy(), r.Length}
}

// DeepCopyObject implements runtime.Object.
func (r *InFathoms) DeepCopyObject() runtime.Object {
	return &InFathoms{r.TypeMeta, *r.DeepCopy(), r.Length}
}

// ConvertTo implements conversion.Convertible.
func (r *InFathoms) ConvertTo(hub conversion.Hub) error {
	hub.(*InFeet).ObjectMeta, hub.(*InFeet).Length = r.ObjectMeta, r.Length*6
	return nil
}

// ConvertFrom implements conversion.Convertible.
func (r *InFathoms) ConvertFrom(hub conversion.Hub) error {
	r.ObjectMeta, r.Length = hub.(*InFeet).ObjectMeta, hub.(*InFeet).Length/6
	return nil
}

// Scheme returns a scheme with both versions.
func Scheme() *runtime.Scheme {
	scheme := runtime.NewScheme()
	for version, obj := range map[string]runtime.Object{"v1": &InFeet{}, "v2": &InFathoms{}} {
		api := schema.GroupVersion{Group: "example.com", Version: version}
		scheme.AddKnownTypeWithName(api.WithKind("Rope"), obj)
		metav1.AddToGroupVersion(scheme, api)
	}
	return scheme
}

// CRD returns the definition, which names no webhook.
func CRD() client.Object {
	objects, err := manifest.Parse("ropes", []byte(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: ropes.example.com}
spec:
  group: example.com
  scope: Cluster
  names: {kind: Rope, plural: ropes}
  versions:
  - {name: v1, served: true, storage: true, schema: &schema {openAPIV3Schema: {type: object, properties: {length: {type: integer}}}}}
  - {name: v2, served: true, storage: false, schema: *schema}
`))
	if err != nil {
		panic(err)
	}
	return objects[0]
}
