package kinds

import (
	resourcev1 "k8s.io/api/resource/v1"
)

func deviceClassRules() Rules {
	rules := conventional()
	rules.ReturnDeleted = true
	return rules
}

func deviceClaimRules() Rules {
	rules := withStatus()
	rules.ReturnDeleted = true
	rules.Default = on(func(claim *resourcev1.ResourceClaim) { defaultDevices(&claim.Spec) })
	rules.ValidateUpdate = comparing(func(r *report, claim, old *resourcev1.ResourceClaim) {
		immutable(r, specPath, &claim.Spec, &old.Spec)
	})
	return rules
}

func deviceTemplateRules() Rules {
	return Rules{
		Default: on(func(t *resourcev1.ResourceClaimTemplate) { defaultDevices(&t.Spec.Spec) }),
		ValidateUpdate: comparing(func(r *report, t, old *resourcev1.ResourceClaimTemplate) {
			immutable(r, specPath, &t.Spec, &old.Spec)
		}),
		ReturnDeleted: true,
	}
}

func defaultDevices(spec *resourcev1.ResourceClaimSpec) {
	amount := func(mode *resourcev1.DeviceAllocationMode, count *int64) {
		if fill(mode, resourcev1.DeviceAllocationModeExactCount); *mode == resourcev1.DeviceAllocationModeExactCount {
			fill(count, 1)
		}
	}
	for _, request := range spec.Devices.Requests {
		if request.Exactly != nil {
			amount(&request.Exactly.AllocationMode, &request.Exactly.Count)
		}
		for _, option := range each(request.FirstAvailable) {
			amount(&option.AllocationMode, &option.Count)
		}
	}
}
