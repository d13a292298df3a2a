package kinds

import (
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/seatrial-dev/seatrial/internal/cluster/values"
)

func daemonSetRules() Rules {
	rules := conventional()
	rules.Default = on(defaultDaemonSet)
	rules.PrepareCreate = on(func(ds *appsv1.DaemonSet) {
		ds.Status, ds.Generation = appsv1.DaemonSetStatus{}, 1
		setTemplateGeneration(ds, max(1, templateGeneration(ds)))
	})
	rules.PrepareUpdate = onUpdate(func(ds, old *appsv1.DaemonSet) {
		ds.Status = old.Status
		generation := templateGeneration(old)
		if !values.Same(&ds.Spec, &old.Spec) {
			ds.Generation++
			if !values.Same(&ds.Spec.Template, &old.Spec.Template) {
				generation++
			}
		}
		setTemplateGeneration(ds, generation)
	})
	rules.PrepareStatus = onUpdate(func(ds, old *appsv1.DaemonSet) {
		ds.Spec = old.Spec
		setTemplateGeneration(ds, templateGeneration(old))
	})
	rules.Validate = checking((*report).daemonSet)
	rules.ValidateUpdate = comparing(func(r *report, ds, old *appsv1.DaemonSet) {
		immutable(r, selectorPath, ds.Spec.Selector, old.Spec.Selector)
	})
	rules.ValidateStatus = comparing(func(r *report, ds, old *appsv1.DaemonSet) {
		s := &ds.Status
		r.counters(counter{"currentNumberScheduled", s.CurrentNumberScheduled},
			counter{"numberMisscheduled", s.NumberMisscheduled},
			counter{"desiredNumberScheduled", s.DesiredNumberScheduled}, counter{"numberReady", s.NumberReady},
			counter{"updatedNumberScheduled", s.UpdatedNumberScheduled}, counter{"numberAvailable", s.NumberAvailable},
			counter{"numberUnavailable", s.NumberUnavailable})
		r.collisions(s.CollisionCount, old.Status.CollisionCount)
	})
	return rules
}

func templateGeneration(ds *appsv1.DaemonSet) int {
	generation, _ := strconv.Atoi(ds.Annotations[appsv1.DeprecatedTemplateGeneration])
	return generation
}

func setTemplateGeneration(ds *appsv1.DaemonSet, generation int) {
	metav1.SetMetaDataAnnotation(&ds.ObjectMeta, appsv1.DeprecatedTemplateGeneration, strconv.Itoa(generation))
}

func defaultDaemonSet(ds *appsv1.DaemonSet) {
	strategy := &ds.Spec.UpdateStrategy
	fill(&strategy.Type, appsv1.RollingUpdateDaemonSetStrategyType)
	if strategy.Type == appsv1.RollingUpdateDaemonSetStrategyType {
		rolling := fillPtr(&strategy.RollingUpdate, appsv1.RollingUpdateDaemonSet{})
		fillPtr(&rolling.MaxUnavailable, intstr.FromInt32(1))
		fillPtr(&rolling.MaxSurge, intstr.FromInt32(0))
	}
	fillPtr(&ds.Spec.RevisionHistoryLimit, 10)
	defaultPodSpec(&ds.Spec.Template.Spec)
}

func (r *report) daemonSet(ds *appsv1.DaemonSet) {
	spec := &ds.Spec
	if spec.Selector != nil {
		r.workloadSelector(spec.Selector, "daemonset")
	}
	r.replicatedTemplate(spec.Selector, &spec.Template, "DaemonSet")
	nonNegative(r, specPath.Child("minReadySeconds"), &spec.MinReadySeconds)
	nonNegative(r, specPath.Child("revisionHistoryLimit"), spec.RevisionHistoryLimit)
	switch at, rolling := specPath.Child("updateStrategy",
		"rollingUpdate"), spec.UpdateStrategy.RollingUpdate; spec.UpdateStrategy.Type {
	case appsv1.OnDeleteDaemonSetStrategyType:
	case appsv1.RollingUpdateDaemonSetStrategyType:
		unavailable, surge := r.share(at.Child("maxUnavailable"),
			rolling.MaxUnavailable), r.share(at.Child("maxSurge"), rolling.MaxSurge)
		if unavailable != 0 && surge != 0 {
			r.invalid(at.Child("maxSurge"), rolling.MaxSurge, "may not be set when maxUnavailable is non-zero")
		}
		if unavailable == 0 && surge == 0 {
			r.required(at.Child("maxUnavailable"), "cannot be 0 when maxSurge is 0")
		}
	default:
		r.add(field.NotSupported(specPath.Child("updateStrategy"),
			spec.UpdateStrategy, []string{"RollingUpdate", "OnDelete"}))
	}
}
