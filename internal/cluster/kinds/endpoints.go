//nolint:staticcheck // Endpoints are deprecated, but still served.
package kinds

import (
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/seatrial-dev/seatrial/internal/cluster/values"
)

func endpointsRules() Rules {
	return Rules{
		Default: on(func(e *corev1.Endpoints) {
			for _, subset := range e.Subsets {
				for _, port := range each(subset.Ports) {
					fill(&port.Protocol, corev1.ProtocolTCP)
				}
			}
		}),
		Validate: checking(func(r *report, e *corev1.Endpoints) {
			for i, subset := range e.Subsets {
				at := field.NewPath("subsets").Index(i)
				if len(subset.Addresses)+len(subset.NotReadyAddresses) == 0 {
					r.required(at, "must specify `addresses` or `notReadyAddresses`")
				}
				for j, address := range subset.Addresses {
					r.routableIP(at.Child("addresses").Index(j).Child("ip"), address.IP)
				}
				for j, address := range subset.NotReadyAddresses {
					r.routableIP(at.Child("notReadyAddresses").Index(j).Child("ip"), address.IP)
				}
				for j, port := range subset.Ports {
					if len(subset.Ports) > 1 {
						r.present(at.Child("ports").Index(j).Child("name"), port.Name)
					}
					r.port(at.Child("ports").Index(j).Child("port"), port.Port)
				}
			}
		}),
		CreateOnUpdate: true,
	}
}

func endpointSliceRules() Rules {
	addressType := field.NewPath("addressType")
	return Rules{
		Default: on(func(s *discoveryv1.EndpointSlice) {
			for _, port := range each(s.Ports) {
				fillPtr(&port.Name, "")
				fillPtr(&port.Protocol, corev1.ProtocolTCP)
			}
		}),
		PrepareCreate: on(func(s *discoveryv1.EndpointSlice) {
			s.Generation = 1
			dropTopology(s)
		}),
		PrepareUpdate: onUpdate(func(s, old *discoveryv1.EndpointSlice) {
			if !values.Same(s.Endpoints, old.Endpoints) || !values.Same(s.Ports, old.Ports) ||
				!values.Same(s.Labels, old.Labels) {
				s.Generation++
			}
			dropTopology(s)
		}),
		Validate: checking(func(r *report, s *discoveryv1.EndpointSlice) {
			if r.present(addressType, string(s.AddressType)) {
				oneOf(r, addressType, s.AddressType, "FQDN", "IPv4", "IPv6")
			}
			for i, endpoint := range each(s.Endpoints) {
				at := field.NewPath("endpoints").Index(i).Child("addresses")
				if len(endpoint.Addresses) == 0 {
					r.required(at, "must contain at least 1 address")
				}
				for j, address := range endpoint.Addresses {
					if s.AddressType != discoveryv1.AddressTypeFQDN {
						r.routableIP(at.Index(j), address)
					}
				}
				r.endpointPlace(field.NewPath("endpoints").Index(i), endpoint)
			}
			for i, port := range s.Ports {
				at := field.NewPath("ports").Index(i)
				r.optional(at.Child("name"), *port.Name, dnsLabel)
				r.protocol(at.Child("protocol"), *port.Protocol)
				r.formatIfSet(at.Child("appProtocol"), port.AppProtocol, validation.IsQualifiedName)
			}
		}),
		ValidateUpdate: comparing(func(r *report, s, old *discoveryv1.EndpointSlice) {
			immutable(r, addressType, s.AddressType, old.AddressType)
		}),
	}
}

// dropTopology clears a field that cannot be written in this version.
func dropTopology(s *discoveryv1.EndpointSlice) {
	for _, endpoint := range each(s.Endpoints) {
		endpoint.DeprecatedTopology = nil
	}
}

func (r *report) endpointPlace(at *field.Path, endpoint *discoveryv1.Endpoint) {
	r.formatIfSet(at.Child("nodeName"), endpoint.NodeName, dnsSubdomain)
	r.formatIfSet(at.Child("hostname"), endpoint.Hostname, dnsLabel)
	if hints := endpoint.Hints; hints != nil {
		for i, zone := range hints.ForZones {
			r.format(at.Child("hints", "forZones").Index(i).Child("name"), zone.Name, validation.IsValidLabelValue)
		}
		for i, node := range hints.ForNodes {
			r.format(at.Child("hints", "forNodes").Index(i).Child("name"), node.Name, dnsSubdomain)
		}
	}
}
