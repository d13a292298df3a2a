package manifest

import (
	"fmt"
	"maps"
	"slices"
	"strconv"

	"go.yaml.in/yaml/v3"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	kubeyaml "sigs.k8s.io/yaml"
)

// scalar is a YAML scalar as it was written.
type scalar struct {
	style     yaml.Style
	tag, text string
	isKey     bool
}

// values turns checked YAML nodes into JSON values, which saves parsing a
// document twice. The meaning of a scalar that may not be text, such as yes or
// 0o17, is left to Kubernetes' own decoder, and remembered.
type values map[scalar]any

func (v values) of(n *yaml.Node) (value any, err error) {
	switch n.Kind {
	case yaml.DocumentNode:
		return v.of(n.Content[0])
	case yaml.AliasNode:
		return v.of(n.Alias)
	case yaml.ScalarNode:
		return v.scalar(n, false)
	case yaml.MappingNode:
		fields := make(map[string]any, len(n.Content)/2)
		for i := 0; i < len(n.Content) && err == nil; i += 2 {
			err = v.put(fields, n.Content[i], n.Content[i+1])
		}
		if err == nil && len(fields) < len(n.Content)/2 && !slices.ContainsFunc(n.Content, isMerge) {
			err = fmt.Errorf("line %d: two keys mean the same, as on and yes do: quote them", n.Line)
		}
		return fields, err
	case yaml.SequenceNode:
		items := make([]any, len(n.Content))
		for i := 0; i < len(items) && err == nil; i++ {
			items[i], err = v.of(n.Content[i])
		}
		return items, err
	}
	return nil, nil // an empty document
}

func (v values) put(fields map[string]any, key, child *yaml.Node) error {
	value, err := v.of(child)
	switch {
	case err != nil:
		return err
	case isMerge(key):
		return merge(fields, value, key.Line)
	case key.Alias != nil:
		key = key.Alias
	}
	if key.Kind != yaml.ScalarNode {
		return fmt.Errorf("line %d: a key is a map or a list, as in a template that was not rendered", key.Line)
	}
	name, err := v.scalar(key, true)
	if err == nil {
		fields[name.(string)] = value
	}
	return err
}

func isMerge(key *yaml.Node) bool { return key.Tag == "!!merge" && key.Value == "<<" }

// merge carries out the key <<, under which the first of several maps wins.
func merge(fields map[string]any, value any, line int) error {
	sources, several := value.([]any)
	if !several {
		sources = []any{value}
	}
	for _, source := range slices.Backward(sources) {
		merged, ok := source.(map[string]any)
		if !ok {
			return fmt.Errorf("line %d: << wants a map, or a list of maps", line)
		}
		maps.Copy(fields, merged)
	}
	return nil
}

func (v values) scalar(n *yaml.Node, isKey bool) (any, error) {
	// The parser takes the booleans of YAML 1.1 for text. The longest is "yes".
	if n.Tag == "!!str" && (n.Style != 0 || len(n.Value) > len("yes")) {
		return n.Value, nil
	}
	if number, err := strconv.ParseInt(n.Value, 10, 64); err == nil && n.Tag == "!!int" && !isKey && strconv.FormatInt(number, 10) == n.Value {
		return number, nil
	}
	s := scalar{n.Style, n.Tag, n.Value, isKey}
	value, known := v[s]
	if !known {
		var ok bool
		if value, ok = s.resolve(); !ok {
			return nil, fmt.Errorf("line %d: a key or value of type %s has no JSON form", n.Line, n.Tag) // it may be secret
		}
		v[s] = value
	}
	return value, nil
}

func (s scalar) resolve() (value any, ok bool) {
	pair := []*yaml.Node{{Kind: yaml.ScalarNode, Value: "k"}, {Kind: yaml.ScalarNode, Style: s.style, Tag: s.tag, Value: s.text}}
	if s.isKey {
		slices.Reverse(pair)
	}
	data, err := yaml.Marshal(&yaml.Node{Kind: yaml.MappingNode, Content: pair})
	if err == nil {
		data, err = kubeyaml.YAMLToJSON(data)
	}
	var fields map[string]any
	if err != nil || utiljson.Unmarshal(data, &fields) != nil {
		return nil, false
	}
	for key, value := range fields {
		if s.isKey {
			return key, s.text != ""
		}
		return value, true
	}
	return nil, false
}
