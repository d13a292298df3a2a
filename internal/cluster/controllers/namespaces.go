package controllers

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/internal/kube/ownership"
)

// closingNamespace is what remains in a terminating namespace. As on a real
// cluster, the Pods must all be gone before anything else is deleted.
type closingNamespace struct {
	pods, others content
	podsGone     bool
}

type content struct {
	objects map[types.UID]ownership.Object
	living  int // objects without a deletion timestamp
}

func (n *closingNamespace) current() *content {
	if n.podsGone {
		return &n.others
	}
	return &n.pods
}

// track records the state of an object, and returns the content it belongs to.
func (n *closingNamespace) track(o ownership.Object, exists bool) *content {
	c := &n.others
	if o.Kind == podKind && !n.podsGone {
		c = &n.pods
	}
	if before, ok := c.objects[o.GetUID()]; ok && before.GetDeletionTimestamp() == nil {
		c.living--
	}
	delete(c.objects, o.GetUID())
	if exists {
		c.objects[o.GetUID()] = o
		if o.GetDeletionTimestamp() == nil {
			c.living++
		}
	}
	return c
}

func (s *Set) observeNamespaces(c change) {
	o := c.last()
	if c.kind == namespaceKind {
		switch name := o.GetName(); {
		case c.updated == nil:
			delete(s.closing, name)
			s.queue.drop(closingTask(name))
		case o.GetDeletionTimestamp() == nil, s.closing[name] != nil:
		case s.options.NamespaceDelay == 0:
			s.beginClosing(name)
		default:
			s.enqueueAt(closingTask(name), func(context.Context) error {
				s.mu.Lock()
				defer s.mu.Unlock()
				if _, exists := s.graph.Get(o.GetUID()); exists && s.closing[name] == nil {
					s.beginClosing(name)
				}
				return nil
			}, time.Now().Add(s.options.NamespaceDelay))
		}
		return
	}
	n := s.closing[o.GetNamespace()]
	if n == nil {
		return
	}
	if n.track(o, c.updated != nil) == n.current() && c.old == nil {
		s.sweep(o)
	}
	if c.updated == nil {
		s.queue.drop(sweepTask(o))
	}
	s.advanceClosing(o.GetNamespace(), n)
}

func (s *Set) beginClosing(name string) {
	n := &closingNamespace{
		pods:   content{objects: map[types.UID]ownership.Object{}},
		others: content{objects: map[types.UID]ownership.Object{}},
	}
	s.closing[name] = n
	for o := range s.graph.All() {
		if o.GetNamespace() == name {
			n.track(o, true)
		}
	}
	s.sweepAll(&n.pods)
	s.advanceClosing(name, n)
}

func (s *Set) advanceClosing(name string, n *closingNamespace) {
	if !n.podsGone && len(n.pods.objects) == 0 {
		n.podsGone = true
		s.sweepAll(&n.others)
	}
	if n.current().living == 0 {
		s.enqueue(closingTask(name), func(ctx context.Context) error {
			return s.finishClosing(ctx, name)
		})
	}
}

func closingTask(name string) Task { return taskFor("namespace", namespaceKind, "", name) }

func sweepTask(o ownership.Object) Task {
	return taskFor("namespace", o.Kind, o.GetNamespace(), o.GetName())
}

func (s *Set) sweepAll(c *content) {
	for _, o := range slices.SortedFunc(maps.Values(c.objects), ownership.Compare) {
		s.sweep(o)
	}
}

func (s *Set) sweep(o ownership.Object) {
	if o.GetDeletionTimestamp() != nil {
		return
	}
	s.enqueue(sweepTask(o), func(ctx context.Context) error {
		return ignoreGone(s.client.Delete(ctx, handle(o.Kind, o.GetNamespace(), o.GetName()),
			client.PropagationPolicy(metav1.DeletePropagationBackground)))
	})
}

// finishClosing releases an empty namespace, or says in its status what is left.
func (s *Set) finishClosing(ctx context.Context, name string) error {
	ns := &corev1.Namespace{}
	if err := s.client.Get(ctx, client.ObjectKey{Name: name}, ns); err != nil {
		return client.IgnoreNotFound(err)
	}
	s.mu.Lock()
	n := s.closing[name]
	// The real controller's conditions say nothing of Pods that it waits for.
	var left []ownership.Object
	waiting := n != nil && len(n.current().objects) > 0
	if waiting && n.podsGone {
		left = slices.Collect(maps.Values(n.others.objects))
	}
	s.mu.Unlock()
	if n == nil || ns.DeletionTimestamp == nil || !slices.Contains(ns.Spec.Finalizers, corev1.FinalizerKubernetes) {
		return nil
	}

	if waiting || len(ns.Status.Conditions) > 0 || len(ns.Spec.Finalizers)+len(ns.Finalizers) > 1 {
		if err := s.reportRemaining(ctx, ns, left); err != nil || waiting {
			return err
		}
	}
	ns.Spec.Finalizers = slices.DeleteFunc(ns.Spec.Finalizers, func(f corev1.FinalizerName) bool {
		return f == corev1.FinalizerKubernetes
	})
	return client.IgnoreNotFound(s.client.SubResource("finalize").Update(ctx, ns))
}

func (s *Set) reportRemaining(ctx context.Context, ns *corev1.Namespace, left []ownership.Object) error {
	resources, finalizers := map[string]int{}, map[string]int{}
	for _, o := range left {
		mapping, err := s.client.RESTMapper().RESTMapping(o.Kind.GroupKind(), o.Kind.Version)
		if err != nil {
			return err
		}
		resources[mapping.Resource.Resource+"."+mapping.Resource.Group]++
		for _, f := range o.GetFinalizers() {
			finalizers[f]++
		}
	}
	conditions := []corev1.NamespaceCondition{
		{
			Type: corev1.NamespaceDeletionDiscoveryFailure, Reason: "ResourcesDiscovered",
			Message: "All resources successfully discovered",
		},
		{
			Type: corev1.NamespaceDeletionGVParsingFailure, Reason: "ParsedGroupVersions",
			Message: "All legacy kube types successfully parsed",
		},
		{
			Type: corev1.NamespaceDeletionContentFailure, Reason: "ContentDeleted",
			Message: "All content successfully deleted, may be waiting on finalization",
		},
		{Type: corev1.NamespaceContentRemaining, Reason: "ContentRemoved", Message: "All content successfully removed"},
		{
			Type: corev1.NamespaceFinalizersRemaining, Reason: "ContentHasNoFinalizers",
			Message: "All content-preserving finalizers finished",
		},
	}
	raise := func(c *corev1.NamespaceCondition, counts map[string]int, reason, intro, format string) {
		var parts []string
		for _, name := range slices.Sorted(maps.Keys(counts)) {
			parts = append(parts, fmt.Sprintf(format, name, counts[name]))
		}
		if len(parts) > 0 {
			c.Status, c.Reason, c.Message = corev1.ConditionTrue, reason, intro+strings.Join(parts, ", ")
		}
	}
	for i := range conditions {
		conditions[i].Status, conditions[i].LastTransitionTime = corev1.ConditionFalse, metav1.Now()
	}
	raise(&conditions[3], resources, "SomeResourcesRemain",
		"Some resources are remaining: ", "%s has %d resource instances")
	raise(&conditions[4], finalizers, "SomeFinalizersRemain",
		"Some content in the namespace has finalizers remaining: ", "%s in %d resource instances")
	for i, c := range conditions {
		for _, before := range ns.Status.Conditions {
			if before.Type == c.Type && before.Status == c.Status {
				conditions[i].LastTransitionTime = before.LastTransitionTime
			}
		}
	}
	ns.Status.Conditions = conditions
	return s.client.Status().Update(ctx, ns)
}
