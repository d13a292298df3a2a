package object

import (
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Mapper returns the client's RESTMapper. The stock fake client has one that knows
// no kind at all; for that, it returns one that guesses.
func Mapper(c client.Client) meta.RESTMapper {
	if fixed, ok := c.RESTMapper().(*meta.DefaultRESTMapper); ok {
		if _, err := fixed.RESTMapping(Secret, "v1"); err != nil {
			return guessing{fixed, c.Scheme()}
		}
	}
	return c.RESTMapper()
}

// clusterScoped are the built-in kinds without a namespace that controllers deploy.
var clusterScoped = []string{
	"Namespace", "Node", "PersistentVolume", "ClusterRole",
	"ClusterRoleBinding", "CustomResourceDefinition", "APIService",
	"PriorityClass", "RuntimeClass", "IngressClass", "StorageClass",
	"CSIDriver", "FlowSchema", "PriorityLevelConfiguration",
	"MutatingWebhookConfiguration", "ValidatingWebhookConfiguration", "ValidatingAdmissionPolicy",
	"ValidatingAdmissionPolicyBinding", "CertificateSigningRequest",
}

type guessing struct {
	meta.RESTMapper
	scheme *runtime.Scheme
}

func (g guessing) RESTMapping(kind schema.GroupKind, versions ...string) (*meta.RESTMapping, error) {
	if mapping, err := g.RESTMapper.RESTMapping(kind, versions...); err == nil {
		return mapping, nil
	}
	for _, known := range g.scheme.VersionsForGroupKind(kind) {
		versions = append(slices.Clip(versions), known.Version)
	}
	if len(versions) == 0 {
		return nil, &meta.NoKindMatchError{GroupKind: kind}
	}
	mapping := &meta.RESTMapping{GroupVersionKind: kind.WithVersion(versions[0]), Scope: meta.RESTScopeNamespace}
	if slices.Contains(clusterScoped, kind.Kind) {
		mapping.Scope = meta.RESTScopeRoot
	}
	return mapping, nil
}
