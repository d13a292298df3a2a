package remote

import (
	"cmp"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"github.com/seatrial-dev/seatrial/internal/cluster/apiserver/catalog"
	"github.com/seatrial-dev/seatrial/internal/cluster/memory"
	"github.com/seatrial-dev/seatrial/internal/kube/versions/serverside"
)

// A webhookRelay passes a local API server's webhook calls to the routes of the
// latest visit. It lasts as long as its host, because CRDs do. The calls come to
// /admit/HOST/PATH and /convert/HOST/PATH.
type webhookRelay struct {
	server  *httptest.Server
	options atomic.Pointer[memory.Options]
}

func (h *Host) relay(o memory.Options) *webhookRelay {
	if h.webhooks == nil {
		h.webhooks = &webhookRelay{}
		h.webhooks.server = httptest.NewTLSServer(h.webhooks)
	}
	h.webhooks.options.Store(&o)
	return h.webhooks
}

// Close ends the relay of webhook calls, if there is one.
func (h *Host) Close() {
	if h.webhooks != nil {
		h.webhooks.server.Close()
	}
}

func (r *webhookRelay) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	purpose, rest, _ := strings.Cut(strings.TrimPrefix(req.URL.Path, "/"), "/")
	host, path, _ := strings.Cut(rest, "/")
	o := r.options.Load()
	var route http.RoundTripper
	if o.Route != nil && host != viaScheme {
		route = o.Route(host)
	}
	switch {
	case route != nil:
		proxy := httputil.ReverseProxy{Transport: route, Rewrite: func(p *httputil.ProxyRequest) {
			p.Out.URL = &url.URL{Scheme: "https", Host: host, Path: "/" + path}
		}}
		proxy.ServeHTTP(w, req)
	case purpose == "convert":
		serverside.ConversionHandler(o.Scheme).ServeHTTP(w, req)
	default:
		http.Error(w, "nothing in the test serves "+host, http.StatusServiceUnavailable)
	}
}

// viaScheme stands for the host of conversions that name no Service.
const viaScheme = "scheme"

func (r *webhookRelay) certificate() []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: r.server.Certificate().Raw})
}

func (r *webhookRelay) serviceURL(purpose, namespace, name string, port int64, path string) string {
	return fmt.Sprintf("%s/%s/%s.%s.svc:%d%s", r.server.URL, purpose, name, namespace, cmp.Or(port, 443), path)
}

func (r *webhookRelay) redirectConversion(crd *definition) {
	target := r.server.URL + "/convert/" + viaScheme
	if s := crd.Spec.Conversion.Webhook.ClientConfig.Service; s != nil {
		target = r.serviceURL("convert", s.Namespace, s.Name, int64(ptr.Deref(s.Port, 0)), ptr.Deref(s.Path, ""))
	}
	crd.Spec.Conversion.Webhook.ClientConfig = &apiextensionsv1.WebhookClientConfig{
		URL: &target, CABundle: r.certificate(),
	}
}

// redirectAdmission returns copies of webhook configurations whose Services
// lead to the relay.
func (r *webhookRelay) redirectAdmission(configurations []client.Object) ([]client.Object, error) {
	var redirected []client.Object
	for _, obj := range configurations {
		content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(obj.DeepCopyObject())
		if err != nil {
			return nil, err
		}
		kind, err := apiutil.GVKForObject(obj, catalog.Scheme())
		if err != nil {
			return nil, err
		}
		u := &unstructured.Unstructured{Object: content}
		u.SetGroupVersionKind(kind)
		hooks, _ := u.Object["webhooks"].([]any)
		for _, hook := range hooks {
			hook, _ := hook.(map[string]any)
			text := func(name string) string {
				value, _, _ := unstructured.NestedString(hook, "clientConfig", "service", name)
				return value
			}
			if port, _, _ := unstructured.NestedInt64(hook, "clientConfig", "service", "port"); text("name") != "" {
				hook["clientConfig"] = map[string]any{
					"url":      r.serviceURL("admit", text("namespace"), text("name"), port, text("path")),
					"caBundle": base64.StdEncoding.EncodeToString(r.certificate()),
				}
			}
		}
		redirected = append(redirected, u)
	}
	return redirected, nil
}
