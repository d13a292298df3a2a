package matchers

import (
	"errors"
	"fmt"
	"reflect"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/internal/inject"
	"github.com/seatrial-dev/seatrial/internal/kube/ownership"
	"github.com/seatrial-dev/seatrial/internal/kube/redact"
)

// object is an object with as much of its kind as can be told without a scheme.
type object struct {
	client.Object
	kind  string
	group *string
}

// asObject takes a pointer to an object, or an object as it stands in a list's Items.
func asObject(actual any) (object, error) {
	value := reflect.ValueOf(actual)
	if !value.IsValid() || value.Kind() == reflect.Pointer && value.IsNil() {
		return object{}, errors.New("got nil, want a Kubernetes object")
	}
	obj, ok := actual.(client.Object)
	if !ok {
		pointer := reflect.New(value.Type())
		pointer.Elem().Set(value)
		if obj, ok = pointer.Interface().(client.Object); !ok {
			return object{}, fmt.Errorf("got %T, want a Kubernetes object", actual)
		}
	}
	target, _ := inject.TargetOf(obj) // metadata can be judged without a kind
	return object{obj, target.Kind, target.Group}, nil
}

// onObject adapts a check of one object.
func onObject(check func(object) (ok bool, seen string, err error)) func(any) (verdict, error) {
	return func(actual any) (verdict, error) {
		obj, err := asObject(actual)
		if err != nil {
			return verdict{}, err
		}
		ok, seen, err := check(obj)
		if err != nil {
			return verdict{}, fmt.Errorf("%s: %w", obj, err)
		}
		return verdict{ok, obj.String(), seen}, nil
	}
}

// withOwner adapts a check of an object against an owner. The owner is read at
// each match, so that a matcher made before the owner was created sees its UID.
func withOwner(owner client.Object, check func(obj, owner object) (bool, string, error)) func(any) (verdict, error) {
	return onObject(func(obj object) (bool, string, error) {
		o, err := asObject(owner)
		if err != nil {
			return false, "", fmt.Errorf("the owner: %w", err)
		}
		return check(obj, o)
	})
}

// naming ends a phrase with the owner as it is at the time of asking.
func naming(phrase string, owner client.Object) func() string {
	return func() string {
		o, err := asObject(owner)
		if err != nil {
			return phrase + " nil"
		}
		return phrase + " " + o.String() + uidNote(o.GetUID())
	}
}

func uidNote[UID ~string](uid UID) string {
	if uid == "" {
		return ""
	}
	return " (uid " + string(uid) + ")"
}

func (o object) String() string {
	kind := o.kind
	if kind == "" {
		kind = "object"
	}
	return ownership.Object{Kind: schema.GroupVersionKind{Kind: kind}, Object: o.Object}.String()
}

// is reports whether the object could be of the given kind.
func (o object) is(kind schema.GroupKind) bool {
	return (o.kind == "" || o.kind == kind.Kind) && (o.group == nil || *o.group == kind.Group)
}

func (o object) groupKind() schema.GroupKind {
	return schema.GroupKind{Group: ptr.Deref(o.group, ""), Kind: o.kind}
}

// maybeSecret is true of an object with no kind too.
func (o object) maybeSecret() bool { return o.kind == "" || redact.IsSecret(o.groupKind()) }

func (o object) neverRead() bool { return o.GetResourceVersion() == "" && o.GetUID() == "" }

func (o object) hasOwners() bool { return len(o.GetOwnerReferences()) > 0 }

func (o object) hasStatus() bool {
	u, err := o.content()
	return err != nil || o.metadataOnly() || !isBlank(u.Object["status"]) // the check reports the first two
}

// hasContent reports whether there is more to the object than its kind and name.
func (o object) hasContent() bool {
	u, err := o.content()
	if err != nil {
		return true // the check reports it
	}
	for _, path := range [][]string{{"apiVersion"}, {"kind"}, {"metadata", "name"}, {"metadata", "namespace"}} {
		unstructured.RemoveNestedField(u.Object, path...)
	}
	return !isBlank(u.Object)
}

func (o object) metadataOnly() bool {
	_, ok := o.Object.(*metav1.PartialObjectMetadata)
	return ok
}

var errMetadataOnly = errors.New("only its metadata was read")

// content returns a copy of the object's fields, with its type where that is known.
func (o object) content() (*unstructured.Unstructured, error) {
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(o.DeepCopyObject())
	if err != nil {
		return nil, err
	}
	u := &unstructured.Unstructured{Object: fields}
	if u.GetKind() == "" && o.kind != "" {
		u.SetKind(o.kind)
		if gvk, ok := inject.BuiltinKind(o.Object); ok {
			u.SetGroupVersionKind(gvk)
		}
	}
	return u, nil
}
