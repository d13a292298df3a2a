package apiserver_test

import (
	"cmp"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/seatrial-dev/seatrial/fixtures/sample"
	"github.com/seatrial-dev/seatrial/internal/cluster/apiserver"
)

const (
	configMaps  = "/api/v1/namespaces/default/configmaps"
	deployments = "/apis/apps/v1/namespaces/default/deployments"
	widgets     = "/apis/sample.seatrial.dev/v1/namespaces/default/widgets"
)

func send(s *apiserver.Server, method, path, media, body string) *httptest.ResponseRecorder {
	req, answer := httptest.NewRequest(method, path, strings.NewReader(body)), httptest.NewRecorder()
	req.Header.Set("Content-Type", "application/"+cmp.Or(media, "json"))
	s.Handler().ServeHTTP(answer, req)
	return answer
}

func withObjects(t testing.TB) *apiserver.Server {
	g, s := NewWithT(t), newServer(t, apiserver.Options{})
	g.Expect(s.Client().Create(t.Context(), configMap("a"))).To(Succeed())
	g.Expect(s.Client().Create(t.Context(), deployment("a"))).To(Succeed())
	g.Expect(s.Client().Create(t.Context(), sample.NewWidget("default", "a"))).To(Succeed())
	return s
}

func TestBadRequestsGetAStatusAndChangeNothing(t *testing.T) {
	sized := func(kib int) string {
		return `{"apiVersion":"sample.seatrial.dev/v1","kind":"Widget","metadata":{"name":"b"},"spec":{"image":"` +
			strings.Repeat("x", kib<<10) + `"}}`
	}
	aliases := "a0: &a0 [x]\n"
	for i := byte('1'); i <= '9'; i++ {
		aliases += "a" + string(i) + ": &a" + string(i) + " [" + strings.Repeat("*a"+string(i-1)+",", 9) + "x]\n"
	}
	doubling := `[{"op":"add","path":"/x","value":["xxxxxxxx"]}` +
		strings.Repeat(`,{"op":"copy","from":"/x","path":"/x/0"}`, 60) + "]"
	deep := `{"apiVersion":"sample.seatrial.dev/v1","kind":"Widget","metadata":{"name":"a"},"x":` +
		strings.Repeat(`{"\"}":`, 9000) + "1" + strings.Repeat("}", 9001)
	s := withObjects(t)
	for _, c := range []struct {
		name, method, path, media, body string
		want                            int
	}{
		{"empty", "POST", configMaps, "", "", 400},
		{"cut short", "POST", configMaps, "", `{"metadata":`, 400},
		{"a list", "POST", widgets, "", `[]`, 400},
		{"null", "POST", widgets, "", `null`, 400},
		{"wrong type", "POST", configMaps, "", `{"metadata":{"name":"b"},"data":{"k":1}}`, 400},
		{"wrong kind", "POST", configMaps, "", `{"apiVersion":"v1","kind":"Secret","metadata":{"name":"b"}}`, 400},
		{
			"odd metadata", "POST", widgets, "",
			`{"apiVersion":"sample.seatrial.dev/v1","kind":"Widget","metadata":7}`, 400,
		},
		{"no metadata", "POST", widgets, "", `{"apiVersion":"sample.seatrial.dev/v1","kind":"Widget"}`, 422},
		{"deep", "POST", widgets, "", strings.Repeat(`{"a":`, 20000), 400},
		{"deep update", "PUT", widgets + "/a", "", deep, 400},
		{"deep YAML", "PUT", widgets + "/a", "yaml", deep, 400},
		{"deep patch", "PATCH", widgets + "/a", "merge-patch+json", deep, 400},
		{"deep apply", "PATCH", widgets + "/a?fieldManager=m", "apply-patch+yaml", deep, 400},
		{"aliases", "POST", configMaps, "yaml", aliases, 400},
		{"applied aliases", "PATCH", configMaps + "/a?fieldManager=m", "apply-patch+yaml", aliases, 400},
		{"bad protobuf", "POST", configMaps, "vnd.kubernetes.protobuf", "k8s\x00\xff\xff", 400},
		{"custom protobuf", "POST", widgets, "vnd.kubernetes.protobuf", "k8s\x00", 415},
		{"unknown media", "POST", configMaps, "xml", "<a/>", 415},
		{"too large to store", "POST", widgets, "", sized(1700), 500},
		{"too large to read", "POST", widgets, "", sized(3100), 413},
		{"other name", "PUT", configMaps + "/a", "", `{"metadata":{"name":"b"}}`, 400},
		{"strategic on custom", "PATCH", widgets + "/a", "strategic-merge-patch+json", "{}", 415},
		{"failed test", "PATCH", configMaps + "/a", "json-patch+json", `[{"op":"test","path":"/kind","value":"x"}]`, 422},
		{"doubling patch", "PATCH", configMaps + "/a", "json-patch+json", doubling, 422},
		{"apply without manager", "PATCH", configMaps + "/a", "apply-patch+yaml", "{}", 422},
		{"bad options", "DELETE", configMaps + "/a", "", `{"propagationPolicy":"Sideways"}`, 422},
		{"bad selector", "DELETE", configMaps + "?labelSelector=%21%21", "", "", 400},
		{"unknown field selector", "GET", configMaps + "?fieldSelector=data.k%3Dv", "", "", 400},
		{"bad continue", "GET", configMaps + "?continue=x", "", "", 400},
		{"future version", "GET", configMaps + "?resourceVersion=999999", "", "", 504},
		{"post to a name", "POST", configMaps + "/a", "", "{}", 405},
		{"unknown resource", "GET", "/api/v1/boats", "", "", 404},
		{"logs", "GET", "/api/v1/namespaces/default/pods/a/log", "", "", 501},
	} {
		t.Run(c.name, func(t *testing.T) {
			g, before := NewWithT(t), s.Version()
			answer := send(s, c.method, c.path, c.media, c.body)
			var status metav1.Status
			g.Expect(json.Unmarshal(answer.Body.Bytes(), &status)).To(Succeed(), answer.Body.String())
			g.Expect(answer.Code).To(Equal(c.want), status.Message)
			g.Expect(status.Code).To(BeEquivalentTo(c.want))
			g.Expect(s.Version()).To(Equal(before))
		})
	}
}

func TestAnObjectThatContainsItselfIsRefused(t *testing.T) {
	u := object(`{apiVersion: sample.seatrial.dev/v1, kind: Widget, metadata: {namespace: default, name: b}}`)
	u.Object["self"] = u.Object
	NewWithT(t).Expect(withObjects(t).Client().Create(t.Context(), u)).
		To(MatchError(ContainSubstring("limit of 200 levels")))
}

var (
	writePaths = []string{configMaps, deployments, widgets}
	writeParts = []string{"", "/status", "/scale"}
	writeForms = [][2]string{
		{"POST", "json"}, {"PUT", "json"}, {"PUT", "yaml"}, {"PUT", "vnd.kubernetes.protobuf"}, {"DELETE", "json"},
		{"PATCH", "merge-patch+json"}, {"PATCH", "json-patch+json"},
		{"PATCH", "strategic-merge-patch+json"}, {"PATCH", "apply-patch+yaml"},
	}
	writeChoices = len(writePaths) * len(writeParts) * len(writeForms)
	oddBodies    = []string{
		`null`, `{"metadata":null}`, `{"spec":null,"status":null}`,
		`[{"op":"replace","path":"","value":null}]`, `[{"op":"test","path":"/spec"}]`,
		`{"apiVersion":"sample.seatrial.dev/v1","kind":"Widget","metadata":{"name":"a","managedFields":[{}]},"spec":{"size":2},"status":{"conditions":[null]}}`,
		`{"apiVersion":"apps/v1","kind":"Deployment","metadata":{"name":"a"},"spec":{"template":{"spec":{"containers":[{"name":{},"$patch":"delete"}]}}}}`,
	}
)

// write checks that a body does not break the server, and changes nothing if it is refused.
func write(t *testing.T, choice uint8, body string) {
	n := int(choice)
	path, form := writePaths[n%len(writePaths)], writeForms[n/len(writePaths)/len(writeParts)%len(writeForms)]
	if form[0] != http.MethodPost {
		path += "/a" + writeParts[n/len(writePaths)%len(writeParts)]
	}
	s := withObjects(t)
	before := s.Version()
	answer := send(s, form[0], path+"?fieldManager=m", form[1], body)
	if !json.Valid(answer.Body.Bytes()) || answer.Code >= 400 && s.Version() != before {
		t.Fatalf("%v %s answered %d: %s", form, path, answer.Code, answer.Body)
	}
}

func TestOddBodiesInEveryKindOfWrite(t *testing.T) {
	for choice := range writeChoices {
		for _, body := range oddBodies {
			write(t, uint8(choice), body)
		}
	}
}

// FuzzWrite has few seeds, because the fuzzer takes a tenth of a second to note the coverage of each.
func FuzzWrite(f *testing.F) {
	for choice := 0; choice < writeChoices; choice += 2 {
		f.Add(uint8(choice), oddBodies[choice%len(oddBodies)])
	}
	f.Fuzz(write)
}
