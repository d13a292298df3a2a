package controllers

import (
	"context"
	"errors"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

func (s *Set) syncDaemonSet(ctx context.Context, ds *appsv1.DaemonSet) error {
	w := workload{ds, daemonSetKind, ds.Spec.Selector}
	nodes, tolerable, err := s.nodesFor(ctx, daemonSpec(ds))
	if err != nil {
		return err
	}
	pods, err := s.podsOf(ctx, w)
	if err != nil {
		return err
	}
	revisions, err := s.record(ctx, w, &ds.Spec.Template, appsv1.DefaultDaemonSetUniqueLabelKey)
	if err != nil {
		return err
	}
	hash := revisions.latest().Labels[appsv1.DefaultDaemonSetUniqueLabelKey]

	var placed, unwanted []*corev1.Pod
	vacant := slices.Clone(nodes)
	for _, pod := range pods {
		i := slices.Index(vacant, pod.Spec.NodeName)
		if i >= 0 {
			vacant, placed = slices.Delete(vacant, i, i+1), append(placed, pod)
		}
		misplaced := i < 0 && !slices.Contains(tolerable, pod.Spec.NodeName)
		if (misplaced || finished(pod)) && !terminating(pod) {
			unwanted = append(unwanted, pod)
		}
	}
	available := availability{minReadySeconds: ds.Spec.MinReadySeconds}
	status := appsv1.DaemonSetStatus{
		ObservedGeneration:     ds.Generation,
		DesiredNumberScheduled: int32(len(nodes)),
		CurrentNumberScheduled: int32(len(placed)),
		NumberMisscheduled:     int32(len(pods) - len(placed)),
		NumberReady:            count(placed, ready),
		NumberAvailable:        count(placed, available.of),
		UpdatedNumberScheduled: count(placed, func(pod *corev1.Pod) bool { return podRevision(pod) == hash }),
	}
	status.NumberUnavailable = status.DesiredNumberScheduled - status.NumberAvailable

	if rolling := ds.Spec.UpdateStrategy.RollingUpdate; ds.Spec.UpdateStrategy.Type == appsv1.RollingUpdateDaemonSetStrategyType {
		serving := func(pod *corev1.Pod) bool { return !terminating(pod) && available.of(pod) }
		allowed, _ := intstr.GetScaledValueFromIntOrPercent(rolling.MaxUnavailable, len(nodes), true)
		room := len(nodes)-int(count(placed, serving)) < max(1, allowed)
		unwanted = append(unwanted, filter(placed, func(pod *corev1.Pod) bool {
			return podRevision(pod) != hash && !terminating(pod) && (room || !serving(pod))
		})...)
	}
	switch {
	case terminating(ds):
	case len(vacant) > 0:
		pod := w.newPod(&ds.Spec.Template, map[string]string{appsv1.DefaultDaemonSetUniqueLabelKey: hash})
		pod.Spec.NodeName, pod.Spec.Tolerations = vacant[0], daemonSpec(ds).Tolerations
		err = s.client.Create(ctx, pod)
	case len(unwanted) > 0:
		err = s.remove(ctx, unwanted[0])
	case status.UpdatedNumberScheduled == status.DesiredNumberScheduled:
		err = s.forget(ctx, revisions, *ds.Spec.RevisionHistoryLimit, func(*appsv1.ControllerRevision) bool {
			return false
		})
	}
	s.revisit(daemonSetKind, ds, available.next)
	return errors.Join(err, setStatus(ctx, s, ds, &ds.Status, status))
}

// daemonSpec returns the Pod spec of a DaemonSet, with the tolerations that keep its Pods on a Node in trouble.
func daemonSpec(ds *appsv1.DaemonSet) *corev1.PodSpec {
	spec := ds.Spec.Template.Spec
	spec.Tolerations = slices.Clone(spec.Tolerations)
	tolerate := func(effect corev1.TaintEffect, keys ...string) {
		for _, key := range keys {
			t := corev1.Toleration{Key: key, Operator: corev1.TolerationOpExists, Effect: effect}
			spec.Tolerations = append(slices.DeleteFunc(spec.Tolerations, func(own corev1.Toleration) bool {
				return own.MatchToleration(&t)
			}), t)
		}
	}
	tolerate(corev1.TaintEffectNoExecute, corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable)
	tolerate(corev1.TaintEffectNoSchedule, corev1.TaintNodeDiskPressure, corev1.TaintNodeMemoryPressure,
		corev1.TaintNodePIDPressure, corev1.TaintNodeUnschedulable)
	if spec.HostNetwork {
		tolerate(corev1.TaintEffectNoSchedule, corev1.TaintNodeNetworkUnavailable)
	}
	return &spec
}

// nodesFor returns the names of the Nodes that suit a Pod, and of those where it
// may stay but would not be placed. A cluster without Nodes has one place for it.
func (s *Set) nodesFor(ctx context.Context, spec *corev1.PodSpec) (suitable, tolerable []string, err error) {
	var nodes corev1.NodeList
	if err := s.client.List(ctx, &nodes); err != nil {
		return nil, nil, err
	}
	if len(nodes.Items) == 0 {
		return []string{NodeName}, nil, nil
	}
	for _, node := range nodes.Items {
		if suits(&node, spec, corev1.TaintEffectNoExecute, corev1.TaintEffectNoSchedule) {
			suitable = append(suitable, node.Name)
		} else if suits(&node, spec, corev1.TaintEffectNoExecute) {
			tolerable = append(tolerable, node.Name)
		}
	}
	return suitable, tolerable, nil
}
