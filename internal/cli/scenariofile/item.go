package scenariofile

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/seatrial-dev/seatrial/internal/kube/manifest"
)

// An item is a value as Kubernetes reads YAML, with its place in the file.
type item struct {
	value any
	node  *yaml.Node
	file  string
}

// parse returns the one document of a file.
func parse(file string, data []byte) (item, error) {
	root := item{node: &yaml.Node{Line: 1, Column: 1}, file: file}
	err := manifest.Documents(file, data, func(doc any) error {
		if root.value != nil {
			return errors.New("the file may have only one document")
		}
		root.value = doc
		return nil
	})
	if err != nil {
		return root, err
	}
	if root.value == nil {
		return root, fmt.Errorf("%s is empty", file)
	}
	text, _ := manifest.Text(data) // Documents has read it
	for decoder := yaml.NewDecoder(strings.NewReader(string(text))); ; {
		var doc yaml.Node
		if decoder.Decode(&doc) != nil { // some JSON is not YAML, and has no positions
			return root, nil
		}
		if len(doc.Content) > 0 && doc.Content[0].Tag != "!!null" {
			root.node = doc.Content[0]
			return root, nil
		}
	}
}

// A placedError already says where it is.
type placedError struct{ error }

// place adds the item's position to an error that has none.
func (it item) place(err error) error {
	if _, placed := errors.AsType[placedError](err); placed || err == nil {
		return err
	}
	return placedError{fmt.Errorf("%s:%d:%d: %w", it.file, it.node.Line, it.node.Column, err)}
}

// A reader takes in one value.
type reader = func(item) error

// keys holds a reader for each key that a map may have.
type keys map[string]reader

// read reads a map in the order of its keys' names, and refuses an unknown key or a missing one.
func (it item) read(known keys, required ...string) error {
	names := slices.Sorted(maps.Keys(known))
	fields, ok := it.value.(map[string]any)
	if !ok {
		return it.place(fmt.Errorf("want a map with keys among %s", strings.Join(names, ", ")))
	}
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		if key, _ := it.entry(name); known[name] == nil {
			return key.place(fmt.Errorf("unknown key %q; the keys here are %s", name, strings.Join(names, ", ")))
		}
	}
	for _, name := range required {
		if fields[name] == nil {
			return it.place(fmt.Errorf("the key %q is missing", name))
		}
	}
	for _, name := range names {
		if _, present := fields[name]; present {
			_, value := it.entry(name)
			if err := known[name](value); err != nil {
				return value.place(err)
			}
		}
	}
	return nil
}

// entry returns a key of a map and its value. Those that came through an alias have the map's position.
func (it item) entry(name string) (key, value item) {
	key, value = it, it
	value.value = it.value.(map[string]any)[name]
	for i := 0; i+1 < len(it.node.Content); i += 2 {
		if it.node.Content[i].Value == name {
			key.node, value.node = it.node.Content[i], it.node.Content[i+1]
		}
	}
	return key, value
}

// each reads every item of a list. Anything else is a list of one.
func each(read reader) reader {
	return func(list item) error {
		values, ok := list.value.([]any)
		if !ok {
			return list.place(read(list))
		}
		for i, value := range values {
			it := item{value, list.node, list.file}
			if list.node.Kind == yaml.SequenceNode && i < len(list.node.Content) {
				it.node = list.node.Content[i]
			}
			if err := read(it); err != nil {
				return it.place(err)
			}
		}
		return nil
	}
}

// into reads a plain value. Its error names the wanted type, and quotes nothing.
func into[T any](field *T, want string) reader {
	return func(it item) error {
		data, err := json.Marshal(it.value)
		if it.value == nil || err != nil || json.Unmarshal(data, field) != nil {
			return errors.New("want " + want)
		}
		return nil
	}
}

func text(field *string) reader {
	return into(field, "text; quote it if it looks like a number or a boolean")
}
func flag(field *bool) reader { return into(field, "true or false") }

func labelSet[M ~map[string]string](field *M) reader {
	return into(field, "a map of texts; quote values that look like numbers or booleans")
}

func positive[T int | float64](field *T) reader {
	return func(it item) error {
		if into(field, "")(it) != nil || *field <= 0 {
			return fmt.Errorf("want a number above zero, of type %T", *field)
		}
		return nil
	}
}

func duration(field *time.Duration) reader {
	return func(it item) (err error) {
		if *field, err = time.ParseDuration(fmt.Sprint(it.value)); err != nil || *field < 0 {
			return errors.New("want a duration such as 500ms or 2m")
		}
		return nil
	}
}

// document reads a map as JSON.
func document(field *[]byte) reader {
	return func(it item) (err error) {
		if fields, _ := it.value.(map[string]any); len(fields) == 0 {
			return errors.New("want a map of fields")
		}
		*field, err = json.Marshal(it.value)
		return err
	}
}

// oneOf reads one of some words, in any letter case.
func oneOf[T ~string](field *T, words ...T) reader {
	return func(it item) error {
		i := slices.IndexFunc(words, func(word T) bool { return strings.EqualFold(string(word), fmt.Sprint(it.value)) })
		if i < 0 {
			return fmt.Errorf("want one of %v", words)
		}
		*field = words[i]
		return nil
	}
}
