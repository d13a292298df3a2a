package scheduler

import (
	"errors"
	"io"
	"net/http"
	"strconv"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/seatrial-dev/seatrial/internal/cluster/apiserver"
	"github.com/seatrial-dev/seatrial/internal/kube/watchstream"
)

// relayWatch puts a gate before the events of a real server's watch.
func relayWatch(req *http.Request, gate watchGate, send sender) (*http.Response, error) {
	resp, err := send(watchstream.AsJSON(req.Context(), req))
	if err == nil && resp.StatusCode == http.StatusOK {
		initial := req.URL.Query().Get("sendInitialEvents") == "true"
		r := &relay{events: watchstream.Events(resp.Body), gate: gate, initial: initial}
		watchstream.Replace(resp, r.next, resp.Body)
	}
	return resp, err
}

type relay struct {
	events  watchstream.Source
	gate    watchGate
	initial bool
	ended   bool
}

// next takes one event through the gate.
func (r *relay) next() (metav1.WatchEvent, error) {
	if r.ended {
		return metav1.WatchEvent{}, io.EOF
	}
	event, err := r.events()
	kind, obj := watch.EventType(event.Type), &unstructured.Unstructured{}
	if err != nil || kind == watch.Error || obj.UnmarshalJSON(event.Object.Raw) != nil {
		return event, err
	}
	version, _ := strconv.ParseUint(obj.GetResourceVersion(), 10, 64) // it only orders events
	err = r.gate(apiserver.WatchEvent{Type: kind, Version: version, Object: obj, Initial: r.initial})
	r.initial = r.initial && kind != watch.Bookmark
	if expired, ok := errors.AsType[*apierrors.StatusError](err); ok {
		status := expired.Status()
		status.Kind, status.APIVersion = "Status", "v1"
		r.ended = true
		return metav1.WatchEvent{Type: string(watch.Error), Object: runtime.RawExtension{Object: &status}}, nil
	}
	return event, err
}
