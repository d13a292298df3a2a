package conformance

import (
	"context"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/keeper/internal/object"
)

const (
	hold     = `{"metadata":{"finalizers":["conformance.seatrial.dev/hold"]}}`
	letGo    = `{"metadata":{"finalizers":null}}`
	password = "correct-horse-battery"
)

func (t *trial) newNamespace() string {
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "conformance-"}}
	t.create(namespace)
	t.Cleanup(func() { t.clear(namespace.Name) })
	return namespace.Name
}

// clear deletes a namespace, without the finalizers that would hold it up.
func (t *trial) clear(namespace string) {
	for _, kind := range []string{"v1/ConfigMap", "v1/Secret", "apps/v1/Deployment"} {
		slash := strings.LastIndex(kind, "/")
		for _, obj := range t.list(schema.FromAPIVersionAndKind(kind[:slash], kind[slash+1:]), namespace) {
			if len(obj.GetFinalizers()) > 0 {
				t.must(client.IgnoreNotFound(t.admin.Patch(t.ctx, &obj,
					client.RawPatch(types.MergePatchType, []byte(letGo)))))
			}
		}
	}
	if live := (&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}}); t.standing(live) {
		t.remove(live)
	}
}

func (t *trial) list(kind schema.GroupVersionKind, namespace string) []unstructured.Unstructured {
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
	t.must(t.admin.List(t.ctx, list, client.InNamespace(namespace)))
	return list.Items
}

func (t *trial) named(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: t.namespace, Name: name}
}

// configMap takes its data as keys and values in turn.
func (t *trial) configMap(name string, data ...string) *corev1.ConfigMap {
	cm := &corev1.ConfigMap{ObjectMeta: t.named(name), Data: map[string]string{}}
	for pair := range slices.Chunk(data, 2) {
		cm.Data[pair[0]] = pair[1]
	}
	return cm
}

func (t *trial) storedConfigMap(name string, data ...string) *corev1.ConfigMap {
	cm := t.configMap(name, data...)
	t.create(cm)
	return cm
}

func (t *trial) untyped(obj client.Object) *unstructured.Unstructured {
	kind, err := t.admin.GroupVersionKindFor(obj)
	t.must(err)
	u, err := object.Unstructured(obj, kind)
	t.must(err)
	return u
}

// gadgets returns a CRD of the trial's own, not yet installed, and an object of
// its kind.
func (t *trial) gadgets(versions ...string) (crd, gadget *unstructured.Unstructured) {
	group := t.namespace + ".seatrial.dev"
	var served []any
	for i, version := range versions {
		served = append(served, map[string]any{
			"name": version, "served": true, "storage": i == 0,
			"schema": map[string]any{
				"openAPIV3Schema": map[string]any{"type": "object", "x-kubernetes-preserve-unknown-fields": true},
			},
		})
	}
	crd = object.OfKind(schema.FromAPIVersionAndKind("apiextensions.k8s.io/v1", "CustomResourceDefinition"))
	crd.SetName("gadgets." + group)
	crd.Object["spec"] = map[string]any{
		"group": group, "scope": "Namespaced", "versions": served,
		"names": map[string]any{"kind": "Gadget", "plural": "gadgets"},
	}
	t.Cleanup(func() { t.remove(crd) })
	gadget = object.OfKind(schema.GroupVersionKind{Group: group, Version: versions[0], Kind: "Gadget"})
	gadget.SetNamespace(t.namespace)
	gadget.SetName("gadget")
	return crd, gadget
}

// install creates a CRD and waits until objects like gadget can be created.
func (t *trial) install(crd, gadget *unstructured.Unstructured) {
	t.create(crd.DeepCopy())
	t.eventually("the CRD to be served", func() bool {
		return t.admin.Create(t.ctx, gadget.DeepCopy(), client.DryRunAll) == nil
	})
}

func (t *trial) eventually(what string, done func() bool) {
	err := wait.PollUntilContextTimeout(t.ctx, 50*time.Millisecond, time.Minute,
		true, func(context.Context) (bool, error) { return done(), nil })
	if err != nil {
		t.Fatalf("gave up waiting for %s", what)
	}
}

func (t *trial) create(obj client.Object) { t.must(t.admin.Create(t.ctx, obj)) }

// patch merges JSON into the stored namesake of obj.
func (t *trial) patch(obj client.Object, format string, args ...any) {
	t.must(t.admin.Patch(t.ctx, object.Copy(obj),
		client.RawPatch(types.MergePatchType, fmt.Appendf(nil, format, args...))))
}

func (t *trial) remove(obj client.Object) {
	t.must(client.IgnoreNotFound(t.admin.Delete(t.ctx, object.Copy(obj))))
}

// recreate replaces obj with a namesake that belongs to nobody.
func (t *trial) recreate(obj *corev1.ConfigMap) {
	t.remove(obj)
	t.create(&corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: obj.Namespace, Name: obj.Name, Labels: obj.Labels},
	})
}

// terminate starts the deletion of obj, and holds it up.
func (t *trial) terminate(obj client.Object) {
	t.patch(obj, hold)
	t.remove(obj)
}

// live returns the stored namesake of obj, which must exist.
func live[T client.Object](t *trial, obj T) T {
	fresh := object.Blank(obj)
	if err := t.admin.Get(t.ctx, client.ObjectKeyFromObject(obj), fresh); err != nil {
		t.Fatalf("%q should exist: %v", obj.GetName(), err)
	}
	return fresh
}

// standing reports whether obj exists and is not terminating.
func (t *trial) standing(obj client.Object) bool {
	fresh := object.Blank(obj)
	err := t.admin.Get(t.ctx, client.ObjectKeyFromObject(obj), fresh)
	if apierrors.IsNotFound(err) || meta.IsNoMatchError(err) {
		return false
	}
	t.must(err)
	return !object.Terminating(fresh)
}

func (t *trial) expectStanding(when string, objects ...client.Object) {
	for _, obj := range objects {
		t.expect(t.standing(obj), "%s, %q is gone", when, obj.GetName())
	}
}

func (t *trial) expectGone(when string, objects ...client.Object) {
	for _, obj := range objects {
		t.expect(!t.standing(obj), "%s, %q is there", when, obj.GetName())
	}
}

func (t *trial) expectValue(when string, cm *corev1.ConfigMap, key, want string) {
	got := live(t, cm).Data[key]
	t.expect(got == want, "%s, key %q of %q is %q, not %q", when, key, cm.Name, got, want)
}

// expectNoPassword looks for the password in text, and in all logs and events.
func (t *trial) expectNoPassword(where, text string) {
	text += strings.Join(t.outputs, "\n")
	for _, form := range []string{password, base64.StdEncoding.EncodeToString([]byte(password))} {
		t.expect(!strings.Contains(text, form), "a secret value appears in %s, a log or an event", where)
	}
	t.outputs = nil
}

// echo is the refusal of a webhook that quotes what it was sent.
func echo() error {
	return apierrors.NewBadRequest(fmt.Sprintf("denied: %q (%s) is too weak",
		password, base64.StdEncoding.EncodeToString([]byte(password))))
}

func controllerRef(owner *corev1.ConfigMap) metav1.OwnerReference {
	return *metav1.NewControllerRef(owner, corev1.SchemeGroupVersion.WithKind("ConfigMap"))
}

func controlled(obj, owner *corev1.ConfigMap) *corev1.ConfigMap {
	obj.OwnerReferences = append(obj.OwnerReferences, controllerRef(owner))
	return obj
}
