package controllers

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// members is a StatefulSet with its Pods.
type members struct {
	*appsv1.StatefulSet
	workload   workload
	history    history
	pods       map[int]*corev1.Pod // by ordinal
	first, end int                 // the wanted ordinals
	partition  int                 // the first ordinal that is updated
	available  availability
}

func podRevision(pod *corev1.Pod) string { return pod.Labels[appsv1.ControllerRevisionHashLabelKey] }

func (s *Set) syncStatefulSet(ctx context.Context, set *appsv1.StatefulSet) error {
	m := &members{
		StatefulSet: set,
		workload:    workload{set, statefulSetKind, set.Spec.Selector},
		pods:        map[int]*corev1.Pod{},
		first:       int(ptr.Deref(set.Spec.Ordinals, appsv1.StatefulSetOrdinals{}).Start),
		available:   availability{minReadySeconds: set.Spec.MinReadySeconds},
	}
	m.end, m.partition = m.first+int(*set.Spec.Replicas), m.first
	if rolling := set.Spec.UpdateStrategy.RollingUpdate; rolling != nil {
		m.partition += int(ptr.Deref(rolling.Partition, 0))
	}
	pods, err := s.podsOf(ctx, m.workload)
	if err != nil {
		return err
	}
	for _, pod := range pods {
		if ordinal, err := strconv.Atoi(strings.TrimPrefix(pod.Name, set.Name+"-")); err == nil {
			m.pods[ordinal] = pod
		}
	}
	if m.history, err = s.record(ctx, m.workload, &set.Spec.Template, "controller.kubernetes.io/hash"); err != nil {
		return err
	}

	status := m.status()
	if !terminating(set) {
		err = errors.Join(s.stepMembers(ctx, m, status.CurrentRevision),
			s.forget(ctx, m.history, *set.Spec.RevisionHistoryLimit, func(r *appsv1.ControllerRevision) bool {
				return r.Name == status.CurrentRevision ||
					slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return podRevision(pod) == r.Name })
			}))
	}
	s.revisit(statefulSetKind, set, m.available.next)
	return errors.Join(err, s.setMembersStatus(ctx, set, status))
}

// setMembersStatus writes a status even if the set has been edited meanwhile, as the real controller does.
// Nothing else records the current revision, so a later step could not work it out again.
func (s *Set) setMembersStatus(ctx context.Context, set *appsv1.StatefulSet, status appsv1.StatefulSetStatus) error {
	refusal := setStatus(ctx, s, set, &set.Status, status)
	if !apierrors.IsConflict(refusal) {
		return refusal
	}
	edited := &appsv1.StatefulSet{}
	if err := s.client.Get(ctx, client.ObjectKeyFromObject(set), edited); err != nil || edited.UID != set.UID {
		return client.IgnoreNotFound(err)
	}
	if edited.ResourceVersion == set.ResourceVersion { // the conflict was a webhook's
		return refusal
	}
	return s.setMembersStatus(ctx, edited, status)
}

func (m *members) status() appsv1.StatefulSetStatus {
	pods := slices.Collect(maps.Values(m.pods))
	at := func(revision string) int32 {
		return count(pods, func(pod *corev1.Pod) bool { return !terminating(pod) && podRevision(pod) == revision })
	}
	status := appsv1.StatefulSetStatus{
		ObservedGeneration: m.Generation,
		Replicas:           int32(len(pods)),
		ReadyReplicas:      count(pods, ready),
		AvailableReplicas:  count(pods, m.available.of),
		CurrentRevision:    m.Status.CurrentRevision,
		UpdateRevision:     m.history.latest().Name,
		CollisionCount:     new(ptr.Deref(m.Status.CollisionCount, 0)),
		Conditions:         m.Status.Conditions,
	}
	status.UpdatedReplicas = at(status.UpdateRevision)
	replicas := *m.Spec.Replicas
	rolledOut := status.Replicas == replicas && status.UpdatedReplicas == replicas && status.ReadyReplicas == replicas
	// Kubernetes 1.34 never completes an update under OnDelete.
	if status.CurrentRevision == "" || rolledOut && m.Spec.UpdateStrategy.Type != appsv1.OnDeleteStatefulSetStrategyType {
		status.CurrentRevision = status.UpdateRevision
	}
	status.CurrentReplicas = at(status.CurrentRevision)
	return status
}

// stepMembers creates or deletes one Pod, if the order of the set allows it.
func (s *Set) stepMembers(ctx context.Context, m *members, currentRevision string) error {
	ordered := m.Spec.PodManagementPolicy == appsv1.OrderedReadyPodManagement
	healthy := func(pod *corev1.Pod) bool { return !terminating(pod) && m.available.of(pod) }
	for ordinal := m.first; ordinal < m.end; ordinal++ {
		pod := m.pods[ordinal]
		if err := s.syncMemberClaims(ctx, m, ordinal); err != nil {
			return err
		}
		switch {
		case pod == nil:
			return s.client.Create(ctx, m.newPod(ordinal, currentRevision))
		case finished(pod) && !terminating(pod):
			return s.remove(ctx, pod)
		case ordered && !healthy(pod):
			return nil
		}
	}
	for _, ordinal := range slices.Backward(slices.Sorted(maps.Keys(m.pods))) {
		switch pod := m.pods[ordinal]; {
		case ordinal >= m.first && ordinal < m.end:
		case !terminating(pod):
			if err := s.syncMemberClaims(ctx, m, ordinal); err != nil {
				return err
			}
			return s.remove(ctx, pod)
		case ordered:
			return nil
		}
	}
	if m.Spec.UpdateStrategy.Type == appsv1.OnDeleteStatefulSetStrategyType {
		return nil
	}
	for ordinal := m.end - 1; ordinal >= m.partition; ordinal-- {
		switch pod := m.pods[ordinal]; {
		case podRevision(pod) != m.history.latest().Name && !terminating(pod):
			return s.remove(ctx, pod)
		case !healthy(pod):
			return nil
		}
	}
	return nil
}

func (m *members) podName(ordinal int) string { return m.Name + "-" + strconv.Itoa(ordinal) }

func (m *members) newPod(ordinal int, currentRevision string) *corev1.Pod {
	template, revision := &m.Spec.Template, m.history.latest().Name
	if ordinal < m.partition {
		if earlier, ok := m.history.template(currentRevision); ok {
			template, revision = earlier, currentRevision
		}
	}
	name := m.podName(ordinal)
	pod := m.workload.newPod(template, map[string]string{
		appsv1.ControllerRevisionHashLabelKey: revision,
		appsv1.StatefulSetPodNameLabel:        name,
		appsv1.PodIndexLabel:                  strconv.Itoa(ordinal),
	})
	pod.Name, pod.Spec.Hostname, pod.Spec.Subdomain = name, name, m.Spec.ServiceName
	for _, claim := range slices.Backward(m.Spec.VolumeClaimTemplates) {
		others := slices.DeleteFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == claim.Name })
		pod.Spec.Volumes = slices.Insert(others, 0, corev1.Volume{Name: claim.Name, VolumeSource: corev1.VolumeSource{
			PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim.Name + "-" + name},
		}})
	}
	return pod
}

// syncMemberClaims creates the claims of one member, and gives them the owner
// that the retention policy calls for.
func (s *Set) syncMemberClaims(ctx context.Context, m *members, ordinal int) error {
	const remove = appsv1.DeletePersistentVolumeClaimRetentionPolicyType
	var owners []metav1.OwnerReference
	unwanted := ordinal < m.first || ordinal >= m.end
	switch policy := m.Spec.PersistentVolumeClaimRetentionPolicy; {
	case unwanted && policy.WhenScaled == remove:
		owners = append(owners, *metav1.NewControllerRef(m.pods[ordinal], podKind))
	case policy.WhenDeleted == remove:
		owners = append(owners, *metav1.NewControllerRef(m, statefulSetKind))
	}
	for _, template := range m.Spec.VolumeClaimTemplates {
		name, claim := template.Name+"-"+m.podName(ordinal), &corev1.PersistentVolumeClaim{}
		err := s.client.Get(ctx, client.ObjectKey{Namespace: m.Namespace, Name: name}, claim)
		switch {
		case apierrors.IsNotFound(err) && unwanted:
			continue
		case apierrors.IsNotFound(err):
			claim.ObjectMeta, claim.Spec = m.workload.childMeta(name,
				template.Labels, m.Spec.Selector.MatchLabels), template.Spec
			claim.Annotations, claim.OwnerReferences = template.Annotations, owners
			err = s.client.Create(ctx, claim)
		case err == nil && !terminating(claim):
			foreign := filter(claim.OwnerReferences, func(ref metav1.OwnerReference) bool {
				return ref.UID != m.UID && (m.pods[ordinal] == nil || ref.UID != m.pods[ordinal].UID)
			})
			taken := slices.ContainsFunc(foreign, func(ref metav1.OwnerReference) bool {
				return ptr.Deref(ref.Controller, false)
			})
			if refs := append(foreign, owners...); !taken && !equality.Semantic.DeepEqual(refs, claim.OwnerReferences) {
				claim.OwnerReferences = refs
				err = s.client.Update(ctx, claim)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}
