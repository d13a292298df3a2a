package kinds

import (
	"math"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

func (r *report) podTemplate(at *field.Path, t *corev1.PodTemplateSpec) {
	r.labels(at.Child("labels"), t.Labels)
	r.add(apivalidation.ValidateAnnotations(t.Annotations, at.Child("annotations"))...)
	r.podSpec(at.Child("spec"), &t.Spec)
	if len(t.Spec.EphemeralContainers) > 0 {
		r.forbidden(at.Child("spec", "ephemeralContainers"), "ephemeral containers not allowed in pod template")
	}
}

func (r *report) podSpec(at *field.Path, spec *corev1.PodSpec) {
	volumes := r.volumes(at.Child("volumes"), spec.Volumes)
	if len(spec.Containers) == 0 {
		r.required(at.Child("containers"), "")
	}
	names, hostPorts := seen[string]{}, seen[string]{}
	for i, c := range each(spec.Containers) {
		at := at.Child("containers").Index(i)
		r.container(at, c, volumes)
		r.claimed(at, c, spec.ResourceClaims)
		unique(r, at.Child("name"), c.Name, names)
		r.hostPorts(at, c, spec.HostNetwork, hostPorts)
		r.probesAndHooks(at, c, *spec.TerminationGracePeriodSeconds)
	}
	for i, c := range each(spec.InitContainers) {
		at := at.Child("initContainers").Index(i)
		r.container(at, c, volumes)
		r.claimed(at, c, spec.ResourceClaims)
		unique(r, at.Child("name"), c.Name, names)
		r.initContainer(at, c, *spec.TerminationGracePeriodSeconds)
	}

	oneOf(r, at.Child("restartPolicy"), spec.RestartPolicy, corev1.RestartPolicyAlways,
		corev1.RestartPolicyOnFailure, corev1.RestartPolicyNever)
	oneOf(r, at.Child("dnsPolicy"), spec.DNSPolicy, corev1.DNSClusterFirstWithHostNet,
		corev1.DNSClusterFirst, corev1.DNSDefault, corev1.DNSNone)
	r.labels(at.Child("nodeSelector"), spec.NodeSelector)
	r.podSecurity(at.Child("securityContext"), spec.SecurityContext)
	if spec.HostPID && spec.ShareProcessNamespace != nil && *spec.ShareProcessNamespace {
		r.invalid(at.Child("shareProcessNamespace"), true, "ShareProcessNamespace and HostPID cannot both be enabled")
	}
	r.affinity(at, spec.Affinity)
	r.dnsConfig(at, spec)
	for i, gate := range spec.ReadinessGates {
		r.format(at.Child("readinessGates").Index(i).Child("conditionType"),
			string(gate.ConditionType), validation.IsQualifiedName)
	}
	gates := seen[string]{}
	for i, gate := range spec.SchedulingGates {
		r.format(at.Child("schedulingGates").Index(i), gate.Name, validation.IsQualifiedName)
		unique(r, at.Child("schedulingGates").Index(i), gate.Name, gates)
	}
	r.topologySpread(at.Child("topologySpreadConstraints"), spec.TopologySpreadConstraints)
	r.optional(at.Child("serviceAccountName"), spec.ServiceAccountName, dnsSubdomain)
	r.optional(at.Child("nodeName"), spec.NodeName, dnsSubdomain)
	within(r, at.Child("activeDeadlineSeconds"), spec.ActiveDeadlineSeconds, 1, math.MaxInt32)
	r.optional(at.Child("hostname"), spec.Hostname, dnsLabel)
	r.optional(at.Child("subdomain"), spec.Subdomain, dnsLabel)
	for i, t := range each(spec.Tolerations) {
		r.toleration(at.Child("tolerations").Index(i), t)
	}
	for i, alias := range spec.HostAliases {
		at := at.Child("hostAliases").Index(i)
		r.ip(at.Child("ip"), alias.IP)
		for j, name := range alias.Hostnames {
			r.format(at.Child("hostnames").Index(j), name, dnsSubdomain)
		}
	}
	r.optional(at.Child("priorityClassName"), spec.PriorityClassName, dnsSubdomain)
	r.formatIfSet(at.Child("runtimeClassName"), spec.RuntimeClassName, dnsSubdomain)
	optionalOneOf(r, at.Child("preemptionPolicy"), spec.PreemptionPolicy,
		corev1.PreemptLowerPriority, corev1.PreemptNever)
	if spec.Resources != nil {
		r.resources(at.Child("resources"), spec.Resources)
		if len(spec.Resources.Claims) > 0 {
			r.forbidden(at.Child("resources", "claims"), "claims may not be set for Resources at pod-level")
		}
	}
	if len(spec.Overhead) > 0 {
		r.containerResources(at.Child("overhead", "limits"), spec.Overhead)
	}
	r.hostProcesses(at, spec)
	for i, claim := range spec.ResourceClaims {
		at := at.Child("resourceClaims").Index(i)
		r.mandatory(at.Child("name"), claim.Name, dnsLabel)
		if claim.ResourceClaimName == nil && claim.ResourceClaimTemplateName == nil {
			r.invalid(at, claim, "must specify one of: `resourceClaimName`, `resourceClaimTemplateName`")
		}
	}
	if spec.OS != nil {
		oneOf(r, at.Child("os"), spec.OS.Name, corev1.Linux, corev1.Windows)
	}
}

func (r *report) dnsConfig(pod *field.Path, spec *corev1.PodSpec) {
	at, config := pod.Child("dnsConfig"), spec.DNSConfig
	if config == nil {
		if spec.DNSPolicy == corev1.DNSNone {
			r.required(at, "must provide `dnsConfig` when `dnsPolicy` is None")
		}
		return
	}
	if spec.DNSPolicy == corev1.DNSNone && len(config.Nameservers) == 0 {
		r.required(at.Child("nameservers"), "must provide at least one DNS nameserver when `dnsPolicy` is None")
	}
	if len(config.Nameservers) > 3 {
		r.invalid(at.Child("nameservers"), config.Nameservers, "must not have more than 3 nameservers")
	}
	for i, server := range config.Nameservers {
		r.ip(at.Child("nameservers").Index(i), server)
	}
	for i, domain := range config.Searches {
		r.optional(at.Child("searches").Index(i), strings.TrimSuffix(domain, "."),
			validation.IsDNS1123SubdomainWithUnderscore)
	}
	for i, option := range config.Options {
		if option.Name == "" {
			r.required(at.Child("options").Index(i), "must not be empty")
		}
	}
}
