package controllers

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// observeWorkloads wakes the stand-ins that a change concerns.
func (s *Set) observeWorkloads(c change) {
	o := c.last()
	namespace, name := o.GetNamespace(), o.GetName()
	if !s.options.Workloads {
		s.observeProtection(c)
		return
	}
	s.observeFates(c)
	switch c.kind {
	case deploymentKind, replicaSetKind, statefulSetKind, daemonSetKind, jobKind, cronJobKind, budgetKind:
		s.index(c)
		// A stand-in's own status write gives it nothing new to do.
		controller, _ := s.controllerOf(c.kind, client.ObjectKey{})
		echo := c.old != nil && c.updated != nil && c.old.GetGeneration() == c.updated.GetGeneration() &&
			s.running == taskFor(controller, c.kind, namespace, name)
		if c.updated != nil && !echo {
			s.wake(c.kind, namespace, name)
		}
		switch c.kind {
		case replicaSetKind:
			s.wakeOwners(c, deploymentKind)
		case jobKind:
			if c.updated == nil {
				delete(s.ended, o.GetUID())
			}
			if ref := metav1.GetControllerOfNoCopy(o); ref != nil && ref.Kind == cronJobKind.Kind {
				s.wakeOwners(c)
			}
		}
	case secretKind, configMapKind, accountKind:
		s.index(c)
		s.wakeAll(podKind, namespace, func(pod client.Object) bool { return starting(pod) && s.kubeletHasWork(pod) })
	case podKind:
		s.index(c)
		s.observePod(c)
	case serviceKind:
		s.index(c)
		if selects(c.old, nil) || selects(c.updated, nil) {
			s.wake(c.kind, namespace, name)
		}
	case claimKind:
		s.index(c)
		if c.updated != nil {
			s.wake(c.kind, namespace, name)
		}
		s.wakeAll(podKind, namespace, func(pod client.Object) bool {
			return slices.Contains(claimsOf(pod), name) && s.kubeletHasWork(pod)
		})
		s.wakeAll(statefulSetKind, namespace, func(client.Object) bool { return c.updated == nil })
		if c.updated == nil {
			s.wakeAll(volumeKind, "", func(obj client.Object) bool {
				volume, ok := obj.(*corev1.PersistentVolume)
				return ok && volume.Spec.ClaimRef != nil && volume.Spec.ClaimRef.UID == o.GetUID()
			})
		}
	case volumeKind:
		s.index(c)
		if c.updated != nil {
			s.wake(c.kind, "", name)
			s.wakeEverywhere(claimKind, func(obj client.Object) bool {
				claim, ok := obj.(*corev1.PersistentVolumeClaim)
				return ok && claim.Status.Phase == corev1.ClaimPending
			})
		}
	case nodeKind:
		s.index(c)
		s.observeNode(c)
	}
}

// observeProtection is all that is done for workloads without their stand-ins.
func (s *Set) observeProtection(c change) {
	switch o := c.last(); c.kind {
	case claimKind, volumeKind:
		s.index(c)
		if c.updated != nil && terminating(c.updated) {
			s.wake(c.kind, o.GetNamespace(), o.GetName())
		}
	case podKind:
		s.wakeAll(claimKind, o.GetNamespace(), terminating)
	}
}

func (s *Set) observePod(c change) {
	pod := c.last()
	if typed, ok := pod.Object.(*corev1.Pod); ok {
		s.noteEnd(typed, c.updated == nil)
	}
	if c.updated != nil && s.kubeletHasWork(c.updated) {
		s.wake(podKind, pod.GetNamespace(), pod.GetName())
	}
	s.wakeOwners(c, replicaSetKind, statefulSetKind, daemonSetKind)
	s.wakeAll(budgetKind, pod.GetNamespace(), func(budget client.Object) bool {
		return covers(budget, c.old) || covers(budget, c.updated)
	})
	// A Deployment that recreates its Pods waits for the last old one to end.
	if ref := metav1.GetControllerOfNoCopy(pod); ref != nil && c.updated == nil {
		if rs, ok := s.indexed[kindInNamespace{replicaSetKind, pod.GetNamespace()}][ref.Name]; ok {
			s.wakeOwners(change{old: rs, updated: rs})
		}
	}
	for _, state := range []client.Object{c.old, c.updated} {
		if p, ok := state.(*corev1.Pod); ok && p.Status.PodIP != "" {
			s.wakeAll(serviceKind, p.Namespace, func(service client.Object) bool { return selects(service, p) })
		}
	}
	claims := claimsOf(pod.Object)
	s.wakeAll(claimKind, pod.GetNamespace(), func(claim client.Object) bool {
		return (c.old == nil || terminating(claim)) && slices.Contains(claims, claim.GetName())
	})
}

// wakeOwners wakes the controller of a changed object or, for an orphan, those
// of the given kinds, which may adopt it.
func (s *Set) wakeOwners(c change, adopters ...schema.GroupVersionKind) {
	for _, state := range []client.Object{c.old, c.updated} {
		if state == nil {
			continue
		}
		if ref := metav1.GetControllerOfNoCopy(state); ref != nil {
			kind := schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind)
			if _, exists := s.indexed[kindInNamespace{kind, state.GetNamespace()}][ref.Name]; exists {
				s.wake(kind, state.GetNamespace(), ref.Name)
			}
		} else if c.old == nil || c.updated == nil || !maps.Equal(c.old.GetLabels(), c.updated.GetLabels()) ||
			metav1.GetControllerOfNoCopy(c.old) != nil {
			for _, kind := range adopters {
				s.wakeAll(kind, state.GetNamespace(), everything)
			}
		}
	}
}

// selects reports whether obj is a Service that selects pod, or any if it is nil.
func selects(obj client.Object, pod *corev1.Pod) bool {
	service, ok := obj.(*corev1.Service)
	return ok && len(service.Spec.Selector) > 0 &&
		(pod == nil || labels.ValidatedSetSelector(service.Spec.Selector).Matches(labels.Set(pod.Labels)))
}

func claimsOf(obj metav1.Object) (names []string) {
	if pod, ok := obj.(*corev1.Pod); ok {
		for _, v := range pod.Spec.Volumes {
			if v.PersistentVolumeClaim != nil {
				names = append(names, v.PersistentVolumeClaim.ClaimName)
			}
		}
	}
	return names
}
