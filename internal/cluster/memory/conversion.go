package memory

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/webhook/conversion"

	"github.com/seatrial-dev/seatrial/internal/kube/versions/serverside"
)

// conversionHost is the webhook that converts with the Go types of the cluster's scheme.
const conversionHost = "conversion.seatrial.invalid"

var convertedDefinitions sync.Map // a definition to its copy that uses conversionHost

// convertThroughScheme points at conversionHost each definition whose Go types
// implement Hub and Convertible, as envtest points them at a suite's webhook server.
// A definition keeps a webhook of its own if there is a route to it.
func convertThroughScheme(crds []*apiextensionsv1.CustomResourceDefinition, scheme *runtime.Scheme, routed bool) error {
	for i, crd := range crds {
		own := crd.Spec.Conversion != nil && crd.Spec.Conversion.Strategy == apiextensionsv1.WebhookConverter
		if len(crd.Spec.Versions) < 2 || own && routed {
			continue
		}
		obj, err := scheme.New(schema.GroupVersionKind{
			Group: crd.Spec.Group, Version: crd.Spec.Versions[0].Name, Kind: crd.Spec.Names.Kind,
		})
		if err != nil {
			continue // the scheme has no say in this kind
		}
		if convertible, err := conversion.IsConvertible(scheme, obj); err != nil {
			return fmt.Errorf("converting %s: %w", crd.Name, err)
		} else if !convertible {
			continue
		}
		known, ok := convertedDefinitions.Load(crd)
		if !ok {
			changed := crd.DeepCopy()
			changed.Spec.Conversion = &apiextensionsv1.CustomResourceConversion{
				Strategy: apiextensionsv1.WebhookConverter, Webhook: &apiextensionsv1.WebhookConversion{
					ClientConfig: &apiextensionsv1.WebhookClientConfig{
						URL: ptr.To("https://" + conversionHost),
					},
					ConversionReviewVersions: []string{"v1"},
				},
			}
			known, _ = convertedDefinitions.LoadOrStore(crd, changed)
		}
		crds[i] = known.(*apiextensionsv1.CustomResourceDefinition)
	}
	return nil
}

// route adds conversionHost to the routes of the options.
func (o *Options) route(host string) http.RoundTripper {
	switch {
	case host == conversionHost:
		return Serving(serverside.ConversionHandler(o.Scheme))
	case o.Route != nil:
		return o.Route(host)
	}
	return nil
}

// Serving returns a transport that calls a handler on the caller's goroutine, for Options.Route.
func Serving(handler http.Handler) http.RoundTripper { return handlerTransport{handler} }

type handlerTransport struct{ handler http.Handler }

func (t handlerTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	recorder := httptest.NewRecorder()
	t.handler.ServeHTTP(recorder, req)
	return recorder.Result(), nil
}
