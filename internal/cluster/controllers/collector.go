package controllers

import (
	"context"
	"encoding/json"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/internal/kube/ownership"
)

var crdKind = schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}

func collectorTask(o ownership.Object) Task {
	return taskFor("collector", o.Kind, o.GetNamespace(), o.GetName())
}

func (s *Set) observeOwnership(c change) {
	o := c.last()
	if c.updated == nil {
		s.graph.Remove(o.GetUID())
		if len(s.queue.ready)+len(s.stranded) > 0 {
			task := collectorTask(o)
			s.queue.drop(task)
			delete(s.stranded, task)
		}
		return
	}
	s.graph.Put(o)
	if c.kind.GroupKind() == crdKind {
		for _, dependent := range slices.SortedFunc(maps.Values(s.stranded), ownership.Compare) {
			s.wakeCollector(dependent)
		}
		clear(s.stranded)
	}
}

func (s *Set) wakeCollector(o ownership.Object) {
	uid := o.GetUID()
	s.enqueue(collectorTask(o), func(ctx context.Context) error { return s.collect(ctx, uid) })
}

// collect makes the collector's next write on behalf of one object.
func (s *Set) collect(ctx context.Context, uid types.UID) error {
	type identity struct {
		apiVersion, kind, name string
		uid                    types.UID
	}
	identify := func(ref metav1.OwnerReference) identity {
		return identity{ref.APIVersion, ref.Kind, ref.Name, ref.UID}
	}
	// The graph may lag behind the server, so an owner that it never held
	// counts as gone only once the server has said so.
	owners := map[identity]metav1.Object{}
	for {
		var unknown *metav1.OwnerReference
		s.mu.Lock()
		o, _ := s.graph.Get(uid)
		write, ok := s.graph.Next(uid, func(ref metav1.OwnerReference) (metav1.Object, bool) {
			owner, asked := owners[identify(ref)]
			if asked || s.graph.SawRemoval(o.Object, ref) {
				return owner, true
			}
			unknown = new(ref)
			return nil, false
		})
		s.mu.Unlock()

		switch {
		case ok:
			return s.send(ctx, write)
		case unknown == nil:
			return nil
		}
		owner, resolvable, err := s.findOwner(ctx, o, *unknown)
		if err != nil {
			return err
		}
		if !resolvable {
			s.mu.Lock()
			s.stranded[collectorTask(o)] = o
			s.mu.Unlock()
			return nil
		}
		owners[identify(*unknown)] = owner
	}
}

// findOwner asks the server for the owner that ref names, which is nil if gone.
func (s *Set) findOwner(
	ctx context.Context, dependent metav1.Object, ref metav1.OwnerReference,
) (owner metav1.Object, resolvable bool, err error) {
	kind := schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind)
	mapping, err := s.client.RESTMapper().RESTMapping(kind.GroupKind(), kind.Version)
	if meta.IsNoMatchError(err) {
		return nil, false, nil
	}
	if err != nil {
		return nil, false, err
	}
	key := client.ObjectKey{Name: ref.Name}
	if mapping.Scope.Name() == meta.RESTScopeNameNamespace {
		if key.Namespace = dependent.GetNamespace(); key.Namespace == "" {
			return nil, false, nil
		}
	}
	found := handle(kind, key.Namespace, key.Name)
	if err := s.client.Get(ctx, key, found); err != nil || found.UID != ref.UID {
		return nil, true, client.IgnoreNotFound(err)
	}
	return found, true, nil
}

// send makes a write, on condition that the object is as the graph knows it.
func (s *Set) send(ctx context.Context, w ownership.Write) error {
	o := w.Object
	target := handle(o.Kind, o.GetNamespace(), o.GetName())
	uid, version := o.GetUID(), o.GetResourceVersion()
	if w.Policy != "" {
		return ignoreGone(s.client.Delete(ctx, target, client.PropagationPolicy(w.Policy),
			client.Preconditions{UID: &uid, ResourceVersion: &version}))
	}

	// Appending to nil turns an empty list into null, which drops the field.
	metadata := map[string]any{"resourceVersion": version}
	if slices.Equal(w.Finalizers, o.GetFinalizers()) {
		metadata["ownerReferences"] = append([]metav1.OwnerReference(nil), w.Owners...)
	} else {
		metadata["finalizers"] = append([]string(nil), w.Finalizers...)
	}
	body, err := json.Marshal(map[string]any{"metadata": metadata})
	if err != nil {
		return err
	}
	if err := s.client.Patch(ctx, target, client.RawPatch(types.MergePatchType, body)); err != nil {
		return ignoreGone(err)
	}
	if w.More {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.wakeCollector(o)
	}
	return nil
}

// handle returns an object that addresses another of any kind.
func handle(kind schema.GroupVersionKind, namespace, name string) *metav1.PartialObjectMetadata {
	o := &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
	o.SetGroupVersionKind(kind)
	return o
}

// ignoreGone drops the errors which say that an object or its kind has gone.
func ignoreGone(err error) error {
	if apierrors.IsNotFound(err) || meta.IsNoMatchError(err) {
		return nil
	}
	return err
}
