package inject

import (
	"bytes"
	"cmp"
	"encoding/json"
	"io"
	"net/http"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	cbor "k8s.io/apimachinery/pkg/runtime/serializer/cbor/direct"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/yaml"
)

var (
	protobufPrefix = []byte("k8s\x00")
	cborPrefix     = []byte("\xd9\xd9\xf7")
)

// Describe reads a call from a request, and reports false for discovery and
// other requests that are not on a resource. It fills in Kind for built-in
// resources only. It leaves the body unread, taking the name of a create from
// req.GetBody.
func Describe(req *http.Request) (Call, bool) {
	call, ok := describeURL(req)
	if ok && call.needsBody() {
		call = call.withBody(req.GetBody)
	}
	return call, ok
}

// needsBody reports whether the URL leaves part of the call untold: the name of
// a create, or the options of a delete.
func (c *Call) needsBody() bool {
	return c.Verb == Create && c.Name == "" || c.Verb&(Delete|DeleteAllOf) != 0
}

// withBody completes a call. A malformed body is the server's to refuse.
func (c Call) withBody(get bodyGetter) Call {
	if c.Verb == Create {
		var obj metav1.PartialObjectMetadata
		_ = decodeInto(ReadBody(get), &obj)
		c.Name = cmp.Or(obj.Name, obj.GenerateName)
	} else {
		var options metav1.DeleteOptions
		_ = decodeInto(ReadBody(get), &options)
		c.DryRun = c.DryRun || len(options.DryRun) > 0
	}
	return c
}

// splitPath parts a URL path into what a gateway put in front, and the API's own.
func splitPath(p string) (prefix, rest string) {
	for i := 0; i < len(p); i++ {
		if strings.HasPrefix(p[i:], "/api/") || strings.HasPrefix(p[i:], "/apis/") {
			return p[:i], p[i+1:]
		}
	}
	return p, ""
}

// describeURL runs on every request, so it avoids the allocations of the API
// server's own parser.
func describeURL(req *http.Request) (c Call, ok bool) {
	_, rest := splitPath(req.URL.Path)
	next := func() (segment string) {
		segment, rest, _ = strings.Cut(rest, "/")
		return segment
	}
	if next() == "apis" {
		c.Group = next()
	}
	c.Version, c.Resource = next(), next()
	watching := c.Resource == "watch"
	if watching {
		c.Resource = next()
	}
	c.Name, c.Subresource = next(), next()
	if c.Resource == "namespaces" && c.Subresource != "" && c.Subresource != "status" && c.Subresource != "finalize" {
		c.Namespace, c.Resource, c.Name, c.Subresource = c.Name, c.Subresource, next(), next()
	}
	if c.Resource == "" {
		return Call{}, false
	}
	c.Kind = builtin().kinds[c.groupResource()]
	c.DryRun = strings.Contains(req.URL.RawQuery, "dryRun=") && req.URL.Query().Has("dryRun")

	switch collection := c.Name == ""; req.Method {
	case http.MethodGet, http.MethodHead, "":
		c.Verb = Get
		if watching || collection && asksToWatch(req) {
			c.Verb = Watch
		} else if collection {
			c.Verb = List
		}
	case http.MethodPost:
		c.Verb = Create
	case http.MethodPut:
		c.Verb = Update
	case http.MethodPatch:
		c.Verb = Patch
		if strings.HasPrefix(req.Header.Get("Content-Type"), "application/apply-patch") {
			c.Verb = Apply
		}
	case http.MethodDelete:
		c.Verb = Delete
		if collection {
			c.Verb = DeleteAllOf
		}
	default:
		return Call{}, false
	}
	return c, true
}

func asksToWatch(req *http.Request) bool {
	if !strings.Contains(req.URL.RawQuery, "watch") {
		return false
	}
	values := req.URL.Query()["watch"]
	return len(values) > 0 && values[0] != "0" && !strings.EqualFold(values[0], "false")
}

type bodyGetter = func() (io.ReadCloser, error)

// ReadBody returns what a request's GetBody gives, or nil.
func ReadBody(get bodyGetter) []byte {
	if get == nil {
		return nil
	}
	body, err := get()
	if err != nil {
		return nil
	}
	defer body.Close()
	data, _ := io.ReadAll(body) // it is in memory
	return data
}

// decodeInto decodes the fields of into from any encoding that clients send.
func decodeInto(body []byte, into interface{ Unmarshal([]byte) error }) error {
	if envelope, ok := bytes.CutPrefix(body, protobufPrefix); ok {
		var unknown runtime.Unknown
		if err := unknown.Unmarshal(envelope); err != nil {
			return err
		}
		return into.Unmarshal(unknown.Raw)
	}
	data, err := toJSON(body)
	if err != nil {
		return err
	}
	return json.Unmarshal(data, into)
}

func toJSON(body []byte) ([]byte, error) {
	if !bytes.HasPrefix(body, cborPrefix) {
		return yaml.ToJSON(body)
	}
	var content map[string]any
	if err := cbor.Unmarshal(body, &content); err != nil {
		return nil, err
	}
	return json.Marshal(content)
}

// decodeObject gives nil for a malformed body.
func decodeObject(body []byte) *unstructured.Unstructured {
	if bytes.HasPrefix(body, protobufPrefix) {
		obj, _, err := protobuf.NewSerializer(builtin().scheme, builtin().scheme).Decode(body, nil, nil)
		if err != nil {
			metadata := new(metav1.PartialObjectMetadata)
			if decodeInto(body, metadata) != nil {
				return nil
			}
			obj = metadata
		}
		return toUnstructured(obj)
	}
	obj := new(unstructured.Unstructured)
	data, err := toJSON(body)
	if err != nil || utiljson.Unmarshal(data, &obj.Object) != nil || obj.Object == nil {
		return nil
	}
	return obj
}
