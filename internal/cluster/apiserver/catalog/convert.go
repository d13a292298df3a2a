package catalog

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Convert returns a copy, in this version, of an object of another version of
// the resource. It calls no webhook: a custom object is relabelled and pruned.
func (r *Resource) Convert(obj client.Object) (client.Object, error) {
	var out client.Object
	switch in := obj.DeepCopyObject().(type) {
	case *unstructured.Unstructured:
		in.SetGroupVersionKind(r.Kind)
		_, err := r.Prune(in)
		return in, err
	case *corev1.Event:
		out = &eventsv1.Event{
			ObjectMeta: in.ObjectMeta, EventTime: in.EventTime, Series: (*eventsv1.EventSeries)(in.Series),
			ReportingController: in.ReportingController, ReportingInstance: in.ReportingInstance,
			Action: in.Action, Reason: in.Reason, Regarding: in.InvolvedObject,
			Related: in.Related, Note: in.Message, Type: in.Type,
			DeprecatedSource: in.Source, DeprecatedFirstTimestamp: in.FirstTimestamp,
			DeprecatedLastTimestamp: in.LastTimestamp, DeprecatedCount: in.Count,
		}
	case *eventsv1.Event:
		out = &corev1.Event{
			ObjectMeta: in.ObjectMeta, EventTime: in.EventTime, Series: (*corev1.EventSeries)(in.Series),
			ReportingController: in.ReportingController, ReportingInstance: in.ReportingInstance,
			Action: in.Action, Reason: in.Reason, InvolvedObject: in.Regarding,
			Related: in.Related, Message: in.Note, Type: in.Type,
			Source: in.DeprecatedSource, FirstTimestamp: in.DeprecatedFirstTimestamp,
			LastTimestamp: in.DeprecatedLastTimestamp, Count: in.DeprecatedCount,
		}
	case *autoscalingv1.HorizontalPodAutoscaler:
		out = AutoscalerToV2(in)
	case *autoscalingv2.HorizontalPodAutoscaler:
		out = autoscalerToV1(in)
	default:
		return nil, fmt.Errorf("no conversion from %T to %s", obj, r.Kind)
	}
	out.GetObjectKind().SetGroupVersionKind(r.Kind)
	return out, nil
}

// What autoscaling/v1 has no field for travels in annotations with this prefix.
const autoscalerAnnotation = "autoscaling.alpha.kubernetes.io/"

func autoscalerToV1(in *autoscalingv2.HorizontalPodAutoscaler) *autoscalingv1.HorizontalPodAutoscaler {
	out := &autoscalingv1.HorizontalPodAutoscaler{
		ObjectMeta: in.ObjectMeta,
		Spec: autoscalingv1.HorizontalPodAutoscalerSpec{
			ScaleTargetRef: autoscalingv1.CrossVersionObjectReference(in.Spec.ScaleTargetRef),
			MinReplicas:    in.Spec.MinReplicas, MaxReplicas: in.Spec.MaxReplicas,
		},
		Status: autoscalingv1.HorizontalPodAutoscalerStatus{
			ObservedGeneration: in.Status.ObservedGeneration, LastScaleTime: in.Status.LastScaleTime,
			CurrentReplicas: in.Status.CurrentReplicas, DesiredReplicas: in.Status.DesiredReplicas,
		},
	}
	others := slices.DeleteFunc(in.Spec.Metrics, func(m autoscalingv2.MetricSpec) bool {
		cpu := m.Resource != nil && m.Resource.Name == corev1.ResourceCPU && m.Resource.Target.AverageUtilization != nil
		if cpu && out.Spec.TargetCPUUtilizationPercentage == nil {
			out.Spec.TargetCPUUtilizationPercentage = m.Resource.Target.AverageUtilization
		}
		return cpu
	})
	for _, m := range in.Status.CurrentMetrics {
		if m.Resource != nil && m.Resource.Name == corev1.ResourceCPU {
			out.Status.CurrentCPUUtilizationPercentage = m.Resource.Current.AverageUtilization
		}
	}
	notes := map[string]string{}
	for name, value := range map[string]any{
		"metrics": others, "behavior": in.Spec.Behavior, "current-metrics": in.Status.CurrentMetrics,
		"conditions": in.Status.Conditions,
	} {
		if text, err := json.Marshal(value); err == nil && string(text) != "null" && string(text) != "[]" {
			notes[autoscalerAnnotation+name] = string(text)
		}
	}
	if len(notes) > 0 {
		maps.Copy(notes, out.Annotations)
		out.Annotations = notes
	}
	return out
}

// AutoscalerToV2 converts an autoscaler to the version that has all its metrics.
func AutoscalerToV2(in *autoscalingv1.HorizontalPodAutoscaler) *autoscalingv2.HorizontalPodAutoscaler {
	out := &autoscalingv2.HorizontalPodAutoscaler{
		ObjectMeta: in.ObjectMeta,
		Spec: autoscalingv2.HorizontalPodAutoscalerSpec{
			ScaleTargetRef: autoscalingv2.CrossVersionObjectReference(in.Spec.ScaleTargetRef),
			MinReplicas:    in.Spec.MinReplicas, MaxReplicas: in.Spec.MaxReplicas,
		},
		Status: autoscalingv2.HorizontalPodAutoscalerStatus{
			ObservedGeneration: in.Status.ObservedGeneration, LastScaleTime: in.Status.LastScaleTime,
			CurrentReplicas: in.Status.CurrentReplicas, DesiredReplicas: in.Status.DesiredReplicas,
		},
	}
	for name, into := range map[string]any{
		"metrics": &out.Spec.Metrics, "behavior": &out.Spec.Behavior,
		"current-metrics": &out.Status.CurrentMetrics, "conditions": &out.Status.Conditions,
	} {
		// Like the real server, ignore an annotation that does not parse.
		_ = json.Unmarshal([]byte(out.Annotations[autoscalerAnnotation+name]), into)
		delete(out.Annotations, autoscalerAnnotation+name)
	}
	if percent := in.Spec.TargetCPUUtilizationPercentage; percent != nil {
		out.Spec.Metrics = append(out.Spec.Metrics,
			autoscalingv2.MetricSpec{
				Type: autoscalingv2.ResourceMetricSourceType, Resource: &autoscalingv2.ResourceMetricSource{
					Name: corev1.ResourceCPU,
					Target: autoscalingv2.MetricTarget{
						Type: autoscalingv2.UtilizationMetricType, AverageUtilization: percent,
					},
				},
			})
	}
	if percent := in.Status.CurrentCPUUtilizationPercentage; percent != nil && out.Status.CurrentMetrics == nil {
		out.Status.CurrentMetrics = []autoscalingv2.MetricStatus{
			{Type: autoscalingv2.ResourceMetricSourceType, Resource: &autoscalingv2.ResourceMetricStatus{
				Name: corev1.ResourceCPU, Current: autoscalingv2.MetricValueStatus{AverageUtilization: percent},
			}},
		}
	}
	return out
}
