package kinds

import (
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// Rules describe one kind. Every field may be zero.
//
// The functions may change obj, and may leave it sharing memory with old,
// which they never change.
type Rules struct {
	// Default fills in unset fields. It runs on every write, straight after
	// decoding or patching, and may run more than once.
	Default func(obj runtime.Object)
	// Admit does what the built-in admission plugins that need no other object do to a new
	// object. It runs on create, after field management and before webhooks.
	Admit func(obj runtime.Object)

	// PrepareCreate resets what a client may not set on a new object.
	PrepareCreate func(obj runtime.Object)
	// PrepareUpdate restores what a write to the main resource may not change,
	// and raises the generation, which the caller has set to that of old.
	PrepareUpdate func(obj, old runtime.Object)
	// PrepareStatus restores what a write to the status may not change.
	PrepareStatus func(obj, old runtime.Object)

	// ValidateName checks the name. Nil stands for a DNS subdomain.
	ValidateName apivalidation.ValidateNameFunc
	// Validate checks all but the metadata, on create and on update.
	Validate func(obj runtime.Object) field.ErrorList
	// ValidateCreate adds the checks that apply only to a new object.
	ValidateCreate func(obj runtime.Object) field.ErrorList
	// ValidateUpdate adds the checks that compare obj with old.
	ValidateUpdate func(obj, old runtime.Object) field.ErrorList
	// ValidateStatus checks a write to the status, in place of the three above.
	ValidateStatus func(obj, old runtime.Object) field.ErrorList

	// Warnings returns advice on a valid object that is being created, or
	// whose generation is rising.
	Warnings func(obj runtime.Object) []string

	// Fields returns the selectable fields beyond name and namespace. It
	// returns the same keys for every object, including an empty one.
	Fields func(obj runtime.Object) fields.Set

	// CreateOnUpdate lets an update create a missing object.
	CreateOnUpdate bool
	// RequireVersion refuses an update that has no resourceVersion.
	RequireVersion bool
	// ReturnDeleted answers a delete with the object and not with a Status.
	ReturnDeleted bool
	// OrphanByDefault orphans dependents when a delete names no policy.
	OrphanByDefault bool

	// GracePeriod reports whether obj is deleted gracefully, and if so sets
	// opts.GracePeriodSeconds.
	GracePeriod func(obj runtime.Object, opts *metav1.DeleteOptions) bool
}

// For returns the rules of a built-in kind. A kind without a table of its own
// gets the conventions that most kinds follow.
func For(kind schema.GroupVersionKind) Rules {
	if table, ok := tables[kind.GroupVersion().String()+" "+kind.Kind]; ok {
		return table()
	}
	return conventional()
}

var tables = map[string]func() Rules{
	"v1 ConfigMap":             configMapRules,
	"v1 Endpoints":             endpointsRules,
	"v1 Event":                 eventRules,
	"v1 LimitRange":            limitRangeRules,
	"v1 Namespace":             namespaceRules,
	"v1 Node":                  nodeRules,
	"v1 PersistentVolume":      volumeRules,
	"v1 PersistentVolumeClaim": claimRules,
	"v1 Pod":                   podRules,
	"v1 PodTemplate":           podTemplateRules,
	"v1 ReplicationController": replicationControllerRules,
	"v1 ResourceQuota":         quotaRules,
	"v1 Secret":                secretRules,
	"v1 Service":               serviceRules,
	"v1 ServiceAccount":        serviceAccountRules,

	"admissionregistration.k8s.io/v1 MutatingWebhookConfiguration":     mutatingWebhookRules,
	"admissionregistration.k8s.io/v1 ValidatingAdmissionPolicy":        policyRules,
	"admissionregistration.k8s.io/v1 ValidatingAdmissionPolicyBinding": policyBindingRules,
	"admissionregistration.k8s.io/v1 ValidatingWebhookConfiguration":   validatingWebhookRules,

	"apps/v1 ControllerRevision": revisionRules,
	"apps/v1 DaemonSet":          daemonSetRules,
	"apps/v1 Deployment":         deploymentRules,
	"apps/v1 ReplicaSet":         replicaSetRules,
	"apps/v1 StatefulSet":        statefulSetRules,

	"autoscaling/v1 HorizontalPodAutoscaler": autoscalerV1Rules,
	"autoscaling/v2 HorizontalPodAutoscaler": autoscalerRules,

	"batch/v1 CronJob": cronJobRules,
	"batch/v1 Job":     jobRules,

	"certificates.k8s.io/v1 CertificateSigningRequest": signingRequestRules,

	"coordination.k8s.io/v1 Lease": leaseRules,

	"discovery.k8s.io/v1 EndpointSlice": endpointSliceRules,

	"events.k8s.io/v1 Event": structuredEventRules,

	"networking.k8s.io/v1 Ingress":       ingressRules,
	"networking.k8s.io/v1 IngressClass":  ingressClassRules,
	"networking.k8s.io/v1 NetworkPolicy": networkPolicyRules,

	"node.k8s.io/v1 RuntimeClass": runtimeClassRules,

	"policy/v1 PodDisruptionBudget": budgetRules,

	"rbac.authorization.k8s.io/v1 ClusterRole":        clusterRoleRules,
	"rbac.authorization.k8s.io/v1 ClusterRoleBinding": clusterRoleBindingRules,
	"rbac.authorization.k8s.io/v1 Role":               roleRules,
	"rbac.authorization.k8s.io/v1 RoleBinding":        roleBindingRules,

	"resource.k8s.io/v1 DeviceClass":           deviceClassRules,
	"resource.k8s.io/v1 ResourceClaim":         deviceClaimRules,
	"resource.k8s.io/v1 ResourceClaimTemplate": deviceTemplateRules,

	"scheduling.k8s.io/v1 PriorityClass": priorityClassRules,

	"storage.k8s.io/v1 CSIDriver":          csiDriverRules,
	"storage.k8s.io/v1 CSINode":            csiNodeRules,
	"storage.k8s.io/v1 CSIStorageCapacity": storageCapacityRules,
	"storage.k8s.io/v1 StorageClass":       storageClassRules,
	"storage.k8s.io/v1 VolumeAttachment":   attachmentRules,
}
