package kinds

import (
	"net/netip"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"
)

var clusterIPsPath = specPath.Child("clusterIPs")

func (r *report) service(s *corev1.Service) {
	spec := &s.Spec
	if len(spec.Ports) == 0 && !headless(spec) && hasClusterIP(spec) {
		r.required(specPath.Child("ports"), "")
	}
	if headless(spec) && hasNodePorts(spec) {
		r.invalid(clusterIPsPath.Index(0), spec.ClusterIP, "may not be set to 'None' for "+string(spec.Type)+" services")
	}
	if hasClusterIP(spec) {
		r.addresses(spec)
	} else {
		r.externalName(spec)
	}
	r.servicePorts(spec)
	r.labels(selectorPath, spec.Selector)
	oneOf(r, specPath.Child("sessionAffinity"), spec.SessionAffinity,
		corev1.ServiceAffinityClientIP, corev1.ServiceAffinityNone)
	if spec.SessionAffinity == corev1.ServiceAffinityClientIP {
		if seconds := *spec.SessionAffinityConfig.ClientIP.TimeoutSeconds; seconds <= 0 || seconds > 86400 {
			r.invalid(specPath.Child("sessionAffinityConfig", "clientIP", "timeoutSeconds"),
				seconds, "must be greater than 0 and less than 86400")
		}
	}
	for i, ip := range spec.ExternalIPs {
		r.routableIP(specPath.Child("externalIPs").Index(i), ip)
	}
	oneOf(r, specPath.Child("type"), spec.Type,
		corev1.ServiceTypeClusterIP, corev1.ServiceTypeExternalName,
		corev1.ServiceTypeLoadBalancer, corev1.ServiceTypeNodePort)
	r.loadBalancerFields(spec)

	if at, policy := specPath.Child("externalTrafficPolicy"), spec.ExternalTrafficPolicy; reachableFromOutside(spec) {
		oneOf(r, at, policy, corev1.ServiceExternalTrafficPolicyCluster, corev1.ServiceExternalTrafficPolicyLocal)
	} else if policy != "" {
		r.invalid(at, policy, "may only be set for externally-accessible services")
	}
	if spec.HealthCheckNodePort != 0 && !hasHealthCheck(spec) {
		r.invalid(specPath.Child("healthCheckNodePort"), spec.HealthCheckNodePort,
			"may only be set when `type` is 'LoadBalancer' and `externalTrafficPolicy` is 'Local'")
	}
	optionalOneOf(r, specPath.Child("internalTrafficPolicy"), spec.InternalTrafficPolicy,
		corev1.ServiceInternalTrafficPolicyCluster, corev1.ServiceInternalTrafficPolicyLocal)
	optionalOneOf(r, specPath.Child("trafficDistribution"), spec.TrafficDistribution,
		"PreferClose", "PreferSameZone", "PreferSameNode")
}

func (r *report) externalName(spec *corev1.ServiceSpec) {
	forbid := func(name string, set bool) {
		if set {
			r.forbidden(specPath.Child(name), "may not be set for ExternalName services")
		}
	}
	forbid("clusterIPs", len(spec.ClusterIPs) > 0)
	forbid("ipFamilies", len(spec.IPFamilies) > 0)
	forbid("ipFamilyPolicy", spec.IPFamilyPolicy != nil)
	r.mandatory(specPath.Child("externalName"), strings.TrimSuffix(spec.ExternalName, "."), dnsSubdomain)
}

func (r *report) addresses(spec *corev1.ServiceSpec) {
	if len(spec.ClusterIPs) > 0 && spec.ClusterIP == "" {
		r.invalid(clusterIPsPath, spec.ClusterIPs, "must be empty when `clusterIP` is not specified")
	} else if len(spec.ClusterIPs) > 0 && spec.ClusterIPs[0] != spec.ClusterIP {
		r.invalid(clusterIPsPath, spec.ClusterIPs, "first value must match `clusterIP`")
	}
	if headless(spec) && len(spec.Selector) == 0 {
		return
	}
	policy := specPath.Child("ipFamilyPolicy")
	optionalOneOf(r, policy, spec.IPFamilyPolicy, corev1.IPFamilyPolicyPreferDualStack,
		corev1.IPFamilyPolicyRequireDualStack, corev1.IPFamilyPolicySingleStack)
	if ptr.Deref(spec.IPFamilyPolicy, "") == corev1.IPFamilyPolicyRequireDualStack {
		r.invalid(policy, spec.IPFamilyPolicy, "this cluster is not configured for dual-stack services")
	}
	for i, family := range spec.IPFamilies {
		at := specPath.Child("ipFamilies").Index(i)
		oneOf(r, at, family, corev1.IPv4Protocol, corev1.IPv6Protocol)
		if family == corev1.IPv6Protocol {
			r.invalid(at, family, "not configured on this cluster")
		}
	}
	for i, ip := range spec.ClusterIPs {
		if ip != corev1.ClusterIPNone {
			r.ip(clusterIPsPath.Index(i), ip)
		}
	}
}

func (r *report) servicePorts(spec *corev1.ServiceSpec) {
	names, ports, nodePorts := seen[string]{}, seen[corev1.ServicePort]{}, seen[corev1.ServicePort]{}
	for i, p := range each(spec.Ports) {
		at := specPath.Child("ports").Index(i)
		if p.Name != "" || len(spec.Ports) > 1 {
			r.mandatory(at.Child("name"), p.Name, dnsLabel)
		}
		if p.Name != "" {
			unique(r, at.Child("name"), p.Name, names)
		}
		r.port(at.Child("port"), p.Port)
		r.protocol(at.Child("protocol"), p.Protocol)
		r.portOrName(at.Child("targetPort"), p.TargetPort)
		if p.AppProtocol != nil {
			r.format(at.Child("appProtocol"), *p.AppProtocol, validation.IsQualifiedName)
		}
		if p.NodePort != 0 && spec.Type == corev1.ServiceTypeClusterIP {
			r.forbidden(at.Child("nodePort"), "may not be used when `type` is 'ClusterIP'")
		}
		if p.NodePort != 0 && nodePorts.again(corev1.ServicePort{Protocol: p.Protocol, NodePort: p.NodePort}) {
			r.add(field.Duplicate(at.Child("nodePort"), p.NodePort))
		}
		unique(r, at, corev1.ServicePort{Protocol: p.Protocol, Port: p.Port}, ports)
	}
}

func (r *report) loadBalancerFields(spec *corev1.ServiceSpec) {
	const only = "may only be used when `type` is 'LoadBalancer'"
	ranges := specPath.Child("LoadBalancerSourceRanges")
	for i, cidr := range spec.LoadBalancerSourceRanges {
		r.add(validation.IsValidCIDRForLegacyField(ranges.Index(i), strings.TrimSpace(cidr), false, nil)...)
	}
	if balanced(spec) {
		return
	}
	if len(spec.LoadBalancerSourceRanges) > 0 {
		r.forbidden(ranges, only)
	}
	if spec.AllocateLoadBalancerNodePorts != nil {
		r.forbidden(specPath.Child("allocateLoadBalancerNodePorts"), only)
	}
	if spec.LoadBalancerClass != nil {
		r.forbidden(specPath.Child("loadBalancerClass"), only)
	}
}

// routableIP checks an address that other machines must be able to reach.
func (r *report) routableIP(at *field.Path, text string) {
	switch ip, err := netip.ParseAddr(text); {
	case err != nil:
		r.ip(at, text)
	case ip.IsUnspecified():
		r.invalid(at, text, "may not be unspecified ("+text+")")
	case ip.IsLoopback():
		r.invalid(at, text, "may not be in the loopback range (127.0.0.0/8, ::1/128)")
	case ip.IsLinkLocalUnicast():
		r.invalid(at, text, "may not be in the link-local range (169.254.0.0/16, fe80::/10)")
	}
}

func (r *report) serviceUpdate(s, old *corev1.Service) {
	spec, before := &s.Spec, &old.Spec
	if hasClusterIP(spec) && hasClusterIP(before) && before.ClusterIP != "" && spec.ClusterIP != before.ClusterIP {
		r.invalid(clusterIPsPath.Index(0), spec.ClusterIPs, "may not change once set")
	}
	if balanced(spec) && balanced(before) && !ptr.Equal(spec.LoadBalancerClass, before.LoadBalancerClass) {
		r.invalid(specPath.Child("loadBalancerClass"), spec.LoadBalancerClass, "may not change once set")
	}
	if hasHealthCheck(spec) && hasHealthCheck(before) && spec.HealthCheckNodePort != before.HealthCheckNodePort {
		r.forbidden(specPath.Child("healthCheckNodePort"), "field is immutable")
	}
}

func (r *report) serviceStatus(s, _ *corev1.Service) {
	at := statusPath.Child("loadBalancer", "ingress")
	if len(s.Status.LoadBalancer.Ingress) > 0 && !balanced(&s.Spec) {
		r.forbidden(at, "may only be used when `spec.type` is 'LoadBalancer'")
		return
	}
	for i, ingress := range s.Status.LoadBalancer.Ingress {
		r.balancerAddress(at.Index(i), ingress.IP, ingress.Hostname)
	}
}

func (r *report) balancerAddress(at *field.Path, ip, hostname string) {
	if ip != "" {
		r.ip(at.Child("ip"), ip)
	}
	r.optional(at.Child("hostname"), hostname, dnsSubdomain)
	r.notIP(at.Child("hostname"), hostname)
}

func (r *report) notIP(at *field.Path, host string) {
	if _, err := netip.ParseAddr(host); err == nil {
		r.invalid(at, host, "must be a DNS name, not an IP address")
	}
}
