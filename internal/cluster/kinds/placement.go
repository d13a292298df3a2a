package kinds

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

const weightRange = "must be in the range 1-100"

func (r *report) toleration(at *field.Path, t *corev1.Toleration) {
	r.optional(at.Child("key"), t.Key, validation.IsQualifiedName)
	if t.Key == "" && t.Operator != corev1.TolerationOpExists {
		r.invalid(at.Child("operator"), t.Operator,
			"operator must be Exists when `key` is empty, which means \"match all values and all keys\"")
	}
	if t.TolerationSeconds != nil && t.Effect != corev1.TaintEffectNoExecute {
		r.invalid(at.Child("effect"), t.Effect, "effect must be 'NoExecute' when `tolerationSeconds` is set")
	}
	switch t.Operator {
	case corev1.TolerationOpEqual, "":
		if details := validation.IsValidLabelValue(t.Value); len(details) > 0 {
			r.invalid(at.Child("operator"), t.Value, strings.Join(details, ";"))
		}
	case corev1.TolerationOpExists:
		if t.Value != "" {
			r.invalid(at.Child("operator"), t.Value, "value must be empty when `operator` is 'Exists'")
		}
	default:
		oneOf(r, at.Child("operator"), t.Operator, corev1.TolerationOpEqual, corev1.TolerationOpExists)
	}
	if t.Effect != "" {
		r.taintEffect(at.Child("effect"), t.Effect)
	}
}

func (r *report) taintEffect(at *field.Path, effect corev1.TaintEffect) {
	oneOf(r, at, effect, corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute)
}

func (r *report) affinity(pod *field.Path, affinity *corev1.Affinity) {
	if affinity == nil {
		return
	}
	const required, preferred = "requiredDuringSchedulingIgnoredDuringExecution", "preferredDuringSchedulingIgnoredDuringExecution"
	if node := affinity.NodeAffinity; node != nil {
		at := pod.Child("affinity", "nodeAffinity")
		r.nodeSelector(at.Child(required), node.RequiredDuringSchedulingIgnoredDuringExecution)
		for i, term := range node.PreferredDuringSchedulingIgnoredDuringExecution {
			at := at.Child(preferred).Index(i)
			if term.Weight < 1 || term.Weight > 100 {
				r.invalid(at.Child("weight"), term.Weight, weightRange)
			}
			r.nodeTerm(at.Child("preference"), term.Preference)
		}
	}
	pods := func(name string, hard []corev1.PodAffinityTerm, soft []corev1.WeightedPodAffinityTerm) {
		at := pod.Child("affinity", name)
		for i, term := range each(hard) {
			r.podTerm(at.Child(required).Index(i), term)
		}
		for i, term := range each(soft) {
			at := at.Child(preferred).Index(i)
			if term.Weight < 1 || term.Weight > 100 {
				r.invalid(at.Child("weight"), term.Weight, weightRange)
			}
			r.podTerm(at.Child("podAffinityTerm"), &term.PodAffinityTerm)
		}
	}
	if a := affinity.PodAffinity; a != nil {
		pods("podAffinity", a.RequiredDuringSchedulingIgnoredDuringExecution,
			a.PreferredDuringSchedulingIgnoredDuringExecution)
	}
	if a := affinity.PodAntiAffinity; a != nil {
		pods("podAntiAffinity", a.RequiredDuringSchedulingIgnoredDuringExecution,
			a.PreferredDuringSchedulingIgnoredDuringExecution)
	}
}

func (r *report) nodeSelector(at *field.Path, selector *corev1.NodeSelector) {
	if selector == nil {
		return
	}
	if len(selector.NodeSelectorTerms) == 0 {
		r.required(at.Child("nodeSelectorTerms"), "must have at least one node selector term")
	}
	for i, term := range selector.NodeSelectorTerms {
		r.nodeTerm(at.Child("nodeSelectorTerms").Index(i), term)
	}
}

func (r *report) nodeTerm(at *field.Path, term corev1.NodeSelectorTerm) {
	for i, e := range term.MatchExpressions {
		at := at.Child("matchExpressions").Index(i)
		switch e.Operator {
		case corev1.NodeSelectorOpIn, corev1.NodeSelectorOpNotIn:
			if len(e.Values) == 0 {
				r.required(at.Child("values"), "must be specified when `operator` is 'In' or 'NotIn'")
			}
		case corev1.NodeSelectorOpExists, corev1.NodeSelectorOpDoesNotExist:
			if len(e.Values) > 0 {
				r.forbidden(at.Child("values"), "may not be specified when `operator` is 'Exists' or 'DoesNotExist'")
			}
		case corev1.NodeSelectorOpGt, corev1.NodeSelectorOpLt:
			if len(e.Values) != 1 {
				r.required(at.Child("values"), "must be specified single value when `operator` is 'Lt' or 'Gt'")
			}
		default:
			r.invalid(at.Child("operator"), e.Operator, "not a valid selector operator")
		}
		r.format(at.Child("key"), e.Key, validation.IsQualifiedName)
	}
	for i, e := range term.MatchFields {
		if e.Key != "metadata.name" {
			r.invalid(at.Child("matchFields").Index(i).Child("key"), e.Key, "not a valid field selector key")
		}
	}
}

func (r *report) podTerm(at *field.Path, term *corev1.PodAffinityTerm) {
	r.selector(at.Child("labelSelector"), term.LabelSelector)
	r.selector(at.Child("namespaceSelector"), term.NamespaceSelector)
	for _, name := range term.Namespaces {
		r.format(at.Child("namespace"), name, dnsLabel)
	}
	if term.TopologyKey == "" {
		r.required(at.Child("topologyKey"), "can not be empty")
	}
	r.format(at.Child("topologyKey"), term.TopologyKey, validation.IsQualifiedName)
}

func (r *report) topologySpread(list *field.Path, constraints []corev1.TopologySpreadConstraint) {
	for i, c := range each(constraints) {
		at := list.Index(i)
		if c.MaxSkew <= 0 {
			r.invalid(at.Child("maxSkew"), c.MaxSkew, "must be greater than zero")
		}
		if c.TopologyKey == "" {
			r.required(at.Child("topologyKey"), "can not be empty")
		}
		oneOf(r, at.Child("whenUnsatisfiable"), c.WhenUnsatisfiable, corev1.DoNotSchedule, corev1.ScheduleAnyway)
		for _, later := range each(constraints[i+1:]) {
			if later.TopologyKey == c.TopologyKey && later.WhenUnsatisfiable == c.WhenUnsatisfiable {
				r.add(field.Duplicate(at.Child("{topologyKey, whenUnsatisfiable}"),
					fmt.Sprintf("{%v, %v}", c.TopologyKey, c.WhenUnsatisfiable)))
				break
			}
		}
		r.selector(at.Child("labelSelector"), c.LabelSelector)
	}
}
