package manifest

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
)

var lineEndings = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// Text returns a file's bytes as UTF-8 with no byte-order mark and with \n
// line endings.
func Text(data []byte) ([]byte, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(encoding.UTF8Validator), data)
	if err != nil {
		return nil, fmt.Errorf("not UTF-8 text: %w", err)
	}
	// Concatenating files leaves the marks of the later ones at the start of a line.
	return []byte(strings.ReplaceAll(lineEndings.Replace(string(text)), "\n\ufeff", "\n")), nil
}

// Documents visits each document of a YAML or JSON file that is not empty, as
// JSON values with int64 for whole numbers. It adds name and the document's
// place to every error, visit's included.
func Documents(name string, data []byte, visit func(doc any) error) error {
	if len(data) > MaxFileSize {
		return fmt.Errorf("%s: %w", name, errTooLarge)
	}
	text, err := Text(data)
	if err == nil && tooManyItems(text) {
		err = errTooMany
	}
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	reader := utilyaml.NewYAMLReader(bufio.NewReader(bytes.NewReader(text)))
	room := MaxFileSize
	for number, line := 1, 1; ; number++ {
		chunk, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return nil
		}
		var docs []any
		if err == nil {
			docs, err = decodeAt(chunk, line, &room)
		}
		for i := 0; i < len(docs) && err == nil; i++ {
			err = visit(docs[i])
		}
		if err != nil {
			return fmt.Errorf("%s: document %d (from line %d): %w", name, number, line, err)
		}
		line += bytes.Count(chunk, []byte("\n")) + 1
	}
}

// decodeAt is decode, with line numbers in errors counted from the file's start.
func decodeAt(chunk []byte, line int, room *int) ([]any, error) {
	before := *room
	docs, err := decode(chunk, room)
	if err != nil && line > 1 {
		if _, placed := decode(append(bytes.Repeat([]byte("\n"), line-1), chunk...), &before); placed != nil {
			return nil, placed
		}
	}
	return docs, err
}

// decode decodes what lies between two separators: one YAML document, or any
// number of JSON values.
func decode(chunk []byte, room *int) ([]any, error) {
	root, err := parseYAML(chunk)
	if err == nil {
		if err := checkNode(root, 0, plainCost, room); err != nil {
			return nil, err
		}
	}
	docs, isJSON := decodeJSON(chunk) // not all of JSON is YAML
	if !isJSON {
		docs = make([]any, 1)
		if err == nil {
			docs[0], err = values{}.of(root)
		}
		if err != nil {
			return nil, err
		}
	}
	if slices.ContainsFunc(docs, func(doc any) bool { return deeperThan(doc, MaxDepth) }) {
		return nil, errTooDeep
	}
	return slices.DeleteFunc(docs, func(doc any) bool { return doc == nil }), nil
}

// parseYAML refuses text after the document, which the Kubernetes decoder would drop.
func parseYAML(chunk []byte) (*yaml.Node, error) {
	var root yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(chunk))
	err := decoder.Decode(&root)
	if err == nil {
		if err = decoder.Decode(new(yaml.Node)); err == nil {
			err = errors.New("text follows the end of the document")
		}
	}
	if errors.Is(err, io.EOF) {
		return &root, nil
	}
	if stray := strayLine.FindSubmatch(chunk); stray != nil {
		return nil, fmt.Errorf("%w (a line starts with %s, which is neither YAML nor JSON)", err, stray[1])
	}
	if lookalike := lookalikeSpace.Find(chunk); lookalike != nil {
		return nil, fmt.Errorf("%w (the document has %+q where YAML wants plain spaces)", err, bytes.TrimLeft(lookalike, " :"))
	}
	return nil, err
}

// strayLine finds a Markdown fence, or a comment of another language.
var strayLine = regexp.MustCompile("(?m)^[ \t]*(```|//|/\\*)")

// lookalikeSpace finds the causes of a syntax error that cannot be seen in an editor.
var lookalikeSpace = regexp.MustCompile(`(?m)^ *[\t\x{a0}]|:\x{a0}`)

func decodeJSON(chunk []byte) (docs []any, ok bool) {
	if !utilyaml.IsJSONBuffer(chunk) {
		return nil, false
	}
	for decoder := json.NewDecoder(bytes.NewReader(chunk)); ; {
		var raw json.RawMessage
		var doc any
		if err := decoder.Decode(&raw); err != nil || utiljson.Unmarshal(raw, &doc) != nil {
			return docs, errors.Is(err, io.EOF)
		}
		docs = append(docs, doc)
	}
}
