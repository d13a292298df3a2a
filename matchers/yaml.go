package matchers

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/seatrial-dev/seatrial/internal/kube/manifest"
	"github.com/seatrial-dev/seatrial/internal/kube/redact"
)

// ContainYAML matches an object that has every field of the given YAML or JSON.
// Each item of a wanted list must fit a different item, in any order. Null wants
// a field absent, and an empty list or map wants it empty. A Secret's stringData
// is compared with its data. The text may be indented as a whole, with tabs too.
func ContainYAML(text string) *ClusterMatcher {
	want, mistake := parseWanted(text)
	description := "contain the given YAML at " + strings.Join(slices.Sorted(maps.Keys(want)), ", ")
	shows := func(obj object) bool { return mistake != nil || obj.hasContent() }
	return newObjectMatcher("ContainYAML", description, shows, func(obj object) (bool, string, error) {
		if mistake != nil {
			return false, "", mistake
		}
		for key := range want {
			if obj.metadataOnly() && key != "metadata" && key != "kind" && key != "apiVersion" {
				return false, "", errMetadataOnly
			}
		}
		u, err := obj.content()
		if err != nil {
			return false, "", err
		}
		// A custom Go type does not know its API without a scheme.
		if version, ok := want["apiVersion"].(string); ok && u.GetAPIVersion() == "" {
			u.SetAPIVersion(version)
		}
		c := comparison{secret: obj.maybeSecret()}
		if c.secret && want["stringData"] != nil {
			u.Object["stringData"] = plainData(u.Object)
		}
		differences := c.compare(nil, want, u.Object)
		return len(differences) == 0, listing("it differs", differences, "it has all of it"), nil
	})
}

func parseWanted(text string) (want map[string]any, err error) {
	err = manifest.Documents("the wanted YAML", []byte(dedent(text)), func(doc any) error {
		fields, ok := doc.(map[string]any)
		if !ok || want != nil {
			return errors.New("want one map of fields")
		}
		want = fields
		return nil
	})
	if err == nil && len(want) == 0 {
		err = errors.New("the wanted YAML is empty")
	}
	return want, err
}

// dedent takes the indentation of the first line with text off every line.
func dedent(text string) string {
	lines := strings.Split(text, "\n")
	margin, found := "", false
	for i, line := range lines {
		rest := strings.TrimLeft(line, " \t\r")
		if rest == "" {
			lines[i] = ""
			continue
		}
		if !found {
			margin, found = line[:len(line)-len(rest)], true
		}
		lines[i] = strings.TrimPrefix(line, margin)
	}
	return strings.Join(lines, "\n")
}

// plainData gives a Secret's values as the server would store them, decoded.
func plainData(secret map[string]any) map[string]any {
	plain := map[string]any{}
	data, _ := secret["data"].(map[string]any)
	for key, value := range data {
		encoded, _ := value.(string)
		if decoded, err := base64.StdEncoding.DecodeString(encoded); err == nil {
			plain[key] = string(decoded)
		}
	}
	unstored, _ := secret["stringData"].(map[string]any)
	maps.Copy(plain, unstored)
	return plain
}

type comparison struct{ secret bool }

// compare returns a line for each place where have does not contain want.
func (c comparison) compare(path []string, want, have any) (differences []string) {
	switch want := want.(type) {
	case map[string]any:
		if fields, ok := have.(map[string]any); (ok || have == nil) && (len(want) > 0 || len(fields) == 0) {
			for _, key := range slices.Sorted(maps.Keys(want)) {
				differences = append(differences, c.compare(append(slices.Clip(path), key), want[key], fields[key])...)
			}
			return differences
		}
	case []any:
		if items, ok := have.([]any); (ok || have == nil) && (len(want) > 0 || len(items) == 0) {
			return c.compareLists(path, want, items)
		}
	default:
		if want == have || show(want) == show(have) { // numbers are equal whatever their Go type
			return nil
		}
	}
	return []string{fmt.Sprintf("%s: want %s, have %s", joinPath(path), c.show(path, want), c.show(path, have))}
}

func (c comparison) compareLists(path []string, want, have []any) (differences []string) {
	at := func(j int) []string { return append(slices.Clip(path), fmt.Sprintf("[%d]", j)) }
	for _, i := range unpaired(len(want), len(have), func(i, j int) bool {
		return len(c.compare(nil, want[i], have[j])) == 0
	}) {
		// An item with the same name is surely the one that was meant.
		j := slices.IndexFunc(have, func(item any) bool { return nameOf(item) != "" && nameOf(item) == nameOf(want[i]) })
		if j >= 0 && len(c.compare(nil, want[i], have[j])) > 0 {
			differences = append(differences, c.compare(at(j), want[i], have[j])...)
		} else {
			differences = append(differences,
				fmt.Sprintf("%s: want an item %s, have %s", joinPath(path), c.show(path, want[i]), c.show(path, have)))
		}
	}
	return differences
}

func nameOf(item any) string {
	fields, _ := item.(map[string]any)
	for _, key := range []string{"name", "type"} {
		if name, ok := fields[key].(string); ok {
			return name
		}
	}
	return ""
}

func joinPath(path []string) string { return strings.ReplaceAll(strings.Join(path, "."), ".[", "[") }

func (c comparison) show(path []string, value any) string {
	// A Secret's whole metadata holds its annotations.
	if c.secret && value != nil &&
		(redact.Sensitive(path...) || redact.Sensitive(append(slices.Clip(path), "annotations")...)) {
		return redact.Hidden
	}
	const most = 300
	if text := []rune(show(value)); len(text) > most {
		return string(text[:most]) + "..."
	}
	return show(value)
}

func show(value any) string {
	if items, isList := value.([]any); value == nil || isList && items == nil {
		return "nothing"
	}
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return err.Error()
	}
	return strings.TrimSpace(text.String())
}
