package manifest

import (
	"bytes"
	"fmt"

	"go.yaml.in/yaml/v3"
)

const (
	// MaxFileSize bounds a file, both as saved and with its YAML aliases expanded.
	MaxFileSize = 32 << 20
	// maxItems bounds the lines and list items of a file. Parsing takes some hundreds
	// of bytes for each.
	maxItems = 1_000_000
	// MaxDepth bounds the nesting of maps and lists in a document.
	MaxDepth = 200
)

var (
	errTooLarge = fmt.Errorf("larger than the limit of %d MiB", MaxFileSize>>20)
	errTooMany  = fmt.Errorf("more than the limit of %d lines and list items", maxItems)
	errTooDeep  = fmt.Errorf("nested deeper than the limit of %d levels", MaxDepth)
)

// tooManyItems counts, without parsing, whatever could start a value.
func tooManyItems(text []byte) bool {
	items := 0
	for _, mark := range []string{"\n", ",", "[", "{", "- ", "? "} {
		items += bytes.Count(text, []byte(mark))
	}
	return items > maxItems
}

// What a node counts for beyond its text. One that an alias repeats counts more,
// so that a small file cannot ask for gigabytes.
const (
	plainCost   = 1
	aliasedCost = 64
)

// checkNode refuses a repeated key, which is usually a forgotten separator, and
// aliases that expand past room, which it lowers by the node's size.
func checkNode(n *yaml.Node, depth, cost int, room *int) error {
	if *room -= len(n.Value) + cost; *room < 0 {
		return fmt.Errorf("with its aliases expanded, %w", errTooLarge)
	}
	if depth > MaxDepth+1 {
		return errTooDeep
	}
	if n.Alias != nil {
		return checkNode(n.Alias, depth, aliasedCost, room)
	}
	var lines map[string]int
	if n.Kind == yaml.MappingNode {
		lines = make(map[string]int, len(n.Content)/2)
	}
	for i, child := range n.Content {
		if lines != nil && i%2 == 0 && child.Kind == yaml.ScalarNode && child.Value != "<<" {
			if first, ok := lines[child.Value]; ok {
				return fmt.Errorf("line %d: key %q repeats line %d", child.Line, child.Value, first)
			}
			lines[child.Value] = child.Line
		}
		if err := checkNode(child, depth+1, cost, room); err != nil {
			return err
		}
	}
	return nil
}

func deeperThan(value any, levels int) bool {
	switch v := value.(type) {
	case map[string]any:
		for _, child := range v {
			if levels == 0 || deeperThan(child, levels-1) {
				return true
			}
		}
	case []any:
		for _, child := range v {
			if levels == 0 || deeperThan(child, levels-1) {
				return true
			}
		}
	}
	return false
}
