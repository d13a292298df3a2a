package kinds

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/seatrial-dev/seatrial/internal/cluster/values"
)

func statefulSetRules() Rules {
	rules := conventional()
	rules.Default = on(defaultStatefulSet)
	rules.Warnings = workloadWarnings(func(set *appsv1.StatefulSet) *corev1.PodSpec { return &set.Spec.Template.Spec })
	rules.ValidateName = apivalidation.NameIsDNSLabel
	rules.Validate = checking((*report).statefulSet)
	rules.ValidateCreate = checking(func(r *report, set *appsv1.StatefulSet) {
		r.optional(specPath.Child("serviceName"), set.Spec.ServiceName, dnsLabel)
		for i, claim := range each(set.Spec.VolumeClaimTemplates) {
			r.claimSpec(specPath.Child("volumeClaimTemplates").Index(i).Child("spec"), &claim.Spec)
		}
	})
	rules.ValidateUpdate = comparing(func(r *report, set, old *appsv1.StatefulSet) {
		now, before := &set.Spec, &old.Spec
		if now.ServiceName != before.ServiceName || now.PodManagementPolicy != before.PodManagementPolicy ||
			!values.Same(now.Selector, before.Selector) ||
			!values.Same(now.VolumeClaimTemplates, before.VolumeClaimTemplates) {
			r.forbidden(specPath,
				"updates to statefulset spec for fields other than 'replicas', 'ordinals', 'template', "+
					"'updateStrategy', "+
					"'revisionHistoryLimit', 'persistentVolumeClaimRetentionPolicy' and 'minReadySeconds' are forbidden")
		}
	})
	rules.ValidateStatus = comparing(func(r *report, set, old *appsv1.StatefulSet) {
		s := &set.Status
		r.replicaCounts(s.ObservedGeneration, s.Replicas, s.ReadyReplicas, s.AvailableReplicas,
			counter{"currentReplicas", s.CurrentReplicas}, counter{"updatedReplicas", s.UpdatedReplicas})
		r.collisions(s.CollisionCount, old.Status.CollisionCount)
	})
	return rules
}

func defaultStatefulSet(set *appsv1.StatefulSet) {
	spec := &set.Spec
	fillPtr(&spec.Replicas, 1)
	fillPtr(&spec.RevisionHistoryLimit, 10)
	fill(&spec.PodManagementPolicy, appsv1.OrderedReadyPodManagement)
	strategy := &spec.UpdateStrategy
	if strategy.Type == "" {
		strategy.Type = appsv1.RollingUpdateStatefulSetStrategyType
		fillPtr(&strategy.RollingUpdate, appsv1.RollingUpdateStatefulSetStrategy{})
	}
	if strategy.Type == appsv1.RollingUpdateStatefulSetStrategyType && strategy.RollingUpdate != nil {
		fillPtr(&strategy.RollingUpdate.Partition, 0)
	}
	retention := fillPtr(&spec.PersistentVolumeClaimRetentionPolicy,
		appsv1.StatefulSetPersistentVolumeClaimRetentionPolicy{})
	fill(&retention.WhenDeleted, appsv1.RetainPersistentVolumeClaimRetentionPolicyType)
	fill(&retention.WhenScaled, appsv1.RetainPersistentVolumeClaimRetentionPolicyType)
	defaultPodSpec(&spec.Template.Spec)
	for _, claim := range each(spec.VolumeClaimTemplates) {
		claim.TypeMeta = metav1.TypeMeta{} // It is not stored.
		defaultClaim(claim)
	}
}

func (r *report) statefulSet(set *appsv1.StatefulSet) {
	spec := &set.Spec
	if policy := spec.PodManagementPolicy; policy != appsv1.OrderedReadyPodManagement &&
		policy != appsv1.ParallelPodManagement {
		r.invalid(specPath.Child("podManagementPolicy"), policy, "must be 'OrderedReady' or 'Parallel'")
	}
	switch at, rolling := specPath.Child("updateStrategy"), spec.UpdateStrategy.RollingUpdate; spec.UpdateStrategy.Type {
	case appsv1.OnDeleteStatefulSetStrategyType:
		if rolling != nil {
			r.invalid(at.Child("rollingUpdate"), rolling, "only allowed for updateStrategy 'RollingUpdate'")
		}
	case appsv1.RollingUpdateStatefulSetStrategyType:
		if rolling != nil {
			nonNegative(r, at.Child("rollingUpdate", "partition"), rolling.Partition)
		}
	default:
		r.invalid(at, spec.UpdateStrategy, "must be 'RollingUpdate' or 'OnDelete'")
	}
	at, retention := specPath.Child("persistentVolumeClaimRetentionPolicy"), spec.PersistentVolumeClaimRetentionPolicy
	oneOf(r, at.Child("whenDeleted"), retention.WhenDeleted, "Retain", "Delete")
	oneOf(r, at.Child("whenScaled"), retention.WhenScaled, "Retain", "Delete")
	nonNegative(r, specPath.Child("replicas"), spec.Replicas)
	nonNegative(r, specPath.Child("minReadySeconds"), &spec.MinReadySeconds)
	if spec.Ordinals != nil {
		nonNegative(r, specPath.Child("ordinals", "start"), &spec.Ordinals.Start)
	}
	if !r.workloadSelector(spec.Selector, "statefulset") {
		return
	}

	// The template is judged as the controller will complete it.
	template := spec.Template
	template.Spec.Hostname, template.Spec.Subdomain = "", ""
	if len(spec.VolumeClaimTemplates) > 0 {
		var volumes []corev1.Volume
		add := func(v corev1.Volume) {
			if !slices.ContainsFunc(volumes, func(other corev1.Volume) bool { return other.Name == v.Name }) {
				volumes = append(volumes, v)
			}
		}
		for _, claim := range each(spec.VolumeClaimTemplates) {
			add(corev1.Volume{Name: claim.Name, VolumeSource: corev1.VolumeSource{
				PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim.Name},
			}})
		}
		for _, v := range template.Spec.Volumes {
			add(v)
		}
		template.Spec.Volumes = volumes
	}
	r.replicatedTemplate(spec.Selector, &template, "StatefulSet")
}
