package inject

import (
	"bytes"
	"io"
	"net/http"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/endpoints/request"
	"pgregory.net/rapid"
)

func TestDescribeAgreesWithTheServersParser(t *testing.T) {
	parser := request.RequestInfoFactory{
		APIPrefixes: sets.NewString("api", "apis"), GrouplessAPIPrefixes: sets.NewString("api"),
	}
	rapid.Check(t, func(t *rapid.T) {
		pick := func(options ...string) string { return rapid.SampledFrom(options).Draw(t, "part") }
		rest := rapid.SliceOfN(rapid.SampledFrom([]string{"namespaces", "pods", "a", "status", "finalize", "api"}),
			0, 6).Draw(t, "path")
		url := "https://cluster" + pick("/api/v1/", "/apis/apps/v1/") + strings.Join(rest, "/") +
			pick("", "?watch=true", "?watch=false", "?watch=1", "?labelSelector=watch")
		req, _ := http.NewRequest(pick("GET", "POST", "PUT", "PATCH", "DELETE"), url, nil)
		want, _ := parser.NewRequestInfo(req)
		got, ok := Describe(req)
		if ok != want.IsResourceRequest {
			t.Fatalf("%s: a resource request: %v", url, ok)
		}
		if want.Resource == "namespaces" && got.Namespace == "" {
			want.Namespace = "" // the server puts a Namespace in itself
		}
		if ok &&
			[...]string{
				got.Verb.String(), got.Group, got.Version, got.Resource, got.Subresource, got.Namespace, got.Name,
			} !=
				[...]string{
					want.Verb, want.APIGroup, want.APIVersion, want.Resource, want.Subresource, want.Namespace, want.Name,
				} {
			t.Fatalf("%s %s: got %#v, want %+v", req.Method, url, got, want)
		}
	})
}

func TestDescribe(t *testing.T) {
	for _, c := range []struct{ method, path, body, want string }{
		{"GET", "/gateway/c-1/api/v1/namespaces/n/pods/p/log", "", "get Pod n/p log"},
		{"GET", "/api/v1/watch/namespaces/n/endpoints", "", "watch Endpoints in n"},
		{
			"POST", "/apis/example.com/v1/things?dryRun=All", `{"metadata":{"generateName":"t-"}}`,
			"create things.example.com t- (dry run)",
		},
		{"POST", "/api/v1/nodes", "metadata: {name: node}", "create Node node"},
		{"POST", "/api/v1/nodes", "\xd9\xd9\xf7\xa1\x48metadata\xa1\x44name\x41n", "create Node n"},
		{"GET", "/openapi/v3/apis/apps/v1", "", ""},
	} {
		req, _ := http.NewRequest(c.method, "https://cluster"+c.path, strings.NewReader(c.body))
		if got, _ := Describe(req); got.String() != c.want {
			t.Errorf("%s: got %q, want %q", c.path, got, c.want)
		}
	}
}

func TestNamesAndVerbsReadBack(t *testing.T) {
	for _, name := range Names() {
		if f, ok := Named(name); !ok || f.Name() != name || f.Verbs() == 0 {
			t.Errorf("%s: got %+v", name, f)
		}
	}
	for _, name := range []string{"", "hold", "conflict-stored", "timeout-later"} {
		if _, ok := Named(name); ok {
			t.Errorf("%q was accepted", name)
		}
	}
	for v := Get; v < Outside<<1; v++ {
		if got, err := ParseVerb(v.String()); got != v {
			t.Errorf("%s: got %s, %v", v, got, err)
		}
	}
}

func FuzzDescribe(f *testing.F) {
	f.Add("POST", "/api/v1/namespaces/n/pods", []byte("k8s\x00\n\t\n\x02v1\x12\x03Pod\x12\x05\n\x03\n\x01p"))
	f.Add("DELETE", "/apis/a/v1/things/t?dryRun=All", []byte(`{"dryRun":["All"]}`))
	f.Fuzz(func(t *testing.T, method, path string, body []byte) {
		req, err := http.NewRequest(method, "https://cluster"+path, bytes.NewReader(body))
		if err != nil {
			return
		}
		if call, ok := Describe(req); ok {
			(&roundTrip{call: call, req: req}).inspect(new(Request))
			if call.Resource == "" || call.Verb&Any == 0 || strings.ContainsAny(call.String(), "\n\x1b") {
				t.Fatalf("got %#v", call)
			}
		}
		if left, _ := io.ReadAll(req.Body); !bytes.Equal(left, body) {
			t.Fatal("the body was consumed")
		}
	})
}
