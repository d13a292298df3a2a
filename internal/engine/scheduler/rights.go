package scheduler

import (
	"bytes"
	"io"
	"net/http"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"

	"github.com/seatrial-dev/seatrial/internal/engine/trace"
	"github.com/seatrial-dev/seatrial/internal/inject"
)

// noteRight records that the controller needed a right, and whether it was denied. Only the first cluster's count.
func (t *transport) noteRight(call inject.Call, resp *http.Response) {
	if t.cluster.name != "" {
		return
	}
	rc := &t.instance.run.recorder
	right := trace.Right{
		Verb: call.Verb.String(), Group: call.Group,
		Resource: strings.TrimSuffix(call.Resource+"/"+call.Subresource, "/"),
	}
	if call.Verb == inject.Apply {
		right.Verb = "patch"
	}
	var body []byte
	if resp != nil &&
		(resp.StatusCode == http.StatusForbidden ||
			resp.StatusCode == http.StatusNotFound && call.Verb&inject.Write != 0) {
		body = peek(resp)
	}
	needed := []trace.Right{right}
	if call.Verb == inject.Apply && resp != nil &&
		(resp.StatusCode == http.StatusCreated || bytes.Contains(body, []byte("cannot create resource"))) {
		needed = append(needed, trace.Right{Verb: "create", Group: right.Group, Resource: right.Resource})
	}
	rc.locked(func() {
		for _, right := range needed { // quotas, webhooks and terminating namespaces forbid too
			denied := bytes.Contains(body, []byte("cannot "+right.Verb+" resource")) && !rc.scripted.disturbed()
			rc.rec.Rights[right] = rc.rec.Rights[right] || denied
		}
		if resp != nil && !rc.over && !rc.scripted.disturbed() {
			rc.noteLasting(call, right, resp.StatusCode, body)
		}
	})
}

// peek returns the body of a response, and leaves it to be read again.
func peek(resp *http.Response) []byte {
	body, _ := io.ReadAll(resp.Body) // the client reports a short one
	resp.Body.Close()
	resp.Body = io.NopCloser(bytes.NewReader(body))
	return body
}

// refusalOf returns the server's answer to a write if a retry cannot change it: the write is
// forbidden, invalid or too large, or is a create of a kind or in a namespace that does not exist.
func refusalOf(call inject.Call, resp *http.Response) error {
	final := []int{
		http.StatusBadRequest, http.StatusForbidden, http.StatusUnprocessableEntity, http.StatusRequestEntityTooLarge,
	}
	if call.Verb == inject.Create && call.Subresource == "" {
		final = append(final, http.StatusNotFound)
	}
	if resp == nil || !slices.Contains(final, resp.StatusCode) {
		return nil
	}
	refusal := &apierrors.StatusError{
		ErrStatus: metav1.Status{Code: int32(resp.StatusCode), Message: http.StatusText(resp.StatusCode)},
	}
	// A plain text keeps the code alone.
	_, _, _ = clientgoscheme.Codecs.UniversalDeserializer().Decode(peek(resp), nil, &refusal.ErrStatus)
	if apierrors.HasStatusCause(refusal, corev1.NamespaceTerminatingCause) {
		return nil
	}
	return refusal
}

// wrote notes a write of the pass, which may be nil.
func (p *pass) wrote(e *trace.Entry, refusal error) {
	switch e.Refusal = refusal; {
	case p == nil:
	case refusal != nil:
		p.Refused = e
	case p.Refused != nil && e.Failure == "" && e.MakesUpFor(p.Refused):
		p.Refused = nil
	}
}
