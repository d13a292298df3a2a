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
			for i, term := range c.AllowedTopologies {
				for j, e := range term.MatchLabelExpressions {
					at := field.NewPath("allowedTopologies").Index(i).Child("matchLabelExpressions").Index(j)
					if r.format(at.Child("key"), e.Key, validation.IsQualifiedName); len(e.Values) == 0 {
						r.required(at.Child("values"), "")
					}
				}
			}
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
	rules.Validate = checking(func(r *report, d *storagev1.CSIDriver) {
		optionalOneOf(r, specPath.Child("fsGroupPolicy"), d.Spec.FSGroupPolicy, "File", "None", "ReadWriteOnceWithFSType")
		for _, mode := range d.Spec.VolumeLifecycleModes {
			oneOf(r, specPath.Child("volumeLifecycleModes"), mode, "Persistent", "Ephemeral")
		}
		for i, request := range d.Spec.TokenRequests {
			r.tokenLife(specPath.Child("tokenRequests").Index(i), request.ExpirationSeconds)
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

func csiNodeRules() Rules {
	rules := driverRecordRules()
	rules.Validate = checking(func(r *report, node *storagev1.CSINode) {
		for i, driver := range node.Spec.Drivers {
			at := specPath.Child("drivers").Index(i)
			r.csiDriver(at.Child("name"), driver.Name)
			if r.present(at.Child("nodeID"), driver.NodeID); driver.Allocatable != nil {
				nonNegative(r, at.Child("allocatable", "count"), driver.Allocatable.Count)
			}
		}
	})
	return rules
}

func attachmentRules() Rules {
	rules := driverRecordRules()
	rules.Validate = checking(func(r *report, a *storagev1.VolumeAttachment) {
		r.csiDriver(specPath.Child("attacher"), a.Spec.Attacher)
		switch source := a.Spec.Source; count(source.InlineVolumeSpec != nil, source.PersistentVolumeName != nil) {
		case 0:
			r.required(specPath.Child("source"), "must specify exactly one of inlineVolumeSpec and persistentVolumeName")
		case 2:
			r.forbidden(specPath.Child("source"), "must specify exactly one of inlineVolumeSpec and persistentVolumeName")
		}
		r.formatIfSet(specPath.Child("source", "persistentVolumeName"), a.Spec.Source.PersistentVolumeName, dnsSubdomain)
		r.format(specPath.Child("nodeName"), a.Spec.NodeName, dnsSubdomain)
	})
	rules.ValidateUpdate = comparing(func(r *report, a, old *storagev1.VolumeAttachment) {
		immutable(r, specPath, &a.Spec, &old.Spec)
	})
	return rules
}

func storageCapacityRules() Rules {
	class, topology := field.NewPath("storageClassName"), field.NewPath("nodeTopology")
	return Rules{
		Validate: checking(func(r *report, c *storagev1.CSIStorageCapacity) {
			r.selector(topology, c.NodeTopology)
			if r.format(class, c.StorageClassName, dnsSubdomain); c.Capacity != nil {
				r.quantity(field.NewPath("capacity"), *c.Capacity)
			}
		}),
		ValidateUpdate: comparing(func(r *report, c, old *storagev1.CSIStorageCapacity) {
			immutable(r, topology, c.NodeTopology, old.NodeTopology)
			immutable(r, class, c.StorageClassName, old.StorageClassName)
		}),
		RequireVersion: true,
	}
}
