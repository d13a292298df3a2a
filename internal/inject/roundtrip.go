package inject

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
)

// roundTrip is the exchange of an HTTP request, whose GetBody works if it has a body.
type roundTrip struct {
	call Call
	req  *http.Request
	next http.RoundTripper

	// answered is set once resp and err are what the caller is to get.
	answered bool
	resp     *http.Response
	err      error
}

// Rewindable makes sure that the body can be read more than once.
func Rewindable(req *http.Request) (*http.Request, error) {
	if req.Body == nil || req.Body == http.NoBody || req.GetBody != nil {
		return req, nil
	}
	defer req.Body.Close()
	body, err := io.ReadAll(req.Body)
	if err != nil {
		return nil, err
	}
	return withBody(req.Context(), req, body), nil
}

func withBody(ctx context.Context, req *http.Request, body []byte) *http.Request {
	req = req.Clone(ctx)
	req.Body, req.GetBody, req.ContentLength, req.TransferEncoding = http.NoBody, nil, int64(len(body)), nil
	if len(body) > 0 {
		req.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
		req.Body, _ = req.GetBody()
	}
	return req
}

func (r *roundTrip) send(context.Context) error {
	r.answered = true
	r.resp, r.err = r.next.RoundTrip(r.req)
	if r.err == nil && r.resp.StatusCode >= http.StatusBadRequest {
		return apierrors.NewGenericServerResponse(r.resp.StatusCode,
			r.req.Method, r.call.groupResource(), r.call.Name, "", 0, false)
	}
	return r.err
}

func (r *roundTrip) detach() (func(context.Context) error, error) {
	req := withBody(r.req.Context(), r.req, ReadBody(r.req.GetBody))
	return func(ctx context.Context) error {
		_, err := r.complete(req.WithContext(ctx))
		return err
	}, nil
}

func (r *roundTrip) inspect(req *Request) {
	switch query := r.req.URL.Query(); r.call.Verb {
	case Create, Update, Apply:
		req.Object = decodeObject(ReadBody(r.req.GetBody))
	case Patch:
		req.Patch = ReadBody(r.req.GetBody)
	default:
		req.LabelSelector, req.FieldSelector = query.Get("labelSelector"), query.Get("fieldSelector")
		req.page = query.Get("limit") + query.Get("continue")
	}
}

func (r *roundTrip) read(ctx context.Context) (*unstructured.Unstructured, error) {
	call, query := r.call, ""
	if call.Verb == List {
		query = r.req.URL.RawQuery
	}
	body, err := r.aside(ctx, http.MethodGet, call.path(), query, nil)
	if err != nil {
		return nil, err
	}
	if obj := decodeObject(body); obj != nil {
		return obj, nil
	}
	return nil, fmt.Errorf("GET %s: the answer is not an object", call.path())
}

func (r *roundTrip) serve(obj *unstructured.Unstructured) error {
	body, err := json.Marshal(obj.Object)
	if err == nil {
		r.answered, r.resp = true, response(r.req, http.StatusOK, runtime.ContentTypeJSON, body)
	}
	return err
}

func (r *roundTrip) merge(ctx context.Context, patch []byte) error {
	_, err := r.aside(ctx, http.MethodPatch, r.call.path(), "fieldManager="+competitor, patch)
	return err
}

// aside makes a request of our own to the same server, with the same credentials.
func (r *roundTrip) aside(ctx context.Context, method, path, query string, patch []byte) ([]byte, error) {
	req := withBody(ctx, r.req, patch)
	prefix, _ := splitPath(req.URL.Path)
	req.Method, req.URL.Path, req.URL.RawPath, req.URL.RawQuery = method, prefix+path, "", query
	req.Header = plainHeader(req.Header)
	req.Header.Set("Accept", runtime.ContentTypeJSON)
	req.Header.Set("Content-Type", string(types.MergePatchType))
	return r.complete(req)
}

// plainHeader copies h, leaving compression to the transport underneath.
func plainHeader(h http.Header) http.Header {
	if h == nil {
		return http.Header{}
	}
	h = h.Clone()
	h.Del("Accept-Encoding")
	return h
}

func (r *roundTrip) complete(req *http.Request) ([]byte, error) {
	resp, err := r.next.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err != nil || resp.StatusCode < http.StatusBadRequest {
		return body, err
	}
	var status metav1.Status
	if json.Unmarshal(body, &status) != nil || status.Code == 0 {
		return nil, textError(r.call, resp.StatusCode, string(body), 0)
	}
	return nil, &apierrors.StatusError{ErrStatus: status}
}

// finish turns the result of the faults into what a RoundTripper returns.
func (r *roundTrip) finish(err error) (*http.Response, error) {
	if r.answered {
		return r.resp, r.err
	}
	if r.req.Body != nil {
		r.req.Body.Close()
	}
	if api := apierrors.APIStatus(nil); errors.As(err, &api) {
		return statusResponse(r.req, api.Status())
	}
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		return nil, wrapped.Err // the http.Client wraps it again
	}
	return nil, err
}

// statusResponse is the response from which client-go makes the given status.
func statusResponse(req *http.Request, status metav1.Status) (*http.Response, error) {
	status.Kind, status.APIVersion, status.Status = "Status", "v1", metav1.StatusFailure
	if status.Code < http.StatusBadRequest {
		status.Code = http.StatusInternalServerError
	}
	body, err := json.Marshal(status)
	if err != nil {
		return nil, err
	}
	contentType := runtime.ContentTypeJSON
	if text, ok := apierrors.StatusCause(&apierrors.StatusError{ErrStatus: status},
		metav1.CauseTypeUnexpectedServerResponse); ok {
		contentType, body = "text/plain; charset=utf-8", []byte(text.Message+"\n")
	}
	resp := response(req, int(status.Code), contentType, body)
	if status.Details != nil && status.Details.RetryAfterSeconds > 0 {
		resp.Header.Set("Retry-After", strconv.Itoa(int(status.Details.RetryAfterSeconds)))
	}
	return resp, nil
}

func response(req *http.Request, code int, contentType string, body []byte) *http.Response {
	return &http.Response{
		Status: fmt.Sprintf("%d %s", code, http.StatusText(code)), StatusCode: code,
		Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1,
		Header:        http.Header{"Content-Type": {contentType}, "Cache-Control": {"no-cache, private"}},
		Body:          io.NopCloser(bytes.NewReader(body)),
		ContentLength: int64(len(body)),
		Request:       req,
	}
}
