package controllers

import (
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

func (s *Set) observeFates(c change) {
	if c.old != nil && c.updated != nil && c.old.GetAnnotations()[FateAnnotation] != c.updated.GetAnnotations()[FateAnnotation] {
		s.wakeEverywhere(podKind, s.kubeletHasWork)
	}
}

// fateOf returns the fate of a Pod. The caller holds s.mu.
func (s *Set) fateOf(pod client.Object) Fate {
	line := []ownership.Object{{Kind: podKind, Object: pod}}
	visited := map[types.UID]bool{}
	for i := 0; i < len(line); i++ {
		o := line[i]
		if fate, ok := s.fates[target{o.Kind.GroupKind(), keyOf(o)}]; ok {
			return fate
		}
		if fate, ok := o.GetAnnotations()[FateAnnotation]; ok {
			return Fate(fate)
		}
		for _, ref := range o.GetOwnerReferences() {
			if owner, ok := s.graph.Get(ref.UID); ok && !visited[ref.UID] {
				visited[ref.UID] = true
				line = append(line, owner)
			}
		}
	}
	return Ready
}

func keyOf(o metav1.Object) client.ObjectKey {
	return client.ObjectKey{Namespace: o.GetNamespace(), Name: o.GetName()}
}
