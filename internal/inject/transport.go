package inject

import (
	"encoding/json"
	"net/http"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/seatrial-dev/seatrial/internal/kube/watchstream"
)

// Transport applies the rules to the requests that go through next.
func (in *Injector) Transport(next http.RoundTripper) http.RoundTripper {
	return &transport{injector: in, next: next}
}

type transport struct {
	injector *Injector
	next     http.RoundTripper

	mu    sync.Mutex
	kinds map[schema.GroupResource]string
}

// WrappedRoundTripper lets client-go reach the connections underneath.
func (t *transport) WrappedRoundTripper() http.RoundTripper { return t.next }

func (t *transport) RoundTrip(req *http.Request) (*http.Response, error) {
	req, err := Rewindable(req)
	if err != nil {
		return nil, err
	}
	call, ok := describeURL(req)
	if !ok {
		return t.next.RoundTrip(req)
	}
	if call.Verb == Watch {
		req = watchstream.AsJSON(req.Context(), req)
	}
	ex := &roundTrip{call: call, req: req, next: t.next}
	if call.Kind == "" && !builtin().groups[call.Group] {
		ex.call.Kind = t.discover(ex)
	}
	var unread bodyGetter
	if call.needsBody() {
		unread = req.GetBody
	}
	resp, err := ex.finish(t.injector.handle(req.Context(), &ex.call, ex, unread))
	if err == nil && call.Verb == Watch && resp.StatusCode == http.StatusOK {
		t.injector.relayBody(req.Context(), ex.call, resp)
	}
	return resp, err
}

// discover asks the server, once, for the kind of a custom resource: no rule
// of spelling gives every CRD's plural.
func (t *transport) discover(ex *roundTrip) string {
	resource := ex.call.groupResource()
	t.mu.Lock()
	kind, ok := t.kinds[resource]
	t.mu.Unlock()
	if ok {
		return kind
	}
	var list metav1.APIResourceList
	body, err := ex.aside(ex.req.Context(), http.MethodGet, ex.call.versionPath(), "", nil)
	if err != nil || json.Unmarshal(body, &list) != nil {
		return ""
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.kinds == nil {
		t.kinds = map[schema.GroupResource]string{}
	}
	for _, r := range list.APIResources {
		t.kinds[schema.GroupResource{Group: resource.Group, Resource: r.Name}] = r.Kind
	}
	return t.kinds[resource]
}

// RoundTrip applies the rules to a request that [Describe] gave call for. It
// leaves the events of a watch to [Injector.Event].
func (in *Injector) RoundTrip(call Call, req *http.Request, next http.RoundTripper) (*http.Response, error) {
	req, err := Rewindable(req)
	if err != nil {
		return nil, err
	}
	ex := &roundTrip{call: call, req: req, next: next}
	return ex.finish(in.handle(req.Context(), &ex.call, ex, nil))
}

// RoundTrip applies the fault to a request, and answers with the status, body
// and headers of the real server. With [StoredLater], next is called after
// Delay on another goroutine, or by the context's [Postponer].
func (f Fault) RoundTrip(call Call, req *http.Request, next http.RoundTripper) (*http.Response, error) {
	req, err := Rewindable(req)
	if err != nil {
		return nil, err
	}
	ex := &roundTrip{call: call, req: req, next: next}
	return ex.finish((&passage{call: call, exchange: ex}).run(req.Context(), []Fault{f}))
}
