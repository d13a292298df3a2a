package memory

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/internal/kube/manifest"
)

// knownDefinitions gives equal definitions one pointer, under which the server compiles them once.
var knownDefinitions sync.Map // protobuf to *apiextensionsv1.CustomResourceDefinition

// IsDefinition reports whether obj is a CustomResourceDefinition, in any Go type.
func IsDefinition(obj client.Object) bool {
	_, typed := obj.(*apiextensionsv1.CustomResourceDefinition)
	return typed || obj.GetObjectKind().GroupVersionKind().GroupKind() == apiextensionsv1.Kind("CustomResourceDefinition")
}

func splitDefinitions(
	all []client.Object,
) (crds []*apiextensionsv1.CustomResourceDefinition, others []client.Object, err error) {
	for i, obj := range all {
		if value := reflect.ValueOf(obj); !value.IsValid() || value.IsNil() {
			return nil, nil, fmt.Errorf("object %d of the initial objects is nil", i)
		}
		crd, ok := obj.(*apiextensionsv1.CustomResourceDefinition)
		if u, untyped := obj.(*unstructured.Unstructured); untyped &&
			u.GroupVersionKind() == apiextensionsv1.SchemeGroupVersion.WithKind("CustomResourceDefinition") {
			crd, ok = &apiextensionsv1.CustomResourceDefinition{}, true
			if err := manifest.Into(u, crd); err != nil {
				return nil, nil, err
			}
		}
		if !ok {
			others = append(others, obj)
			continue
		}
		content, err := crd.Marshal()
		if err != nil {
			return nil, nil, fmt.Errorf("encoding CustomResourceDefinition %s: %w", crd.Name, err)
		}
		known, found := knownDefinitions.Load(string(content))
		if !found {
			known, _ = knownDefinitions.LoadOrStore(string(content), crd.DeepCopy())
		}
		crds = append(crds, known.(*apiextensionsv1.CustomResourceDefinition))
	}
	return crds, others, nil
}

// Load creates copies of objects on any cluster, as Options.Objects describes.
// An object with a deletionTimestamp is created and then deleted.
func Load(ctx context.Context, c client.Client, objects []client.Object) error {
	l := &loader{
		ctx: ctx, client: c, byName: map[identity]*pending{},
		byUID: map[types.UID]*pending{}, namespaces: map[string]bool{},
	}
	all := make([]*pending, len(objects))
	for i, obj := range objects {
		kind, err := c.GroupVersionKindFor(obj)
		if err != nil {
			return fmt.Errorf("loading %T %s: %w", obj, obj.GetName(), err)
		}
		all[i] = &pending{given: obj, kind: kind}
		l.byName[identity{kind.GroupKind(), obj.GetNamespace(), obj.GetName()}] = all[i]
		if obj.GetUID() != "" {
			l.byUID[obj.GetUID()] = all[i]
		}
	}
	for _, p := range all {
		if err := l.load(p); err != nil {
			return err
		}
	}
	for _, p := range all {
		if p.given.GetDeletionTimestamp() != nil {
			if err := c.Delete(ctx, p.created); err != nil {
				return p.failed(err)
			}
		}
	}
	return nil
}

type identity struct {
	kind            schema.GroupKind
	namespace, name string
}

type pending struct {
	given, created client.Object
	kind           schema.GroupVersionKind
}

// A LoadError says which of the objects given to [Load] it failed on.
type LoadError struct {
	Object client.Object
	error
}

func (e *LoadError) Unwrap() error { return e.error }

func (p *pending) failed(err error) error {
	return &LoadError{p.given, fmt.Errorf("loading %s %s: %w", p.kind.Kind, p.given.GetName(), err)}
}

type loader struct {
	ctx        context.Context
	client     client.Client
	byName     map[identity]*pending
	byUID      map[types.UID]*pending
	namespaces map[string]bool // those known to exist
}

var namespaceKind = corev1.SchemeGroupVersion.WithKind("Namespace")

// load creates an object after its namespace and its owners.
func (l *loader) load(p *pending) error {
	if p.created != nil {
		return nil
	}
	obj := p.given.DeepCopyObject().(client.Object)
	obj.SetUID("")
	obj.SetResourceVersion("")
	p.created = obj
	if namespaced, err := l.client.IsObjectNamespaced(obj); err != nil {
		return p.failed(err)
	} else if namespaced {
		if obj.GetNamespace() == "" {
			obj.SetNamespace(metav1.NamespaceDefault)
		}
		if err := l.ensureNamespace(obj.GetNamespace()); err != nil {
			return err
		}
	}
	owners := obj.GetOwnerReferences()
	for i, ref := range owners {
		if owner := l.owner(p, ref); owner != nil {
			if err := l.load(owner); err != nil {
				return err
			}
			if owners[i].UID = owner.created.GetUID(); owners[i].UID == "" {
				return p.failed(fmt.Errorf("it owns its own owner, %s %s", ref.Kind, ref.Name))
			}
		}
	}
	obj.SetOwnerReferences(owners)
	err := l.client.Create(l.ctx, obj, client.FieldValidation(metav1.FieldValidationStrict))
	if apierrors.IsAlreadyExists(err) && p.kind == namespaceKind {
		err = l.client.Patch(l.ctx, obj, client.Merge)
	}
	if err == nil {
		err = l.keepStatus(p)
	}
	if err != nil {
		return p.failed(err)
	}
	return nil
}

func (l *loader) owner(p *pending, ref metav1.OwnerReference) *pending {
	if ref.UID != "" {
		return l.byUID[ref.UID]
	}
	kind := schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).GroupKind()
	namespace := cmp.Or(p.given.GetNamespace(), metav1.NamespaceDefault)
	return cmp.Or(l.byName[identity{kind, namespace, ref.Name}], l.byName[identity{kind, "", ref.Name}])
}

func (l *loader) ensureNamespace(name string) error {
	if l.namespaces[name] {
		return nil
	}
	l.namespaces[name] = true
	if given := l.byName[identity{namespaceKind.GroupKind(), "", name}]; given != nil {
		return l.load(given)
	}
	if name == metav1.NamespaceDefault {
		return nil
	}
	namespace := &unstructured.Unstructured{}
	namespace.SetGroupVersionKind(namespaceKind)
	namespace.SetName(name)
	if err := client.IgnoreAlreadyExists(l.client.Create(l.ctx, namespace)); err != nil {
		return fmt.Errorf("creating namespace %s: %w", name, err)
	}
	return nil
}

// keepStatus writes the status that was given, which a creation may have dropped.
func (l *loader) keepStatus(p *pending) error {
	if _, untyped := p.given.(runtime.Unstructured); !untyped {
		if status := reflect.ValueOf(p.given).Elem().FieldByName("Status"); !status.IsValid() || status.IsZero() {
			return nil
		}
	}
	given, err := runtime.DefaultUnstructuredConverter.ToUnstructured(p.given)
	if status, _ := given["status"].(map[string]any); err != nil || len(status) == 0 {
		return err
	}
	patch, err := (&unstructured.Unstructured{Object: map[string]any{"status": given["status"]}}).MarshalJSON()
	if err != nil {
		return err
	}
	// Without the subresource, the creation has already kept the status.
	return client.IgnoreNotFound(l.client.Status().Patch(l.ctx, p.created, client.RawPatch(types.MergePatchType, patch)))
}
