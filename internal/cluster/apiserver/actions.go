package apiserver

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/registry/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/internal/cluster/apiserver/store"
)

var budgets = policyv1.Resource("poddisruptionbudgets")

// act serves a POST whose object is an order or a question, and is not stored.
func (s *Server) act(r *request, obj client.Object) (*store.Record, error) {
	obj, err := s.mutate(r, obj, nil)
	if err != nil {
		return nil, err
	}
	if err := s.review(r, obj, nil); err != nil {
		return nil, err
	}
	switch obj := obj.(type) {
	case *corev1.Binding:
		return nil, s.bind(r, obj)
	case *policyv1.Eviction:
		return nil, s.evict(r, obj)
	}
	return &store.Record{Object: obj, Resource: r.body}, s.answer(r, obj)
}

// about returns a request of the server's own, made on behalf of r, about another object in its namespace.
func (s *Server) about(r *request, record *store.Record, verb string) *request {
	own := s.internalRequest(r.ctx, record.Resource, verb)
	own.namespace, own.name, own.dryRun = record.Object.GetNamespace(), record.Object.GetName(), r.dryRun
	return own
}

func (s *Server) pod(r *request, name string) (*store.Record, error) {
	if record := s.store.Get(pods, client.ObjectKey{Namespace: r.namespace, Name: name}); record != nil {
		return record, nil
	}
	return nil, apierrors.NewNotFound(pods, name)
}

func (s *Server) bind(r *request, binding *corev1.Binding) error {
	if r.name != "" && r.name != binding.Name {
		return apierrors.NewBadRequest("name in URL does not match name in Binding object")
	}
	if kind := binding.Target.Kind; kind != "" && kind != "Node" {
		return field.NotSupported(field.NewPath("target", "kind"), kind, []string{"Node", "<empty>"})
	}
	if binding.Target.Name == "" {
		return field.Required(field.NewPath("target", "name"), "")
	}
	_, err := retrying(r.ctx, func() (*store.Record, error) {
		old, err := s.pod(r, binding.Name)
		if err != nil {
			return nil, err
		}
		pod := old.Object.(*corev1.Pod).DeepCopy()
		if binding.UID != "" && binding.UID != pod.UID {
			return nil, s.about(r, old, "update").wrongUID(binding.UID, pod.UID)
		}
		if err := bindable(pod, binding); err != nil {
			return nil, apierrors.NewConflict(corev1.Resource("pods/binding"), pod.Name, err)
		}
		pod.Spec.NodeName = binding.Target.Name
		for key, value := range binding.Annotations {
			metav1.SetMetaDataAnnotation(&pod.ObjectMeta, key, value)
		}
		setPodCondition(pod, corev1.PodCondition{Type: corev1.PodScheduled})
		return s.storeDerived(r, old, pod)
	})
	return err
}

// setPodCondition makes a condition true from now on.
func setPodCondition(pod *corev1.Pod, condition corev1.PodCondition) {
	condition.Status, condition.LastTransitionTime = corev1.ConditionTrue, now()
	pod.Status.Conditions = append(slices.DeleteFunc(pod.Status.Conditions,
		func(c corev1.PodCondition) bool { return c.Type == condition.Type }), condition)
}

func bindable(pod *corev1.Pod, binding *corev1.Binding) error {
	switch {
	case binding.ResourceVersion != "" && binding.ResourceVersion != pod.ResourceVersion:
		return errors.New(modifiedMessage)
	case pod.DeletionTimestamp != nil:
		return fmt.Errorf("pod %s is being deleted, cannot be assigned to a host", pod.Name)
	case pod.Spec.NodeName != "":
		return fmt.Errorf("pod %s is already assigned to node %q", pod.Name, pod.Spec.NodeName)
	case len(pod.Spec.SchedulingGates) > 0:
		return fmt.Errorf("pod %s has non-empty .spec.schedulingGates", pod.Name)
	}
	return nil
}

func (s *Server) evict(r *request, eviction *policyv1.Eviction) error {
	if r.name != eviction.Name {
		return apierrors.NewBadRequest("name in URL does not match name in Eviction object")
	}
	options := cmp.Or(eviction.DeleteOptions, &metav1.DeleteOptions{})
	if r.dryRun = r.dryRun || len(options.DryRun) > 0; r.dryRun {
		options.DryRun = []string{metav1.DryRunAll}
	}
	if _, err := retrying(r.ctx, func() (*store.Record, error) {
		record, err := s.pod(r, r.name)
		if err != nil {
			return nil, err
		}
		return nil, s.spendBudget(r, record.Object.(*corev1.Pod))
	}); err != nil {
		return err
	}
	record, err := retrying(r.ctx, func() (*store.Record, error) {
		old, err := s.pod(r, r.name)
		if err != nil {
			return nil, err
		}
		pod := old.Object.(*corev1.Pod).DeepCopy()
		if _, _, err := rest.BeforeDelete(plainStrategy{old.Resource}, r.ctx, pod, options.DeepCopy()); err != nil {
			return nil, err
		}
		setPodCondition(pod, corev1.PodCondition{
			Type: corev1.DisruptionTarget, Reason: "EvictionByEvictionAPI", Message: "Eviction API: evicting",
		})
		return s.storeDerived(r, old, pod)
	})
	if err != nil {
		return err
	}
	if p := options.Preconditions; p != nil && p.ResourceVersion != nil { // it held before the condition was set
		p.ResourceVersion = new(record.Object.GetResourceVersion())
	}
	deletion := s.about(r, record, "delete")
	deletion.admitted = true
	_, _, err = s.delete(deletion, options)
	return err
}

// spendBudget takes one disruption from the budget that covers a Pod, if its eviction is one.
func (s *Server) spendBudget(r *request, pod *corev1.Pod) error {
	if pod.DeletionTimestamp != nil ||
		slices.Contains([]corev1.PodPhase{corev1.PodPending, corev1.PodSucceeded, corev1.PodFailed}, pod.Status.Phase) {
		return nil
	}
	covering, _, _ := s.store.List(budgets, store.Query{Namespace: pod.Namespace})
	covering = slices.DeleteFunc(covering, func(record *store.Record) bool {
		selector, err := metav1.LabelSelectorAsSelector(record.Object.(*policyv1.PodDisruptionBudget).Spec.Selector)
		return err != nil || !selector.Matches(labels.Set(pod.Labels))
	})
	if len(covering) == 0 {
		return nil
	}
	if len(covering) > 1 {
		return errors.New("This pod has more than one PodDisruptionBudget, which the eviction subresource does not support.") //nolint:staticcheck // the real server's words
	}
	budget := covering[0].Object.(*policyv1.PodDisruptionBudget).DeepCopy()
	status := &budget.Status
	ready := slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
	policy := budget.Spec.UnhealthyPodEvictionPolicy
	switch {
	case !ready &&
		(policy != nil && *policy == policyv1.AlwaysAllow ||
			status.CurrentHealthy >= status.DesiredHealthy && status.DesiredHealthy > 0):
		return nil
	case status.ObservedGeneration < budget.Generation:
		return overBudget(10, fmt.Sprintf("The disruption budget %s is still being processed by the server.",
			budget.Name))
	case status.DisruptionsAllowed <= 0:
		return overBudget(0, fmt.Sprintf("The disruption budget %s needs %d healthy pods and has %d currently",
			budget.Name, status.DesiredHealthy, status.CurrentHealthy))
	}
	if status.DisruptionsAllowed--; status.DisruptedPods == nil {
		status.DisruptedPods = map[string]metav1.Time{}
	}
	if status.DisruptedPods[pod.Name] = now(); status.DisruptionsAllowed == 0 {
		meta.SetStatusCondition(&status.Conditions, metav1.Condition{
			Type: policyv1.DisruptionAllowedCondition, Status: metav1.ConditionFalse,
			Reason:             policyv1.InsufficientPodsReason,
			ObservedGeneration: status.ObservedGeneration, LastTransitionTime: now(),
		})
	}
	_, err := s.storeDerived(r, covering[0], budget)
	return err
}

func overBudget(retryAfter int, cause string) error {
	err := apierrors.NewTooManyRequests("Cannot evict pod as it would violate the pod's disruption budget.", retryAfter)
	err.ErrStatus.Details.Causes = []metav1.StatusCause{{Type: policyv1.DisruptionBudgetCause, Message: cause}}
	return err
}
