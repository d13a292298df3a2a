package controllers

import (
	"context"
	"maps"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

var (
	claimKind       = corev1.SchemeGroupVersion.WithKind("PersistentVolumeClaim")
	namespaceKind   = corev1.SchemeGroupVersion.WithKind("Namespace")
	nodeKind        = corev1.SchemeGroupVersion.WithKind("Node")
	podKind         = corev1.SchemeGroupVersion.WithKind("Pod")
	serviceKind     = corev1.SchemeGroupVersion.WithKind("Service")
	volumeKind      = corev1.SchemeGroupVersion.WithKind("PersistentVolume")
	daemonSetKind   = appsv1.SchemeGroupVersion.WithKind("DaemonSet")
	deploymentKind  = appsv1.SchemeGroupVersion.WithKind("Deployment")
	replicaSetKind  = appsv1.SchemeGroupVersion.WithKind("ReplicaSet")
	statefulSetKind = appsv1.SchemeGroupVersion.WithKind("StatefulSet")
	jobKind         = batchv1.SchemeGroupVersion.WithKind("Job")
)

// controllerOf returns the stand-in that looks after a kind. The stand-ins read
// from the server, so changes only tell them when to look.
func (s *Set) controllerOf(kind schema.GroupVersionKind, key client.ObjectKey) (string, work) {
	switch kind {
	case podKind:
		return "kubelet", syncing(s, key, s.syncPod)
	case deploymentKind:
		return "deployment", syncing(s, key, s.syncDeployment)
	case replicaSetKind:
		return "replicaset", syncing(s, key, s.syncReplicaSet)
	case statefulSetKind:
		return "statefulset", syncing(s, key, s.syncStatefulSet)
	case daemonSetKind:
		return "daemonset", syncing(s, key, s.syncDaemonSet)
	case jobKind:
		return "job", syncing(s, key, s.syncJob)
	case serviceKind:
		return "endpoints", func(ctx context.Context) error { return s.syncEndpoints(ctx, key) }
	case claimKind:
		return "volumes", syncing(s, key, s.syncClaim)
	case volumeKind:
		return "volumes", syncing(s, key, s.syncVolume)
	}
	return "", nil
}

// pointerTo is the constraint for the pointer to an API struct.
type pointerTo[T any] interface {
	*T
	client.Object
}

func syncing[T any, P pointerTo[T]](s *Set, key client.ObjectKey, sync func(context.Context, P) error) work {
	return func(ctx context.Context) error {
		obj := P(new(T))
		if err := s.client.Get(ctx, key, obj); err != nil {
			return client.IgnoreNotFound(err)
		}
		return sync(ctx, obj)
	}
}

// wake makes pending the stand-in of an object. The caller holds s.mu.
func (s *Set) wake(kind schema.GroupVersionKind, namespace, name string) {
	if controller, w := s.controllerOf(kind, client.ObjectKey{Namespace: namespace, Name: name}); w != nil {
		s.enqueue(taskFor(controller, kind, namespace, name), w)
	}
}

// revisit has the stand-in of obj look again at a given time, unless it is zero.
func (s *Set) revisit(kind schema.GroupVersionKind, obj client.Object, at time.Time) {
	if at.IsZero() {
		return
	}
	controller, w := s.controllerOf(kind, client.ObjectKeyFromObject(obj))
	s.mu.Lock()
	defer s.mu.Unlock()
	s.enqueueAt(taskFor(controller, kind, obj.GetNamespace(), obj.GetName()), w, at)
}

// A shelf is the objects of one kind in one namespace.
type shelf struct {
	kind      schema.GroupVersionKind
	namespace string
}

func (s *Set) index(c change) {
	at := shelf{c.kind, c.last().GetNamespace()}
	if c.updated == nil {
		if delete(s.indexed[at], c.old.GetName()); len(s.indexed[at]) == 0 {
			delete(s.indexed, at)
		}
		return
	}
	if s.indexed[at] == nil {
		s.indexed[at] = map[string]client.Object{}
	}
	s.indexed[at][c.updated.GetName()] = c.updated
}

// wakeAll wakes the stand-ins of the objects on a shelf that pass a test.
func (s *Set) wakeAll(kind schema.GroupVersionKind, namespace string, test func(client.Object) bool) {
	var names []string
	for name, obj := range s.indexed[shelf{kind, namespace}] {
		if test(obj) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	for _, name := range names {
		s.wake(kind, namespace, name)
	}
}

func (s *Set) wakeEverywhere(kind schema.GroupVersionKind, test func(client.Object) bool) {
	var namespaces []string
	for at := range s.indexed {
		if at.kind == kind {
			namespaces = append(namespaces, at.namespace)
		}
	}
	slices.Sort(namespaces)
	for _, namespace := range namespaces {
		s.wakeAll(kind, namespace, test)
	}
}

func everything(client.Object) bool { return true }

func terminating(obj client.Object) bool { return obj.GetDeletionTimestamp() != nil }

func (s *Set) observeWorkloads(c change) {
	o := c.last()
	namespace, name := o.GetNamespace(), o.GetName()
	if !s.options.Workloads {
		s.observeProtection(c)
		return
	}
	s.observeFates(c)
	switch c.kind {
	case deploymentKind, replicaSetKind, statefulSetKind, daemonSetKind, jobKind:
		s.index(c)
		// A stand-in's own status write gives it nothing new to do.
		controller, _ := s.controllerOf(c.kind, client.ObjectKey{})
		echo := c.old != nil && c.updated != nil && c.old.GetGeneration() == c.updated.GetGeneration() &&
			s.running == taskFor(controller, c.kind, namespace, name)
		if c.updated != nil && !echo {
			s.wake(c.kind, namespace, name)
		}
		if c.kind == replicaSetKind {
			s.wakeOwners(c, deploymentKind)
		}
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
		s.wakeEverywhere(daemonSetKind, everything)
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
	if c.updated != nil && s.kubeletHasWork(c.updated) {
		s.wake(podKind, pod.GetNamespace(), pod.GetName())
	}
	s.wakeOwners(c, replicaSetKind, statefulSetKind, daemonSetKind)
	// A Deployment that recreates its Pods waits for the last old one to end.
	if ref := metav1.GetControllerOfNoCopy(pod); ref != nil && c.updated == nil {
		if rs, ok := s.indexed[shelf{replicaSetKind, pod.GetNamespace()}][ref.Name]; ok {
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
			if _, exists := s.indexed[shelf{kind, state.GetNamespace()}][ref.Name]; exists {
				s.wake(kind, state.GetNamespace(), ref.Name)
			}
		} else if c.old == nil || c.updated == nil || !maps.Equal(c.old.GetLabels(), c.updated.GetLabels()) || metav1.GetControllerOfNoCopy(c.old) != nil {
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
