package story

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"github.com/seatrial-dev/seatrial/internal/engine/trace"
)

// childAnnotation holds the ancestor of an object that [Child] made.
const childAnnotation = "seatrial.dev/child-of"

// MaxDescent is how many owners may stand between a [Child] and its ancestor, the ancestor included.
const MaxDescent = 8

type ancestor struct{ Kind, Name string }

// Child stands for an object whose name is not known beforehand, as the target of a step.
// It means the oldest living descendant of owner that has like's kind and labels.
// The step waits until there is one.
func Child[O client.Object](owner client.Object, like O) O {
	kind := owner.GetObjectKind().GroupVersionKind().Kind
	marker, _ := json.Marshal(ancestor{cmp.Or(kind, reflect.TypeOf(owner).Elem().Name()), owner.GetName()}) // two strings
	child := like.DeepCopyObject().(O)
	child.SetAnnotations(map[string]string{childAnnotation: string(marker)})
	child.SetNamespace(cmp.Or(like.GetNamespace(), owner.GetNamespace()))
	return child
}

// A Target is the object that a step acts on.
type Target struct {
	object   client.Object
	Kind     schema.GroupVersionKind
	ancestor *ancestor
}

// Snapshot copies an object, which may be nil, as a step is written.
func Snapshot[O runtime.Object](obj O) (copied O) {
	if v := reflect.ValueOf(obj); v.IsValid() && !v.IsNil() {
		return obj.DeepCopyObject().(O)
	}
	return copied
}

// KindOf returns the kind of obj, or an error that says what the scenario lacks.
func KindOf(obj runtime.Object, scheme *runtime.Scheme) (schema.GroupVersionKind, error) {
	if v := reflect.ValueOf(obj); !v.IsValid() || v.IsNil() {
		return schema.GroupVersionKind{}, errors.New("the object is nil")
	}
	kind, err := apiutil.GVKForObject(obj, scheme)
	if runtime.IsNotRegisteredError(err) {
		err = fmt.Errorf("the type %T is not registered: add it to the cluster's Scheme", obj)
	}
	return kind, err
}

// NewTarget returns the target that obj names, or that [Child] made it stand for.
func NewTarget(obj client.Object, scheme *runtime.Scheme) (Target, error) {
	kind, err := KindOf(obj, scheme)
	if err != nil {
		return Target{}, err
	}
	t := Target{object: obj, Kind: kind}
	if marker, ok := obj.GetAnnotations()[childAnnotation]; ok {
		return t, json.Unmarshal([]byte(marker), &t.ancestor)
	}
	if obj.GetName() == "" {
		return t, fmt.Errorf("the %s has no name; for one with a generated name, use Child", kind.Kind)
	}
	return t, nil
}

// Key returns the key of the object, with no name for a child.
func (t Target) Key() trace.Key { return trace.KeyOf(t.Kind.GroupKind(), t.object) }

func (t Target) String() string {
	if t.ancestor != nil {
		return fmt.Sprintf("a %s of %s %s", t.Kind.Kind, t.ancestor.Kind, t.ancestor.Name)
	}
	key := t.Key()
	if key.Name == "" {
		key.Name = t.object.GetGenerateName() + "*"
	}
	return key.String()
}

// Namespace is the target's, where none means "default" as it does to kubectl.
func (t Target) Namespace(env Env) (string, error) {
	namespaced, err := apiutil.IsGVKNamespaced(t.Kind, env.Client().RESTMapper())
	if err != nil {
		return "", fmt.Errorf("%w; is its CRD among the cluster's CRDs?", err)
	}
	if !namespaced {
		return "", nil
	}
	return Within(env, t.object.GetNamespace()), nil
}

// Within gives the run's own namespace in place of "default".
func Within(env Env, namespace string) string {
	if namespace == "" || namespace == metav1.NamespaceDefault {
		return env.Namespace()
	}
	return namespace
}

// Get returns the live object, in the target's Go type.
func (t Target) Get(ctx context.Context, env Env) (client.Object, error) {
	c := env.Client()
	namespace, err := t.Namespace(env)
	if err != nil {
		return nil, err
	}
	name := t.object.GetName()
	if t.ancestor != nil {
		if name, err = t.findChild(ctx, c, namespace); err != nil {
			return nil, err
		}
	}
	live := reflect.New(reflect.TypeOf(t.object).Elem()).Interface().(client.Object)
	live.GetObjectKind().SetGroupVersionKind(t.Kind)
	live.SetNamespace(namespace)
	live.SetName(name)
	return live, c.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, live)
}

// metadata is Get for the object's metadata alone.
func (t Target) metadata(ctx context.Context, env Env) (client.Object, error) {
	t.object = &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{
		Namespace: t.object.GetNamespace(), Name: t.object.GetName(), Labels: t.object.GetLabels(),
	}}
	return t.Get(ctx, env)
}

func (t Target) exists(ctx context.Context, env Env) error {
	_, err := t.metadata(ctx, env)
	return err
}

func (t Target) findChild(ctx context.Context, c client.Client, namespace string) (string, error) {
	list := &metav1.PartialObjectMetadataList{}
	list.SetGroupVersionKind(t.Kind.GroupVersion().WithKind(t.Kind.Kind + "List"))
	selector := client.MatchingLabelsSelector{Selector: labels.SelectorFromSet(t.object.GetLabels())}
	if err := c.List(ctx, list, client.InNamespace(namespace), selector); err != nil {
		return "", err
	}
	slices.SortStableFunc(list.Items, func(a, b metav1.PartialObjectMetadata) int {
		return a.CreationTimestamp.Compare(b.CreationTimestamp.Time)
	})
	for _, item := range list.Items {
		if item.DeletionTimestamp == nil && t.descends(ctx, c, &item, MaxDescent) {
			return item.Name, nil
		}
	}
	return "", apierrors.NewNotFound(schema.GroupResource{Group: t.Kind.Group, Resource: t.Kind.Kind},
		"child of "+t.ancestor.Name)
}

// descends follows living owners upward, to a depth that also ends cycles.
func (t Target) descends(ctx context.Context, c client.Client, obj *metav1.PartialObjectMetadata, depth int) bool {
	return depth > 0 && slices.ContainsFunc(obj.OwnerReferences, func(ref metav1.OwnerReference) bool {
		owner, err := lookUpOwner(ctx, c, obj.Namespace, ref)
		return err == nil && owner.UID == ref.UID &&
			(*t.ancestor == ancestor{ref.Kind, ref.Name} || t.descends(ctx, c, owner, depth-1))
	})
}

func lookUpOwner(
	ctx context.Context, c client.Client, namespace string, ref metav1.OwnerReference,
) (*metav1.PartialObjectMetadata, error) {
	owner := &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: ref.APIVersion, Kind: ref.Kind}}
	return owner, c.Get(ctx, client.ObjectKey{Namespace: namespace, Name: ref.Name}, owner)
}
