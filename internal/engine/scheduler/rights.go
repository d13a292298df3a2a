package scheduler

import (
	"bytes"
	"io"
	"net/http"
	"strings"

	"github.com/seatrial-dev/seatrial/internal/engine/trace"
	"github.com/seatrial-dev/seatrial/internal/inject"
)

// noteRight records that the controller needed a right, and whether it was denied.
func (rc *recorder) noteRight(call inject.Call, resp *http.Response) {
	right := trace.Right{Verb: call.Verb.String(), Group: call.Group, Resource: strings.TrimSuffix(call.Resource+"/"+call.Subresource, "/")}
	if call.Verb == inject.Apply {
		right.Verb = "patch"
	}
	denied := resp != nil && resp.StatusCode == http.StatusForbidden
	if denied { // quotas, webhooks and terminating namespaces forbid too
		body, _ := io.ReadAll(resp.Body) // the client reports a short one
		resp.Body.Close()
		resp.Body, denied = io.NopCloser(bytes.NewReader(body)), bytes.Contains(body, []byte("cannot "+right.Verb+" resource"))
	}
	rc.locked(func() { rc.rec.Rights[right] = rc.rec.Rights[right] || denied && !rc.scripted.disturbed() })
}
