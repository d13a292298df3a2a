package remote

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/seatrial-dev/seatrial/internal/kube/watchstream"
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
	if watch {
		events := watchstream.Events(resp.Body)
		watchstream.Replace(resp, func() (metav1.WatchEvent, error) {
			for {
				if event, err := events(); err != nil || !hidden(event.Object.Raw) {
					return event, err
				}
			}
		}, resp.Body)
		return resp, nil
	}

	resp.ContentLength = -1
	resp.Header.Del("Content-Length")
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
