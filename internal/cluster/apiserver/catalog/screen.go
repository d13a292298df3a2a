package catalog

import (
	"cmp"
	"reflect"
	"slices"
	"sync"

	"k8s.io/kube-openapi/pkg/validation/spec"
	"k8s.io/kube-openapi/pkg/validation/strfmt"
	"k8s.io/kube-openapi/pkg/validation/validate"

	"github.com/seatrial-dev/seatrial/internal/cluster/values"
)

// A screen finds out cheaply that a value fits a schema. Upstream's validator
// builds a new validator for every field that it meets; a screen keeps one for
// each node. What does not pass goes to upstream's, which words the errors.
type screen struct {
	properties        map[string]*screen
	items, additional *screen
	// only is the type of a node that demands nothing else.
	only string
	// own checks the node without its children.
	own func() *validate.SchemaValidator
}

func newScreen(s *spec.Schema) *screen {
	n, own := &screen{}, s.SchemaProps
	if s.AdditionalProperties == nil || s.AdditionalProperties.Allows {
		if s.AdditionalProperties != nil && s.AdditionalProperties.Schema != nil {
			n.additional = newScreen(s.AdditionalProperties.Schema)
		}
		n.properties, own.Properties, own.AdditionalProperties = make(map[string]*screen, len(s.Properties)), nil, nil
		for name, property := range s.Properties {
			n.properties[name] = newScreen(&property)
		}
	}
	if s.Items != nil && s.Items.Schema != nil {
		n.items, own.Items = newScreen(s.Items.Schema), nil
	}
	own.Description, own.Title, own.Default = "", "", nil
	if len(own.Type) == 1 && reflect.DeepEqual(own, spec.SchemaProps{Type: own.Type}) {
		n.only = own.Type[0]
	}
	n.own = sync.OnceValue(func() *validate.SchemaValidator {
		return validate.NewSchemaValidator(&spec.Schema{SchemaProps: own}, nil, "", strfmt.Default)
	})
	return n
}

// passes reports whether value is sure to be accepted in place of old, which is
// nil if there was none. An update is forgiven whatever it leaves alone.
func (n *screen) passes(value, old any) bool {
	if n == nil {
		return true
	}
	var kind string
	switch value := value.(type) {
	case string:
		kind = "string"
	case bool:
		kind = "boolean"
	case int64:
		kind = "integer"
	case []any:
		if kind = "array"; slices.ContainsFunc(value, func(item any) bool { return !n.items.passes(item, nil) }) {
			return false
		}
	case map[string]any:
		kind = "object"
		before, _ := old.(map[string]any)
		for name, field := range value {
			previous, had := before[name]
			if child := cmp.Or(n.properties[name], n.additional); child != nil &&
				(!had || !values.SameJSON(field, previous)) && !child.passes(field, previous) {
				return false
			}
		}
	}
	return kind != "" && kind == n.only || n.own().Validate(value).IsValid()
}

// leavesNothingToPrune reports whether an object is sure to have no unknown field and no null, its metadata aside.
func (n *screen) leavesNothingToPrune(obj map[string]any) bool {
	for name, field := range obj {
		standard := name == "apiVersion" || name == "kind" || name == "metadata"
		if field == nil || !standard && !n.properties[name].knows(field) {
			return false
		}
	}
	return true
}

func (n *screen) knows(value any) bool {
	if n == nil {
		return false
	}
	switch value := value.(type) {
	case []any:
		return !slices.ContainsFunc(value, func(item any) bool { return !n.items.knows(item) })
	case map[string]any:
		for name, field := range value {
			if !cmp.Or(n.properties[name], n.additional).knows(field) {
				return false
			}
		}
	}
	return value != nil
}
