package kinds

import (
	"maps"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/seatrial-dev/seatrial/internal/cluster/values"
)

func deploymentRules() Rules {
	rules := conventional()
	rules.Default = on(defaultDeployment)
	rules.PrepareUpdate = onUpdate(func(d, old *appsv1.Deployment) {
		d.Status = old.Status
		// Annotations count because they are copied to the ReplicaSets.
		if !maps.Equal(d.Annotations, old.Annotations) || !values.Same(&d.Spec, &old.Spec) {
			d.Generation++
		}
	})
	rules.PrepareStatus = onUpdate(func(d, old *appsv1.Deployment) { d.Spec, d.Labels = old.Spec, old.Labels })
	rules.Validate = checking((*report).deployment)
	rules.Warnings = workloadWarnings(func(d *appsv1.Deployment) *corev1.PodSpec { return &d.Spec.Template.Spec })
	rules.ValidateUpdate = comparing(func(r *report, d, old *appsv1.Deployment) {
		immutable(r, selectorPath, d.Spec.Selector, old.Spec.Selector)
	})
	rules.ValidateStatus = comparing(func(r *report, d, old *appsv1.Deployment) {
		s := &d.Status
		r.replicaCounts(s.ObservedGeneration, s.Replicas, s.ReadyReplicas,
			s.AvailableReplicas, counter{"updatedReplicas", s.UpdatedReplicas})
		nonNegative(r, statusPath.Child("unavailableReplicas"), &s.UnavailableReplicas)
		r.collisions(s.CollisionCount, old.Status.CollisionCount)
	})
	return rules
}

func defaultDeployment(d *appsv1.Deployment) {
	spec := &d.Spec
	fillPtr(&spec.Replicas, 1)
	fillPtr(&spec.RevisionHistoryLimit, 10)
	fillPtr(&spec.ProgressDeadlineSeconds, 600)
	fill(&spec.Strategy.Type, appsv1.RollingUpdateDeploymentStrategyType)
	if spec.Strategy.Type == appsv1.RollingUpdateDeploymentStrategyType {
		rolling := fillPtr(&spec.Strategy.RollingUpdate, appsv1.RollingUpdateDeployment{})
		fillPtr(&rolling.MaxUnavailable, intstr.FromString("25%"))
		fillPtr(&rolling.MaxSurge, intstr.FromString("25%"))
	}
	defaultPodSpec(&spec.Template.Spec)
}

func (r *report) deployment(d *appsv1.Deployment) {
	spec := &d.Spec
	nonNegative(r, specPath.Child("replicas"), spec.Replicas)
	if r.workloadSelector(spec.Selector, "deployment") {
		r.replicatedTemplate(spec.Selector, &spec.Template, "ReplicaSet")
	}
	switch at, rolling := specPath.Child("strategy", "rollingUpdate"), spec.Strategy.RollingUpdate; spec.Strategy.Type {
	case appsv1.RecreateDeploymentStrategyType:
		if rolling != nil {
			r.forbidden(at, "may not be specified when strategy `type` is 'Recreate'")
		}
	case appsv1.RollingUpdateDeploymentStrategyType:
		unavailable, surge := r.share(at.Child("maxUnavailable"),
			rolling.MaxUnavailable), r.amount(at.Child("maxSurge"), rolling.MaxSurge)
		if unavailable == 0 && surge == 0 {
			r.invalid(at.Child("maxUnavailable"), rolling.MaxUnavailable, "may not be 0 when `maxSurge` is 0")
		}
	default:
		r.add(field.NotSupported(specPath.Child("strategy"), spec.Strategy, []string{"Recreate", "RollingUpdate"}))
	}
	nonNegative(r, specPath.Child("minReadySeconds"), &spec.MinReadySeconds)
	nonNegative(r, specPath.Child("revisionHistoryLimit"), spec.RevisionHistoryLimit)
	nonNegative(r, specPath.Child("progressDeadlineSeconds"), spec.ProgressDeadlineSeconds)
	if *spec.ProgressDeadlineSeconds <= spec.MinReadySeconds {
		r.invalid(specPath.Child("progressDeadlineSeconds"),
			*spec.ProgressDeadlineSeconds, "must be greater than minReadySeconds")
	}
}

// workloadSelector checks spec.selector, and reports whether it can be parsed.
func (r *report) workloadSelector(selector *metav1.LabelSelector, kind string) bool {
	if selector == nil {
		r.required(selectorPath, "")
		return true
	}
	before := len(r.errs)
	if r.selector(selectorPath, selector); len(r.errs) > before {
		r.invalid(selectorPath, selector, "invalid label selector")
		return false
	}
	if len(selector.MatchLabels)+len(selector.MatchExpressions) == 0 {
		r.invalid(selectorPath, selector, "empty selector is invalid for "+kind)
	}
	return true
}

// selects checks that a selector matches the labels of its Pod template.
func (r *report) selects(selector *metav1.LabelSelector, template *corev1.PodTemplateSpec) {
	matches := selector != nil && labels.ValidatedSetSelector(selector.MatchLabels).Matches(labels.Set(template.Labels))
	if matches && len(selector.MatchExpressions) > 0 {
		parsed, err := metav1.LabelSelectorAsSelector(selector)
		matches = err != nil || parsed.Matches(labels.Set(template.Labels))
	}
	if !matches {
		r.invalid(templatePath.Child("metadata", "labels"),
			template.Labels, "`selector` does not match template `labels`")
	}
}

// replicatedTemplate checks the template of Pods that are meant to keep running.
func (r *report) replicatedTemplate(selector *metav1.LabelSelector, template *corev1.PodTemplateSpec, kind string) {
	r.selects(selector, template)
	r.podTemplate(templatePath, template)
	oneOf(r, templatePath.Child("spec", "restartPolicy"), template.Spec.RestartPolicy, corev1.RestartPolicyAlways)
	if template.Spec.ActiveDeadlineSeconds != nil {
		r.forbidden(templatePath.Child("spec", "activeDeadlineSeconds"),
			"activeDeadlineSeconds in "+kind+" is not Supported")
	}
}

// A counter is a named number of a status.
type counter struct {
	name  string
	value int32
}

func (r *report) counters(counters ...counter) {
	for _, c := range counters {
		if c.value < 0 {
			nonNegative(r, statusPath.Child(c.name), new(c.value))
		}
	}
}

// replicaCounts checks that each count is a part of all the replicas.
func (r *report) replicaCounts(observed int64, replicas, ready, available int32, others ...counter) {
	nonNegative(r, statusPath.Child("observedGeneration"), &observed)
	parts := append(others, counter{"readyReplicas", ready}, counter{"availableReplicas", available})
	r.counters(counter{"replicas", replicas})
	r.counters(parts...)
	for _, c := range parts {
		if c.value > replicas {
			r.invalid(statusPath.Child(c.name), c.value, "cannot be greater than status.replicas")
		}
	}
	if available > ready {
		r.invalid(statusPath.Child("availableReplicas"), available, "cannot be greater than readyReplicas")
	}
}

func (r *report) collisions(count, old *int32) {
	if old != nil && (count == nil || *count < *old) {
		r.invalid(statusPath.Child("collisionCount"), ptr.Deref(count, 0), "cannot be decremented")
	}
}

func replicaSetRules() Rules {
	rules := conventional()
	rules.Default = on(func(rs *appsv1.ReplicaSet) {
		fillPtr(&rs.Spec.Replicas, 1)
		defaultPodSpec(&rs.Spec.Template.Spec)
	})
	rules.Validate = checking(func(r *report, rs *appsv1.ReplicaSet) {
		nonNegative(r, specPath.Child("replicas"), rs.Spec.Replicas)
		nonNegative(r, specPath.Child("minReadySeconds"), &rs.Spec.MinReadySeconds)
		if r.workloadSelector(rs.Spec.Selector, "deployment") {
			r.replicatedTemplate(rs.Spec.Selector, &rs.Spec.Template, "ReplicaSet")
		}
	})
	rules.ValidateUpdate = comparing(func(r *report, rs, old *appsv1.ReplicaSet) {
		immutable(r, selectorPath, rs.Spec.Selector, old.Spec.Selector)
	})
	rules.ValidateStatus = comparing(func(r *report, rs, _ *appsv1.ReplicaSet) {
		s := &rs.Status
		r.replicaCounts(s.ObservedGeneration, s.Replicas, s.ReadyReplicas,
			s.AvailableReplicas, counter{"fullyLabeledReplicas", s.FullyLabeledReplicas})
	})
	return rules
}

func replicationControllerRules() Rules {
	rules := conventional()
	rules.OrphanByDefault = true
	rules.Default = on(func(rc *corev1.ReplicationController) {
		fillPtr(&rc.Spec.Replicas, 1)
		if template := rc.Spec.Template; template != nil {
			defaultPodSpec(&template.Spec)
			fillMap(&rc.Spec.Selector, template.Labels)
			fillMap(&rc.Labels, template.Labels)
		}
	})
	rules.Validate = checking(func(r *report, rc *corev1.ReplicationController) {
		if len(rc.Spec.Selector) == 0 {
			r.required(selectorPath, "")
		}
		nonNegative(r, specPath.Child("replicas"), rc.Spec.Replicas)
		nonNegative(r, specPath.Child("minReadySeconds"), &rc.Spec.MinReadySeconds)
		if rc.Spec.Template == nil {
			r.required(templatePath, "")
			return
		}
		r.replicatedTemplate(&metav1.LabelSelector{MatchLabels: rc.Spec.Selector},
			rc.Spec.Template, "ReplicationController")
	})
	rules.Fields = selectable(func(rc *corev1.ReplicationController) fields.Set {
		return fields.Set{"status.replicas": strconv.Itoa(int(rc.Status.Replicas))}
	})
	return rules
}

func fillMap(field *map[string]string, from map[string]string) {
	if len(*field) == 0 {
		*field = maps.Clone(from)
	}
}

func revisionRules() Rules {
	return Rules{
		Validate: checking(func(r *report, rev *appsv1.ControllerRevision) {
			if rev.Data.Raw == nil && rev.Data.Object == nil {
				r.required(field.NewPath("data"), "data is mandatory")
			}
			nonNegative(r, field.NewPath("revision"), &rev.Revision)
		}),
		ValidateUpdate: comparing(func(r *report, rev, old *appsv1.ControllerRevision) {
			immutable(r, field.NewPath("data"), rev.Data, old.Data)
		}),
	}
}
