package matchers_test

import (
	"strings"
	"testing"

	"github.com/onsi/gomega/types"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	apitypes "k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/seatrial-dev/seatrial/fixtures/sample"
)

var scheme = sample.Scheme()

// outcome is "pass: ", "fail: " or "error: ", and the message that the
// assertion which does not hold would print, on one line.
func outcome(m types.GomegaMatcher, actual any) string {
	var text string
	switch ok, err := m.Match(actual); {
	case err != nil:
		text = "error: " + err.Error()
	case ok:
		text = "pass: " + m.NegatedFailureMessage(actual)
	default:
		text = "fail: " + m.FailureMessage(actual)
	}
	return strings.Join(strings.Fields(text), " ")
}

// row wants an outcome that starts with the first word of want, and contains the rest.
type row struct {
	matcher types.GomegaMatcher
	actual  any
	want    string
}

func check(t *testing.T, rows ...row) {
	t.Helper()
	for i, r := range rows {
		kind, text, _ := strings.Cut(r.want, " ")
		if got := outcome(r.matcher, r.actual); !strings.HasPrefix(got, kind) || !strings.Contains(got, text) {
			t.Errorf("row %d:\n got %s\nwant %s", i, got, r.want)
		}
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// forms gives obj typed, unstructured and as metadata only.
func forms(obj client.Object) []client.Object {
	u := &unstructured.Unstructured{Object: must(runtime.DefaultUnstructuredConverter.ToUnstructured(obj))}
	u.SetGroupVersionKind(must(apiutil.GVKForObject(obj, scheme)))
	partial := new(metav1.PartialObjectMetadata)
	must(0, runtime.DefaultUnstructuredConverter.FromUnstructured(u.Object, partial))
	return []client.Object{obj, u, partial}
}

// named gives obj a place in the default namespace, a UID, and owners, the first as its controller.
func named[T client.Object](obj T, name string, uid apitypes.UID, owners ...client.Object) T {
	obj.SetNamespace("default")
	obj.SetName(name)
	obj.SetUID(uid)
	for i, owner := range owners {
		ref := metav1.NewControllerRef(owner, must(apiutil.GVKForObject(owner, scheme)))
		if i > 0 {
			ref.Controller, ref.BlockOwnerDeletion = nil, nil
		}
		obj.SetOwnerReferences(append(obj.GetOwnerReferences(), *ref))
	}
	return obj
}

func configMap(name string, uid apitypes.UID, owners ...client.Object) *corev1.ConfigMap {
	return named(&corev1.ConfigMap{}, name, uid, owners...)
}

func fakeWith(objects ...client.Object) client.WithWatch {
	return fake.NewClientBuilder().WithScheme(sample.Scheme()).WithObjects(objects...).Build()
}
