package differential

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	jsonpatch "github.com/evanphx/json-patch/v5"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// A scrubber turns replies into answers that are the same in every run.
type scrubber struct {
	ownNamespace string
	script       string // values that it holds were asked for, and stay
	managers     bool   // keep managedFields
	aliases      map[string]map[string]string
	previous     map[string][]byte // by kind and name
}

func newScrubber(namespace string) scrubber {
	return scrubber{ownNamespace: namespace, aliases: map[string]map[string]string{}, previous: map[string][]byte{}}
}

// alias numbers the values of a class in their order of appearance, so that
// what stays the same or changes still shows.
func (s *scrubber) alias(class, value string) string {
	if s.aliases[class] == nil {
		s.aliases[class] = map[string]string{}
	}
	if s.aliases[class][value] == "" {
		s.aliases[class][value] = fmt.Sprintf("%s-%d", class, len(s.aliases[class])+1)
	}
	return s.aliases[class][value]
}

var (
	uids     = regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)
	times    = regexp.MustCompile(`20\d\d-\d\d-\d\dT[\d:.]+Z`)
	ips      = regexp.MustCompile(`\b10\.\d+\.\d+\.\d+`)
	versions = regexp.MustCompile(`(ResourceVersion[a-z ]* \(|resourceVersion: |version: |current: )\d+`)
	padding  = regexp.MustCompile(`x{60,}`)
	ages     = regexp.MustCompile(`^\d+s$`)
	// The real server prints composite values as its internal types.
	composite = regexp.MustCompile(`^((Invalid|Unsupported|Duplicate) value): ([\[{].*[\]}]|null)(: |$)`)
)

func (s *scrubber) text(text string) string {
	text = padding.ReplaceAllStringFunc(strings.ReplaceAll(text, s.ownNamespace, "$ns"), func(x string) string {
		return fmt.Sprintf("$fill(%d)", len(x))
	})
	for class, pattern := range map[string]*regexp.Regexp{"uid": uids, "ip": ips} {
		text = pattern.ReplaceAllStringFunc(text, func(value string) string {
			if strings.Contains(s.script, value) {
				return value
			}
			return s.alias(class, value)
		})
	}
	text = strings.ReplaceAll(text, "no more than 63 characters", "no more than 63 bytes") // reworded since the recorded release
	text = strings.ReplaceAll(text, "a valid label key must", "a qualified name must")     // likewise
	return versions.ReplaceAllString(times.ReplaceAllString(text, "TIME"), "${1}N")
}

func (s *scrubber) value(key string, value any) any {
	switch v := value.(type) {
	case map[string]any:
		// Prose for people, and a hint for storage migrators.
		delete(v, "description")
		delete(v, "storageVersionHash")
		if !s.managers {
			delete(v, "managedFields")
		}
		if _, isList := v["items"]; isList || v["kind"] == "Table" {
			if list, ok := v["metadata"].(map[string]any); ok {
				delete(list, "resourceVersion")
			}
		}
		if prefix, _ := v["generateName"].(string); prefix != "" {
			if name, _ := v["name"].(string); !strings.Contains(s.script, "/"+name) && len(name) > 5 {
				v["name"] = name[:len(name)-5] + "RANDOM"
			}
		}
		// Entries are ordered by time, which may tie or not.
		if entries, ok := v["managedFields"].([]any); ok {
			slices.SortFunc(entries, func(a, b any) int { return strings.Compare(managerOf(a), managerOf(b)) })
		}
		clean := map[string]any{}
		for _, key := range slices.Sorted(maps.Keys(v)) {
			clean[s.text(key)] = s.value(key, v[key])
		}
		return clean
	case []any:
		for i := range v {
			v[i] = s.value(key, v[i])
		}
	case string:
		switch {
		case key == "resourceVersion" && v != "":
			return s.alias("rv", v)
		case key == "continue" && v != "", key == "token", key == "cells" && ages.MatchString(v):
			return strings.ToUpper(key)
		}
		return s.text(v)
	case float64:
		if port := fmt.Sprint(v); (key == "nodePort" || key == "healthCheckNodePort") &&
			!strings.Contains(s.script, port) {
			return s.alias("port", port)
		}
	}
	return value
}

func managerOf(entry any) string {
	e, _ := entry.(map[string]any)
	return fmt.Sprint(e["manager"], e["operation"], e["subresource"], e["apiVersion"])
}

func compact(value any) []byte {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	check(encoder.Encode(value))
	return bytes.TrimSpace(out.Bytes())
}

// object describes an object by what is new in it.
func (s *scrubber) object(body, sent []byte) string {
	u := decode(body)
	if u.Object == nil {
		return s.text(strings.TrimSpace(string(body)))
	}
	key, clean := u.GetKind()+"/"+u.GetName(), compact(s.value("", u.Object))
	base := s.previous[key]
	if sent != nil {
		base = compact(s.value("", decode(sent).Object))
	}
	s.previous[key] = clean
	if base == nil || u.GetName() == "" {
		return string(clean)
	}
	return string(must(jsonpatch.CreateMergePatch(base, clean)))
}

func (s *scrubber) answer(r reply, sent []byte, loose bool) (answer string) {
	var status metav1.Status
	if r.code < 400 || json.Unmarshal(r.body, &status) != nil || status.Kind != "Status" {
		if loose && r.code >= 400 {
			return fmt.Sprint(r.code)
		}
		answer = fmt.Sprintf("%d %s", r.code, s.object(r.body, sent))
	} else if loose {
		return fmt.Sprintf("%d %s", r.code, status.Reason)
	} else {
		answer = fmt.Sprintf("%d %s", r.code, s.failure(&status))
	}
	if len(r.warnings) > 0 && !loose {
		answer += " warnings: " + s.text(strings.Join(r.warnings, " "))
	}
	return answer
}

func (s *scrubber) failure(status *metav1.Status) string {
	firstLine := func(text string) string { line, _, _ := strings.Cut(text, "\n"); return s.text(line) }
	parts := []string{string(status.Reason)}
	details := status.Details
	if details == nil || status.Reason != metav1.StatusReasonInvalid || len(details.Causes) == 0 {
		parts = append(parts, firstLine(status.Message))
	}
	if details != nil {
		parts = append(parts, s.text(details.Group+"/"+details.Kind+"/"+details.Name))
		var causes []string
		for _, c := range details.Causes {
			if strings.Contains(c.Message, "Checked value must be of type") {
				continue // newer libraries add this to the cause that names the field
			}
			cause := s.text(c.Field) + ": " + composite.ReplaceAllString(firstLine(c.Message), "$1: ")
			if c.Type == metav1.CauseTypeTypeInvalid { // the one type that its message does not tell
				cause += " (" + string(c.Type) + ")"
			}
			causes = append(causes, cause)
		}
		slices.Sort(causes)
		parts = append(parts, slices.Compact(causes)...)
	}
	return strings.Join(parts, " | ")
}

func (s *scrubber) events(stream []byte) string {
	seen := []string{"events"}
	clear(s.previous)
	for decoder := json.NewDecoder(bytes.NewReader(stream)); decoder.More(); {
		var event struct {
			Type   string
			Object json.RawMessage
		}
		check(decoder.Decode(&event))
		seen = append(seen, event.Type+" "+decode(event.Object).GetName()+" "+s.object(event.Object, nil))
	}
	return strings.ReplaceAll(strings.Join(seen, " | "), s.ownNamespace, "$ns")
}
