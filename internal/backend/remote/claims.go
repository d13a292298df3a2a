package remote

import (
	"context"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

var statefulSets = appsv1.Resource("statefulsets")

// A claimant is a StatefulSet that a visit made. Kubernetes makes claims for it that have no owner.
type claimant struct {
	appsv1.StatefulSet
	older []creation // the claims that were there before it, which it may use but did not make
}

// claimsBefore lists the claims beside the target of a write, if that may create a StatefulSet.
func (v *visit) claimsBefore(ctx context.Context, target address) ([]creation, error) {
	if target.resource != statefulSets || v.made(target) {
		return nil, nil
	}
	list := &metav1.PartialObjectMetadataList{}
	list.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("PersistentVolumeClaimList"))
	err := v.host.admin.List(ctx, list, client.InNamespace(target.namespace))
	return list.Items, err
}

// noteClaimant records a new StatefulSet. The caller holds v.mu.
func (v *visit) noteClaimant(answer []byte, older []creation) {
	set := claimant{older: older}
	if json.Unmarshal(answer, &set.StatefulSet) == nil && set.Spec.Selector != nil {
		v.claimants = append(v.claimants, set)
	}
}

// made reports whether Kubernetes made obj for the StatefulSet: it is a new claim,
// with the name and the labels that one of the set's templates gives.
func (set claimant) made(obj *creation) bool {
	if obj.Kind != "PersistentVolumeClaim" || obj.Namespace != set.Namespace ||
		slices.ContainsFunc(set.older, func(old creation) bool { return old.UID == obj.UID }) ||
		!labels.ValidatedSetSelector(set.Spec.Selector.MatchLabels).Matches(labels.Set(obj.Labels)) {
		return false
	}
	return slices.ContainsFunc(set.Spec.VolumeClaimTemplates, func(template corev1.PersistentVolumeClaim) bool {
		ordinal, named := strings.CutPrefix(obj.Name, template.Name+"-"+set.Name+"-")
		_, err := strconv.ParseUint(ordinal, 10, 32)
		return named && err == nil
	})
}
