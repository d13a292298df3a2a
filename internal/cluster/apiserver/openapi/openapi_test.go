package openapi_test

import (
	"encoding/json"
	"testing"

	. "github.com/onsi/gomega"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/kube-openapi/pkg/spec3"

	"github.com/seatrial-dev/seatrial/fixtures/sample"
	"github.com/seatrial-dev/seatrial/internal/cluster/apiserver/catalog"
	"github.com/seatrial-dev/seatrial/internal/cluster/apiserver/openapi"
)

func withWidgets() *catalog.Catalog {
	crd := sample.CRD().DeepCopy()
	apiextensionsv1.SetObjectDefaults_CustomResourceDefinition(crd)
	return catalog.Builtin().With([]*catalog.Definition{catalog.Define(crd)})
}

func TestEveryKindIsInADocumentThatClientsCanMergeWith(t *testing.T) {
	g, c := NewWithT(t), withWidgets()
	var index struct{ Paths map[string]any }
	data, err := openapi.Index(c)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(json.Unmarshal(data, &index)).To(Succeed())
	described := 0
	for name := range index.Paths {
		var document spec3.OpenAPI
		data, err := openapi.V3(c, name)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(json.Unmarshal(data, &document)).To(Succeed())
		converter, err := managedfields.NewTypeConverter(document.Components.Schemas, false)
		g.Expect(err).NotTo(HaveOccurred(), name)
		for _, r := range c.Resources() {
			if _, err := converter.ObjectToTyped(r.New()); err == nil {
				described++
			}
		}
	}
	g.Expect(described).To(Equal(len(c.Resources())))
}

func TestVersion2IsValid(t *testing.T) {
	NewWithT(t).Expect(openapi.V2(withWidgets(), true)).NotTo(BeEmpty())
}
