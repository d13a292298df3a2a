package apiserver

import (
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/restmapper"

	"github.com/seatrial-dev/seatrial/internal/cluster/apiserver/catalog"
)

// RESTMapper returns a mapper that follows the server's definitions without making requests.
func (s *Server) RESTMapper() meta.RESTMapper { return &s.mapper }

func (s *Server) resourceOf(kind schema.GroupVersionKind) (*catalog.Resource, error) {
	if resource := s.catalog.Load().ByKind(kind); resource != nil {
		return resource, nil
	}
	return nil, &meta.NoKindMatchError{GroupKind: kind.GroupKind(), SearchedVersions: []string{kind.Version}}
}

// mapper answers the usual question from the catalog, and builds client-go's mapper for the rest.
type mapper struct {
	server *Server

	mu      sync.Mutex
	catalog *catalog.Catalog
	built   meta.RESTMapper
}

func (m *mapper) full() meta.RESTMapper {
	m.mu.Lock()
	defer m.mu.Unlock()
	if current := m.server.catalog.Load(); m.catalog != current {
		m.catalog, m.built = current, restmapper.NewDiscoveryRESTMapper(discover(current))
	}
	return m.built
}

func (m *mapper) RESTMapping(kind schema.GroupKind, versions ...string) (*meta.RESTMapping, error) {
	candidates := versions
	if len(versions) == 0 {
		candidates = []string{""}
	}
	for _, version := range candidates {
		if resource := m.server.catalog.Load().ByKind(kind.WithVersion(version)); resource != nil {
			mapping := &meta.RESTMapping{
				Resource: resource.GroupVersionResource(), GroupVersionKind: resource.Kind, Scope: meta.RESTScopeRoot,
			}
			if resource.Namespaced {
				mapping.Scope = meta.RESTScopeNamespace
			}
			return mapping, nil
		}
	}
	if strings.HasSuffix(kind.Kind, "List") { // which client-go maps too
		return m.full().RESTMapping(kind, versions...)
	}
	return nil, &meta.NoKindMatchError{GroupKind: kind, SearchedVersions: versions}
}

func (m *mapper) KindFor(resource schema.GroupVersionResource) (schema.GroupVersionKind, error) {
	if exact := m.server.catalog.Load().ByPath(resource); exact != nil {
		return exact.Kind, nil
	}
	return m.full().KindFor(resource)
}

func (m *mapper) RESTMappings(kind schema.GroupKind, versions ...string) ([]*meta.RESTMapping, error) {
	return m.full().RESTMappings(kind, versions...)
}

func (m *mapper) KindsFor(resource schema.GroupVersionResource) ([]schema.GroupVersionKind, error) {
	return m.full().KindsFor(resource)
}

func (m *mapper) ResourceFor(resource schema.GroupVersionResource) (schema.GroupVersionResource, error) {
	return m.full().ResourceFor(resource)
}

func (m *mapper) ResourcesFor(resource schema.GroupVersionResource) ([]schema.GroupVersionResource, error) {
	return m.full().ResourcesFor(resource)
}

func (m *mapper) ResourceSingularizer(resource string) (string, error) {
	return m.full().ResourceSingularizer(resource)
}
