package remote

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// narrow answers a list or watch across the cluster without the objects in
// other people's namespaces, and without their objects of the test's own CRDs.
// The controller under test would otherwise reconcile them.
func (g *guard) narrow(req *http.Request, resource schema.GroupResource, watch bool) (*http.Response, error) {
	resp, err := g.next.RoundTrip(req)
	if err != nil || resp.StatusCode != http.StatusOK {
		return resp, err
	}
	hidden := func(object json.RawMessage) bool {
		var o metav1.PartialObjectMetadata
		switch {
		case json.Unmarshal(object, &o) != nil, o.Name == "": // a bookmark or an error
			return false
		case o.Namespace != "":
			return !g.madeNamespace(o.Namespace)
		case !g.custom[resource]:
			return false
		}
		// An event can overtake the answer to the write that caused it.
		g.writing.Lock()
		defer g.writing.Unlock()
		return !g.made(address{resource: resource, name: o.Name})
	}
	resp.ContentLength = -1
	resp.Header.Del("Content-Length")
	if watch {
		resp.Body = &eventFilter{Closer: resp.Body, events: json.NewDecoder(resp.Body), hidden: hidden}
		return resp, nil
	}

	defer resp.Body.Close()
	var list map[string]json.RawMessage
	if err := json.NewDecoder(resp.Body).Decode(&list); err != nil {
		return nil, err
	}
	var items []json.RawMessage
	if json.Unmarshal(list["items"], &items) == nil { // A table has none.
		if list["items"], err = json.Marshal(slices.DeleteFunc(items, hidden)); err != nil {
			return nil, err
		}
	}
	body, err := json.Marshal(list)
	if err != nil {
		return nil, err
	}
	narrowed := *resp
	narrowed.Body = io.NopCloser(bytes.NewReader(body))
	return &narrowed, nil
}

type eventFilter struct {
	io.Closer
	events  *json.Decoder
	hidden  func(object json.RawMessage) bool
	pending bytes.Buffer
}

func (f *eventFilter) Read(p []byte) (int, error) {
	for f.pending.Len() == 0 {
		var event struct {
			Type   string          `json:"type"`
			Object json.RawMessage `json:"object"`
		}
		if err := f.events.Decode(&event); err != nil {
			return 0, err
		}
		if f.hidden(event.Object) {
			continue
		}
		if err := json.NewEncoder(&f.pending).Encode(event); err != nil {
			return 0, err
		}
	}
	return f.pending.Read(p)
}
