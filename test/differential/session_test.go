package differential

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"

	jsonpatch "github.com/evanphx/json-patch/v5"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"
)

const patience = 45 * time.Second

// A session runs one script against one server.
type session struct {
	client    *http.Client
	host      string
	namespace string
	user      string            // whom to impersonate
	start     string            // a resourceVersion from before the first request
	values    map[string]string // of the variables
	scrubber
}

type reply struct {
	code     int
	warnings []string
	body     []byte
}

// play runs requests in a new namespace, and returns one answer for each. It calls before ahead of each.
func play(config *rest.Config, namespace string, requests []string, before func()) []string {
	s := newSession(config, namespace)
	text := strings.Join(requests, "\n")
	s.script, s.managers = text, strings.Contains(text, "apply ") || strings.Contains(text, "fieldManager")
	answers := make([]string, len(requests))
	for i, request := range requests {
		before()
		answers[i] = s.step(request)
	}
	return answers
}

func newSession(config *rest.Config, namespace string) *session {
	s := &session{
		client: must(rest.HTTPClientFor(config)), host: strings.TrimSuffix(config.Host, "/"), namespace: namespace,
		values: map[string]string{"$ns": namespace}, scrubber: newScrubber(namespace),
	}
	created := s.send("POST", "/api/v1/namespaces", "application/json",
		"", fmt.Appendf(nil, `{"metadata":{"name":%q}}`, namespace))
	if created.code != http.StatusCreated {
		panic(fmt.Sprintf("creating namespace %s: %s", namespace, created.body))
	}
	s.start = decode(created.body).GetResourceVersion()
	return s
}

func decode(body []byte) *unstructured.Unstructured {
	u := &unstructured.Unstructured{}
	_ = json.Unmarshal(body, &u.Object) // An answer that is no object has no fields.
	return u
}

func (s *session) send(method, path, contentType, accept string, body []byte) reply {
	req := must(http.NewRequest(method, s.host+path, bytes.NewReader(body)))
	req.Header.Set("User-Agent", "differential")
	req.Header.Set("Content-Type", contentType)
	req.Header.Set("Accept", cmp.Or(accept, "application/json"))
	if s.user != "" {
		req.Header.Set("Impersonate-User", s.user)
	}
	resp := must(s.client.Do(req))
	defer resp.Body.Close()
	return reply{resp.StatusCode, resp.Header.Values("Warning"), must(io.ReadAll(resp.Body))}
}

var variable = regexp.MustCompile(`\$(ns|first|continue|listrv|(uid|rv|rv1|owner|blocker|fill)\([^)]*\))`)

func (s *session) expand(line string) string {
	return variable.ReplaceAllStringFunc(strings.ReplaceAll(line, "$ns", s.namespace), func(name string) string {
		if n, ok := strings.CutPrefix(name, "$fill("); ok {
			return strings.Repeat("x", must(strconv.Atoi(strings.TrimSuffix(n, ")"))))
		}
		return cmp.Or(s.values[name], "1")
	})
}

// learn sets the variables that an answer gives a value.
func (s *session) learn(r reply) {
	u := decode(r.body)
	if r.code >= http.StatusMultipleChoices || u.GetKind() == "Status" {
		return
	}
	if u.IsList() {
		s.values["$continue"], s.values["$listrv"] = u.GetContinue(), u.GetResourceVersion()
		if list := must(u.ToList()); len(list.Items) > 0 {
			s.values["$first"] = list.Items[0].GetName()
		}
		return
	}
	of := "(" + u.GetName() + ")"
	owner := fmt.Sprintf("apiVersion: %s, kind: %s, name: %q, uid: %q",
		u.GetAPIVersion(), u.GetKind(), u.GetName(), u.GetUID())
	s.values["$owner"+of], s.values["$blocker"+of] = "{"+owner+"}", "{"+owner+", blockOwnerDeletion: true}"
	s.values["$uid"+of], s.values["$rv"+of] = string(u.GetUID()), u.GetResourceVersion()
	s.values["$rv1"+of] = cmp.Or(s.values["$rv1"+of], u.GetResourceVersion())
}

// A request is one parsed line.
type request struct {
	resource
	verb, name, subresource, query, text string
	collection, object                   string // paths
}

func (s *session) parse(line string) (r request) {
	var target, alias string
	r.verb, line, _ = strings.Cut(s.expand(line), " ")
	target, r.text, _ = strings.Cut(line, " ")
	target, r.query, _ = strings.Cut(target, "?")
	if strings.HasPrefix(target, "/") {
		r.collection, r.object = target, target
		return r
	}
	alias, target, _ = strings.Cut(target, "/")
	r.name, r.subresource, _ = strings.Cut(target, "/")
	if r.resource = resources()[alias]; r.Kind == "" {
		panic("unknown resource " + alias)
	}
	r.APIVersion = s.expand(r.APIVersion)
	if r.collection = "/apis/" + r.APIVersion; r.APIVersion == "v1" {
		r.collection = "/api/v1"
	}
	if !r.Cluster {
		r.collection += "/namespaces/" + s.namespace
	}
	r.collection += "/" + r.Plural
	r.object = strings.TrimSuffix(r.collection+"/"+r.name, "/")
	return r
}

func (r request) path() string {
	return strings.TrimSuffix(r.object+"/"+r.subresource, "/") + "?" + r.query
}

func (r request) body() []byte {
	if r.text == "" {
		return []byte("{}")
	}
	return must(yaml.YAMLToJSON([]byte(r.text)))
}

// over merges the request's body over some documents.
func (r request) over(base []byte, more ...[]byte) []byte {
	for _, patch := range append(more, r.body()) {
		if len(patch) > 0 {
			base = must(jsonpatch.MergePatch(base, patch))
		}
	}
	return base
}

var (
	patchTypes = map[string]string{
		"merge": "merge-patch+json", "strategic": "strategic-merge-patch+json", "json": "json-patch+json",
	}
	forms = map[string]string{"table": "Table", "metadata": "PartialObjectMetadata"}
)

func (s *session) step(line string) string {
	if line, ok := strings.CutPrefix(line, "quietly "); ok {
		code, _, _ := strings.Cut(s.step(line), " ")
		return code
	}
	if line, ok := strings.CutPrefix(line, "as "); ok {
		s.user, line, _ = strings.Cut(s.expand(line), " ")
		defer func() { s.user = "" }()
		return s.step(line)
	}
	line, loose := strings.CutPrefix(line, "~")
	r := s.parse(line)
	const plain = "application/json"
	identity := fmt.Appendf(nil, `{"apiVersion":%q,"kind":%q,"metadata":{"name":%q}}`, r.APIVersion, r.Kind, r.name)
	small := []byte(s.expand(string(r.Object)))
	get := func() reply { return s.send("GET", r.path(), "", "", nil) }
	var sent []byte
	var got reply
	switch r.verb {
	case "create":
		sent = r.over(identity, small)
		got = s.send("POST", r.collection+"?"+r.query, plain, "", sent)
	case "replace":
		got = s.send("PUT", r.path(), plain, "", r.over(identity, small))
	case "put":
		stored := s.send("GET", strings.TrimSuffix(strings.Split(r.path(), "?")[0], "/finalize"), "", "", nil)
		if stored.code != http.StatusOK {
			return "nothing to put"
		}
		got = s.send("PUT", r.path(), plain, "", r.over(stored.body))
	case "post":
		got = s.send("POST", r.path(), plain, "", r.body())
	case "merge", "strategic", "json":
		got = s.send("PATCH", r.path(), "application/"+patchTypes[r.verb], "", r.body())
	case "apply":
		if !strings.Contains(r.query, "fieldManager") {
			r.query += "&fieldManager=one"
		}
		got = s.send("PATCH", r.path(), "application/apply-patch+yaml", "", r.over(identity))
	case "get":
		got = get()
	case "table", "metadata":
		form := forms[r.verb]
		if r.verb == "metadata" && r.name == "" {
			form += "List"
		}
		got = s.send("GET", r.path(), "", plain+";g=meta.k8s.io;v=v1;as="+form, nil)
	case "binary":
		got = s.send("GET", r.path(), "", runtime.ContentTypeProtobuf, nil)
		var status metav1.Status
		if _, _, err := scheme.Codecs.UniversalDeserializer().Decode(got.body, nil, &status); err == nil {
			status.APIVersion, status.Kind = "v1", "Status"
			got.body = compact(status)
		}
	case "delete":
		got = s.send("DELETE", r.path(), plain, "", r.body())
	case "watch":
		if !strings.Contains(r.query, "resourceVersion=") {
			r.query += "&resourceVersion=" + s.start
		}
		if got = s.send("GET", r.collection+"?watch=true&timeoutSeconds=1&"+r.query,
			"", "", nil); got.code == http.StatusOK {
			return s.events(got.body)
		}
	case "until", "gone":
		wanted := decode(r.body()).Object
		for end := time.Now().Add(patience); time.Now().Before(end); time.Sleep(50 * time.Millisecond) {
			got = get()
			if r.verb == "gone" && got.code == http.StatusNotFound ||
				r.verb == "until" && got.code == http.StatusOK && contains(decode(got.body).Object, wanted) {
				s.learn(got)
				return "yes"
			}
		}
		return "never: " + s.answer(got, nil, false)
	case "raw":
		words := append(strings.SplitN(r.text, " ", 3), "")
		got = s.send(words[0], r.path(), words[1], "", []byte(words[2]))
	default:
		panic("unknown verb " + r.verb)
	}
	s.learn(got)
	return s.answer(got, sent, loose)
}

// contains reports whether have holds all that want does. Null asks for absence.
func contains(have, want any) bool {
	switch want := want.(type) {
	case map[string]any:
		have, _ := have.(map[string]any)
		for key, value := range want {
			if !contains(have[key], value) {
				return false
			}
		}
		return true
	case []any:
		have, _ := have.([]any)
		for i := range min(len(have), len(want)) {
			if !contains(have[i], want[i]) {
				return false
			}
		}
		return len(have) == len(want)
	}
	return have == want
}
