package controllers

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/seatrial-dev/seatrial/internal/cluster/kinds"
)

func (s *Set) syncClaim(ctx context.Context, claim *corev1.PersistentVolumeClaim) error {
	if terminating(claim) {
		inUse, err := s.anyPodUses(ctx, claim, func(pod *corev1.Pod) bool { return pod.Spec.NodeName != "" })
		if err != nil || inUse {
			return err
		}
		return s.release(ctx, claim, kinds.ClaimProtection)
	}
	if !s.options.Workloads {
		return nil
	}
	volume, err := s.volumeFor(ctx, claim)
	if err != nil || volume == nil {
		return err
	}
	grown := claim.Spec.Resources.Requests.Storage().Cmp(*volume.Spec.Capacity.Storage()) > 0
	if ref := volume.Spec.ClaimRef; grown || ref == nil || ref.UID == "" {
		if volume.Spec.ClaimRef = claimRef(claim); grown {
			volume.Spec.Capacity[corev1.ResourceStorage] = *claim.Spec.Resources.Requests.Storage()
		}
		if err := s.client.Update(ctx, volume); err != nil {
			return err
		}
	}
	if claim.Spec.VolumeName == "" {
		claim.Spec.VolumeName = volume.Name
		metav1.SetMetaDataAnnotation(&claim.ObjectMeta, "pv.kubernetes.io/bind-completed", "yes")
		if err := s.client.Update(ctx, claim); err != nil {
			return err
		}
	}
	return setStatus(ctx, s, claim, &claim.Status, corev1.PersistentVolumeClaimStatus{
		Phase: corev1.ClaimBound, AccessModes: volume.Spec.AccessModes, Capacity: volume.Spec.Capacity,
	})
}

func claimRef(claim *corev1.PersistentVolumeClaim) *corev1.ObjectReference {
	return &corev1.ObjectReference{
		APIVersion: "v1", Kind: claimKind.Kind, Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID,
	}
}

func (s *Set) anyPodUses(
	ctx context.Context, claim *corev1.PersistentVolumeClaim, counts func(*corev1.Pod) bool,
) (bool, error) {
	var pods corev1.PodList
	err := s.client.List(ctx, &pods, client.InNamespace(claim.Namespace))
	return slices.ContainsFunc(pods.Items, func(pod corev1.Pod) bool {
		return counts(&pod) && slices.Contains(claimsOf(&pod), claim.Name)
	}), err
}

func (s *Set) release(ctx context.Context, obj client.Object, finalizer string) error {
	if !controllerutil.RemoveFinalizer(obj, finalizer) {
		return nil
	}
	return client.IgnoreNotFound(s.client.Update(ctx, obj))
}

// volumeFor finds or provisions the volume of a claim. It returns nil if the
// claim must wait.
func (s *Set) volumeFor(ctx context.Context, claim *corev1.PersistentVolumeClaim) (*corev1.PersistentVolume, error) {
	var volumes corev1.PersistentVolumeList
	if err := s.client.List(ctx, &volumes); err != nil {
		return nil, err
	}
	reserved := func(v corev1.PersistentVolume) bool {
		ref := v.Spec.ClaimRef
		return ref != nil && ref.Namespace == claim.Namespace &&
			ref.Name == claim.Name && (ref.UID == "" || ref.UID == claim.UID)
	}
	className := kinds.StorageClassOf(claim)
	free := func(v corev1.PersistentVolume) bool {
		return v.Spec.ClaimRef == nil && !terminating(&v) && v.Spec.StorageClassName == className &&
			(claim.Spec.VolumeName == "" || claim.Spec.VolumeName == v.Name) &&
			v.Spec.Capacity.Storage().Cmp(*claim.Spec.Resources.Requests.Storage()) >= 0 &&
			!slices.ContainsFunc(claim.Spec.AccessModes, func(m corev1.PersistentVolumeAccessMode) bool {
				return !slices.Contains(v.Spec.AccessModes, m)
			})
	}
	for _, test := range []func(corev1.PersistentVolume) bool{reserved, free} {
		if i := slices.IndexFunc(volumes.Items, test); i >= 0 {
			return &volumes.Items[i], nil
		}
	}
	if static := claim.Spec.StorageClassName != nil && className == ""; static || claim.Spec.VolumeName != "" {
		return nil, nil
	}
	return s.provision(ctx, claim, className)
}

// provision makes a volume, whether or not the class exists.
func (s *Set) provision(
	ctx context.Context, claim *corev1.PersistentVolumeClaim, className string,
) (*corev1.PersistentVolume, error) {
	class := &storagev1.StorageClass{}
	if className != "" {
		if err := s.client.Get(ctx, client.ObjectKey{Name: className}, class); client.IgnoreNotFound(err) != nil {
			return nil, err
		}
	}
	if ptr.Deref(class.VolumeBindingMode, "") == storagev1.VolumeBindingWaitForFirstConsumer {
		if wanted, err := s.anyPodUses(ctx, claim, active); err != nil || !wanted {
			return nil, err
		}
	}
	name := "pvc-" + string(claim.UID)
	volume := &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: corev1.PersistentVolumeSpec{
			Capacity: corev1.ResourceList{
				corev1.ResourceStorage: *claim.Spec.Resources.Requests.Storage(),
			},
			AccessModes:                   claim.Spec.AccessModes,
			VolumeMode:                    claim.Spec.VolumeMode,
			StorageClassName:              className,
			ClaimRef:                      claimRef(claim),
			PersistentVolumeReclaimPolicy: ptr.Deref(class.ReclaimPolicy, corev1.PersistentVolumeReclaimDelete),
			PersistentVolumeSource: corev1.PersistentVolumeSource{
				CSI: &corev1.CSIPersistentVolumeSource{Driver: "seatrial.dev", VolumeHandle: name},
			},
		},
	}
	return volume, s.client.Create(ctx, volume)
}

func (s *Set) syncVolume(ctx context.Context, volume *corev1.PersistentVolume) error {
	if terminating(volume) && volume.Status.Phase != corev1.VolumeBound {
		return s.release(ctx, volume, kinds.VolumeProtection)
	}
	if !s.options.Workloads {
		return nil
	}
	phase := corev1.VolumeAvailable
	if ref := volume.Spec.ClaimRef; ref != nil && ref.UID != "" {
		claim := &corev1.PersistentVolumeClaim{}
		if err := s.client.Get(ctx, client.ObjectKey{Namespace: ref.Namespace, Name: ref.Name},
			claim); client.IgnoreNotFound(err) != nil {
			return err
		}
		if phase = corev1.VolumeBound; claim.UID != ref.UID {
			phase = corev1.VolumeReleased
		}
	}
	if phase == corev1.VolumeReleased && volume.Status.Phase == phase &&
		volume.Spec.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimDelete {
		return s.remove(ctx, volume)
	}
	return setStatus(ctx, s, volume, &volume.Status.Phase, phase)
}
