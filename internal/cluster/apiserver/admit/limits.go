package admit

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"

	"github.com/seatrial-dev/seatrial/internal/cluster/kinds"
)

// limit gives a Pod's containers the default resources of its namespace's
// LimitRanges, and holds them to the minimum and maximum.
func (c *Chain) limit(pod *corev1.Pod) error {
	var items []corev1.LimitRangeItem
	for _, limits := range stored[*corev1.LimitRange](c.Store, corev1.Resource("limitranges"), pod.Namespace) {
		for _, item := range limits.Spec.Limits {
			if item.Type == corev1.LimitTypeContainer {
				items = append(items, item)
			}
		}
	}
	if len(items) == 0 {
		return nil
	}
	var notes []string
	var breaches []error
	for i, containers := range [][]corev1.Container{pod.Spec.Containers, pod.Spec.InitContainers} {
		for j := range containers {
			resources, whose := &containers[j].Resources, []string{"container ", "init container "}[i]+containers[j].Name
			for _, item := range items {
				if added := kinds.FillResources(&resources.Requests, item.DefaultRequest); added != "" {
					notes = append(notes, added+" request for "+whose)
				}
				if added := kinds.FillResources(&resources.Limits, item.Default); added != "" {
					notes = append(notes, added+" limit for "+whose)
				}
			}
			for _, item := range items {
				breaches = append(breaches, outOfRange(item, *resources)...)
			}
		}
	}
	if len(notes) > 0 {
		metav1.SetMetaDataAnnotation(&pod.ObjectMeta, "kubernetes.io/limit-ranger",
			"LimitRanger plugin set: "+strings.Join(notes, "; "))
	}
	return utilerrors.NewAggregate(breaches)
}

func outOfRange(item corev1.LimitRangeItem, resources corev1.ResourceRequirements) (breaches []error) {
	for _, side := range []struct {
		name, what string
		bounds     corev1.ResourceList
		values     corev1.ResourceList
		beyond     int
	}{{"minimum", "request", item.Min, resources.Requests, -1}, {"maximum", "limit", item.Max, resources.Limits, 1}} {
		for _, name := range slices.Sorted(maps.Keys(side.bounds)) {
			bound := side.bounds[name]
			rule := fmt.Sprintf("%s %s usage per Container is %s", side.name, name, &bound)
			if value, ok := side.values[name]; !ok {
				breaches = append(breaches, fmt.Errorf("%s.  No %s is specified", rule, side.what))
			} else if value.Cmp(bound) == side.beyond {
				breaches = append(breaches, fmt.Errorf("%s, but %s is %s", rule, side.what, &value))
			}
		}
	}
	return breaches
}
