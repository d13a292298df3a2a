package simcluster_test

import (
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/conversion"

	"github.com/seatrial-dev/seatrial/internal/manifest"
	"github.com/seatrial-dev/seatrial/internal/simcluster"
)

type rope struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Length            int64 `json:"length"`
}

type (
	ropeInFeet    rope
	ropeInFathoms rope
)

func (r *ropeInFeet) Hub() {}
func (r *ropeInFeet) DeepCopyObject() runtime.Object {
	return &ropeInFeet{r.TypeMeta, *r.DeepCopy(), r.Length}
}

func (r *ropeInFathoms) DeepCopyObject() runtime.Object {
	return &ropeInFathoms{r.TypeMeta, *r.DeepCopy(), r.Length}
}

func (r *ropeInFathoms) ConvertTo(hub conversion.Hub) error {
	hub.(*ropeInFeet).ObjectMeta, hub.(*ropeInFeet).Length = r.ObjectMeta, r.Length*6
	return nil
}

func (r *ropeInFathoms) ConvertFrom(hub conversion.Hub) error {
	r.ObjectMeta, r.Length = hub.(*ropeInFeet).ObjectMeta, hub.(*ropeInFeet).Length/6
	return nil
}

func TestConvertibleTypesNeedNoWebhook(t *testing.T) {
	g, scheme := NewWithT(t), runtime.NewScheme()
	scheme.AddKnownTypeWithName(schema.FromAPIVersionAndKind("example.com/v1", "Rope"), &ropeInFeet{})
	scheme.AddKnownTypeWithName(schema.FromAPIVersionAndKind("example.com/v2", "Rope"), &ropeInFathoms{})
	crd, err := manifest.Parse("ropes", []byte(`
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
	g.Expect(err).NotTo(HaveOccurred())
	cluster, err := simcluster.New(simcluster.Options{Scheme: scheme, Objects: []client.Object{crd[0], &ropeInFathoms{ObjectMeta: metav1.ObjectMeta{Name: "a"}, Length: 2}}})
	g.Expect(err).NotTo(HaveOccurred())
	var stored ropeInFeet
	g.Expect(cluster.Client().Get(t.Context(), client.ObjectKey{Name: "a"}, &stored)).To(Succeed())
	g.Expect(stored.Length).To(BeEquivalentTo(12))
}
