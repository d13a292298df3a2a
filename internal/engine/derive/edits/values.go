package edits

import (
	"encoding/base64"
	"fmt"
	"maps"
	"math"
	"regexp"
	"regexp/syntax"
	"slices"
	"strconv"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	utiljson "k8s.io/apimachinery/pkg/util/json"
)

const (
	// word is the text for a field of which nothing is known. It is a valid name, label and tag.
	word = "derived"
	// maxCount is the largest bound that is tried, since a number may be a count of Pods.
	maxCount = 16
)

// wellKnown holds a value for each field that many APIs take over from Pods, whose schemas alone give nothing
// that a server accepts.
var wellKnown = map[string]string{
	"resources":                 `{"requests":{"cpu":"0.5","memory":"1024Mi"},"limits":{"cpu":"1","memory":"2Gi"}}`,
	"requests":                  `{"cpu":"0.5"}`,
	"limits":                    `{"memory":"2Gi"}`,
	"tolerations":               `[{"key":"derived","operator":"Exists","effect":"NoSchedule"}]`,
	"env":                       `[{"name":"DERIVED","value":"derived"}]`,
	"imagePullSecrets":          `[{"name":"derived"}]`,
	"securityContext":           `{"runAsUser":1234}`,
	"podSecurityContext":        `{"runAsUser":1234}`,
	"volumes":                   `[{"name":"derived","emptyDir":{}}]`,
	"affinity":                  `{"nodeAffinity":{"preferredDuringSchedulingIgnoredDuringExecution":[{"weight":1,"preference":{"matchExpressions":[{"key":"derived","operator":"Exists"}]}}]}}`,
	"topologySpreadConstraints": `[{"maxSkew":1,"topologyKey":"derived","whenUnsatisfiable":"ScheduleAnyway"}]`,
	"imagePullPolicy":           `"Never"`,
	"serviceType":               `"NodePort"`,
}

// byName holds texts for fields whose name or format says what they take. The first that fits is used.
var byName = []struct {
	name *regexp.Regexp
	text string
}{
	{regexp.MustCompile(`(?i)image$`), "localhost/derived:2"},
	{regexp.MustCompile(`(?i)version$`), "1.2.3"},
	{regexp.MustCompile(`(?i)(schedule|cron)$`), "0 0 1 1 *"},
	{regexp.MustCompile(`(?i)(duration|interval|timeout|period|ttl|delay|age|after|before)$`), "48h"},
	{regexp.MustCompile(`(?i)date-time$`), "2100-01-01T00:00:00Z"},
	{regexp.MustCompile(`(?i)^date$`), "2100-01-01"},
	{regexp.MustCompile(`(?i)(uuid|uid)$`), "00000000-0000-4000-8000-000000000000"},
	{regexp.MustCompile(`(?i)cpus?$`), "0.5"},
	{regexp.MustCompile(`(?i)(memory|size|capacity|quantity)$`), "2Gi"},
	{regexp.MustCompile(`(?i)(path|dir|directory)$`), "/derived"},
	{regexp.MustCompile(`(?i)timezone$`), "Etc/UTC"},
	{regexp.MustCompile(`(?i)loglevel$`), "debug"},
	{regexp.MustCompile(`^byte$`), base64.StdEncoding.EncodeToString([]byte(word))},
}

func decode(raw []byte) (value any) {
	_ = utiljson.Unmarshal(raw, &value) // what is no JSON proposes nothing
	return value
}

// others returns plausible values for a field, the likeliest first. Now is its present value, or nil.
func others(name string, s *Schema, now any) []any {
	var all []any
	for _, option := range s.Enum {
		all = append(all, decode(option.Raw))
	}
	if len(all) == 0 {
		if known := decode([]byte(wellKnown[name])); now == nil && known != nil && fits(s, known) {
			all = append(all, known)
		}
		all = append(all, invented(name, s, now)...)
	}
	for _, given := range []*apiextensionsv1.JSON{s.Example, s.Default} {
		if given != nil {
			all = append(all, decode(given.Raw))
		}
	}
	seen := map[string]bool{fmt.Sprint(now): true}
	return slices.DeleteFunc(all, func(value any) bool {
		again := seen[fmt.Sprint(value)]
		seen[fmt.Sprint(value)] = true
		return again || value == nil || !fits(s, value) ||
			value != nowhere && holdsAddress(name, value) && len(s.Enum) == 0 && !isMadeUp(value)
	})
}

// isMadeUp reports whether a map or list has no address but the one that leads nowhere.
func isMadeUp(value any) bool {
	_, isText := value.(string)
	return !isText && !addressText.MatchString(strings.ReplaceAll(fmt.Sprint(value), nowhere, ""))
}

func invented(name string, s *Schema, now any) []any {
	text, isText := now.(string)
	switch {
	case wantsAddress(name, s):
		if now == nil && urlName.MatchString(name) {
			return []any{nowhere}
		}
	case s.Type == "boolean":
		return []any{true, false}
	case s.XIntOrString && isText:
		return []any{Next(text), "0"}
	case s.XIntOrString && (s.Pattern != "" || s.Format == "quantity"):
		return []any{"0.5", "2Gi", "50%", int64(2)}
	case s.Type == "integer", s.Type == "number", s.XIntOrString:
		return numbers(name, s, now)
	case s.Type == "string":
		return texts(name, s, text)
	case now == nil:
		if value := least(name, s, 0); value != nil {
			return []any{value}
		}
	}
	return nil
}

func numbers(name string, s *Schema, now any) (all []any) {
	n, present := now.(int64)
	candidates := []int64{n + 1, 0, n - 1}
	switch lower := strings.ToLower(name); {
	case present:
	case strings.HasSuffix(lower, "port"):
		candidates = []int64{30123, 0}
	case strings.HasSuffix(lower, "seconds"):
		candidates = []int64{86400, 0}
	default:
		candidates = []int64{2, 1, 0}
	}
	if s.Minimum != nil {
		candidates = append(candidates, int64(math.Ceil(*s.Minimum)))
	}
	if s.Maximum != nil && (*s.Maximum <= maxCount || strings.HasSuffix(strings.ToLower(name), "port")) {
		candidates = append(candidates, int64(*s.Maximum))
	}
	if present && n < 10 {
		candidates = append(candidates, 11) // from here on, ordinals sort otherwise as text than as numbers
	}
	for _, c := range candidates {
		if c >= 0 {
			all = append(all, c)
		}
	}
	return all
}

func texts(name string, s *Schema, now string) (all []any) {
	if now != "" && isImage(name) && !lastNumber.MatchString(tag.FindString(now)) {
		all = append(all, retag(now, "2"))
	} else if lastNumber.MatchString(now) {
		all = append(all, Next(now))
	}
	for _, known := range byName {
		if len(all) == 0 && (known.name.MatchString(name) || known.name.MatchString(s.Format)) {
			all = append(all, known.text)
		}
	}
	all = slices.DeleteFunc(append(all, word, matching(s)), func(text any) bool { return text == "" || !fits(s, text) })
	all = all[:min(len(all), 1)]
	if now != "" {
		all = append(all, "")
	}
	return all
}

var lastNumber = regexp.MustCompile(`^(.*?)(\d{1,9})(\D*)$`)

// Next returns another text: with its last number raised, which keeps a version, tag, quantity or duration valid,
// or else a plain word.
func Next(text string) string {
	parts := lastNumber.FindStringSubmatch(text)
	if parts == nil || len(text) > 100 {
		return word
	}
	n, _ := strconv.Atoi(parts[2])
	return parts[1] + strconv.Itoa(n+1) + parts[3]
}

var tag = regexp.MustCompile(`(:[\w.-]+)?(@.*)?$`)

func retag(image, to string) string { return image[:tag.FindStringIndex(image)[0]] + ":" + to }

// least returns the smallest value that a schema allows and that is not empty, or nil.
func least(name string, s *Schema, depth int) any {
	switch {
	case depth > maxDepth:
		return nil
	case s.Type == "array" && s.Items != nil && s.Items.Schema != nil:
		if item := first(name, s.Items.Schema, depth+1); item != nil {
			return []any{item}
		}
	case s.Type == "object" && s.AdditionalProperties != nil && s.AdditionalProperties.Schema != nil:
		if item := first(word, s.AdditionalProperties.Schema, depth+1); item != nil {
			return map[string]any{word: item}
		}
	case s.Type == "object":
		fields := map[string]any{}
		for _, key := range slices.Sorted(maps.Keys(s.Properties)) {
			if inner := s.Properties[key]; inner.Default == nil && (slices.Contains(s.Required, key) || key == "name") {
				if fields[key] = first(key, &inner, depth+1); fields[key] == nil {
					return nil
				}
			}
		}
		if _, isContainer := s.Properties["imagePullPolicy"]; isContainer && s.Properties["image"].Type == "string" {
			fields["image"] = first("image", &Schema{Type: "string"}, depth)
		}
		return fields
	}
	return nil
}

func first(name string, s *Schema, depth int) any {
	if (s.Type == "object" || s.Type == "array") && wellKnown[name] == "" {
		return least(name, s, depth)
	}
	if values := others(name, s, nil); len(values) > 0 {
		return values[0]
	}
	return nil
}

// fits applies the parts of a schema that are quick to check. The server has the last word.
func fits(s *Schema, value any) bool {
	switch v := value.(type) {
	case string:
		matches, err := regexp.MatchString(s.Pattern, v)
		return (s.Type == "string" || s.XIntOrString) && (matches || err != nil) &&
			(s.MinLength == nil || int64(len(v)) >= *s.MinLength) && (s.MaxLength == nil || int64(len(v)) <= *s.MaxLength)
	case int64:
		return (s.Minimum == nil || float64(v) >= *s.Minimum) && (s.Maximum == nil || float64(v) <= *s.Maximum)
	case []any:
		return s.Type == "array" && (s.Items == nil || s.Items.Schema == nil || len(v) == 0 || fits(s.Items.Schema, v[0]))
	case map[string]any:
		for key := range v {
			if _, declared := s.Properties[key]; !declared && len(s.Properties) > 0 {
				return false
			}
		}
		return s.Type == "object"
	}
	return true
}

// matching returns a short text that has the schema's pattern and least length, as far as that is simple.
func matching(s *Schema) string {
	var write func(*syntax.Regexp) string
	write = func(re *syntax.Regexp) (text string) {
		switch re.Op {
		case syntax.OpLiteral:
			return string(re.Rune)
		case syntax.OpAnyChar, syntax.OpAnyCharNotNL:
			return "a"
		case syntax.OpCharClass:
			for _, r := range "a1A" + string(re.Rune) {
				for bounds := range slices.Chunk(re.Rune, 2) {
					if bounds[0] <= r && r <= bounds[1] {
						return string(r)
					}
				}
			}
		case syntax.OpRepeat:
			return strings.Repeat(write(re.Sub[0]), re.Min)
		case syntax.OpCapture, syntax.OpPlus, syntax.OpAlternate:
			return write(re.Sub[0])
		case syntax.OpConcat:
			for _, part := range re.Sub {
				text += write(part)
			}
		}
		return text
	}
	var text string
	if re, err := syntax.Parse(s.Pattern, syntax.Perl); err == nil {
		text = write(re)
	}
	if s.MinLength != nil {
		text += strings.Repeat("a", max(int(min(*s.MinLength, 1000))-len(text), 0))
	}
	return text
}
