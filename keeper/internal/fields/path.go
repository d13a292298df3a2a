package fields

import (
	"fmt"
	"regexp"
	"strconv"

	"k8s.io/apimachinery/pkg/runtime"
)

// Path leads to a value inside an object.
type Path []step

// step is a map's key or, if key is empty, a list's index.
type step struct {
	key   string
	index int
}

var stepPattern = regexp.MustCompile(`^(?:\.([^.\[\]*\s{}"']+)|\[(\d{1,9})\]|\["([^"]+)"\]|\['([^']+)'\])`)

// ParsePath reads paths such as spec.containers[0].image and
// metadata.labels["example.com/tier"].
func ParsePath(text string) (Path, error) {
	rest := text
	if rest == "" || rest[0] != '.' && rest[0] != '[' {
		rest = "." + rest
	}
	var path Path
	for rest != "" {
		match := stepPattern.FindStringSubmatch(rest)
		if match == nil {
			return nil, fmt.Errorf(`malformed path %q: want a form such as spec.ports[0].name or data["a.conf"]`, text)
		}
		index, _ := strconv.Atoi(match[2]) // empty for a key
		path = append(path, step{match[1] + match[3] + match[4], index})
		rest = rest[len(match[0]):]
	}
	return path, nil
}

// Get returns the value at the path, or nil if it is unset.
func (p Path) Get(value any) any {
	for _, s := range p {
		fields, _ := value.(map[string]any)
		items, _ := value.([]any)
		switch {
		case s.key != "":
			value = fields[s.key]
		case s.index < len(items):
			value = items[s.index]
		default:
			return nil
		}
	}
	return value
}

// Set stores a copy of value at the path, making the maps that lead to it. A
// nil value unsets a key. Lists keep their length.
func (p Path) Set(obj map[string]any, value any) { p.set(obj, runtime.DeepCopyJSONValue(value)) }

func (p Path) set(within, value any) any {
	if len(p) == 0 {
		return value
	}
	s := p[0]
	if s.key == "" {
		if items, _ := within.([]any); s.index < len(items) {
			if item := p[1:].set(items[s.index], value); item != nil {
				items[s.index] = item
			}
		}
		return within
	}
	fields, isMap := within.(map[string]any)
	child := p[1:].set(fields[s.key], value)
	switch {
	case child == nil:
		delete(fields, s.key)
	case isMap:
		fields[s.key] = child
	case within == nil:
		return map[string]any{s.key: child}
	}
	return within
}
