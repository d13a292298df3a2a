package controllers

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// evictionTimeout is how long a Pod whose eviction was granted counts as disrupted, if it is not deleted.
const evictionTimeout = 2 * time.Minute

// covers reports whether a disruption budget selects a Pod, which may be nil.
func covers(obj, pod client.Object) bool {
	budget, ok := obj.(*policyv1.PodDisruptionBudget)
	if !ok || pod == nil {
		return false
	}
	selector, err := metav1.LabelSelectorAsSelector(budget.Spec.Selector)
	return err == nil && selector.Matches(labels.Set(pod.GetLabels()))
}

// syncBudget works out how many of a budget's Pods may be evicted.
func (s *Set) syncBudget(ctx context.Context, budget *policyv1.PodDisruptionBudget) error {
	var list corev1.PodList
	if err := s.client.List(ctx, &list, client.InNamespace(budget.Namespace)); err != nil {
		return err
	}
	pods := slices.DeleteFunc(list.Items, func(pod corev1.Pod) bool { return !covers(budget, &pod) })
	status := policyv1.PodDisruptionBudgetStatus{
		ObservedGeneration: budget.Generation, Conditions: slices.Clone(budget.Status.Conditions),
	}
	for _, pod := range pods {
		granted, disrupted := budget.Status.DisruptedPods[pod.Name]
		switch expiry := granted.Add(evictionTimeout); {
		case terminating(&pod):
		case disrupted && time.Now().Before(expiry):
			if status.DisruptedPods == nil {
				status.DisruptedPods = map[string]metav1.Time{}
			}
			status.DisruptedPods[pod.Name] = granted
			s.revisit(budgetKind, budget, expiry)
		case ready(&pod):
			status.CurrentHealthy++
		}
	}

	allowed := metav1.Condition{
		Type: policyv1.DisruptionAllowedCondition, Status: metav1.ConditionFalse, LastTransitionTime: now(),
	}
	uncounted, err := s.expectPods(ctx, &budget.Spec, pods, &status)
	switch {
	case err != nil:
		return err
	case uncounted != "":
		status = *budget.Status.DeepCopy()
		status.DisruptionsAllowed, allowed.Reason, allowed.Message = 0, policyv1.SyncFailedReason, uncounted
	case status.ExpectedPods > 0 && status.CurrentHealthy > status.DesiredHealthy:
		status.DisruptionsAllowed = status.CurrentHealthy - status.DesiredHealthy
		allowed.Status, allowed.Reason = metav1.ConditionTrue, policyv1.SufficientPodsReason
	default:
		allowed.Reason = policyv1.InsufficientPodsReason
	}
	allowed.ObservedGeneration = status.ObservedGeneration
	meta.SetStatusCondition(&status.Conditions, allowed)
	return setStatus(ctx, s, budget, &budget.Status, status)
}

// expectPods sets how many Pods there should be, and how many of them must be
// healthy. If that cannot be told, it returns why.
func (s *Set) expectPods(
	ctx context.Context, spec *policyv1.PodDisruptionBudgetSpec,
	pods []corev1.Pod, status *policyv1.PodDisruptionBudgetStatus,
) (uncounted string, err error) {
	switch {
	case spec.MinAvailable != nil && spec.MinAvailable.Type == intstr.Int:
		status.ExpectedPods, status.DesiredHealthy = int32(len(pods)), spec.MinAvailable.IntVal
		return "", nil
	case spec.MinAvailable == nil && spec.MaxUnavailable == nil:
		return "", nil
	}
	counted := map[types.UID]bool{}
	for _, pod := range pods {
		ref := s.scaledOwner(&pod)
		if ref == nil || counted[ref.UID] {
			continue
		}
		counted[ref.UID] = true
		owner, scale := &unstructured.Unstructured{}, &unstructured.Unstructured{}
		owner.SetAPIVersion(ref.APIVersion)
		owner.SetKind(ref.Kind)
		owner.SetNamespace(pod.Namespace)
		owner.SetName(ref.Name)
		scale.SetAPIVersion("autoscaling/v1")
		scale.SetKind("Scale")
		err := s.client.SubResource("scale").Get(ctx, owner, scale)
		if apierrors.IsNotFound(err) || meta.IsNoMatchError(err) || err == nil && scale.GetUID() != ref.UID {
			return fmt.Sprintf("found no controllers for pod %q", pod.Name), nil
		} else if err != nil {
			return "", err
		}
		replicas, _, _ := unstructured.NestedInt64(scale.Object, "spec", "replicas") // Zero is left out.
		status.ExpectedPods += int32(replicas)
	}
	// Validation has ruled out the errors.
	if spec.MinAvailable != nil {
		healthy, _ := intstr.GetScaledValueFromIntOrPercent(spec.MinAvailable, int(status.ExpectedPods), true)
		status.DesiredHealthy = int32(healthy)
	} else {
		spare, _ := intstr.GetScaledValueFromIntOrPercent(spec.MaxUnavailable, int(status.ExpectedPods), true)
		status.DesiredHealthy = max(0, status.ExpectedPods-int32(spare))
	}
	return "", nil
}

// scaledOwner returns the controller whose replicas a Pod is one of: its own, or the Deployment above that.
func (s *Set) scaledOwner(pod *corev1.Pod) *metav1.OwnerReference {
	ref := metav1.GetControllerOfNoCopy(pod)
	if ref == nil {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if owner, ok := s.graph.Get(ref.UID); ok && owner.Kind == replicaSetKind {
		if above := metav1.GetControllerOfNoCopy(owner); above != nil && above.Kind == deploymentKind.Kind {
			return above
		}
	}
	return ref
}
