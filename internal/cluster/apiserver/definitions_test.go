package apiserver_test

import (
	"encoding/json"
	"net/http"
	"testing"

	. "github.com/onsi/gomega"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/fixtures/sample"
	"github.com/seatrial-dev/seatrial/internal/cluster/apiserver"
	"github.com/seatrial-dev/seatrial/internal/cluster/memory"
)

// boats has a length in v1, which is stored, and a size in v2.
func boats(conversion string) *unstructured.Unstructured {
	return object(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: boats.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Boat, plural: boats}
  conversion: %s
  versions:
  - {name: v1, served: true, storage: true, selectableFields: [{jsonPath: .length}], schema: {openAPIV3Schema: {type: object, properties: {length: {type: integer}}}}}
  - {name: v2, served: true, storage: false, schema: {openAPIV3Schema: {type: object, properties: {size: {type: integer}}}}}
`, conversion)
}

func boat(version, fields string) *unstructured.Unstructured {
	return object(`{apiVersion: example.com/%s, kind: Boat, metadata: {namespace: default, name: a}, %s}`,
		version, fields)
}

func TestLifeOfADefinition(t *testing.T) {
	eachDoor(t, apiserver.Options{}, func(t *testing.T, g *WithT, s *apiserver.Server, c client.WithWatch) {
		ctx, crd, b := t.Context(), boats("{strategy: None}"), boat("v1", "length: 3, stray: 1")
		g.Expect(s.Client().Create(ctx, b)).To(MatchError(meta.IsNoMatchError, "no match"))
		g.Expect(c.Create(ctx, crd)).To(Succeed())
		g.Expect(c.Create(ctx, b, client.FieldValidation("Strict"))).
			To(MatchError(ContainSubstring(`unknown field "stray"`)))
		b.SetFinalizers([]string{"example.com/hold"})
		g.Expect(c.Create(ctx, b)).To(Succeed())
		g.Expect(b.Object).NotTo(HaveKey("stray"))

		list := &unstructured.UnstructuredList{}
		list.SetGroupVersionKind(b.GroupVersionKind())
		for length, want := range map[string]int{"3": 1, "4": 0} {
			list.SetKind("BoatList")
			g.Expect(c.List(ctx, list, client.MatchingFields{"length": length})).To(Succeed())
			g.Expect(list.Items).To(HaveLen(want))
		}

		w, err := c.Watch(ctx, list)
		g.Expect(err).NotTo(HaveOccurred())
		defer w.Stop()
		addDefault := `[{"op":"add","path":"/spec/versions/0/schema/openAPIV3Schema/properties/hull","value":{"type":"string","default":"wood"}}]`
		g.Expect(c.Patch(ctx, crd, client.RawPatch(types.JSONPatchType, []byte(addDefault)))).To(Succeed())
		for range w.ResultChan() { // a new schema ends the watches of the old one
		}
		g.Expect(c.Get(ctx, client.ObjectKeyFromObject(b), b)).To(Succeed())
		g.Expect(b.Object).To(HaveKeyWithValue("hull", "wood"))

		g.Expect(c.Delete(ctx, crd)).To(Succeed())
		g.Expect(c.Create(ctx, boat("v1", ""))).To(MatchError(ContainSubstring("terminating")))
		g.Expect(c.Patch(ctx, b, client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`)))).
			To(Succeed())
		g.Expect(c.Get(ctx, client.ObjectKeyFromObject(crd), crd)).To(MatchError(apierrors.IsNotFound, "not found"))
	})
}

func TestConversionWebhook(t *testing.T) {
	convert := http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		var review apiextensionsv1.ConversionReview
		_ = json.NewDecoder(req.Body).Decode(&review)
		u := object("%s", review.Request.Objects[0].Raw)
		u.SetAPIVersion(review.Request.DesiredAPIVersion)
		u.Object["length"], u.Object["size"] = u.Object["size"], u.Object["length"]
		review.Response = &apiextensionsv1.ConversionResponse{
			UID: review.Request.UID, Result: metav1.Status{Status: metav1.StatusSuccess},
			ConvertedObjects: []runtime.RawExtension{{Object: u}},
		}
		_ = json.NewEncoder(w).Encode(review)
	})
	route := func(string) http.RoundTripper { return memory.Serving(convert) }
	eachDoor(t, apiserver.Options{Webhooks: route},
		func(t *testing.T, g *WithT, _ *apiserver.Server, c client.WithWatch) {
			g.Expect(c.Create(t.Context(),
				boats(
					"{strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: {service: {namespace: ns, name: hook}}}}"))).To(Succeed())
			written, stored := boat("v2", "size: 7"), boat("v1", "")
			g.Expect(c.Create(t.Context(), written)).To(Succeed())
			g.Expect(written.Object).To(HaveKeyWithValue("size", int64(7)))
			g.Expect(c.Get(t.Context(), client.ObjectKeyFromObject(stored), stored)).To(Succeed())
			g.Expect(stored.Object).To(And(HaveKeyWithValue("length", int64(7)), Not(HaveKey("size"))))
		})
}

func TestBadDefinitionsAreRefusedAtTheStart(t *testing.T) {
	broken, rival := sample.CRD().DeepCopy(), sample.CRD().DeepCopy()
	broken.Spec.Versions[0].Schema = nil
	rival.Name, rival.Spec.Names.Plural = "gadgets."+rival.Spec.Group, "gadgets"
	for want, crds := range map[string][]*apiextensionsv1.CustomResourceDefinition{
		"openAPIV3Schema: Required value": {broken}, "already in use": {sample.CRD(), rival},
	} {
		NewWithT(t).Expect(apiserver.New(apiserver.Options{CRDs: crds})).Error().To(MatchError(ContainSubstring(want)))
	}
}

func TestAnUpdateIsJudgedOnlyOnWhatItChanges(t *testing.T) {
	g, c, ctx := NewWithT(t), newServer(t, apiserver.Options{}).Client(), t.Context()
	w := sample.NewWidget("default", "a")
	w.Spec.Size, w.Spec.Image = 50, "first"
	g.Expect(c.Create(ctx, w)).To(Succeed())
	const spec = "/spec/versions/0/schema/openAPIV3Schema/properties/spec"
	g.Expect(c.Patch(ctx, sample.CRD().DeepCopy(), client.RawPatch(types.JSONPatchType, []byte(`[
{"op":"replace","path":"`+spec+`/properties/size/maximum","value":10}, {"op":"add","path":"`+
		spec+`/properties/image/maxLength","value":30}]`)))).To(Succeed())

	patch := func(fields string) error {
		return c.Patch(ctx, w, client.RawPatch(types.MergePatchType, []byte(`{"spec":`+fields+`}`)))
	}
	g.Expect(patch(`{"image":"second"}`)).To(Succeed())
	g.Expect(patch(`{"image":"a name that is longer than is now allowed"}`)).
		To(MatchError(And(ContainSubstring("spec.image"), Not(ContainSubstring("spec.size")))))
	g.Expect(patch(`{"size":49}`)).To(MatchError(ContainSubstring("spec.size")))
	g.Expect(patch(`{"data":{"new":1}}`)).To(MatchError(ContainSubstring("spec.data.new")))
}
