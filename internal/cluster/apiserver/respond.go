package apiserver

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"net/http"
	"slices"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/seatrial-dev/seatrial/internal/cluster/apiserver/store"
)

// A response is the answer of the HTTP door, before it meets a socket or a caller.
type response struct {
	code        int
	contentType string
	retryAfter  int32
	warnings    []string
	body        []byte
	events      *eventReader // in place of body, for a watch
}

func (r *response) fill(header http.Header) {
	header["Content-Type"] = []string{r.contentType}
	if r.retryAfter > 0 {
		header.Set("Retry-After", strconv.Itoa(int(r.retryAfter)))
	}
	for _, text := range r.warnings {
		if value, err := utilnet.NewWarningHeader(299, "-", text); err == nil {
			header.Add("Warning", value)
		}
	}
}

func (e *encoder) respond(data []byte, err error) (*response, error) {
	code := http.StatusOK
	if e.request.created {
		code = http.StatusCreated
	}
	return &response{code: code, contentType: e.media, body: data}, err
}

func (e *encoder) record(record *store.Record, err error) (*response, error) {
	if err != nil {
		return nil, err
	}
	if record == nil {
		return e.status(&metav1.Status{Status: metav1.StatusSuccess, Code: http.StatusCreated}), nil
	}
	return e.respond(e.one(record))
}

func (e *encoder) page(p *page, err error) (*response, error) {
	if err != nil {
		return nil, err
	}
	return e.respond(e.many(p))
}

func (e *encoder) stream(w *stream, err error) (*response, error) {
	if err != nil {
		return nil, err
	}
	contentType := e.media
	if e.media == mediaProtobuf {
		contentType += ";stream=watch"
	}
	return &response{code: http.StatusOK, contentType: contentType, events: &eventReader{stream: w, encoder: e}}, nil
}

func (e *encoder) status(status *metav1.Status) *response {
	status.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}
	answer := &response{code: cmp.Or(int(status.Code), http.StatusOK), contentType: e.media}
	answer.body, _ = e.document(status) // a Status always marshals
	if status.Details != nil {
		answer.retryAfter = status.Details.RetryAfterSeconds
	}
	return answer
}

func (e *encoder) event(next event) ([]byte, error) {
	data, err := e.one(next.record)
	if err != nil {
		return nil, err
	}
	return e.frame(next.kind, data)
}

func (e *encoder) errorEvent(err error) ([]byte, error) {
	return e.frame(watch.Error, e.status(statusFor(err)).body)
}

func (e *encoder) frame(kind watch.EventType, document []byte) ([]byte, error) {
	if e.media != mediaProtobuf {
		return slices.Concat([]byte(`{"type":"`+kind+`","object":`), document, []byte("}\n")), nil
	}
	message := metav1.WatchEvent{Type: string(kind), Object: runtime.RawExtension{Raw: document}}
	frame := make([]byte, 4+message.Size())
	binary.BigEndian.PutUint32(frame, uint32(len(frame)-4))
	_, err := message.MarshalToSizedBuffer(frame[4:])
	return frame, err
}

func jsonResponse(contentType string, value any) (*response, error) {
	data, err := jsonOf(value)
	if err != nil {
		return nil, fmt.Errorf("encoding the response: %w", err)
	}
	return &response{code: http.StatusOK, contentType: contentType, body: data}, nil
}
