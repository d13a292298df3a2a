package apiserver

import (
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kjson "sigs.k8s.io/json"

	"github.com/seatrial-dev/seatrial/internal/cluster/apiserver/catalog"
)

// decodeJSON reads an object of the request's kind. Unknown and duplicate
// fields are dealt with as the request's field validation says.
func (r *request) decodeJSON(data []byte) (client.Object, error) {
	if !r.body.Typed() {
		return r.decodeOver(&unstructured.Unstructured{}, data)
	}
	return r.decodeOver(r.body.New(), data)
}

// decodeOver is decodeJSON into an object that keeps the fields that data lacks.
func (r *request) decodeOver(obj client.Object, data []byte) (client.Object, error) {
	if err := checkDepth(data); err != nil {
		return nil, err
	}
	strays, err := kjson.UnmarshalStrict(data, contentOf(obj))
	if err != nil {
		return nil, err
	}
	return obj, r.accept(obj, strays)
}

// decodeProtobuf reads a bare message that claims to be of a kind.
func (r *request) decodeProtobuf(kind schema.GroupVersionKind, data []byte) (client.Object, error) {
	obj, err := r.body.Unmarshal(data)
	if err != nil {
		return nil, err
	}
	obj.GetObjectKind().SetGroupVersionKind(kind)
	r.canonical = true
	return obj, r.accept(obj, nil)
}

// accept finishes a freshly decoded object: it checks its kind, prunes it and fills in its defaults.
func (r *request) accept(obj client.Object, strays []error) error {
	want, got := r.body.Kind, obj.GetObjectKind().GroupVersionKind()
	if u, ok := obj.(*unstructured.Unstructured); ok {
		if u.GetKind() == "" {
			return errors.New("Object 'Kind' is missing") //nolint:staticcheck // the real server's words
		}
		if got.GroupVersion() != want.GroupVersion() {
			return wrongVersion(got, want)
		}
		if got.Kind != want.Kind {
			return apierrors.NewInvalid(got.GroupKind(), u.GetName(),
				field.ErrorList{field.Invalid(field.NewPath("kind"), got.Kind, "must be "+want.Kind)})
		}
		unknown, err := r.body.Prune(u)
		if err != nil {
			return err
		}
		for _, path := range unknown {
			strays = append(strays, fmt.Errorf("unknown field %q", path))
		}
	} else {
		if got.Kind != "" && got.Kind != want.Kind {
			return apierrors.NewBadRequest(fmt.Sprintf("%s in version %q cannot be handled as a %s",
				got.Kind, got.Version, want.Kind))
		}
		if got.Version != "" && got.GroupVersion() != want.GroupVersion() &&
			(r.subresource != "eviction" || got.Group != want.Group) {
			return wrongVersion(got, want)
		}
		obj.GetObjectKind().SetGroupVersionKind(want)
		catalog.FromJSON(obj)
	}
	r.body.Default(obj)
	return r.judge(strays)
}

// judge ignores, reports or refuses the fields that a request should not have had.
func (r *request) judge(strays []error) error {
	switch {
	case len(strays) == 0 || r.fieldValidation == metav1.FieldValidationIgnore:
	case r.fieldValidation == metav1.FieldValidationStrict:
		return runtime.NewStrictDecodingError(strays)
	default:
		for _, stray := range strays {
			r.warn(stray.Error())
		}
	}
	return nil
}

func wrongVersion(got, want schema.GroupVersionKind) error {
	return apierrors.NewBadRequest(
		fmt.Sprintf("the API version in the data (%s) does not match the expected API version (%s)",
			got.GroupVersion(), want.GroupVersion()))
}

// undecodable turns a failure to decode a request's object into the answer to it.
func (r *request) undecodable(err error) error {
	if _, ok := err.(apierrors.APIStatus); ok || err == nil {
		return err
	}
	kind := r.body.Kind
	return apierrors.NewBadRequest(fmt.Sprintf("%s in version %q cannot be handled as a %s: %v",
		kind.Kind, kind.Version, kind.Kind, err))
}

// unmarshal reads JSON as Kubernetes does: keys by their exact case, and whole numbers as int64.
func unmarshal(data []byte, into any) error {
	return kjson.UnmarshalCaseSensitivePreserveInts(data, into)
}

// contentOf returns a pointer to what holds the fields of obj.
func contentOf(obj client.Object) any {
	if u, ok := obj.(*unstructured.Unstructured); ok {
		return &u.Object
	}
	return obj
}
