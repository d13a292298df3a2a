package apiserver

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/internal/cluster/apiserver/store"
)

// Services get their cluster IPs and node ports from these ranges.
const (
	serviceRange                = "10.0.0.0/16"
	firstNodePort, lastNodePort = 30000, 32767
)

// An address is a cluster IP or a node port.
type address struct {
	ip   netip.Addr
	port int32
}

// addresses counts who holds each address: a stored Service, and any request that is about to store one.
type addresses struct {
	mu      sync.Mutex
	holders map[address]int
}

func addressesOf(record *store.Record) (held []address) {
	if record == nil {
		return nil
	}
	spec := &record.Object.(*corev1.Service).Spec
	if ip, err := netip.ParseAddr(spec.ClusterIP); err == nil {
		held = append(held, address{ip: ip})
	}
	for _, port := range spec.Ports {
		held = append(held, address{port: port.NodePort})
	}
	return append(held, address{port: spec.HealthCheckNodePort})
}

func (a *addresses) observe(_ context.Context, e store.Event) {
	if e.Latest().Resource.Storage == services {
		a.count(addressesOf(e.New), 1)
		a.count(addressesOf(e.Old), -1)
	}
}

func (a *addresses) count(list []address, delta int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.holders == nil {
		a.holders = map[address]int{}
	}
	for _, held := range list {
		if a.holders[held] += delta; a.holders[held] == 0 {
			delete(a.holders, held)
		}
	}
}

// A claim is the addresses that one request has reserved.
type claim struct {
	server     *Server
	own, taken []address // held by the stored Service, and reserved by the request
}

func (c *claim) take(wanted address) bool {
	a := &c.server.addresses
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.holders[wanted] > 0 && !slices.Contains(c.own, wanted) && !slices.Contains(c.taken, wanted) {
		return false
	}
	a.holders[wanted]++
	c.taken = append(c.taken, wanted)
	return true
}

// takeAny reserves a free one of n addresses, starting from a random one.
func (c *claim) takeAny(n uint64, nth func(uint64) address) (address, bool) {
	start := c.server.random.uint64() % n
	for i := range n {
		if free := nth((start + i) % n); !slices.Contains(c.own, free) &&
			!slices.Contains(c.taken, free) && c.take(free) {
			return free, true
		}
	}
	return address{}, false
}

// allocate gives a Service the addresses that it lacks and reserves those that
// it names. The caller calls release when the write is over, however it ends.
func (s *Server) allocate(r *request, obj client.Object) (release func(), err error) {
	service, ok := obj.(*corev1.Service)
	if !ok || r.subresource != "" || service.Spec.Type == corev1.ServiceTypeExternalName {
		return func() {}, nil
	}
	c := &claim{server: s, own: addressesOf(s.store.Get(services, r.key()))}
	release = func() { s.addresses.count(c.taken, -1) }
	if err = c.clusterIP(r, &service.Spec); err == nil {
		err = c.nodePorts(r, &service.Spec)
	}
	return release, err
}

func (c *claim) clusterIP(r *request, spec *corev1.ServiceSpec) error {
	if spec.ClusterIP == "" && len(spec.ClusterIPs) == 0 {
		// The first 256 addresses are left for Services that name their own.
		free, ok := c.takeAny(1<<16-257, func(n uint64) address {
			return address{ip: netip.AddrFrom4([4]byte{10, 0, byte(n>>8) + 1, byte(n)})}
		})
		if !ok {
			return apierrors.NewInternalError(errors.New("failed to allocate a serviceIP: range is full"))
		}
		spec.ClusterIP, spec.ClusterIPs = free.ip.String(), []string{free.ip.String()}
		return nil
	}
	ip, err := netip.ParseAddr(spec.ClusterIP)
	changed := slices.ContainsFunc(c.own, func(a address) bool { return a.ip.IsValid() })
	var problem string
	switch {
	case err != nil || changed:
		return nil // headless, or a matter for validation
	case !netip.MustParsePrefix(serviceRange).Contains(ip):
		problem = "the provided network does not match the current range"
	case !c.take(address{ip: ip}):
		problem = "provided IP is already allocated"
	default:
		return nil
	}
	return r.invalid(field.ErrorList{
		field.Invalid(field.NewPath("spec", "clusterIPs"), spec.ClusterIPs,
			fmt.Sprintf("failed to allocate IP %s: %s", ip, problem)),
	})
}

func (c *claim) nodePorts(r *request, spec *corev1.ServiceSpec) error {
	balanced := spec.Type == corev1.ServiceTypeLoadBalancer
	if !balanced && spec.Type != corev1.ServiceTypeNodePort {
		return nil
	}
	spec.Ports = slices.Clone(spec.Ports)
	automatic := !balanced || spec.AllocateLoadBalancerNodePorts == nil || *spec.AllocateLoadBalancerNodePorts
	for _, named := range []bool{true, false} { // ports that are asked for go first
		for i := range spec.Ports {
			port := &spec.Ports[i]
			if (port.NodePort != 0) != named || !named && !automatic {
				continue
			}
			// One port that is served over two protocols gets one node port.
			if twin := slices.IndexFunc(spec.Ports, func(p corev1.ServicePort) bool {
				return p.Port == port.Port && p.NodePort != 0
			}); !named && twin >= 0 {
				port.NodePort = spec.Ports[twin].NodePort
			} else if err := c.nodePort(r, &port.NodePort,
				field.NewPath("spec", "ports").Index(i).Child("nodePort")); err != nil {
				return err
			}
		}
	}
	if balanced && spec.ExternalTrafficPolicy == corev1.ServiceExternalTrafficPolicyLocal {
		return c.nodePort(r, &spec.HealthCheckNodePort, field.NewPath("spec", "healthCheckNodePort"))
	}
	return nil
}

func (c *claim) nodePort(r *request, port *int32, path *field.Path) error {
	switch {
	case *port == 0:
		// The first 86 ports are left for Services that name their own.
		const first = firstNodePort + 86
		free, ok := c.takeAny(lastNodePort-first+1, func(n uint64) address { return address{port: first + int32(n)} })
		if !ok {
			return apierrors.NewInternalError(errors.New("failed to allocate a nodePort: range is full"))
		}
		*port = free.port
	case *port < firstNodePort || *port > lastNodePort:
		return r.invalid(field.ErrorList{
			field.Invalid(path, *port,
				fmt.Sprintf("provided port is not in the valid range. The range of valid ports is %d-%d",
					firstNodePort, lastNodePort)),
		})
	case !c.take(address{port: *port}):
		return r.invalid(field.ErrorList{field.Invalid(path, *port, "provided port is already allocated")})
	}
	return nil
}
