package controllers

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

const (
	revisionAnnotation = "deployment.kubernetes.io/revision"
	hashLabel          = appsv1.DefaultDeploymentUniqueLabelKey
)

// A rollout is a Deployment with its ReplicaSets.
type rollout struct {
	*appsv1.Deployment
	current            *appsv1.ReplicaSet   // has the Deployment's template; may be nil
	old                []*appsv1.ReplicaSet // oldest first
	surge, unavailable int32
}

func (r *rollout) all() []*appsv1.ReplicaSet {
	if r.current == nil {
		return r.old
	}
	return append(slices.Clone(r.old), r.current)
}

func revisionOf(rs *appsv1.ReplicaSet) int {
	revision, _ := strconv.Atoi(rs.Annotations[revisionAnnotation])
	return revision
}

func wanted(rs *appsv1.ReplicaSet) int32 { return *rs.Spec.Replicas }

func sum(sets []*appsv1.ReplicaSet, of func(*appsv1.ReplicaSet) int32) (total int32) {
	for _, rs := range sets {
		total += of(rs)
	}
	return total
}

func newRollout(d *appsv1.Deployment, sets []*appsv1.ReplicaSet) *rollout {
	r := &rollout{Deployment: d}
	slices.SortStableFunc(sets, func(a, b *appsv1.ReplicaSet) int { return cmp.Compare(revisionOf(a), revisionOf(b)) })
	for _, rs := range sets {
		template := rs.Spec.Template
		template.Labels = maps.Clone(template.Labels)
		delete(template.Labels, hashLabel)
		if r.current == nil && equality.Semantic.DeepEqual(&template, &d.Spec.Template) {
			r.current = rs
		} else {
			r.old = append(r.old, rs)
		}
	}
	if rolling := d.Spec.Strategy.RollingUpdate; rolling != nil {
		// Validation has ruled out the errors.
		surge, _ := intstr.GetScaledValueFromIntOrPercent(rolling.MaxSurge, int(*d.Spec.Replicas), true)
		unavailable, _ := intstr.GetScaledValueFromIntOrPercent(rolling.MaxUnavailable, int(*d.Spec.Replicas), false)
		if surge == 0 {
			unavailable = max(unavailable, 1)
		}
		r.surge, r.unavailable = int32(surge), min(int32(unavailable), *d.Spec.Replicas)
	}
	return r
}

func (s *Set) syncDeployment(ctx context.Context, d *appsv1.Deployment) error {
	sets, err := children[*appsv1.ReplicaSet](ctx, s,
		workload{d, deploymentKind, d.Spec.Selector}, &appsv1.ReplicaSetList{})
	if err != nil {
		return err
	}
	r := newRollout(d, sets)
	if !terminating(d) {
		if err := s.advance(ctx, r); err != nil {
			return err
		}
	}
	status, deadline := r.status()
	s.revisit(deploymentKind, d, deadline)
	if r.current != nil && d.Annotations[revisionAnnotation] != r.current.Annotations[revisionAnnotation] {
		// Through the status, the annotation does not raise the generation.
		metav1.SetMetaDataAnnotation(&d.ObjectMeta, revisionAnnotation, r.current.Annotations[revisionAnnotation])
		d.Status = status
		return s.client.Status().Update(ctx, d)
	}
	return setStatus(ctx, s, d, &d.Status, status)
}

// advance makes the next change to a ReplicaSet, if there is one to make.
func (s *Set) advance(ctx context.Context, r *rollout) error {
	scale := func(rs *appsv1.ReplicaSet, replicas int32) error {
		rs.Spec.Replicas = &replicas
		return s.client.Update(ctx, rs)
	}
	replicas, live := *r.Spec.Replicas, filter(r.old, func(rs *appsv1.ReplicaSet) bool { return wanted(rs) > 0 })
	if r.Spec.Paused {
		// A paused Deployment is scaled only if it is not in mid-rollout.
		sets := filter(r.all(), func(rs *appsv1.ReplicaSet) bool {
			return wanted(rs) > 0 || len(live) == 0 && rs == r.current
		})
		if len(sets) == 1 && wanted(sets[0]) != replicas {
			return scale(sets[0], replicas)
		}
		return nil
	}
	if r.Spec.Strategy.Type == appsv1.RecreateDeploymentStrategyType {
		if len(live) > 0 {
			return scale(live[0], 0)
		}
		if s.anyPodUnder(r.old) {
			return nil
		}
	}

	room := max(0, replicas+r.surge-sum(r.all(), wanted))
	revision := 1
	if len(r.old) > 0 {
		revision += revisionOf(r.old[len(r.old)-1])
	}
	if r.current == nil {
		r.current = r.newReplicaSet(min(replicas, room))
		r.annotate(revision)
		return s.client.Create(ctx, r.current)
	}
	if want := min(replicas, wanted(r.current)+room); r.annotate(revision) || want != wanted(r.current) {
		return scale(r.current, want)
	}

	// Old Pods may go while enough of all the Pods are, or must stay, available.
	spare := sum(r.all(), wanted) - (replicas - r.unavailable) - max(0,
		wanted(r.current)-r.current.Status.AvailableReplicas)
	for _, rs := range live {
		if broken := wanted(rs) - rs.Status.AvailableReplicas; broken > 0 && spare > 0 {
			return scale(rs, wanted(rs)-min(broken, spare))
		}
	}
	if len(live) > 0 && spare > 0 {
		return scale(live[0], max(0, wanted(live[0])-spare))
	}
	if len(live) == 0 && len(r.old) > int(*r.Spec.RevisionHistoryLimit) &&
		r.old[0].Status.Replicas == 0 && !terminating(r.old[0]) {
		return s.remove(ctx, r.old[0])
	}
	return nil
}

func (s *Set) anyPodUnder(sets []*appsv1.ReplicaSet) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, rs := range sets {
		for _, o := range s.graph.Dependents(rs.UID) {
			if pod, ok := o.Object.(*corev1.Pod); ok && !finished(pod) {
				return true
			}
		}
	}
	return false
}

func (r *rollout) newReplicaSet(replicas int32) *appsv1.ReplicaSet {
	template, hash := *r.Spec.Template.DeepCopy(), digest(&r.Spec.Template)
	metav1.SetMetaDataLabel(&template.ObjectMeta, hashLabel, hash)
	return &appsv1.ReplicaSet{
		ObjectMeta: workload{r.Deployment, deploymentKind, nil}.childMeta(cut(r.Name, len(hash)+1)+"-"+hash,
			template.Labels),
		Spec: appsv1.ReplicaSetSpec{
			Replicas: &replicas,
			Selector: metav1.CloneSelectorAndAddLabel(r.Spec.Selector, hashLabel, hash),
			Template: template,
		},
	}
}

// annotate passes on to the current ReplicaSet what it takes from the
// Deployment, and reports whether that changed it.
func (r *rollout) annotate(minRevision int) bool {
	rs, annotations := r.current, map[string]string{}
	maps.Copy(annotations, rs.Annotations)
	maps.Copy(annotations, r.Annotations)
	delete(annotations, corev1.LastAppliedConfigAnnotation)
	delete(annotations, FateAnnotation)
	annotations[revisionAnnotation] = strconv.Itoa(max(minRevision, revisionOf(rs)))
	annotations["deployment.kubernetes.io/desired-replicas"] = strconv.Itoa(int(*r.Spec.Replicas))
	annotations["deployment.kubernetes.io/max-replicas"] = strconv.Itoa(int(*r.Spec.Replicas + r.surge))
	changed := !maps.Equal(annotations, rs.Annotations) || rs.Spec.MinReadySeconds != r.Spec.MinReadySeconds
	rs.Annotations, rs.Spec.MinReadySeconds = annotations, r.Spec.MinReadySeconds
	return changed
}
