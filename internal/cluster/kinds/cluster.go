package kinds

import (
	"slices"
	"strconv"
	"strings"

	certificatesv1 "k8s.io/api/certificates/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"
)

// anyName accepts each name that can stand in a URL.
func anyName(name string, prefix bool) []string {
	if prefix {
		return rest.IsValidPathSegmentPrefix(name)
	}
	return rest.IsValidPathSegmentName(name)
}

func namespaceRules() Rules {
	label := func(ns *corev1.Namespace) {
		if ns.Name != "" {
			metav1.SetMetaDataLabel(&ns.ObjectMeta, corev1.LabelMetadataName, ns.Name)
		}
	}
	return Rules{
		Default: on(func(ns *corev1.Namespace) {
			fill(&ns.Status.Phase, corev1.NamespaceActive)
			label(ns)
		}),
		PrepareCreate: on(func(ns *corev1.Namespace) {
			ns.Status = corev1.NamespaceStatus{Phase: corev1.NamespaceActive}
			if !slices.Contains(ns.Spec.Finalizers, corev1.FinalizerKubernetes) {
				ns.Spec.Finalizers = append(ns.Spec.Finalizers, corev1.FinalizerKubernetes)
			}
			// An invalid name is reported as a name only.
			if ns.GenerateName != "" && dnsLabel(ns.Name) == nil {
				label(ns)
			}
		}),
		PrepareUpdate: onUpdate(func(ns, old *corev1.Namespace) { ns.Spec, ns.Status = old.Spec, old.Status }),
		PrepareStatus: keepSpec,
		ValidateName:  apivalidation.ValidateNamespaceName,
		Validate: checking(func(r *report, ns *corev1.Namespace) {
			for _, name := range ns.Spec.Finalizers {
				r.add(apivalidation.ValidateFinalizerName(string(name), specPath.Child("finalizers"))...)
				if name != corev1.FinalizerKubernetes && !strings.Contains(string(name), "/") {
					r.invalid(specPath.Child("finalizers"), name,
						"name is neither a standard finalizer name nor is it fully qualified")
				}
			}
		}),
		ValidateStatus: comparing(func(r *report, ns, _ *corev1.Namespace) {
			switch at, phase := statusPath.Child("Phase"), ns.Status.Phase; {
			case ns.DeletionTimestamp == nil && phase != corev1.NamespaceActive:
				r.invalid(at, phase, "may only be 'Active' if `deletionTimestamp` is empty")
			case ns.DeletionTimestamp != nil && phase != corev1.NamespaceTerminating:
				r.invalid(at, phase, "may only be 'Terminating' if `deletionTimestamp` is not empty")
			}
		}),
		Fields: selectable(func(ns *corev1.Namespace) fields.Set {
			return fields.Set{"status.phase": string(ns.Status.Phase)}
		}),
		ReturnDeleted: true,
	}
}

func serviceAccountRules() Rules {
	namesOnly := func(account *corev1.ServiceAccount) {
		for _, ref := range each(account.Secrets) {
			*ref = corev1.ObjectReference{Name: ref.Name}
		}
	}
	return Rules{
		PrepareCreate: on(namesOnly),
		PrepareUpdate: onUpdate(func(account, _ *corev1.ServiceAccount) { namesOnly(account) }),
		ReturnDeleted: true,
	}
}

func nodeRules() Rules {
	rules := withStatus()
	rules.PrepareCreate = nil // A kubelet registers with its status.
	rules.Default = on(func(n *corev1.Node) {
		if n.Status.Allocatable == nil {
			n.Status.Allocatable = n.Status.Capacity.DeepCopy()
		}
		if n.Spec.PodCIDR != "" && len(n.Spec.PodCIDRs) == 0 {
			n.Spec.PodCIDRs = []string{n.Spec.PodCIDR}
		} else if len(n.Spec.PodCIDRs) > 0 {
			fill(&n.Spec.PodCIDR, n.Spec.PodCIDRs[0])
		}
	})
	rules.Admit = on(func(n *corev1.Node) {
		notReady := corev1.Taint{Key: corev1.TaintNodeNotReady, Effect: corev1.TaintEffectNoSchedule}
		if !slices.ContainsFunc(n.Spec.Taints, func(t corev1.Taint) bool { return t.MatchTaint(&notReady) }) {
			n.Spec.Taints = append(n.Spec.Taints, notReady)
		}
	})
	rules.Validate = checking(func(r *report, n *corev1.Node) {
		for i, cidr := range n.Spec.PodCIDRs {
			r.add(validation.IsValidCIDRForLegacyField(specPath.Child("podCIDRs").Index(i), cidr, false, nil)...)
		}
		for i, taint := range n.Spec.Taints {
			at := metadataPath.Child("taints").Index(i)
			r.format(at.Child("key"), taint.Key, validation.IsQualifiedName)
			if r.present(at.Child("effect"), string(taint.Effect)) {
				r.taintEffect(at.Child("effect"), taint.Effect)
			}
		}
	})
	rules.ValidateUpdate = comparing(func(r *report, n, old *corev1.Node) {
		if len(old.Spec.PodCIDRs) > 0 && !slices.Equal(n.Spec.PodCIDRs, old.Spec.PodCIDRs) {
			r.forbidden(specPath.Child("podCIDRs"), `node updates may not change podCIDR except from "" to valid`)
		}
		if old.Spec.ProviderID != "" && n.Spec.ProviderID != old.Spec.ProviderID {
			r.forbidden(specPath.Child("providerID"), `node updates may not change providerID except from "" to valid`)
		}
	})
	rules.Fields = selectable(func(n *corev1.Node) fields.Set {
		return fields.Set{"spec.unschedulable": strconv.FormatBool(n.Spec.Unschedulable)}
	})
	return rules
}

func leaseRules() Rules {
	return Rules{
		Validate: checking(func(r *report, lease *coordinationv1.Lease) {
			if seconds := ptr.Deref(lease.Spec.LeaseDurationSeconds, 1); seconds <= 0 {
				r.invalid(specPath.Child("leaseDurationSeconds"), seconds, "must be greater than 0")
			}
			nonNegative(r, specPath.Child("leaseTransitions"), lease.Spec.LeaseTransitions)
		}),
		CreateOnUpdate: true,
		RequireVersion: true,
	}
}

func priorityClassRules() Rules {
	return Rules{
		Default: on(func(c *schedulingv1.PriorityClass) {
			fillPtr(&c.PreemptionPolicy, corev1.PreemptLowerPriority)
		}),
		PrepareCreate: on(func(c *schedulingv1.PriorityClass) { c.Generation = 1 }),
		Validate: checking(func(r *report, c *schedulingv1.PriorityClass) {
			optionalOneOf(r, field.NewPath("preemptionPolicy"), c.PreemptionPolicy,
				corev1.PreemptLowerPriority, corev1.PreemptNever)
		}),
		ValidateUpdate: comparing(func(r *report, c, old *schedulingv1.PriorityClass) {
			if c.Value != old.Value {
				r.forbidden(field.NewPath("value"), "may not be changed in an update.")
			}
			immutable(r, field.NewPath("preemptionPolicy"), c.PreemptionPolicy, old.PreemptionPolicy)
		}),
	}
}

func runtimeClassRules() Rules {
	return Rules{
		Validate: checking(func(r *report, c *nodev1.RuntimeClass) {
			if r.format(field.NewPath("handler"), c.Handler, dnsLabel); c.Overhead != nil {
				r.containerResources(field.NewPath("overhead", "limits"), c.Overhead.PodFixed)
			}
			if at := field.NewPath("scheduling"); c.Scheduling != nil {
				r.labels(at.Child("nodeSelector"), c.Scheduling.NodeSelector)
				for i, t := range each(c.Scheduling.Tolerations) {
					r.toleration(at.Child("tolerations", "tolerations").Index(i), t)
				}
			}
		}),
		ValidateUpdate: comparing(func(r *report, c, old *nodev1.RuntimeClass) {
			immutable(r, field.NewPath("handler"), c.Handler, old.Handler)
		}),
		CreateOnUpdate: true,
		RequireVersion: true,
	}
}

func signingRequestRules() Rules {
	rules := withStatus()
	rules.ValidateName = anyName
	rules.PrepareUpdate = onUpdate(func(csr, old *certificatesv1.CertificateSigningRequest) {
		csr.Spec, csr.Status = old.Spec, old.Status
	})
	rules.Fields = selectable(func(csr *certificatesv1.CertificateSigningRequest) fields.Set {
		return fields.Set{"spec.signerName": csr.Spec.SignerName}
	})
	return rules
}
