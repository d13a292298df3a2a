package kinds

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/seatrial-dev/seatrial/internal/cluster/values"
)

// serviceRules leave to the server the allocation of addresses and ports. The
// cluster has IPv4 only.
func serviceRules() Rules {
	return Rules{
		Default: on(defaultService),
		PrepareCreate: on(func(s *corev1.Service) {
			s.Status = corev1.ServiceStatus{}
			completeAddresses(&s.Spec)
		}),
		PrepareUpdate:  onUpdate(prepareServiceUpdate),
		PrepareStatus:  keepSpec,
		ValidateName:   apivalidation.NameIsDNS1035Label,
		Validate:       checking((*report).service),
		ValidateUpdate: comparing((*report).serviceUpdate),
		ValidateStatus: comparing((*report).serviceStatus),
		Fields: selectable(func(s *corev1.Service) fields.Set {
			return fields.Set{"spec.clusterIP": s.Spec.ClusterIP, "spec.type": string(s.Spec.Type)}
		}),
		CreateOnUpdate: true,
		ReturnDeleted:  true,
	}
}

func hasClusterIP(spec *corev1.ServiceSpec) bool { return spec.Type != corev1.ServiceTypeExternalName }

func balanced(spec *corev1.ServiceSpec) bool { return spec.Type == corev1.ServiceTypeLoadBalancer }

func hasNodePorts(spec *corev1.ServiceSpec) bool {
	return spec.Type == corev1.ServiceTypeNodePort || balanced(spec)
}

func hasHealthCheck(spec *corev1.ServiceSpec) bool {
	return balanced(spec) && spec.ExternalTrafficPolicy == corev1.ServiceExternalTrafficPolicyLocal
}

func reachableFromOutside(spec *corev1.ServiceSpec) bool {
	return hasNodePorts(spec) || spec.Type == corev1.ServiceTypeClusterIP && len(spec.ExternalIPs) > 0
}

func headless(spec *corev1.ServiceSpec) bool { return spec.ClusterIP == corev1.ClusterIPNone }

func defaultService(s *corev1.Service) {
	spec := &s.Spec
	fill(&spec.Type, corev1.ServiceTypeClusterIP)
	fill(&spec.SessionAffinity, corev1.ServiceAffinityNone)
	switch spec.SessionAffinity {
	case corev1.ServiceAffinityNone:
		spec.SessionAffinityConfig = nil
	case corev1.ServiceAffinityClientIP:
		config := fillPtr(&spec.SessionAffinityConfig, corev1.SessionAffinityConfig{})
		fillPtr(&fillPtr(&config.ClientIP, corev1.ClientIPConfig{}).TimeoutSeconds,
			corev1.DefaultClientIPServiceAffinitySeconds)
	}
	for _, port := range each(spec.Ports) {
		fill(&port.Protocol, corev1.ProtocolTCP)
		if port.TargetPort == intstr.FromInt32(0) || port.TargetPort == intstr.FromString("") {
			port.TargetPort = intstr.FromInt32(port.Port)
		}
	}
	if reachableFromOutside(spec) {
		fill(&spec.ExternalTrafficPolicy, corev1.ServiceExternalTrafficPolicyCluster)
	}
	if hasClusterIP(spec) {
		fillPtr(&spec.InternalTrafficPolicy, corev1.ServiceInternalTrafficPolicyCluster)
	}
	if balanced(spec) {
		fillPtr(&spec.AllocateLoadBalancerNodePorts, true)
		for _, ingress := range each(s.Status.LoadBalancer.Ingress) {
			if ingress.IP != "" {
				fillPtr(&ingress.IPMode, corev1.LoadBalancerIPModeVIP)
			}
		}
	}
}

func completeAddresses(spec *corev1.ServiceSpec) {
	if spec.ClusterIP != "" && len(spec.ClusterIPs) == 0 {
		spec.ClusterIPs = []string{spec.ClusterIP}
	}
	if !hasClusterIP(spec) {
		spec.InternalTrafficPolicy = nil
		return
	}
	// Without addresses or Pods, nothing ties a Service to the cluster's family.
	unbound := headless(spec) && len(spec.Selector) == 0
	if unbound {
		fillPtr(&spec.IPFamilyPolicy, corev1.IPFamilyPolicyRequireDualStack)
	}
	policy := *fillPtr(&spec.IPFamilyPolicy, corev1.IPFamilyPolicySingleStack)
	if len(spec.IPFamilies) == 0 {
		spec.IPFamilies = []corev1.IPFamily{corev1.IPv4Protocol}
	}
	if unbound && policy != corev1.IPFamilyPolicySingleStack && len(spec.IPFamilies) == 1 {
		other := corev1.IPv6Protocol
		if spec.IPFamilies[0] == other {
			other = corev1.IPv4Protocol
		}
		spec.IPFamilies = []corev1.IPFamily{spec.IPFamilies[0], other}
	}
}

func prepareServiceUpdate(s, old *corev1.Service) {
	s.Status = old.Status
	spec, before := &s.Spec, &old.Spec
	keepAllocations(spec, before)
	if before.ClusterIP != spec.ClusterIP && slices.Equal(before.ClusterIPs, spec.ClusterIPs) {
		spec.ClusterIPs = nil
	}
	dropUnneeded(spec, before)
	if !balanced(spec) {
		s.Status.LoadBalancer = corev1.LoadBalancerStatus{}
	}
	completeAddresses(spec)
}

// keepAllocations lets a client send a Service again without what was
// allocated to it.
func keepAllocations(spec, before *corev1.ServiceSpec) {
	if hasClusterIP(spec) && hasClusterIP(before) {
		fill(&spec.ClusterIP, before.ClusterIP)
		fill(&spec.IPFamilyPolicy, before.IPFamilyPolicy)
		if len(spec.ClusterIPs) == 0 {
			spec.ClusterIPs = before.ClusterIPs
		}
	}
	if hasNodePorts(spec) && hasNodePorts(before) && ptr.Deref(spec.AllocateLoadBalancerNodePorts, true) {
		for _, earlier := range before.Ports {
			if slices.ContainsFunc(spec.Ports, func(p corev1.ServicePort) bool {
				return p.NodePort == earlier.NodePort
			}) {
				continue
			}
			if i := slices.IndexFunc(spec.Ports,
				func(p corev1.ServicePort) bool { return p.Name == earlier.Name }); i >= 0 {
				fill(&spec.Ports[i].NodePort, earlier.NodePort)
			}
		}
	}
	if hasHealthCheck(spec) && hasHealthCheck(before) {
		fill(&spec.HealthCheckNodePort, before.HealthCheckNodePort)
	}
}

// dropUnneeded clears the fields that a change of type has made meaningless,
// unless the client has changed them too.
func dropUnneeded(spec, before *corev1.ServiceSpec) {
	lost := func(has func(*corev1.ServiceSpec) bool) bool { return has(before) && !has(spec) }
	if lost(hasClusterIP) {
		if spec.ClusterIP == before.ClusterIP {
			spec.ClusterIP, spec.ClusterIPs = "", nil
		}
		dropUnchanged(&spec.IPFamilies, before.IPFamilies)
		dropUnchanged(&spec.IPFamilyPolicy, before.IPFamilyPolicy)
	}
	isNew := func(p corev1.ServicePort) bool {
		return p.NodePort != 0 &&
			!slices.ContainsFunc(before.Ports, func(q corev1.ServicePort) bool { return q.NodePort == p.NodePort })
	}
	if lost(hasNodePorts) && !slices.ContainsFunc(spec.Ports, isNew) {
		for _, port := range each(spec.Ports) {
			port.NodePort = 0
		}
	}
	if lost(hasHealthCheck) {
		dropUnchanged(&spec.HealthCheckNodePort, before.HealthCheckNodePort)
	}
	if lost(balanced) {
		dropUnchanged(&spec.AllocateLoadBalancerNodePorts, before.AllocateLoadBalancerNodePorts)
		dropUnchanged(&spec.LoadBalancerClass, before.LoadBalancerClass)
	}
	if lost(reachableFromOutside) {
		dropUnchanged(&spec.ExternalTrafficPolicy, before.ExternalTrafficPolicy)
	}
}

func dropUnchanged[T any](field *T, before T) {
	if values.Same(*field, before) {
		var zero T
		*field = zero
	}
}
