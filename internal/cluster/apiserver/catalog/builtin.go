package catalog

import (
	"strings"
	"sync"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	certificatesv1 "k8s.io/api/certificates/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	eventsv1 "k8s.io/api/events/v1"
	flowcontrolv1 "k8s.io/api/flowcontrol/v1"
	networkingv1 "k8s.io/api/networking/v1"
	nodev1 "k8s.io/api/node/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	resourcev1 "k8s.io/api/resource/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"

	"github.com/seatrial-dev/seatrial/internal/cluster/kinds"
)

// Scheme returns the Go types of the built-in kinds. Unlike client-go's, no test adds to it.
var Scheme = sync.OnceValue(func() *runtime.Scheme {
	scheme := runtime.NewScheme()
	builder := runtime.NewSchemeBuilder(
		admissionregistrationv1.AddToScheme, apiextensions.AddToScheme, apiextensionsv1.AddToScheme, appsv1.AddToScheme,
		authenticationv1.AddToScheme, authorizationv1.AddToScheme, autoscalingv1.AddToScheme, autoscalingv2.AddToScheme,
		batchv1.AddToScheme, certificatesv1.AddToScheme, coordinationv1.AddToScheme, corev1.AddToScheme,
		discoveryv1.AddToScheme, eventsv1.AddToScheme, flowcontrolv1.AddToScheme, networkingv1.AddToScheme,
		nodev1.AddToScheme, policyv1.AddToScheme, rbacv1.AddToScheme, resourcev1.AddToScheme,
		schedulingv1.AddToScheme, storagev1.AddToScheme,
	)
	utilruntime.Must(builder.AddToScheme(scheme))
	return scheme
})

var allVerbs = []string{"create", "delete", "deletecollection", "get", "list", "patch", "update", "watch"}

// A row describes a built-in resource. Its lists are separated by spaces.
type row struct {
	kind, short, categories, subresources string
	cluster                               bool
	verbs                                 string // empty for all
}

// groups lists the built-in resources in the order of discovery.
var groups = []struct {
	version string
	rows    []row
}{
	{"v1", []row{
		{kind: "Binding", verbs: "create"},
		{kind: "ComponentStatus", short: "cs", cluster: true, verbs: "get list"},
		{kind: "ConfigMap", short: "cm"},
		{kind: "Endpoints", short: "ep"},
		{kind: "Event", short: "ev"},
		{kind: "LimitRange", short: "limits"},
		{
			kind: "Namespace", short: "ns", cluster: true, subresources: "finalize status",
			verbs: "create delete get list patch update watch",
		},
		{kind: "Node", short: "no", cluster: true, subresources: "status"},
		{kind: "PersistentVolumeClaim", short: "pvc", subresources: "status"},
		{kind: "PersistentVolume", short: "pv", cluster: true, subresources: "status"},
		{kind: "Pod", short: "po", categories: "all", subresources: "binding ephemeralcontainers eviction resize status"},
		{kind: "PodTemplate"},
		{kind: "ReplicationController", short: "rc", categories: "all", subresources: "scale status"},
		{kind: "ResourceQuota", short: "quota", subresources: "status"},
		{kind: "Secret"},
		{kind: "ServiceAccount", short: "sa", subresources: "token"},
		{kind: "Service", short: "svc", categories: "all", subresources: "status"},
	}},
	{
		"apiregistration.k8s.io/v1",
		[]row{{kind: "APIService", cluster: true, categories: "api-extensions", subresources: "status"}},
	},
	{"apps/v1", []row{
		{kind: "ControllerRevision"},
		{kind: "DaemonSet", short: "ds", categories: "all", subresources: "status"},
		{kind: "Deployment", short: "deploy", categories: "all", subresources: "scale status"},
		{kind: "ReplicaSet", short: "rs", categories: "all", subresources: "scale status"},
		{kind: "StatefulSet", short: "sts", categories: "all", subresources: "scale status"},
	}},
	{"events.k8s.io/v1", []row{{kind: "Event", short: "ev"}}},
	{"authentication.k8s.io/v1", []row{
		{kind: "SelfSubjectReview", cluster: true, verbs: "create"},
		{kind: "TokenReview", cluster: true, verbs: "create"},
	}},
	{"authorization.k8s.io/v1", []row{
		{kind: "LocalSubjectAccessReview", verbs: "create"},
		{kind: "SelfSubjectAccessReview", cluster: true, verbs: "create"},
		{kind: "SelfSubjectRulesReview", cluster: true, verbs: "create"},
		{kind: "SubjectAccessReview", cluster: true, verbs: "create"},
	}},
	{"autoscaling/v2", []row{{kind: "HorizontalPodAutoscaler", short: "hpa", categories: "all", subresources: "status"}}},
	{"autoscaling/v1", []row{{kind: "HorizontalPodAutoscaler", short: "hpa", categories: "all", subresources: "status"}}},
	{"batch/v1", []row{
		{kind: "CronJob", short: "cj", categories: "all", subresources: "status"},
		{kind: "Job", categories: "all", subresources: "status"},
	}},
	{
		"certificates.k8s.io/v1",
		[]row{{kind: "CertificateSigningRequest", short: "csr", cluster: true, subresources: "approval status"}},
	},
	{"networking.k8s.io/v1", []row{
		{kind: "IngressClass", cluster: true},
		{kind: "Ingress", short: "ing", subresources: "status"},
		{kind: "IPAddress", short: "ip", cluster: true},
		{kind: "NetworkPolicy", short: "netpol"},
		{kind: "ServiceCIDR", cluster: true, subresources: "status"},
	}},
	{"policy/v1", []row{{kind: "PodDisruptionBudget", short: "pdb", subresources: "status"}}},
	{"rbac.authorization.k8s.io/v1", []row{
		{kind: "ClusterRoleBinding", cluster: true},
		{kind: "ClusterRole", cluster: true},
		{kind: "RoleBinding"},
		{kind: "Role"},
	}},
	{"storage.k8s.io/v1", []row{
		{kind: "CSIDriver", cluster: true},
		{kind: "CSINode", cluster: true},
		{kind: "CSIStorageCapacity"},
		{kind: "StorageClass", short: "sc", cluster: true},
		{kind: "VolumeAttachment", cluster: true, subresources: "status"},
		{kind: "VolumeAttributesClass", short: "vac", cluster: true},
	}},
	{"admissionregistration.k8s.io/v1", []row{
		{kind: "MutatingWebhookConfiguration", cluster: true, categories: "api-extensions"},
		{kind: "ValidatingAdmissionPolicy", cluster: true, categories: "api-extensions", subresources: "status"},
		{kind: "ValidatingAdmissionPolicyBinding", cluster: true, categories: "api-extensions"},
		{kind: "ValidatingWebhookConfiguration", cluster: true, categories: "api-extensions"},
	}},
	{"apiextensions.k8s.io/v1", []row{
		{
			kind: "CustomResourceDefinition", short: "crd crds", cluster: true,
			categories: "api-extensions", subresources: "status",
		},
	}},
	{"scheduling.k8s.io/v1", []row{{kind: "PriorityClass", short: "pc", cluster: true}}},
	{"coordination.k8s.io/v1", []row{{kind: "Lease"}}},
	{"node.k8s.io/v1", []row{{kind: "RuntimeClass", cluster: true}}},
	{"discovery.k8s.io/v1", []row{{kind: "EndpointSlice"}}},
	{"resource.k8s.io/v1", []row{
		{kind: "DeviceClass", cluster: true},
		{kind: "ResourceClaim", subresources: "status"},
		{kind: "ResourceClaimTemplate"},
		{kind: "ResourceSlice", cluster: true},
	}},
	{"flowcontrol.apiserver.k8s.io/v1", []row{
		{kind: "FlowSchema", cluster: true, subresources: "status"},
		{kind: "PriorityLevelConfiguration", cluster: true, subresources: "status"},
	}},
}

// Builtin returns the catalog of a cluster that has no CustomResourceDefinition.
var Builtin = sync.OnceValue(func() *Catalog {
	var resources []*Resource
	stored := map[string]*Resource{} // by kind: the first version listed is the one stored
	for _, group := range groups {
		for _, row := range group.rows {
			r := row.resource(group.version)
			if first := stored[row.kind]; first != nil {
				r.Stored, r.Storage = first, first.Storage
			}
			stored[row.kind] = r.Stored
			resources = append(resources, r)
		}
	}
	return &Catalog{builtin: newListing(resources)}
})

// Body returns the description of a kind that only subresources exchange, such as Scale.
func Body(subresource string) *Resource { return bodies()[subresource] }

var bodies = sync.OnceValue(func() map[string]*Resource {
	return map[string]*Resource{
		"scale":    row{kind: "Scale"}.resource("autoscaling/v1"),
		"eviction": row{kind: "Eviction"}.resource("policy/v1"),
		"binding":  row{kind: "Binding"}.resource("v1"),
		"token":    row{kind: "TokenRequest"}.resource("authentication.k8s.io/v1"),
	}
})

func (w row) resource(version string) *Resource {
	kind := schema.FromAPIVersionAndKind(version, w.kind)
	plural, singular := meta.UnsafeGuessKindToResource(kind)
	r := &Resource{
		Kind: kind, Plural: plural.Resource, Singular: singular.Resource, ListKind: w.kind + "List",
		ShortNames: strings.Fields(w.short), Categories: strings.Fields(w.categories),
		Verbs: allVerbs, Subresources: strings.Fields(w.subresources), Namespaced: !w.cluster,
		Rules: kinds.For(kind), Storage: plural.GroupResource(), goType: Scheme().AllKnownTypes()[kind],
	}
	r.Stored = r
	if w.verbs != "" {
		r.Verbs = strings.Fields(w.verbs)
	}
	switch {
	case w.kind == "CustomResourceDefinition":
		r.Rules = definitionRules()
	case w.kind == "Endpoints":
		r.Deprecation = "v1 Endpoints is deprecated in v1.33+; use discovery.k8s.io/v1 EndpointSlice"
	case !r.Typed():
		r.Rules = statusRules(r.Has("status"))
	}
	return r
}
