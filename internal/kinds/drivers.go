package kinds

import (
	"maps"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"
)

func storageClassRules() Rules {
	return Rules{
		Default: on(func(c *storagev1.StorageClass) {
			fillPtr(&c.ReclaimPolicy, corev1.PersistentVolumeReclaimDelete)
			fillPtr(&c.VolumeBindingMode, storagev1.VolumeBindingImmediate)
		}),
		Validate: checking(func(r *report, c *storagev1.StorageClass) {
			r.mandatory(field.NewPath("provisioner"), strings.ToLower(c.Provisioner), validation.IsQualifiedName)
			optionalOneOf(r, field.NewPath("reclaimPolicy"), c.ReclaimPolicy, "Delete", "Retain")
			optionalOneOf(r, field.NewPath("volumeBindingMode"), c.VolumeBindingMode, "Immediate", "WaitForFirstConsumer")
		}),
		ValidateUpdate: comparing(func(r *report, c, old *storagev1.StorageClass) {
			fixed := func(name string, unchanged bool) {
				if !unchanged {
					r.forbidden(field.NewPath(name), "updates to "+name+" are forbidden.")
				}
			}
			fixed("parameters", maps.Equal(c.Parameters, old.Parameters))
			fixed("provisioner", c.Provisioner == old.Provisioner)
			fixed("reclaimPolicy", ptr.Equal(c.ReclaimPolicy, old.ReclaimPolicy))
			immutable(r, field.NewPath("volumeBindingMode"), c.VolumeBindingMode, old.VolumeBindingMode)
		}),
		ReturnDeleted: true,
	}
}

func csiDriverRules() Rules {
	rules := conventional()
	rules.ReturnDeleted, rules.RequireVersion, rules.PrepareCreate = true, true, nil
	rules.Default = on(func(d *storagev1.CSIDriver) {
		spec := &d.Spec
		fillPtr(&spec.AttachRequired, true)
		fillPtr(&spec.PodInfoOnMount, false)
		fillPtr(&spec.StorageCapacity, false)
		fillPtr(&spec.RequiresRepublish, false)
		fillPtr(&spec.SELinuxMount, false)
		fillPtr(&spec.FSGroupPolicy, storagev1.ReadWriteOnceWithFSTypeFSGroupPolicy)
		if len(spec.VolumeLifecycleModes) == 0 {
			spec.VolumeLifecycleModes = []storagev1.VolumeLifecycleMode{storagev1.VolumeLifecyclePersistent}
		}
	})
	return rules
}

// driverRecordRules are those of the objects that CSI drivers keep.
func driverRecordRules() Rules {
	rules := withStatus()
	rules.ReturnDeleted, rules.RequireVersion = true, true
	return rules
}

func storageCapacityRules() Rules { return Rules{RequireVersion: true} }
