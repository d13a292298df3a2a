// Package watchstream lets a transport read and rewrite the events of a watch on their way to a client.
package watchstream

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// AsJSON returns a copy of req that asks for uncompressed JSON, which every client reads. The parameters
// of the media types are kept, so a request for a table or for metadata alone still gets that.
func AsJSON(ctx context.Context, req *http.Request) *http.Request {
	accepted := strings.Split(req.Header.Get("Accept"), ",")
	for i, mediaType := range accepted {
		accepted[i] = runtime.ContentTypeJSON
		if _, parameters, ok := strings.Cut(mediaType, ";"); ok {
			accepted[i] += ";" + parameters
		}
	}
	req = req.Clone(ctx)
	if req.Header == nil {
		req.Header = http.Header{}
	}
	req.Header.Set("Accept", strings.Join(accepted, ","))
	req.Header.Del("Accept-Encoding")
	return req
}

// A Source waits for the next event of a watch. It returns io.EOF when the watch has ended well.
type Source func() (metav1.WatchEvent, error)

// Events returns the events in the body of a watch that was asked for with [AsJSON].
func Events(body io.Reader) Source {
	decoder := json.NewDecoder(body)
	return func() (metav1.WatchEvent, error) {
		var event metav1.WatchEvent
		err := decoder.Decode(&event)
		return event, err
	}
}

// Replace gives resp a body with the events of next, which is called only when the client wants more.
// Closing that body closes closer.
func Replace(resp *http.Response, next Source, closer io.Closer) {
	resp.Body, resp.ContentLength = &body{Closer: closer, next: next}, -1
	resp.Header.Del("Content-Length")
}

type body struct {
	io.Closer
	next   Source
	unread bytes.Buffer
}

func (b *body) Read(p []byte) (int, error) {
	if b.unread.Len() == 0 {
		event, err := b.next()
		if err == nil {
			err = json.NewEncoder(&b.unread).Encode(event)
		}
		if err != nil {
			return 0, err
		}
	}
	return b.unread.Read(p)
}
