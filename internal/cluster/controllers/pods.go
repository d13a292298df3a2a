package controllers

import (
	"context"
	"encoding/json"
	"hash/crc32"
	"maps"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// A workload is an object that controls the others which its selector matches.
type workload struct {
	client.Object
	kind     schema.GroupVersionKind
	selector *metav1.LabelSelector
}

// childMeta returns the metadata of an object that the workload controls.
func (w workload) childMeta(name string, labelSets ...map[string]string) metav1.ObjectMeta {
	child := metav1.ObjectMeta{
		Namespace: w.GetNamespace(), Name: name, Labels: map[string]string{},
		OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(w, w.kind)},
	}
	for _, set := range labelSets {
		maps.Copy(child.Labels, set)
	}
	return child
}

// cut shortens a name so that a suffix of the given length still fits into a child's.
func cut(name string, suffix int) string {
	return name[:min(len(name), validation.DNS1123SubdomainMaxLength-suffix)]
}

// newPod returns a Pod of the workload, with a generated name.
func (w workload) newPod(template *corev1.PodTemplateSpec, extraLabels map[string]string) *corev1.Pod {
	template = template.DeepCopy()
	pod := &corev1.Pod{ObjectMeta: w.childMeta("", template.Labels, extraLabels), Spec: template.Spec}
	pod.GenerateName, pod.Annotations, pod.Finalizers = cut(w.GetName(), 1)+"-", template.Annotations, template.Finalizers
	return pod
}

// children returns what a workload controls among the items of list's kind. It
// adopts the orphans that match its selector, and releases what no longer does.
func children[P client.Object](ctx context.Context, s *Set, w workload, list client.ObjectList) ([]P, error) {
	selector, err := metav1.LabelSelectorAsSelector(w.selector)
	if err != nil {
		return nil, err
	}
	if err := s.client.List(ctx, list, client.InNamespace(w.GetNamespace()),
		client.MatchingLabelsSelector{Selector: selector}); err != nil {
		return nil, err
	}
	var controlled []P
	err = meta.EachListItem(list, func(item runtime.Object) error {
		child := item.(P)
		if metav1.GetControllerOfNoCopy(child) == nil && !terminating(child) && !terminating(w) {
			child.SetOwnerReferences(append(child.GetOwnerReferences(), *metav1.NewControllerRef(w, w.kind)))
			if err := s.client.Update(ctx, child); err != nil {
				return err
			}
		}
		if metav1.IsControlledBy(child, w) {
			controlled = append(controlled, child)
		}
		return nil
	})
	return controlled, err
}

func (s *Set) podsOf(ctx context.Context, w workload) ([]*corev1.Pod, error) {
	if err := s.releaseStrays(ctx, w); err != nil {
		return nil, err
	}
	return children[*corev1.Pod](ctx, s, w, &corev1.PodList{})
}

// releaseStrays disowns the Pods whose labels have left a workload's selector.
func (s *Set) releaseStrays(ctx context.Context, w workload) error {
	selector, err := metav1.LabelSelectorAsSelector(w.selector)
	if err != nil || terminating(w) {
		return err
	}
	s.mu.Lock()
	dependents := s.graph.Dependents(w.GetUID())
	s.mu.Unlock()
	for _, o := range dependents {
		if pod, ok := o.Object.(*corev1.Pod); ok && metav1.IsControlledBy(pod, w) &&
			!selector.Matches(labels.Set(pod.Labels)) {
			pod = pod.DeepCopy()
			pod.OwnerReferences = slices.DeleteFunc(pod.OwnerReferences, func(ref metav1.OwnerReference) bool {
				return ref.UID == w.GetUID()
			})
			if err := s.client.Update(ctx, pod); client.IgnoreNotFound(err) != nil {
				return err
			}
		}
	}
	return nil
}

func (s *Set) remove(ctx context.Context, obj client.Object) error {
	return client.IgnoreNotFound(s.client.Delete(ctx, obj, client.Preconditions{UID: new(obj.GetUID())}))
}

// setStatus writes a status, if it is not the one that obj has.
func setStatus[T any](ctx context.Context, s *Set, obj client.Object, field *T, status T) error {
	if equality.Semantic.DeepEqual(field, &status) {
		return nil
	}
	*field = status
	return client.IgnoreNotFound(s.client.Status().Update(ctx, obj))
}

func active(pod *corev1.Pod) bool { return !finished(pod) && !terminating(pod) }

func ready(pod *corev1.Pod) bool { return holds(pod, corev1.PodReady) }

func filter[T any](items []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !keep(item) })
}

func count[T any](items []T, test func(T) bool) (n int32) {
	for _, item := range items {
		if test(item) {
			n++
		}
	}
	return n
}

// availability tells which Pods have been ready for long enough.
type availability struct {
	minReadySeconds int32
	next            time.Time // when an answer will change
}

func (a *availability) of(pod *corev1.Pod) bool {
	if !ready(pod) || a.minReadySeconds == 0 {
		return ready(pod)
	}
	from := podCondition(pod, corev1.PodReady).LastTransitionTime.Add(time.Duration(a.minReadySeconds) * time.Second)
	if !time.Now().Before(from) {
		return true
	}
	if a.next.IsZero() || from.Before(a.next) {
		a.next = from
	}
	return false
}

// digest returns a short name for a value, in the alphabet of generated names.
func digest[T any](value T) string {
	text, _ := json.Marshal(value) // API types always encode.
	return rand.SafeEncodeString(strconv.FormatUint(uint64(crc32.ChecksumIEEE(text)), 10))
}
