package inject

import (
	"errors"
	"reflect"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// Target says which objects are meant. Each empty field means any.
type Target struct {
	// Kind is matched whatever its version. For Outside it is the operation.
	Kind string
	// Group is the kind's group; the core group is a pointer to "".
	Group *string
	// Name and NamePrefix do not narrow calls on a collection.
	Namespace, Name, NamePrefix string

	// typed is set while a custom Go type's group is unknown for want of a scheme.
	typed reflect.Type
}

// TargetOf means obj or, if it has no name or is a list, every object of its
// kind. A nil obj means everything.
func TargetOf(obj runtime.Object) (Target, error) {
	if obj == nil {
		return Target{}, nil
	}
	value := reflect.ValueOf(obj)
	if value.Kind() != reflect.Pointer || value.IsNil() {
		return Target{}, errors.New("the object is a nil pointer")
	}
	var t Target
	if m, ok := obj.(metav1.Object); ok {
		t.Namespace, t.Name = m.GetNamespace(), m.GetName()
		if t.Name == "" {
			t.NamePrefix = m.GetGenerateName()
		}
	}
	gvk, err := kindOf(obj, builtin().scheme)
	if err != nil {
		gvk = obj.GetObjectKind().GroupVersionKind()
		gvk.Kind = itemKind(obj, gvk.Kind)
	}
	switch {
	case gvk.Kind != "" && gvk.Version != "":
		t.Kind, t.Group = gvk.Kind, &gvk.Group
	case gvk.Kind != "":
		t.Kind = gvk.Kind
	case runtime.IsNotRegisteredError(err):
		t.typed = value.Type().Elem()
		t.Kind = itemKind(obj, t.typed.Name())
	default:
		return Target{}, errors.New("the object has no kind")
	}
	return t, nil
}

// SetKind takes a kind as in "Deployment" or "Deployment.apps".
func (t *Target) SetKind(kind string) {
	kind, group, qualified := strings.Cut(kind, ".")
	t.Kind, t.Group, t.typed = kind, nil, nil
	if qualified {
		t.Group = &group
	}
}

// resolve learns the kind and group of a custom Go type, if s knows it.
func (t *Target) resolve(s *runtime.Scheme) {
	if t.typed == nil || s == nil {
		return
	}
	if gvk, err := kindOf(reflect.New(t.typed).Interface().(runtime.Object), s); err == nil {
		t.Kind, t.Group, t.typed = gvk.Kind, &gvk.Group, nil
	}
}

// Matches reports whether the call is on the target, or on a collection that
// could hold it.
func (t *Target) Matches(c *Call) bool {
	return t.matchesKind(c) && t.matchesPlace(c)
}

func (t *Target) matchesKind(c *Call) bool {
	switch {
	case t.Kind == "":
		return true
	case c.Kind != "" && !strings.EqualFold(t.Kind, c.Kind), c.Kind == "" && !isPluralOf(c.Resource, t.Kind):
		return false
	case t.typed != nil:
		return !builtin().groups[c.Group]
	}
	return t.Group == nil || *t.Group == c.Group
}

func (t *Target) matchesPlace(c *Call) bool {
	if c.Verb&collectionVerbs != 0 && c.Name == "" {
		return t.Namespace == "" || c.Namespace == "" || t.Namespace == c.Namespace
	}
	return (t.Namespace == "" || t.Namespace == c.Namespace) &&
		(t.Name == "" || t.Name == c.Name) && strings.HasPrefix(c.Name, t.NamePrefix)
}

// String gives a target as in "Deployment default/web".
func (t Target) String() string {
	name := t.Name
	if t.NamePrefix != "" {
		name = t.NamePrefix + "*"
	}
	kind := t.Kind
	if kind == "" {
		kind = "anything"
	}
	return Call{Kind: kind, Namespace: t.Namespace, Name: name}.String()
}
