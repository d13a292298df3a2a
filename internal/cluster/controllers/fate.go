package controllers

import (
	"bytes"
	"fmt"
	"iter"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/internal/kube/ownership"
)

// A Fate is what the kubelet stand-in does with a Pod.
type Fate string

const (
	// Ready runs the Pod and reports it ready. It is the default.
	Ready Fate = "ready"
	// Unready runs the Pod, but its readiness probe fails.
	Unready Fate = "unready"
	// Hold leaves the Pod as it is: a new one stays pending, and a deleted one
	// stays terminating.
	Hold Fate = "hold"
	// Fail ends the containers with exit code 1. The Pod fails if it is never
	// restarted, and is otherwise in a crash loop.
	Fail Fate = "fail"
	// Succeed ends the containers with exit code 0, which is what completes a
	// Job. A Pod that is always restarted just runs.
	Succeed Fate = "succeed"
	// Evict stands for [Set.Evict] in the annotation. It strikes the Pods that exist
	// when the annotation is set, and is no fate of later ones.
	Evict Fate = "evict"
)

// FateAnnotation sets the fate of a Pod, or of all Pods under the object that
// has it. It serves clients that cannot call [Set.Direct].
const FateAnnotation = "seatrial.dev/pods"

type target struct {
	kind schema.GroupKind
	key  client.ObjectKey
}

// Direct sets the fate of a Pod, or of all Pods under an owner of any kind,
// now and in future. The target need not exist yet. Where several targets
// cover a Pod, the nearest one decides. It needs [Options.Workloads].
func (s *Set) Direct(kind schema.GroupVersionKind, key client.ObjectKey, fate Fate) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.fates[target{kind.GroupKind(), key}] = fate
	s.wakeEverywhere(podKind, s.kubeletHasWork)
}

// Break has each Pod fail, now and in future, whose spec holds the text, as a bad image or argument would make it.
func (s *Set) Break(text string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.broken = append(s.broken, text)
	s.wakeEverywhere(podKind, s.kubeletHasWork)
}

func (s *Set) isBroken(obj client.Object) bool {
	pod, ok := obj.(*corev1.Pod)
	if !ok || len(s.broken) == 0 {
		return false
	}
	spec, _ := pod.Spec.Marshal() // protobuf holds each string as it is, and cannot fail here
	return slices.ContainsFunc(s.broken, func(text string) bool { return bytes.Contains(spec, []byte(text)) })
}

// Evict has the kubelet evict a Pod, or all Pods that are now under an owner of
// any kind, as it does when its Node runs out of memory. Each Pod fails and stays
// in the API. Later Pods are spared. It is an error if there is no Pod to evict.
func (s *Set) Evict(kind schema.GroupVersionKind, key client.ObjectKey) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.evict(target{kind.GroupKind(), key}) {
		return fmt.Errorf("%s %s has no Pod to evict", kind.Kind, key)
	}
	return nil
}

func (s *Set) evict(t target) (found bool) {
	s.wakeEverywhere(podKind, func(obj client.Object) bool {
		for o := range s.lineage(obj) {
			if targetOf(o) == t && active(obj.(*corev1.Pod)) {
				s.evicted[obj.GetUID()], found = true, true
				return true
			}
		}
		return false
	})
	return found
}

func (s *Set) observeFates(c change) {
	if c.updated == nil {
		delete(s.evicted, c.old.GetUID())
		return
	}
	fate := c.updated.GetAnnotations()[FateAnnotation]
	if c.old == nil || c.old.GetAnnotations()[FateAnnotation] == fate {
		return
	}
	if Fate(fate) == Evict {
		s.evict(targetOf(c.last()))
	}
	s.wakeEverywhere(podKind, s.kubeletHasWork)
}

// fateOf returns the fate of a Pod. The caller holds s.mu.
func (s *Set) fateOf(pod client.Object) Fate {
	if s.isBroken(pod) {
		return Fail
	}
	for o := range s.lineage(pod) {
		if fate, ok := s.fates[targetOf(o)]; ok {
			return fate
		}
		if fate, ok := o.GetAnnotations()[FateAnnotation]; ok && Fate(fate) != Evict {
			return Fate(fate)
		}
	}
	if s.options.JobsSucceed {
		return Succeed
	}
	return Ready
}

// lineage yields a Pod and then its owners, nearest first. The caller holds s.mu.
func (s *Set) lineage(pod client.Object) iter.Seq[ownership.Object] {
	return func(yield func(ownership.Object) bool) {
		line := []ownership.Object{{Kind: podKind, Object: pod}}
		visited := map[types.UID]bool{}
		for i := 0; i < len(line) && yield(line[i]); i++ {
			for _, ref := range line[i].GetOwnerReferences() {
				if owner, ok := s.graph.Get(ref.UID); ok && !visited[ref.UID] {
					visited[ref.UID] = true
					line = append(line, owner)
				}
			}
		}
	}
}

func targetOf(o ownership.Object) target { return target{o.Kind.GroupKind(), keyOf(o)} }

func keyOf(o metav1.Object) client.ObjectKey {
	return client.ObjectKey{Namespace: o.GetNamespace(), Name: o.GetName()}
}
