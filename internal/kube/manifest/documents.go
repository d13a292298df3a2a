package manifest

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/yaml"
)

var lineEndings = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// templateAction finds the start of a Go template's action.
var templateAction = regexp.MustCompile(`\{\{-?\s*[.$a-z/]`)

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
	reader := yaml.NewYAMLReader(bufio.NewReader(bytes.NewReader(text)))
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
		if err != nil && len(docs) == 0 && templateAction.Match(chunk) {
			err = fmt.Errorf("it is a template, as in a Helm chart, and not plain YAML; "+
				"give the chart's folder to --install, or render it with helm template (%w)", err)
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
	if err := checkYAML(chunk, room); err != nil {
		return nil, err
	}
	decoder := yaml.NewYAMLOrJSONDecoder(bytes.NewReader(chunk), 4096)
	var docs []any
	for {
		var raw json.RawMessage
		if err := decoder.Decode(&raw); errors.Is(err, io.EOF) {
			return docs, nil
		} else if err != nil {
			return nil, err
		}
		if len(raw) == 0 {
			continue
		}
		var doc any
		if err := utiljson.Unmarshal(raw, &doc); err != nil {
			return nil, err
		}
		if deeperThan(doc, MaxDepth) {
			return nil, errTooDeep
		}
		if doc != nil {
			docs = append(docs, doc)
		}
	}
}

// OneDocument checks that data is at most one YAML document, with no alias bomb and no repeated key.
func OneDocument(data []byte) error {
	documents := 0
	return Documents("damaged", data, func(any) error {
		if documents++; documents > 1 {
			return errors.New("there is more than one document")
		}
		return nil
	})
}
