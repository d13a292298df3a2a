package columns

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"
)

func node(n *corev1.Node) []any {
	status := "Unknown"
	for _, c := range n.Status.Conditions {
		if c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue {
			status = "Ready"
		} else if c.Type == corev1.NodeReady {
			status = "NotReady"
		}
	}
	if n.Spec.Unschedulable {
		status += ",SchedulingDisabled"
	}
	var roles []string
	for key, value := range n.Labels {
		if role, ok := strings.CutPrefix(key, "node-role.kubernetes.io/"); ok {
			roles = append(roles, role)
		} else if key == "kubernetes.io/role" && value != "" {
			roles = append(roles, value)
		}
	}
	slices.Sort(roles)
	address := func(kind corev1.NodeAddressType) string {
		if i := slices.IndexFunc(n.Status.Addresses, func(a corev1.NodeAddress) bool { return a.Type == kind }); i >= 0 {
			return n.Status.Addresses[i].Address
		}
		return orNone()
	}
	info := n.Status.NodeInfo
	return []any{
		status, orNone(slices.Compact(roles)...), info.KubeletVersion,
		address(corev1.NodeInternalIP), address(corev1.NodeExternalIP),
		cmp.Or(info.OSImage, unknown), cmp.Or(info.KernelVersion, unknown), cmp.Or(info.ContainerRuntimeVersion, unknown),
	}
}

const (
	unknown = "<unknown>"
	unset   = "<unset>"
)

// abridge joins at most limit items, and counts the rest.
func abridge(items []string, separator string, limit int) string {
	if len(items) <= limit {
		return strings.Join(items, separator)
	}
	return fmt.Sprintf("%s + %d more...", strings.Join(items[:limit], separator), len(items)-limit)
}

func ingress(i *networkingv1.Ingress) []any {
	var hosts, addresses []string
	for _, rule := range i.Spec.Rules {
		if rule.Host != "" || len(hosts) >= 3 {
			hosts = append(hosts, rule.Host)
		}
	}
	for _, a := range i.Status.LoadBalancer.Ingress {
		addresses = append(addresses, cmp.Or(a.IP, a.Hostname))
	}
	slices.Sort(addresses)
	ports := "80"
	if len(i.Spec.TLS) > 0 {
		ports = "80, 443"
	}
	return []any{
		ptr.Deref(i.Spec.IngressClassName, orNone()), cmp.Or(abridge(hosts, ",", 3), "*"),
		strings.Join(addresses, ","), ports,
	}
}

func budget(b *policyv1.PodDisruptionBudget) []any {
	limit := func(value *intstr.IntOrString) string {
		return new(ptr.Deref(value, intstr.FromString("N/A"))).String()
	}
	return []any{limit(b.Spec.MinAvailable), limit(b.Spec.MaxUnavailable), b.Status.DisruptionsAllowed}
}

func quota(q *corev1.ResourceQuota) []any {
	var requests, limits []string
	for _, name := range slices.Sorted(maps.Keys(q.Status.Hard)) {
		text := fmt.Sprintf("%s: %s/%s", name, new(q.Status.Used[name]), new(q.Status.Hard[name]))
		if strings.HasPrefix(string(name), "limits.") {
			limits = append(limits, text)
		} else {
			requests = append(requests, text)
		}
	}
	return []any{strings.Join(requests, ", "), strings.Join(limits, ", ")}
}

func accessModes(modes []corev1.PersistentVolumeAccessMode) string {
	var short []string
	for _, known := range []struct {
		mode  corev1.PersistentVolumeAccessMode
		short string
	}{
		{corev1.ReadWriteOnce, "RWO"}, {corev1.ReadOnlyMany, "ROX"},
		{corev1.ReadWriteMany, "RWX"}, {corev1.ReadWriteOncePod, "RWOP"},
	} {
		if slices.Contains(modes, known.mode) {
			short = append(short, known.short)
		}
	}
	return strings.Join(short, ",")
}

func volume(v *corev1.PersistentVolume) []any {
	spec, phase, claimed := &v.Spec, string(v.Status.Phase), ""
	if v.DeletionTimestamp != nil {
		phase = "Terminating"
	}
	if ref := spec.ClaimRef; ref != nil {
		claimed = ref.Namespace + "/" + ref.Name
	}
	return []any{
		spec.Capacity.Storage().String(), accessModes(spec.AccessModes),
		spec.PersistentVolumeReclaimPolicy, phase, claimed,
		spec.StorageClassName, ptr.Deref(spec.VolumeAttributesClassName, unset),
		v.Status.Reason, ptr.Deref(spec.VolumeMode, unset),
	}
}

func claim(c *corev1.PersistentVolumeClaim) []any {
	spec, phase, capacity := &c.Spec, string(c.Status.Phase), ""
	if c.DeletionTimestamp != nil {
		phase = "Terminating"
	}
	if spec.VolumeName != "" {
		capacity = c.Status.Capacity.Storage().String()
	}
	return []any{
		phase, spec.VolumeName, capacity, accessModes(c.Status.AccessModes),
		ptr.Deref(spec.StorageClassName, ""), ptr.Deref(spec.VolumeAttributesClassName, unset),
		ptr.Deref(spec.VolumeMode, unset),
	}
}

func class(c *storagev1.StorageClass) []any {
	return []any{
		c.Provisioner, ptr.Deref(c.ReclaimPolicy, ""), ptr.Deref(c.VolumeBindingMode, ""),
		ptr.Deref(c.AllowVolumeExpansion, false),
	}
}
