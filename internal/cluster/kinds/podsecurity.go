package kinds

import (
	"cmp"
	"math"
	"regexp"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"
)

var sysctlName = regexp.MustCompile(`^([a-z0-9]([-_a-z0-9]*[a-z0-9])?[\./])*[a-z0-9]([-_a-z0-9]*[a-z0-9])?$`)

func (r *report) id(at *field.Path, id *int64) { within(r, at, id, 0, math.MaxInt32) }

func (r *report) podSecurity(at *field.Path, sc *corev1.PodSecurityContext) {
	if sc == nil {
		return
	}
	r.id(at.Child("fsGroup"), sc.FSGroup)
	r.id(at.Child("runAsUser"), sc.RunAsUser)
	r.id(at.Child("runAsGroup"), sc.RunAsGroup)
	for i, group := range each(sc.SupplementalGroups) {
		r.id(at.Child("supplementalGroups").Index(i), group)
	}
	optionalOneOf(r, at.Child("fsGroupChangePolicy"), sc.FSGroupChangePolicy,
		corev1.FSGroupChangeAlways, corev1.FSGroupChangeOnRootMismatch)
	optionalOneOf(r, at.Child("supplementalGroupsPolicy"), sc.SupplementalGroupsPolicy, "Merge", "Strict")
	optionalOneOf(r, at.Child("seLinuxChangePolicy"), sc.SELinuxChangePolicy, corev1.SELinuxChangePolicyRecursive)
	names := seen[string]{}
	for i, sysctl := range sc.Sysctls {
		if at := at.Child("sysctls").Index(i).Child("name"); r.present(at, sysctl.Name) {
			if len(sysctl.Name) > 253 || !sysctlName.MatchString(sysctl.Name) {
				r.invalid(at, sysctl.Name, "must have at most 253 characters and match regex "+sysctlName.String())
			}
			unique(r, at, sysctl.Name, names)
		}
	}
	r.windows(at, sc.WindowsOptions)
	r.seccomp(at, sc.SeccompProfile)
	r.appArmor(at, sc.AppArmorProfile)
}

func (r *report) appArmor(context *field.Path, profile *corev1.AppArmorProfile) {
	if profile != nil {
		oneOf(r, context.Child("appArmorProfile", "type"), profile.Type, "Localhost", "RuntimeDefault", "Unconfined")
	}
}

func (r *report) seccomp(context *field.Path, profile *corev1.SeccompProfile) {
	if profile == nil {
		return
	}
	at := context.Child("seccompProfile")
	if profile.Type == "" {
		r.required(at.Child("type"), "type is required when seccompProfile is set")
	} else {
		oneOf(r, at.Child("type"), profile.Type, corev1.SeccompProfileTypeLocalhost,
			corev1.SeccompProfileTypeRuntimeDefault, corev1.SeccompProfileTypeUnconfined)
	}
	switch local := profile.Type == corev1.SeccompProfileTypeLocalhost; {
	case local && profile.LocalhostProfile == nil:
		r.required(at.Child("localhostProfile"), "must be set when seccomp type is Localhost")
	case !local && profile.LocalhostProfile != nil:
		r.invalid(at.Child("localhostProfile"), profile, "can only be set when seccomp type is Localhost")
	}
}

func (r *report) windows(context *field.Path, options *corev1.WindowsSecurityContextOptions) {
	if options != nil && options.GMSACredentialSpecName != nil {
		r.format(context.Child("windowsOptions", "gmsaCredentialSpecName"), *options.GMSACredentialSpecName, dnsSubdomain)
	}
}

func (r *report) hostProcesses(at *field.Path, spec *corev1.PodSpec) {
	var inherited *bool
	if sc := spec.SecurityContext; sc != nil && sc.WindowsOptions != nil {
		inherited = sc.WindowsOptions.HostProcess
	}
	for _, c := range each(spec.Containers) {
		hosted := inherited
		if sc := c.SecurityContext; sc != nil && sc.WindowsOptions != nil {
			hosted = cmp.Or(sc.WindowsOptions.HostProcess, inherited)
		}
		if ptr.Deref(hosted, false) && !spec.HostNetwork {
			r.invalid(at.Child("hostNetwork"), false,
				"hostNetwork must be true if pod contains any hostProcess containers")
			return
		}
	}
}
