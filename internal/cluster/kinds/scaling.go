package kinds

import (
	"strings"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"
)

func budgetRules() Rules {
	rules := conventional()
	rules.RequireVersion, rules.ValidateName = true, anyName
	rules.Validate = checking(func(r *report, budget *policyv1.PodDisruptionBudget) {
		spec := &budget.Spec
		if spec.MinAvailable != nil && spec.MaxUnavailable != nil {
			r.invalid(specPath, spec, "minAvailable and maxUnavailable cannot be both set")
		}
		r.share(specPath.Child("minAvailable"), spec.MinAvailable)
		r.share(specPath.Child("maxUnavailable"), spec.MaxUnavailable)
		r.selector(selectorPath, spec.Selector)
		optionalOneOf(r, specPath.Child("unhealthyPodEvictionPolicy"),
			spec.UnhealthyPodEvictionPolicy, policyv1.AlwaysAllow, policyv1.IfHealthyBudget)
	})
	rules.ValidateStatus = comparing(func(r *report, budget, _ *policyv1.PodDisruptionBudget) {
		s := &budget.Status
		r.add(metavalidation.ValidateConditions(s.Conditions, statusPath.Child("conditions"))...)
		r.counters(counter{"disruptionsAllowed", s.DisruptionsAllowed}, counter{"currentHealthy", s.CurrentHealthy},
			counter{"desiredHealthy", s.DesiredHealthy}, counter{"expectedPods", s.ExpectedPods})
	})
	return rules
}

func autoscalerV1Rules() Rules {
	rules := withStatus()
	rules.Default = on(func(hpa *autoscalingv1.HorizontalPodAutoscaler) { fillPtr(&hpa.Spec.MinReplicas, 1) })
	rules.Validate = checking(func(r *report, hpa *autoscalingv1.HorizontalPodAutoscaler) {
		if percent := ptr.Deref(hpa.Spec.TargetCPUUtilizationPercentage, 1); percent < 1 {
			r.invalid(specPath.Child("metrics").Index(0).Child("resource", "target", "averageUtilization"),
				percent, "must be greater than 0")
		}
		r.scaleBounds(*hpa.Spec.MinReplicas, hpa.Spec.MaxReplicas,
			autoscalingv2.CrossVersionObjectReference(hpa.Spec.ScaleTargetRef))
	})
	return rules
}

func autoscalerRules() Rules {
	rules := withStatus()
	rules.Default = on(defaultAutoscaler)
	rules.Validate = checking(func(r *report, hpa *autoscalingv2.HorizontalPodAutoscaler) {
		spec := &hpa.Spec
		r.scaleBounds(*spec.MinReplicas, spec.MaxReplicas, spec.ScaleTargetRef)
		if spec.Behavior != nil {
			r.scalingRules(specPath.Child("behavior", "scaleUp"), spec.Behavior.ScaleUp)
			r.scalingRules(specPath.Child("behavior", "scaleDown"), spec.Behavior.ScaleDown)
		}
		for i, metric := range each(spec.Metrics) {
			r.metric(specPath.Child("metrics").Index(i), metric)
		}
		if *spec.MinReplicas == 0 && !anyDetached(spec.Metrics) {
			r.forbidden(specPath.Child("metrics"),
				"must specify at least one Object or External metric to support scaling to zero replicas")
		}
	})
	return rules
}

// anyDetached reports whether some metric can be read while there are no Pods.
func anyDetached(metrics []autoscalingv2.MetricSpec) bool {
	for _, metric := range each(metrics) {
		if metric.Object != nil || metric.External != nil {
			return true
		}
	}
	return false
}

func defaultAutoscaler(hpa *autoscalingv2.HorizontalPodAutoscaler) {
	spec := &hpa.Spec
	fillPtr(&spec.MinReplicas, 1)
	if len(spec.Metrics) == 0 {
		spec.Metrics = []autoscalingv2.MetricSpec{{
			Type: autoscalingv2.ResourceMetricSourceType,
			Resource: &autoscalingv2.ResourceMetricSource{
				Name: corev1.ResourceCPU,
				Target: autoscalingv2.MetricTarget{
					Type: autoscalingv2.UtilizationMetricType, AverageUtilization: new(int32(80)),
				},
			},
		}}
	}
	if spec.Behavior == nil {
		return
	}
	complete := func(field **autoscalingv2.HPAScalingRules, policies ...autoscalingv2.HPAScalingPolicy) {
		rules := fillPtr(field, autoscalingv2.HPAScalingRules{})
		fillPtr(&rules.SelectPolicy, autoscalingv2.MaxChangePolicySelect)
		if rules.Policies == nil {
			rules.Policies = policies
		}
	}
	double := autoscalingv2.HPAScalingPolicy{Type: autoscalingv2.PercentScalingPolicy, Value: 100, PeriodSeconds: 15}
	complete(&spec.Behavior.ScaleUp,
		autoscalingv2.HPAScalingPolicy{Type: autoscalingv2.PodsScalingPolicy, Value: 4, PeriodSeconds: 15}, double)
	complete(&spec.Behavior.ScaleDown, double)
	fillPtr(&spec.Behavior.ScaleUp.StabilizationWindowSeconds, 0)
}

func (r *report) scaleBounds(low, high int32, target autoscalingv2.CrossVersionObjectReference) {
	if low < 1 {
		r.invalid(specPath.Child("minReplicas"), low, "must be greater than or equal to 1")
	}
	if high < 1 {
		r.invalid(specPath.Child("maxReplicas"), high, "must be greater than 0")
	}
	if high < low {
		r.invalid(specPath.Child("maxReplicas"), high, "must be greater than or equal to `minReplicas`")
	}
	r.present(specPath.Child("scaleTargetRef", "kind"), target.Kind)
	r.present(specPath.Child("scaleTargetRef", "name"), target.Name)
	if !strings.Contains(target.APIVersion, "/") && target.Kind != "ReplicationController" {
		r.invalid(specPath.Child("scaleTargetRef", "apiVersion"), target.APIVersion, "apiVersion must specify API group")
	}
}

func (r *report) scalingRules(at *field.Path, rules *autoscalingv2.HPAScalingRules) {
	const positive = "must be greater than zero"
	switch at, window := at.Child("stabilizationWindowSeconds"), ptr.Deref(rules.StabilizationWindowSeconds, 0); {
	case window < 0:
		r.invalid(at, window, "must be greater than or equal to zero")
	case window > 3600:
		r.invalid(at, window, "must be less than or equal to 3600")
	}
	optionalOneOf(r, at.Child("selectPolicy"), rules.SelectPolicy, "Disabled", "Max", "Min")
	for i, policy := range rules.Policies {
		at := at.Child("policies").Index(i)
		oneOf(r, at.Child("type"), policy.Type, "Percent", "Pods")
		if policy.Value <= 0 {
			r.invalid(at.Child("value"), policy.Value, positive)
		}
		if policy.PeriodSeconds <= 0 {
			r.invalid(at.Child("periodSeconds"), policy.PeriodSeconds, positive)
		}
	}
}

func (r *report) metric(at *field.Path, m *autoscalingv2.MetricSpec) {
	if m.Type == "" {
		r.required(at.Child("type"), "must specify a metric source type")
	}
	oneOf(r, at.Child("type"), m.Type, "ContainerResource", "External", "Object", "Pods", "Resource")
	source := func(name string, kind autoscalingv2.MetricSourceType, set bool) {
		if m.Type == kind && !set {
			r.required(at.Child(name), "must populate information for the given metric source")
		}
	}
	source("object", autoscalingv2.ObjectMetricSourceType, m.Object != nil)
	source("external", autoscalingv2.ExternalMetricSourceType, m.External != nil)
	source("pods", autoscalingv2.PodsMetricSourceType, m.Pods != nil)
	source("resource", autoscalingv2.ResourceMetricSourceType, m.Resource != nil)
	source("containerResource", autoscalingv2.ContainerResourceMetricSourceType, m.ContainerResource != nil)
	if m.Resource == nil {
		return
	}
	if m.Resource.Name == "" {
		r.required(at.Child("resource", "name"), "must specify a resource name")
	}
	switch at, target := at.Child("resource", "target"), m.Resource.Target; {
	case target.AverageUtilization == nil && target.AverageValue == nil:
		r.required(at.Child("averageUtilization"), "must set either a target raw value or a target utilization")
	case target.AverageUtilization != nil && target.AverageValue != nil:
		r.forbidden(at.Child("averageValue"), "may not set both a target raw value and a target utilization")
	case target.AverageUtilization != nil && *target.AverageUtilization < 1:
		r.invalid(at.Child("averageUtilization"), target.AverageUtilization, "must be greater than 0")
	}
}
