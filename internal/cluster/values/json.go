package values

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// scratch holds the buffers in which objects are encoded, so that each result is allocated once.
var scratch = sync.Pool{New: func() any { return new([]byte) }}

// JSON is json.Marshal, and several times faster for an unstructured object.
func JSON(value any) (_ []byte, err error) {
	u, ok := value.(*unstructured.Unstructured)
	if !ok {
		return json.Marshal(value)
	}
	buffer := scratch.Get().(*[]byte)
	defer scratch.Put(buffer)
	if *buffer, err = appendJSON((*buffer)[:0], u.Object); err != nil {
		return nil, err
	}
	return bytes.Clone(*buffer), nil
}

// appendJSON writes the brackets and the plainest values, and leaves all else to encoding/json.
func appendJSON(out []byte, value any) (_ []byte, err error) {
	switch v := value.(type) {
	case string:
		return appendText(out, v), nil
	case int64:
		return strconv.AppendInt(out, v, 10), nil
	case bool:
		return strconv.AppendBool(out, v), nil
	case []any:
		if v != nil {
			return appendItems(out, v)
		}
	case map[string]any:
		if v != nil {
			return appendFields(out, v)
		}
	}
	data, err := json.Marshal(value)
	return append(out, data...), err
}

func appendItems(out []byte, items []any) (_ []byte, err error) {
	out = append(out, '[')
	for i, item := range items {
		if i > 0 {
			out = append(out, ',')
		}
		if out, err = appendJSON(out, item); err != nil {
			return nil, err
		}
	}
	return append(out, ']'), nil
}

func appendFields(out []byte, fields map[string]any) (_ []byte, err error) {
	names := slices.AppendSeq(make([]string, 0, 16), maps.Keys(fields))
	slices.Sort(names)
	out = append(out, '{')
	for i, name := range names {
		if i > 0 {
			out = append(out, ',')
		}
		if out, err = appendJSON(append(appendText(out, name), ':'), fields[name]); err != nil {
			return nil, err
		}
	}
	return append(out, '}'), nil
}

func appendText(out []byte, text string) []byte {
	for i := range len(text) {
		if c := text[i]; c < ' ' || c > '~' || c == '"' || c == '\\' || c == '<' || c == '>' || c == '&' {
			escaped, _ := json.Marshal(text) // a string always encodes
			return append(out, escaped...)
		}
	}
	return append(append(append(out, '"'), text...), '"')
}
