package inject

import (
	"reflect"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
)

// builtin knows the kinds of k8s.io/api. It is separate from client-go's global
// scheme, to which test suites add their own types while calls are in flight.
var builtin = sync.OnceValue(func() builtinKinds {
	b := builtinKinds{scheme: runtime.NewScheme(), kinds: map[schema.GroupResource]string{}, groups: map[string]bool{}}
	if err := scheme.AddToScheme(b.scheme); err != nil {
		panic(err) // registering generated types in an empty scheme cannot fail
	}
	for gvk, t := range b.scheme.AllKnownTypes() {
		if reflect.PointerTo(t).Implements(reflect.TypeFor[metav1.Object]()) {
			b.kinds[schema.GroupResource{Group: gvk.Group, Resource: guessResource(gvk)}] = gvk.Kind
			b.groups[gvk.Group] = true
		}
	}
	return b
})

type builtinKinds struct {
	scheme *runtime.Scheme
	kinds  map[schema.GroupResource]string
	groups map[string]bool
}

func guessResource(gvk schema.GroupVersionKind) string {
	plural, _ := meta.UnsafeGuessKindToResource(gvk)
	return plural.Resource
}

// isPluralOf reports whether resource could be the plural of kind.
func isPluralOf(resource, kind string) bool {
	stem := strings.TrimSuffix(kind, "y")
	if len(resource) < len(stem) || !strings.EqualFold(resource[:len(stem)], stem) {
		return false
	}
	ending := resource[len(stem):]
	if stem != kind {
		return ending == "ies" || ending == "ys"
	}
	return ending == "" || ending == "s" || ending == "es"
}

// kindOf gives the kind of an object, or of the items of a list.
func kindOf(obj runtime.Object, s *runtime.Scheme) (schema.GroupVersionKind, error) {
	gvk, err := apiutil.GVKForObject(obj, s)
	gvk.Kind = itemKind(obj, gvk.Kind)
	return gvk, err
}

func itemKind(obj runtime.Object, kind string) string {
	if strings.HasSuffix(kind, "List") && meta.IsListType(obj) {
		return strings.TrimSuffix(kind, "List")
	}
	return kind
}

// BuiltinKind gives the kind of an object whose Go type is one of k8s.io/api.
func BuiltinKind(obj runtime.Object) (schema.GroupVersionKind, bool) {
	gvk, err := kindOf(obj, builtin().scheme)
	return gvk, err == nil
}

// IsBuiltinGroup reports whether group is one of k8s.io/api.
func IsBuiltinGroup(group string) bool { return builtin().groups[group] }

// BuiltinListKinds gives the kinds of k8s.io/api that can be listed, once for each version.
// Callers must not modify the result.
var BuiltinListKinds = sync.OnceValue(func() []schema.GroupKind {
	var kinds []schema.GroupKind
	for gvk := range builtin().scheme.AllKnownTypes() {
		gvk.Kind, _ = strings.CutSuffix(gvk.Kind, "List")
		if builtin().kinds[schema.GroupResource{Group: gvk.Group, Resource: guessResource(gvk)}] != "" &&
			builtin().scheme.Recognizes(gvk.GroupVersion().WithKind(gvk.Kind+"List")) {
			kinds = append(kinds, gvk.GroupKind())
		}
	}
	return kinds
})
