package controllers

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// NodeName is where Pods run if no Node suits them. There is no Node object of
// this name. While it is lost they run on seatrial-node-2, and so on.
const NodeName = "seatrial-node"

// schedule binds a Pod to the first Node that suits it, once its claims are bound.
func (s *Set) schedule(ctx context.Context, pod *corev1.Pod) error {
	for _, name := range claimsOf(pod) {
		claim := &corev1.PersistentVolumeClaim{}
		err := s.client.Get(ctx, client.ObjectKey{Namespace: pod.Namespace, Name: name}, claim)
		if err != nil || terminating(claim) || claim.Status.Phase != corev1.ClaimBound {
			return client.IgnoreNotFound(err) // A change of the claim wakes the Pod.
		}
	}
	var nodes corev1.NodeList
	if err := s.client.List(ctx, &nodes); err != nil {
		return err
	}
	binding := &corev1.Binding{
		ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID},
		Target:     corev1.ObjectReference{Kind: "Node", Name: s.place(pod, nodes.Items)},
	}
	return client.IgnoreNotFound(s.client.SubResource("binding").Create(ctx, pod, binding))
}

func (s *Set) place(pod *corev1.Pod, nodes []corev1.Node) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, node := range nodes {
		open := !node.Spec.Unschedulable && !s.nodes[node.Name].lost
		if open && suits(&node, &pod.Spec, corev1.TaintEffectNoExecute, corev1.TaintEffectNoSchedule) {
			return node.Name
		}
	}
	name := NodeName
	for n := 2; !s.nodes[name].hasKubelet() || slices.ContainsFunc(s.nodes[name].taints, expels); n++ {
		name = fmt.Sprintf("%s-%d", NodeName, n)
	}
	return name
}

// suits reports whether a Pod selects a Node, and tolerates its taints that have the given effects.
func suits(node *corev1.Node, spec *corev1.PodSpec, effects ...corev1.TaintEffect) bool {
	repels := func(taint corev1.Taint) bool {
		// The API server gives this one to every new Node, and here no kubelet reports the Node ready.
		initial := taint.Key == corev1.TaintNodeNotReady && taint.Effect == corev1.TaintEffectNoSchedule
		return !initial && slices.Contains(effects, taint.Effect) && tolerationOf(spec, taint) == nil
	}
	return labels.ValidatedSetSelector(spec.NodeSelector).Matches(labels.Set(node.Labels)) &&
		!slices.ContainsFunc(node.Spec.Taints, repels)
}

// tolerationOf returns the first toleration that covers a taint, or nil.
func tolerationOf(spec *corev1.PodSpec, taint corev1.Taint) *corev1.Toleration {
	for i, t := range spec.Tolerations {
		if (t.Effect == "" || t.Effect == taint.Effect) && (t.Key == "" || t.Key == taint.Key) &&
			(t.Operator == corev1.TolerationOpExists || t.Value == taint.Value) {
			return &spec.Tolerations[i]
		}
	}
	return nil
}
