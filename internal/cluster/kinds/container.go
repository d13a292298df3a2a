package kinds

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"
)

func (r *report) container(at *field.Path, c *corev1.Container, volumes seen[string]) {
	r.mandatory(at.Child("name"), c.Name, dnsLabel)
	r.present(at.Child("image"), c.Image)
	oneOf(r, at.Child("terminationMessagePolicy"), c.TerminationMessagePolicy,
		corev1.TerminationMessageReadFile, corev1.TerminationMessageFallbackToLogsOnError)
	names := seen[string]{}
	for i, port := range each(c.Ports) {
		at := at.Child("ports").Index(i)
		if port.Name != "" {
			r.format(at.Child("name"), port.Name, validation.IsValidPortName)
			unique(r, at.Child("name"), port.Name, names)
		}
		if port.ContainerPort == 0 {
			r.required(at.Child("containerPort"), "")
		} else {
			r.port(at.Child("containerPort"), port.ContainerPort)
		}
		if port.HostPort != 0 {
			r.port(at.Child("hostPort"), port.HostPort)
		}
		r.protocol(at.Child("protocol"), port.Protocol)
	}
	for i, env := range each(c.Env) {
		r.envVar(at.Child("env").Index(i), env)
	}
	for i, from := range each(c.EnvFrom) {
		r.envFrom(at.Child("envFrom"), i, from)
	}
	r.mounts(at, c, volumes)
	oneOf(r, at.Child("imagePullPolicy"), c.ImagePullPolicy, corev1.PullAlways, corev1.PullIfNotPresent, corev1.PullNever)
	r.resources(at.Child("resources"), &c.Resources)
	for _, policy := range c.ResizePolicy {
		oneOf(r, at.Child("resizePolicy"), policy.ResourceName, corev1.ResourceCPU, corev1.ResourceMemory)
		oneOf(r, at.Child("resizePolicy"), policy.RestartPolicy, corev1.NotRequired, corev1.RestartContainer)
	}
	if sc := c.SecurityContext; sc != nil {
		at := at.Child("securityContext")
		r.id(at.Child("runAsUser"), sc.RunAsUser)
		r.id(at.Child("runAsGroup"), sc.RunAsGroup)
		r.windows(at, sc.WindowsOptions)
		r.seccomp(at, sc.SeccompProfile)
		r.appArmor(at, sc.AppArmorProfile)
		optionalOneOf(r, at.Child("procMount"), sc.ProcMount, corev1.DefaultProcMount, corev1.UnmaskedProcMount)
		if !ptr.Deref(sc.AllowPrivilegeEscalation, true) && ptr.Deref(sc.Privileged, false) {
			r.invalid(at, sc, "cannot set `allowPrivilegeEscalation` to false and `privileged` to true")
		}
	}
}

// claimed checks that a container uses only the resource claims of its Pod.
func (r *report) claimed(container *field.Path, c *corev1.Container, claims []corev1.PodResourceClaim) {
	for i, used := range c.Resources.Claims {
		at := container.Child("resources", "claims").Index(i)
		if r.present(at, used.Name) &&
			!slices.ContainsFunc(claims, func(claim corev1.PodResourceClaim) bool { return claim.Name == used.Name }) {
			missing := field.NotFound(at, used.Name)
			if missing.Detail = "must be one of the names in pod.spec.resourceClaims"; len(claims) == 0 {
				missing.Detail += " which is empty"
			}
			r.add(missing)
		}
	}
}

func (r *report) protocol(at *field.Path, protocol corev1.Protocol) {
	oneOf(r, at, protocol, corev1.ProtocolSCTP, corev1.ProtocolTCP, corev1.ProtocolUDP)
}

func (r *report) hostPorts(at *field.Path, c *corev1.Container, hostNetwork bool, taken seen[string]) {
	for i, port := range each(c.Ports) {
		if port.HostPort == 0 {
			continue
		}
		at := at.Child("ports").Index(i).Child("hostPort")
		unique(r, at, fmt.Sprintf("%s/%s/%d", port.Protocol, port.HostIP, port.HostPort), taken)
		if hostNetwork && port.HostPort != port.ContainerPort {
			r.invalid(at, port.HostPort, "must match `containerPort` when `hostNetwork` is true")
		}
	}
}

func (r *report) initContainer(at *field.Path, c *corev1.Container, grace int64) {
	if c.RestartPolicy != nil && *c.RestartPolicy == corev1.ContainerRestartPolicyAlways {
		r.probesAndHooks(at, c, grace)
		return
	}
	forbid := func(name string, set bool) {
		if set {
			r.forbidden(at.Child(name), "may not be set for init containers without restartPolicy=Always")
		}
	}
	forbid("lifecycle", c.Lifecycle != nil)
	forbid("livenessProbe", c.LivenessProbe != nil)
	forbid("readinessProbe", c.ReadinessProbe != nil)
	forbid("startupProbe", c.StartupProbe != nil)
}

var envFields = []string{
	"metadata.name", "metadata.namespace", "metadata.uid", "spec.nodeName", "spec.serviceAccountName",
	"status.hostIP", "status.hostIPs", "status.podIP", "status.podIPs",
}

func (r *report) envVar(at *field.Path, env *corev1.EnvVar) {
	r.mandatory(at.Child("name"), env.Name, validation.IsRelaxedEnvVarName)
	from := env.ValueFrom
	if from == nil {
		return
	}
	at = at.Child("valueFrom")
	r.fieldRef(at.Child("fieldRef"), from.FieldRef, envFields)
	r.resourceRef(at.Child("resourceFieldRef"), from.ResourceFieldRef)
	keyRef := func(at *field.Path, name, key string) {
		r.format(at.Child("name"), name, dnsSubdomain)
		r.mandatory(at.Child("key"), key, validation.IsConfigMapKey)
	}
	if ref := from.ConfigMapKeyRef; ref != nil {
		keyRef(at.Child("configMapKeyRef"), ref.Name, ref.Key)
	}
	if ref := from.SecretKeyRef; ref != nil {
		keyRef(at.Child("secretKeyRef"), ref.Name, ref.Key)
	}
	switch sources := count(from.FieldRef != nil, from.ResourceFieldRef != nil,
		from.ConfigMapKeyRef != nil, from.SecretKeyRef != nil, from.FileKeyRef != nil); {
	case sources == 0:
		r.invalid(at, "", "must specify one of: `fieldRef`, `resourceFieldRef`, `configMapKeyRef` or `secretKeyRef`")
	case env.Value != "":
		r.invalid(at, "", "may not be specified when `value` is not empty")
	case sources > 1:
		r.invalid(at, "", "may not have more than one field specified at a time")
	}
}

func (r *report) fieldRef(at *field.Path, ref *corev1.ObjectFieldSelector, allowed []string) {
	if ref == nil {
		return
	}
	at, path := at.Child("fieldPath"), ref.FieldPath
	switch {
	case !r.present(at, path):
	case ref.APIVersion != "v1":
		r.invalid(at, path, "error converting fieldPath: unsupported pod version: "+ref.APIVersion)
	case strings.HasSuffix(path, "']") &&
		(strings.HasPrefix(path, "metadata.labels['") || strings.HasPrefix(path, "metadata.annotations['")):
	case slices.Contains(envFields, path), slices.Contains(fileFields, path),
		path == "spec.restartPolicy", path == "spec.schedulerName", path == "status.phase":
		oneOf(r, at, path, allowed...)
	default:
		r.invalid(at, path, "error converting fieldPath: field label not supported: "+path)
	}
}

func (r *report) resourceRef(at *field.Path, ref *corev1.ResourceFieldSelector) {
	if ref != nil && r.present(at.Child("resource"), ref.Resource) &&
		!strings.Contains(ref.Resource, "."+corev1.ResourceHugePagesPrefix) {
		oneOf(r, at.Child("resource"), ref.Resource,
			"limits.cpu", "limits.ephemeral-storage", "limits.memory",
			"requests.cpu", "requests.ephemeral-storage", "requests.memory")
	}
}

func (r *report) envFrom(list *field.Path, i int, from *corev1.EnvFromSource) {
	at := list.Index(i)
	r.optional(at.Child("prefix"), from.Prefix, validation.IsRelaxedEnvVarName)
	name := func(s string) []string { return apivalidation.NameIsDNSSubdomain(s, true) }
	if from.ConfigMapRef != nil {
		r.mandatory(at.Child("configMapRef", "name"), from.ConfigMapRef.Name, name)
	}
	if from.SecretRef != nil {
		r.mandatory(at.Child("secretRef", "name"), from.SecretRef.Name, name)
	}
	switch count(from.ConfigMapRef != nil, from.SecretRef != nil) {
	case 0:
		r.invalid(list, "", "must specify one of: `configMapRef` or `secretRef`")
	case 2:
		r.invalid(list, "", "may not have more than one field specified at a time")
	}
}

func (r *report) resources(at *field.Path, resources *corev1.ResourceRequirements) {
	if len(resources.Limits)+len(resources.Requests) == 0 {
		return
	}
	r.containerResources(at.Child("limits"), resources.Limits)
	r.containerResources(at.Child("requests"), resources.Requests)
	for _, name := range slices.Sorted(maps.Keys(resources.Requests)) {
		request := resources.Requests[name]
		limit, limited := resources.Limits[name]
		exact := extended(name) || strings.HasPrefix(string(name), corev1.ResourceHugePagesPrefix)
		switch {
		case exact && !limited:
			r.required(at.Child("limits"), "Limit must be set for non overcommitable resources")
		case exact && !request.Equal(limit):
			r.invalid(at.Child("requests"), request.String(),
				fmt.Sprintf("must be equal to %s limit of %s", name, &limit))
		case limited && request.Cmp(limit) > 0:
			r.invalid(at.Child("requests"), request.String(),
				fmt.Sprintf("must be less than or equal to %s limit of %s", name, &limit))
		}
	}
}

func extended(name corev1.ResourceName) bool {
	return strings.Contains(string(name), "/") && !strings.Contains(string(name), corev1.ResourceDefaultNamespacePrefix)
}

func (r *report) containerResources(at *field.Path, list corev1.ResourceList) {
	for _, name := range slices.Sorted(maps.Keys(list)) {
		at, quantity := at.Key(string(name)), list[name]
		switch text := string(name); {
		case name == corev1.ResourceCPU, name == corev1.ResourceMemory, name == corev1.ResourceEphemeralStorage:
		case strings.Contains(text, "/"), strings.HasPrefix(text, corev1.ResourceHugePagesPrefix):
			r.format(at, text, validation.IsQualifiedName)
		case name == corev1.ResourceStorage:
			r.invalid(at, name, "must be a standard resource for containers")
		default:
			r.invalid(at, name, "must be a standard resource type or fully qualified",
				"must be a standard resource for containers")
		}
		r.quantity(at, quantity)
		if extended(name) && quantity.MilliValue()%1000 != 0 {
			r.invalid(at, quantity, "must be an integer")
		}
	}
}

func (r *report) quantity(at *field.Path, quantity resource.Quantity) {
	if quantity.Sign() < 0 {
		r.invalid(at, quantity.String(), apivalidation.IsNegativeErrorMsg)
	}
}
