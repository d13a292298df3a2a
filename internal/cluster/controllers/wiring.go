package controllers

import (
	"context"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

var (
	accountKind     = corev1.SchemeGroupVersion.WithKind("ServiceAccount")
	configMapKind   = corev1.SchemeGroupVersion.WithKind("ConfigMap")
	secretKind      = corev1.SchemeGroupVersion.WithKind("Secret")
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
	cronJobKind     = batchv1.SchemeGroupVersion.WithKind("CronJob")
	budgetKind      = policyv1.SchemeGroupVersion.WithKind("PodDisruptionBudget")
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
	case cronJobKind:
		return "cronjob", syncing(s, key, s.syncCronJob)
	case budgetKind:
		return "disruption", syncing(s, key, s.syncBudget)
	case nodeKind:
		return "node", syncing(s, key, s.syncNode)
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

type kindInNamespace struct {
	kind      schema.GroupVersionKind
	namespace string
}

func (s *Set) index(c change) {
	at := kindInNamespace{c.kind, c.last().GetNamespace()}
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

// wakeAll wakes the stand-ins of the objects of a kind in a namespace that pass a test.
func (s *Set) wakeAll(kind schema.GroupVersionKind, namespace string, test func(client.Object) bool) {
	var names []string
	for name, obj := range s.indexed[kindInNamespace{kind, namespace}] {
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
