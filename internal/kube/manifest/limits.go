package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"

	"go.yaml.in/yaml/v3"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
)

const (
	// MaxFileSize bounds a file, both as saved and with its YAML aliases expanded.
	MaxFileSize = 32 << 20
	// maxItems bounds the lines and list items of a file. Parsing takes about a
	// kilobyte for each.
	maxItems = 1_000_000
	// MaxDepth bounds the nesting of maps and lists in a document.
	MaxDepth = 200
)

var (
	errTooLarge = fmt.Errorf("larger than the limit of %d MiB", MaxFileSize>>20)
	errTooMany  = fmt.Errorf("more than the limit of %d lines and list items", maxItems)
	errTooDeep  = fmt.Errorf("nested deeper than the limit of %d levels", MaxDepth)
)

// What a node counts for beyond its text. One that an alias repeats counts more,
// so that a small file cannot ask for gigabytes.
const (
	plainCost   = 1
	aliasedCost = 64
)

// tooManyItems counts, without parsing, whatever could start a value.
func tooManyItems(text []byte) bool {
	items := 0
	for _, mark := range []string{"\n", ",", "[", "{", "- ", "? "} {
		items += bytes.Count(text, []byte(mark))
	}
	return items > maxItems
}

// checkYAML refuses what the Kubernetes decoder would misread or choke on: a
// repeated key (usually a forgotten separator), text that it would drop, and
// aliases that expand past room, which it lowers by the document's size.
func checkYAML(chunk []byte, room *int) error {
	var root yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(chunk))
	err := decoder.Decode(&root)
	if err == nil {
		if err = decoder.Decode(new(yaml.Node)); err == nil {
			err = errors.New("text follows the end of the document")
		}
	}
	if errors.Is(err, io.EOF) {
		return checkNode(&root, 0, plainCost, room)
	}
	if utilyaml.IsJSONBuffer(chunk) && isJSONStream(chunk) {
		return nil // JSON has no aliases, and not all of it is YAML
	}
	if stray := strayLine.FindSubmatch(chunk); stray != nil {
		return fmt.Errorf("%w (a line starts with %s, which is neither YAML nor JSON)", err, stray[1])
	}
	if lookalike := lookalikeSpace.Find(chunk); lookalike != nil {
		return fmt.Errorf("%w (the document has %+q where YAML wants plain spaces)", err, bytes.TrimLeft(lookalike, " :"))
	}
	return err
}

// strayLine finds a Markdown fence, or a comment of another language.
var strayLine = regexp.MustCompile("(?m)^[ \t]*(```|//|/\\*)")

// lookalikeSpace finds the causes of a syntax error that cannot be seen in an editor.
var lookalikeSpace = regexp.MustCompile(`(?m)^ *[\t\x{a0}]|:\x{a0}`)

func isJSONStream(chunk []byte) bool {
	for decoder := json.NewDecoder(bytes.NewReader(chunk)); ; {
		if err := decoder.Decode(new(json.RawMessage)); err != nil {
			return errors.Is(err, io.EOF)
		}
	}
}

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
		if lines != nil && i%2 == 0 && child.Kind == yaml.MappingNode {
			return fmt.Errorf("line %d: a key is a map, as in a template that was not rendered", child.Line)
		}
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
