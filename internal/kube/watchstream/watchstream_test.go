package watchstream

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/iotest"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestAsJSON(t *testing.T) {
	const metadata = ";as=PartialObjectMetadata;g=meta.k8s.io;v=v1"
	for accept, want := range map[string]string{
		"":                                       "application/json",
		"*/*":                                    "application/json",
		"application/cbor-seq, application/yaml": "application/json,application/json",
		"application/vnd.kubernetes.protobuf" + metadata: "application/json" + metadata,
	} {
		req := httptest.NewRequest(http.MethodGet, "/", nil)
		req.Header = http.Header{"Accept": {accept}, "Accept-Encoding": {"gzip"}}
		got := AsJSON(t.Context(), req).Header
		if got.Get("Accept") != want || got.Get("Accept-Encoding") != "" || req.Header.Get("Accept") != accept {
			t.Errorf("%q became %v, and the original %v", accept, got, req.Header)
		}
	}
}

func TestEventsPassWholeUntilTheStreamBreaks(t *testing.T) {
	const first, second = `{"type":"ADDED","object":{"n":9007199254740993}}`, `{"type":"DELETED","object":{}}`
	events := Events(strings.NewReader(first + second + `{"type":`))
	resp, calls := &http.Response{Header: http.Header{"Content-Length": {"9"}}}, 0
	Replace(resp, func() (metav1.WatchEvent, error) { calls++; return events() }, io.NopCloser(nil))

	start := make([]byte, len(first))
	if _, err := io.ReadFull(iotest.OneByteReader(resp.Body), start); err != nil || calls != 1 {
		t.Fatalf("reading one event took %d from the source: %v", calls, err)
	}
	rest, err := io.ReadAll(resp.Body)
	if got := string(start) + string(rest); got != first+"\n"+second+"\n" || !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("got %q and %v", got, err)
	}
	if len(resp.Header) > 0 || resp.ContentLength != -1 {
		t.Errorf("the old length remains: %+v", resp)
	}
}
