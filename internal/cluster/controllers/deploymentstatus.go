package controllers

import (
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// status returns the Deployment's status, and when its progress will be overdue.
func (r *rollout) status() (status appsv1.DeploymentStatus, deadline time.Time) {
	before, replicas := &r.Status, *r.Spec.Replicas
	status = appsv1.DeploymentStatus{
		ObservedGeneration: r.Generation, Conditions: slices.Clone(before.Conditions),
		CollisionCount: before.CollisionCount,
	}
	for _, rs := range r.all() {
		status.Replicas += rs.Status.Replicas
		status.ReadyReplicas += rs.Status.ReadyReplicas
		status.AvailableReplicas += rs.Status.AvailableReplicas
	}
	status.UnavailableReplicas = max(0, sum(r.all(), wanted)-status.AvailableReplicas)
	subject := fmt.Sprintf("Deployment %q", r.Name)
	if r.current != nil {
		status.UpdatedReplicas, subject = r.current.Status.Replicas, fmt.Sprintf("ReplicaSet %q", r.current.Name)
	}

	if status.AvailableReplicas >= replicas-r.unavailable {
		deploymentCondition(&status, appsv1.DeploymentAvailable).set(corev1.ConditionTrue,
			"MinimumReplicasAvailable", "Deployment has minimum availability.")
	} else {
		deploymentCondition(&status, appsv1.DeploymentAvailable).set(corev1.ConditionFalse,
			"MinimumReplicasUnavailable", "Deployment does not have minimum availability.")
	}

	const done, moving, paused = "NewReplicaSetAvailable", "ReplicaSetUpdated", "DeploymentPaused"
	progressing := deploymentCondition(&status, appsv1.DeploymentProgressing)
	allNew := r.current != nil && status.Replicas == status.UpdatedReplicas
	moved := status.UpdatedReplicas > before.UpdatedReplicas || status.AvailableReplicas > before.AvailableReplicas ||
		status.Replicas-status.UpdatedReplicas < before.Replicas-before.UpdatedReplicas
	switch {
	case r.Spec.Paused:
		progressing.set(corev1.ConditionUnknown, paused, "Deployment is paused")
	case allNew && (progressing.Reason == done || status.Replicas == replicas && status.AvailableReplicas == replicas):
		progressing.set(corev1.ConditionTrue, done, subject+" has successfully progressed.")
	case moved || slices.Contains([]string{"", done, paused}, progressing.Reason):
		progressing.set(corev1.ConditionTrue, moving, subject+" is progressing.")
		progressing.LastUpdateTime = now()
	}
	if progressing.Reason == moving {
		deadline = progressing.LastUpdateTime.Add(time.Duration(*r.Spec.ProgressDeadlineSeconds) * time.Second)
		if !time.Now().Before(deadline) {
			progressing.set(corev1.ConditionFalse, "ProgressDeadlineExceeded", subject+" has timed out progressing.")
			deadline = time.Time{}
		}
	}
	r.reportFailure(&status)
	return status, deadline
}

// reportFailure passes on that a ReplicaSet cannot create its Pods.
func (r *rollout) reportFailure(status *appsv1.DeploymentStatus) {
	for _, rs := range slices.Backward(r.all()) {
		for _, c := range rs.Status.Conditions {
			if c.Type == appsv1.ReplicaSetReplicaFailure {
				deploymentCondition(status, appsv1.DeploymentReplicaFailure).set(c.Status, c.Reason, c.Message)
				return
			}
		}
	}
	status.Conditions = slices.DeleteFunc(status.Conditions, func(c appsv1.DeploymentCondition) bool {
		return c.Type == appsv1.DeploymentReplicaFailure
	})
}

type condition struct{ *appsv1.DeploymentCondition }

// deploymentCondition returns a condition of status, adding it if need be.
func deploymentCondition(status *appsv1.DeploymentStatus, kind appsv1.DeploymentConditionType) condition {
	i := slices.IndexFunc(status.Conditions, func(c appsv1.DeploymentCondition) bool { return c.Type == kind })
	if i < 0 {
		i, status.Conditions = len(status.Conditions), append(status.Conditions, appsv1.DeploymentCondition{Type: kind})
	}
	return condition{&status.Conditions[i]}
}

func (c condition) set(status corev1.ConditionStatus, reason, message string) {
	if c.Status != status {
		c.LastTransitionTime = now()
	}
	if c.Status != status || c.Reason != reason || c.Message != message {
		c.Status, c.Reason, c.Message, c.LastUpdateTime = status, reason, message, now()
	}
}

// now returns the time as the server would store it.
func now() metav1.Time { return metav1.Now().Rfc3339Copy() }
