package poller

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/util/jsonpath"
)

// Condition holds a kind's Current objects at InProgress until Path has exactly
// one result, and that equals Value. All the conditions of a kind apply.
type Condition struct {
	Kind schema.GroupKind
	// Path is one JSONPath expression, such as "{.status.phase}". The braces are
	// optional.
	Path string
	// Value, if not empty, is the text of a string or the JSON of anything else,
	// such as "3" or "true".
	Value string
}

// compile is called for each use, because a JSONPath keeps state as it runs.
func (c Condition) compile() (*jsonpath.JSONPath, error) {
	text := strings.TrimSpace(c.Path)
	if !strings.HasPrefix(text, "{") {
		text = "{" + text + "}"
	}
	tree, err := jsonpath.Parse(c.Path, text)
	if err != nil {
		return nil, err
	}
	if !isOnePath(tree.Root) {
		return nil, errors.New("want one expression such as {.status.phase}")
	}
	path := jsonpath.New(c.Path).AllowMissingKeys(true)
	return path, path.Parse(text)
}

// isOnePath rejects templates that parse but select nothing from an object:
// literal text, several expressions, and bare words such as {status.phase}.
func isOnePath(root *jsonpath.ListNode) bool {
	if len(root.Nodes) != 1 {
		return false
	}
	steps, ok := root.Nodes[0].(*jsonpath.ListNode)
	if !ok || len(steps.Nodes) == 0 {
		return false
	}
	for _, step := range steps.Nodes {
		switch step.Type() {
		case jsonpath.NodeIdentifier, jsonpath.NodeText, jsonpath.NodeInt, jsonpath.NodeFloat, jsonpath.NodeBool:
			return false
		}
	}
	return true
}

func (c Condition) holds(obj *unstructured.Unstructured) bool {
	path, err := c.compile()
	if err != nil {
		return false
	}
	// An error here is an index beyond a list, or a field of another shape: the
	// value is not there yet.
	results, err := path.FindResults(obj.Object)
	if err != nil || len(results) != 1 || len(results[0]) != 1 {
		return false
	}
	value := results[0][0].Interface()
	if value == nil || c.Value == "" {
		return value != nil
	}
	if text, ok := value.(string); ok {
		return text == c.Value
	}
	text, err := json.Marshal(value)
	return err == nil && string(text) == c.Value
}

// waiting leaves out the value that was found, which may be a Secret's.
func (c Condition) waiting() string {
	if c.Value == "" {
		return "Waiting for " + c.Path
	}
	return fmt.Sprintf("Waiting for %s to equal %q", c.Path, c.Value)
}
