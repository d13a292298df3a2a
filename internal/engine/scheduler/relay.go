package scheduler

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strconv"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/seatrial-dev/seatrial/internal/cluster/apiserver"
)

// relayWatch puts a gate before the events of a real server's watch. It asks for JSON, which every client reads.
func relayWatch(req *http.Request, gate watchGate, send sender) (*http.Response, error) {
	req = req.Clone(req.Context())
	req.Header.Set("Accept", strings.ReplaceAll(req.Header.Get("Accept"), "application/vnd.kubernetes.protobuf", "application/json"))
	req.Header.Del("Accept-Encoding")
	resp, err := send(req)
	if err == nil && resp.StatusCode == http.StatusOK {
		resp.Body = &relay{Closer: resp.Body, events: json.NewDecoder(resp.Body), gate: gate, initial: req.URL.Query().Get("sendInitialEvents") == "true"}
	}
	return resp, err
}

type relay struct {
	io.Closer
	events  *json.Decoder
	gate    watchGate
	initial bool
	ready   bytes.Buffer
	ended   bool
}

func (r *relay) Read(p []byte) (int, error) {
	if r.ready.Len() == 0 && !r.ended {
		if err := r.next(); err != nil {
			return 0, err
		}
	}
	return r.ready.Read(p)
}

// next takes one event through the gate.
func (r *relay) next() error {
	var event metav1.WatchEvent
	if err := r.events.Decode(&event); err != nil {
		return err
	}
	obj := &unstructured.Unstructured{}
	if kind := watch.EventType(event.Type); kind != watch.Error && obj.UnmarshalJSON(event.Object.Raw) == nil {
		version, _ := strconv.ParseUint(obj.GetResourceVersion(), 10, 64) // it only orders events
		err := r.gate(apiserver.WatchEvent{Type: kind, Version: version, Object: obj, Initial: r.initial})
		r.initial = r.initial && kind != watch.Bookmark
		if expired, ok := errors.AsType[*apierrors.StatusError](err); ok {
			status := expired.Status()
			status.Kind, status.APIVersion = "Status", "v1"
			event, r.ended = metav1.WatchEvent{Type: string(watch.Error)}, true
			event.Object.Object = &status
		} else if err != nil {
			return err
		}
	}
	return json.NewEncoder(&r.ready).Encode(event)
}
