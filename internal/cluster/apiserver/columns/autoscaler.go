package columns

import (
	"cmp"
	"fmt"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/utils/ptr"

	"github.com/seatrial-dev/seatrial/internal/cluster/apiserver/catalog"
)

const autoscalerColumns = "Reference,Targets,MinPods,MaxPods,Replicas,Age"

func oldAutoscaler(a *autoscalingv1.HorizontalPodAutoscaler) []any {
	return autoscaler(catalog.AutoscalerToV2(a))
}

func autoscaler(a *autoscalingv2.HorizontalPodAutoscaler) []any {
	var metrics []string
	for i, spec := range a.Spec.Metrics {
		var current autoscalingv2.MetricValueStatus
		if i < len(a.Status.CurrentMetrics) {
			current = reading(a.Status.CurrentMetrics[i])
		}
		metrics = append(metrics, metric(spec, current))
	}
	target := a.Spec.ScaleTargetRef
	return []any{
		target.Kind + "/" + target.Name, cmp.Or(abridge(metrics, ", ", 2), orNone()),
		fmt.Sprint(ptr.Deref(a.Spec.MinReplicas, 1)), a.Spec.MaxReplicas, a.Status.CurrentReplicas,
	}
}

func reading(m autoscalingv2.MetricStatus) (none autoscalingv2.MetricValueStatus) {
	switch {
	case m.Resource != nil:
		return m.Resource.Current
	case m.ContainerResource != nil:
		return m.ContainerResource.Current
	case m.Pods != nil:
		return m.Pods.Current
	case m.Object != nil:
		return m.Object.Current
	case m.External != nil:
		return m.External.Current
	}
	return none
}

// metric prints a reading beside its target, as in "cpu: 30%/80%".
func metric(m autoscalingv2.MetricSpec, current autoscalingv2.MetricValueStatus) string {
	var target autoscalingv2.MetricTarget
	var name, averaged string
	switch {
	case m.Resource != nil:
		target, name = m.Resource.Target, string(m.Resource.Name)+": "
	case m.ContainerResource != nil:
		target, name = m.ContainerResource.Target, string(m.ContainerResource.Name)+": "
	case m.Pods != nil:
		target = m.Pods.Target
	case m.Object != nil:
		target, averaged = m.Object.Target, " (avg)"
	case m.External != nil:
		target, averaged = m.External.Target, " (avg)"
	}
	switch {
	case target.AverageValue != nil:
		return name + amount(current.AverageValue) + "/" + amount(target.AverageValue) + averaged
	case target.AverageUtilization != nil:
		return name + percentage(current.AverageUtilization) + "/" + percentage(target.AverageUtilization)
	}
	return name + amount(current.Value) + "/" + amount(target.Value)
}

func amount(q *resource.Quantity) string {
	if q == nil {
		return unknown
	}
	return new(*q).String() // String notes its result, and q is shared.
}

func percentage(n *int32) string {
	if n == nil {
		return unknown
	}
	return fmt.Sprintf("%d%%", *n)
}
