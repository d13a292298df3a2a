package kinds

import (
	"cmp"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/diff"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/seatrial-dev/seatrial/internal/cluster/values"
)

// The finalizers that keep claims and volumes while they are in use.
const (
	ClaimProtection  = "kubernetes.io/pvc-protection"
	VolumeProtection = "kubernetes.io/pv-protection"
)

func protect(o *metav1.ObjectMeta, finalizer string) {
	if !slices.Contains(o.Finalizers, finalizer) {
		o.Finalizers = append(o.Finalizers, finalizer)
	}
}

func claimRules() Rules {
	rules := withStatus()
	rules.ReturnDeleted = true
	rules.Default = on(defaultClaim)
	rules.Admit = on(func(c *corev1.PersistentVolumeClaim) { protect(&c.ObjectMeta, ClaimProtection) })
	rules.PrepareCreate = on(func(c *corev1.PersistentVolumeClaim) {
		c.Status = corev1.PersistentVolumeClaimStatus{Phase: corev1.ClaimPending}
		mirrorDataSource(&c.Spec)
	})
	rules.PrepareUpdate = onUpdate(func(c, old *corev1.PersistentVolumeClaim) {
		c.Status = old.Status
		mirrorDataSource(&c.Spec)
	})
	rules.Validate = checking(func(r *report, c *corev1.PersistentVolumeClaim) { r.claimSpec(specPath, &c.Spec) })
	rules.ValidateUpdate = comparing((*report).claimUpdate)
	return rules
}

func defaultClaim(c *corev1.PersistentVolumeClaim) {
	fill(&c.Status.Phase, corev1.ClaimPending)
	defaultClaimSpec(&c.Spec)
}

func defaultClaimSpec(spec *corev1.PersistentVolumeClaimSpec) {
	fillPtr(&spec.VolumeMode, corev1.PersistentVolumeFilesystem)
	roundUp(spec.Resources.Limits, spec.Resources.Requests)
}

func mirrorDataSource(spec *corev1.PersistentVolumeClaimSpec) {
	// The older field silently drops all but claims and snapshots.
	if from := spec.DataSource; from != nil && spec.DataSourceRef == nil {
		if kind := from.Kind + "." + ptr.Deref(from.APIGroup, ""); kind != "PersistentVolumeClaim." &&
			kind != "VolumeSnapshot.snapshot.storage.k8s.io" {
			spec.DataSource = nil
		}
	}
	if from := spec.DataSource; from != nil {
		fillPtr(&spec.DataSourceRef,
			corev1.TypedObjectReference{APIGroup: from.APIGroup, Kind: from.Kind, Name: from.Name})
	} else if from := spec.DataSourceRef; from != nil && ptr.Deref(from.Namespace, "") == "" {
		spec.DataSource = &corev1.TypedLocalObjectReference{APIGroup: from.APIGroup, Kind: from.Kind, Name: from.Name}
	}
}

func (r *report) accessModes(at *field.Path, modes []corev1.PersistentVolumeAccessMode) {
	for _, mode := range modes {
		oneOf(r, at, mode, corev1.ReadOnlyMany, corev1.ReadWriteMany, corev1.ReadWriteOnce, corev1.ReadWriteOncePod)
	}
	if slices.Contains(modes, corev1.ReadWriteOncePod) && len(slices.Compact(slices.Clone(modes))) > 1 {
		r.forbidden(at, "may not use ReadWriteOncePod with other access modes")
	}
}

func (r *report) claimSpec(at *field.Path, spec *corev1.PersistentVolumeClaimSpec) {
	if len(spec.AccessModes) == 0 {
		r.required(at.Child("accessModes"), "at least 1 access mode is required")
	}
	r.selector(at.Child("selector"), spec.Selector)
	r.accessModes(at.Child("accessModes"), spec.AccessModes)
	if size, ok := spec.Resources.Requests[corev1.ResourceStorage]; !ok {
		r.required(at.Child("resources").Key("storage"), "")
	} else if size.Sign() <= 0 {
		r.invalid(at.Child("resources").Key("storage"), size.String(), "must be greater than zero")
	}
	r.optional(at.Child("storageClassName"), ptr.Deref(spec.StorageClassName, ""), dnsSubdomain)
	r.optional(at.Child("volumeAttributesClassName"), ptr.Deref(spec.VolumeAttributesClassName, ""), dnsSubdomain)
	source := func(at *field.Path, group *string, kind, name string) {
		r.present(at.Child("name"), name)
		if r.present(at.Child("kind"), kind) && ptr.Deref(group, "") == "" && kind != "PersistentVolumeClaim" {
			r.invalid(at, kind, "must be 'PersistentVolumeClaim' when referencing the default apiGroup")
		}
	}
	if from := spec.DataSource; from != nil {
		source(at.Child("dataSource"), from.APIGroup, from.Kind, from.Name)
	}
	if from := spec.DataSourceRef; from != nil {
		source(at.Child("dataSourceRef"), from.APIGroup, from.Kind, from.Name)
	}
	optionalOneOf(r, at.Child("volumeMode"), spec.VolumeMode,
		corev1.PersistentVolumeBlock, corev1.PersistentVolumeFilesystem)
}

func (r *report) claimUpdate(c, old *corev1.PersistentVolumeClaim) {
	fixed := old.Spec.DeepCopy()
	fill(&fixed.VolumeName, c.Spec.VolumeName)
	fill(&fixed.StorageClassName, c.Spec.StorageClassName)
	size, before := c.Spec.Resources.Requests[corev1.ResourceStorage], old.Spec.Resources.Requests[corev1.ResourceStorage]
	if old.Status.Phase == corev1.ClaimBound && fixed.Resources.Requests != nil {
		fixed.Resources.Requests[corev1.ResourceStorage] = size
		fixed.VolumeAttributesClassName = c.Spec.VolumeAttributesClassName
	}
	if !values.Same(&c.Spec, fixed) {
		r.forbidden(specPath,
			"spec is immutable after creation except resources.requests and volumeAttributesClassName for "+
				"bound claims\n"+diff.Diff(fixed, &c.Spec))
	}
	if size.Cmp(before) < 0 && size.Cmp(old.Status.Capacity[corev1.ResourceStorage]) <= 0 {
		r.forbidden(specPath.Child("resources", "requests", "storage"), "field can not be less than status.capacity")
	}
	immutable(r, field.NewPath("volumeMode"), c.Spec.VolumeMode, old.Spec.VolumeMode)
}

func volumeRules() Rules {
	rules := withStatus()
	rules.ReturnDeleted = true
	rules.Default = on(func(v *corev1.PersistentVolume) {
		fill(&v.Status.Phase, corev1.VolumePending)
		fill(&v.Spec.PersistentVolumeReclaimPolicy, corev1.PersistentVolumeReclaimRetain)
		fillPtr(&v.Spec.VolumeMode, corev1.PersistentVolumeFilesystem)
		if v.Spec.HostPath != nil {
			fillPtr(&v.Spec.HostPath.Type, corev1.HostPathUnset)
		}
		roundUp(v.Spec.Capacity)
	})
	rules.Admit = on(func(v *corev1.PersistentVolume) { protect(&v.ObjectMeta, VolumeProtection) })
	rules.PrepareCreate = on(func(v *corev1.PersistentVolume) {
		v.Status = corev1.PersistentVolumeStatus{
			Phase: corev1.VolumePending, LastPhaseTransitionTime: new(metav1.Now().Rfc3339Copy()),
		}
	})
	rules.PrepareStatus = onUpdate(func(v, old *corev1.PersistentVolume) {
		v.Spec = old.Spec
		since := &v.Status.LastPhaseTransitionTime
		if fill(since, old.Status.LastPhaseTransitionTime); v.Status.Phase != old.Status.Phase &&
			(*since).Equal(old.Status.LastPhaseTransitionTime) {
			*since = new(metav1.Now().Rfc3339Copy())
		}
	})
	rules.Validate = checking((*report).volume)
	rules.ValidateUpdate = comparing(func(r *report, v, old *corev1.PersistentVolume) {
		if now, before := &v.Spec.PersistentVolumeSource, &old.Spec.PersistentVolumeSource; !values.Same(now, before) {
			r.forbidden(specPath.Child("persistentvolumesource"),
				"spec.persistentvolumesource is immutable after creation\n"+diff.Diff(before, now))
		}
		immutable(r, field.NewPath("volumeMode"), v.Spec.VolumeMode, old.Spec.VolumeMode)
	})
	return rules
}

func (r *report) volume(v *corev1.PersistentVolume) {
	spec := &v.Spec
	if len(spec.AccessModes) == 0 {
		r.required(specPath.Child("accessModes"), "")
	}
	r.accessModes(specPath.Child("accessModes"), spec.AccessModes)
	if len(spec.Capacity) == 0 {
		r.required(specPath.Child("capacity"), "")
	}
	if _, ok := spec.Capacity[corev1.ResourceStorage]; !ok || len(spec.Capacity) > 1 {
		r.add(field.NotSupported(specPath.Child("capacity"), spec.Capacity, []string{"storage"}))
	}
	oneOf(r, specPath.Child("persistentVolumeReclaimPolicy"),
		spec.PersistentVolumeReclaimPolicy, "Delete", "Recycle", "Retain")
	if spec.HostPath != nil {
		r.hostPath(specPath.Child("hostPath"), spec.HostPath)
	}
	if spec.NFS != nil {
		r.nfs(specPath.Child("nfs"), spec.NFS)
	}
	if spec.CSI != nil {
		r.csiDriver(specPath.Child("csi", "driver"), spec.CSI.Driver)
		r.present(specPath.Child("csi", "volumeHandle"), spec.CSI.VolumeHandle)
	}
	if spec.Local != nil && spec.NodeAffinity == nil {
		r.required(specPath.Child("nodeAffinity"), "Local volume requires node affinity")
	}
	if spec.NodeAffinity != nil {
		r.nodeSelector(specPath.Child("nodeAffinity", "required"), spec.NodeAffinity.Required)
	}
	r.optional(specPath.Child("storageClassName"), spec.StorageClassName, dnsSubdomain)
	optionalOneOf(r, specPath.Child("volumeMode"), spec.VolumeMode,
		corev1.PersistentVolumeBlock, corev1.PersistentVolumeFilesystem)
	choice := union{report: r, at: specPath, what: "volume type"}
	choice.takes("hostPath", spec.HostPath != nil)
	for source, value := range reflect.ValueOf(spec.PersistentVolumeSource).Fields() {
		if name, _, _ := strings.Cut(source.Tag.Get("json"), ","); name != "hostPath" && name != "flexVolume" {
			choice.takes(name, !value.IsNil())
		}
	}
	// The real server lets a flexVolume stand beside another source.
	if !choice.taken && spec.FlexVolume == nil {
		r.required(specPath, "must specify a volume type")
	}
}

// StorageClassOf returns the class that a claim asks for, in its spec or in the older annotation.
func StorageClassOf(claim *corev1.PersistentVolumeClaim) string {
	return cmp.Or(claim.Annotations[corev1.BetaStorageClassAnnotation], ptr.Deref(claim.Spec.StorageClassName, ""))
}
