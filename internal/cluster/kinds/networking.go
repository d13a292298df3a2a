package kinds

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

const ingressClassAnnotation = "kubernetes.io/ingress.class"

func ingressRules() Rules {
	rules := conventional()
	rules.Validate = checking((*report).ingress)
	rules.ValidateCreate = checking(func(r *report, ing *networkingv1.Ingress) {
		if class, ok := ing.Annotations[ingressClassAnnotation]; ok &&
			ing.Spec.IngressClassName != nil && class != *ing.Spec.IngressClassName {
			r.invalid(field.NewPath("annotations").Child(ingressClassAnnotation),
				class, "must match `ingressClassName` when both are specified")
		}
	})
	rules.ValidateStatus = comparing(func(r *report, ing, _ *networkingv1.Ingress) {
		for i, point := range ing.Status.LoadBalancer.Ingress {
			r.balancerAddress(statusPath.Child("loadBalancer", "ingress").Index(i), point.IP, point.Hostname)
		}
	})
	return rules
}

func hostPattern(host string) []string {
	if strings.Contains(host, "*") {
		return validation.IsWildcardDNS1123Subdomain(host)
	}
	return dnsSubdomain(host)
}

func (r *report) ingress(ing *networkingv1.Ingress) {
	spec := &ing.Spec
	if spec.DefaultBackend != nil {
		r.backend(specPath.Child("defaultBackend"), spec.DefaultBackend)
	} else if len(spec.Rules) == 0 {
		r.invalid(specPath, spec.Rules, "either `defaultBackend` or `rules` must be specified")
	}
	for i, rule := range spec.Rules {
		at := specPath.Child("rules").Index(i)
		r.notIP(at.Child("host"), rule.Host)
		r.optional(at.Child("host"), rule.Host, hostPattern)
		if rule.HTTP == nil {
			continue
		}
		if len(rule.HTTP.Paths) == 0 {
			r.required(at.Child("http", "paths"), "")
		}
		for j, route := range each(rule.HTTP.Paths) {
			r.route(at.Child("http", "paths").Index(j), route)
		}
	}
	for i, tls := range spec.TLS {
		at := specPath.Child("tls").Index(i)
		for j, host := range tls.Hosts {
			r.format(at.Child("hosts").Index(j), host, hostPattern)
		}
		r.optional(at.Child("secretName"), tls.SecretName, dnsSubdomain)
	}
	if spec.IngressClassName != nil {
		r.format(specPath.Child("ingressClassName"), *spec.IngressClassName, dnsSubdomain)
	}
}

func (r *report) route(at *field.Path, route *networkingv1.HTTPIngressPath) {
	if route.PathType == nil {
		r.required(at.Child("pathType"), "pathType must be specified")
		return
	}
	oneOf(r, at.Child("pathType"), *route.PathType, networkingv1.PathTypeExact,
		networkingv1.PathTypeImplementationSpecific, networkingv1.PathTypePrefix)
	strict := *route.PathType == networkingv1.PathTypeExact || *route.PathType == networkingv1.PathTypePrefix
	if (strict || route.Path != "") && !strings.HasPrefix(route.Path, "/") {
		r.invalid(at.Child("path"), route.Path, "must be an absolute path")
	}
	for _, sequence := range []string{"//", "/./", "/../", "%2f", "%2F"} {
		if strict && strings.Contains(route.Path, sequence) {
			r.invalid(at.Child("path"), route.Path, fmt.Sprintf("must not contain '%s'", sequence))
		}
	}
	r.backend(at.Child("backend"), &route.Backend)
}

func (r *report) backend(at *field.Path, backend *networkingv1.IngressBackend) {
	switch service := backend.Service; {
	case service != nil && backend.Resource != nil:
		r.invalid(at, "", "cannot set both resource and service backends")
	case backend.Resource != nil:
		r.present(at.Child("resource", "kind"), backend.Resource.Kind)
		r.present(at.Child("resource", "name"), backend.Resource.Name)
	case service == nil:
		r.invalid(at, "", "resource or service backend is required")
	default:
		r.mandatory(at.Child("service", "name"), service.Name, validation.IsDNS1035Label)
		switch port := service.Port; {
		case port.Name != "" && port.Number != 0:
			r.invalid(at, "", "cannot set both port name & port number")
		case port.Name != "":
			r.format(at.Child("service", "port", "name"), port.Name, validation.IsValidPortName)
		case port.Number != 0:
			r.port(at.Child("service", "port", "number"), port.Number)
		default:
			r.required(at, "port name or number is required")
		}
	}
}

func networkPolicyRules() Rules {
	rules := conventional()
	rules.Default = on(func(policy *networkingv1.NetworkPolicy) {
		spec := &policy.Spec
		tcp := func(ports []networkingv1.NetworkPolicyPort) {
			for _, port := range each(ports) {
				fillPtr(&port.Protocol, corev1.ProtocolTCP)
			}
		}
		for _, rule := range spec.Ingress {
			tcp(rule.Ports)
		}
		for _, rule := range spec.Egress {
			tcp(rule.Ports)
		}
		if len(spec.PolicyTypes) == 0 {
			spec.PolicyTypes = []networkingv1.PolicyType{networkingv1.PolicyTypeIngress}
			if len(spec.Egress) > 0 {
				spec.PolicyTypes = append(spec.PolicyTypes, networkingv1.PolicyTypeEgress)
			}
		}
	})
	rules.Validate = checking(func(r *report, policy *networkingv1.NetworkPolicy) {
		r.selector(specPath.Child("podSelector"), &policy.Spec.PodSelector)
		for i, rule := range policy.Spec.Ingress {
			r.traffic(specPath.Child("ingress").Index(i), rule.Ports, "from", rule.From)
		}
		for i, rule := range policy.Spec.Egress {
			r.traffic(specPath.Child("egress").Index(i), rule.Ports, "to", rule.To)
		}
		for i, kind := range policy.Spec.PolicyTypes {
			oneOf(r, specPath.Child("policyTypes").Index(i), kind,
				networkingv1.PolicyTypeIngress, networkingv1.PolicyTypeEgress)
		}
	})
	return rules
}

func (r *report) traffic(
	rule *field.Path, ports []networkingv1.NetworkPolicyPort, direction string, peers []networkingv1.NetworkPolicyPeer,
) {
	for i, port := range ports {
		at := rule.Child("ports").Index(i)
		optionalOneOf(r, at.Child("protocol"), port.Protocol, corev1.ProtocolTCP, corev1.ProtocolUDP, corev1.ProtocolSCTP)
		if port.Port != nil {
			r.portOrName(at.Child("port"), *port.Port)
		} else if port.EndPort != nil {
			r.invalid(at.Child("endPort"), *port.EndPort, "may not be specified when `port` is not specified")
		}
	}
	for i, peer := range peers {
		at := rule.Child(direction).Index(i)
		r.selector(at.Child("podSelector"), peer.PodSelector)
		r.selector(at.Child("namespaceSelector"), peer.NamespaceSelector)
		selects := peer.PodSelector != nil || peer.NamespaceSelector != nil
		switch {
		case peer.IPBlock == nil && !selects:
			r.required(at, "must specify a peer")
		case peer.IPBlock != nil && selects:
			r.forbidden(at, "may not specify both ipBlock and another peer")
		case peer.IPBlock != nil && r.present(at.Child("ipBlock", "cidr"), peer.IPBlock.CIDR):
			r.add(validation.IsValidCIDRForLegacyField(at.Child("ipBlock", "cidr"), peer.IPBlock.CIDR, false, nil)...)
		}
	}
}

func ingressClassRules() Rules {
	rules, controller := conventional(), specPath.Child("controller")
	rules.Default = on(func(c *networkingv1.IngressClass) {
		if c.Spec.Parameters != nil {
			fillPtr(&c.Spec.Parameters.Scope, networkingv1.IngressClassParametersReferenceScopeCluster)
		}
	})
	rules.Validate = checking(func(r *report, c *networkingv1.IngressClass) {
		r.add(validation.IsDomainPrefixedPath(controller, c.Spec.Controller)...)
		if at, p := specPath.Child("parameters"), c.Spec.Parameters; p != nil {
			r.formatIfSet(at.Child("apiGroup"), p.APIGroup, dnsSubdomain)
			r.present(at.Child("kind"), p.Kind)
			r.present(at.Child("name"), p.Name)
			if oneOf(r, at.Child("scope"), *p.Scope, "Cluster", "Namespace"); *p.Scope == "Cluster" &&
				p.Namespace != nil {
				r.forbidden(at.Child("namespace"), "`parameters.scope` is set to 'Cluster'")
			}
		}
	})
	rules.ValidateUpdate = comparing(func(r *report, c, old *networkingv1.IngressClass) {
		immutable(r, controller, c.Spec.Controller, old.Spec.Controller)
	})
	return rules
}
