package controllers

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// NodeAnnotation with the value "lost" has a Node lost until it is removed. It
// serves clients that cannot call [Set.SetNodeLost].
const NodeAnnotation = "seatrial.dev/node"

// quarantine is how long Kubernetes waits for a deleted Node to register again before it removes its Pods.
const quarantine = 40 * time.Second

// nodeState is what decides the fate of a Node's Pods. The zero value is a healthy Node.
type nodeState struct {
	lost      bool
	unsettled bool // the Node object may not yet show whether it is lost
	taints    []corev1.Taint
	taintedAt time.Time // since when it has had a taint that expels Pods
	deletedAt time.Time
}

func (n nodeState) hasKubelet() bool { return !n.lost && n.deletedAt.IsZero() }

func (n *nodeState) setTaints(taints []corev1.Taint) {
	if !slices.ContainsFunc(n.taints, expels) {
		n.taintedAt = time.Now()
	}
	n.taints = taints
}

func expels(taint corev1.Taint) bool { return taint.Effect == corev1.TaintEffectNoExecute }

// nextStage returns what the control plane does next to a Pod on this Node, and when.
func (n nodeState) nextStage(pod *corev1.Pod) (stage, time.Time) {
	collect := toAbandon
	if finished(pod) {
		collect = toRemove
	}
	outOfService := slices.ContainsFunc(n.taints, func(t corev1.Taint) bool {
		return t.Key == corev1.TaintNodeOutOfService
	})
	switch {
	case !n.deletedAt.IsZero():
		return collect, n.deletedAt.Add(quarantine)
	case n.lost && ready(pod):
		return toLoseContact, time.Time{}
	case n.lost && terminating(pod) && outOfService:
		return collect, time.Time{}
	case terminating(pod):
		return resting, time.Time{}
	}
	var deadlines []time.Time
	for _, taint := range filter(n.taints, expels) {
		if t := tolerationOf(&pod.Spec, taint); t == nil {
			return toExpel, time.Time{}
		} else if t.TolerationSeconds != nil {
			deadlines = append(deadlines, n.taintedAt.Add(time.Duration(*t.TolerationSeconds)*time.Second))
		}
	}
	if len(deadlines) == 0 {
		return resting, time.Time{}
	}
	return toExpel, slices.MinFunc(deadlines, time.Time.Compare)
}

// SetNodeLost cuts a Node off from the cluster, or brings it back. A lost Node is
// tainted as unreachable, and its Pods are no longer ready. They are deleted once
// they stop tolerating the taint, and stay terminating until the Node returns or
// is deleted. The name is that of a Node object, or [NodeName].
func (s *Set) SetNodeLost(ctx context.Context, name string, lost bool) error {
	err := s.client.Get(ctx, client.ObjectKey{Name: name}, &corev1.Node{})
	standsIn := apierrors.IsNotFound(err) && strings.HasPrefix(name, NodeName)
	if err != nil && !standsIn {
		return fmt.Errorf("finding Node %s (a Pod that no Node suits runs on %s): %w", name, NodeName, err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	n := s.nodes[name]
	if n.lost, n.unsettled = lost, true; standsIn {
		n.setTaints(withUnreachable(n.taints, lost))
	}
	s.setNode(name, n)
	return nil
}

func (s *Set) observeNode(c change) {
	name := c.last().GetName()
	n := s.nodes[name]
	if node, ok := c.updated.(*corev1.Node); ok {
		annotated := func(obj client.Object) bool { return obj != nil && obj.GetAnnotations()[NodeAnnotation] == "lost" }
		if annotated(node) != annotated(c.old) {
			n.lost, n.unsettled = annotated(node), true
		}
		n.deletedAt = time.Time{}
		n.setTaints(node.Spec.Taints)
	} else {
		n = nodeState{deletedAt: time.Now()}
	}
	s.setNode(name, n)
	s.wakeEverywhere(daemonSetKind, everything)
}

// setNode records the state of a Node, and wakes whatever it concerns. The caller holds s.mu.
func (s *Set) setNode(name string, n nodeState) {
	if s.nodes[name] = n; n.unsettled {
		s.wake(nodeKind, "", name)
	}
	s.wakeEverywhere(podKind, func(obj client.Object) bool {
		pod, ok := obj.(*corev1.Pod)
		return ok && pod.Spec.NodeName == name && s.kubeletHasWork(pod)
	})
}

// syncNode shows in a Node that it was lost or has returned. Any other Node is left as its author wrote it.
func (s *Set) syncNode(ctx context.Context, node *corev1.Node) error {
	s.mu.Lock()
	lost := s.nodes[node.Name].lost
	s.mu.Unlock()
	if err := setStatus(ctx, s, node, &node.Status.Conditions, nodeConditions(node, lost)); err != nil {
		return err
	}
	if taints := withUnreachable(node.Spec.Taints, lost); len(taints) != len(node.Spec.Taints) {
		node.Spec.Taints = taints
		if err := s.client.Update(ctx, node); err != nil {
			return client.IgnoreNotFound(err)
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if n := s.nodes[node.Name]; n.lost == lost {
		n.unsettled = false
		s.nodes[node.Name] = n
	}
	return nil
}

// withUnreachable returns taints with, or without, those of an unreachable Node.
func withUnreachable(taints []corev1.Taint, lost bool) []corev1.Taint {
	taints = filter(taints, func(t corev1.Taint) bool { return t.Key != corev1.TaintNodeUnreachable })
	if !lost {
		return taints
	}
	return append(taints,
		corev1.Taint{Key: corev1.TaintNodeUnreachable, Effect: corev1.TaintEffectNoSchedule, TimeAdded: new(now())},
		corev1.Taint{Key: corev1.TaintNodeUnreachable, Effect: corev1.TaintEffectNoExecute, TimeAdded: new(now())})
}

// healthyNode are the conditions that a kubelet reports when all is well.
var healthyNode = []corev1.NodeCondition{
	{Type: corev1.NodeMemoryPressure, Status: corev1.ConditionFalse, Reason: "KubeletHasSufficientMemory"},
	{Type: corev1.NodeDiskPressure, Status: corev1.ConditionFalse, Reason: "KubeletHasNoDiskPressure"},
	{Type: corev1.NodePIDPressure, Status: corev1.ConditionFalse, Reason: "KubeletHasSufficientPID"},
	{Type: corev1.NodeReady, Status: corev1.ConditionTrue, Reason: "KubeletReady"},
}

func nodeConditions(node *corev1.Node, lost bool) []corev1.NodeCondition {
	conditions := slices.Clone(node.Status.Conditions)
	for _, c := range healthyNode {
		if c.LastHeartbeatTime, c.LastTransitionTime = now(), now(); lost {
			c.Status, c.Reason, c.Message = corev1.ConditionUnknown,
				"NodeStatusUnknown", "Kubelet stopped posting node status."
		}
		if i := slices.IndexFunc(conditions, func(had corev1.NodeCondition) bool { return had.Type == c.Type }); i < 0 {
			conditions = append(conditions, c)
		} else if conditions[i].Status != c.Status {
			conditions[i] = c
		}
	}
	return conditions
}
