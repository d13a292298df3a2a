package apiserver

import (
	"net/http"
	"runtime"
	"slices"
	"strings"

	discoveryv2 "k8s.io/api/apidiscovery/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/restmapper"

	"github.com/seatrial-dev/seatrial/internal/cluster/apiserver/catalog"
	"github.com/seatrial-dev/seatrial/internal/cluster/apiserver/openapi"
)

// serverVersion names the release whose behaviour the server is checked against.
var serverVersion = version.Info{
	Major: "1", Minor: "34", GitVersion: "v1.34.3+seatrial",
	GoVersion: runtime.Version(), Compiler: runtime.Compiler, Platform: runtime.GOOS + "/" + runtime.GOARCH,
}

const aggregatedDiscovery = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"

// discover describes what a catalog serves, the core group first.
func discover(c *catalog.Catalog) []*restmapper.APIGroupResources {
	var groups []*restmapper.APIGroupResources
	for _, r := range c.Resources() {
		i := slices.IndexFunc(groups, func(g *restmapper.APIGroupResources) bool { return g.Group.Name == r.Kind.Group })
		if i < 0 {
			i, groups = len(groups), append(groups, &restmapper.APIGroupResources{
				Group: metav1.APIGroup{Name: r.Kind.Group}, VersionedResources: map[string][]metav1.APIResource{},
			})
		}
		g, v := groups[i], r.Kind.Version
		if g.VersionedResources[v] == nil {
			g.Group.Versions = append(g.Group.Versions,
				metav1.GroupVersionForDiscovery{GroupVersion: r.Kind.GroupVersion().String(), Version: v})
			slices.SortFunc(g.Group.Versions, func(a, b metav1.GroupVersionForDiscovery) int {
				return version.CompareKubeAwareVersionStrings(b.Version, a.Version)
			})
			g.Group.PreferredVersion = g.Group.Versions[0]
		}
		g.VersionedResources[v] = append(g.VersionedResources[v], describe(r)...)
	}
	return groups
}

// describe returns the discovery entries of a resource and then of its subresources.
func describe(r *catalog.Resource) []metav1.APIResource {
	entries := []metav1.APIResource{{
		Name: r.Plural, SingularName: r.Singular, Namespaced: r.Namespaced, Kind: r.Kind.Kind,
		Verbs: r.Verbs, ShortNames: r.ShortNames, Categories: r.Categories,
	}}
	for _, name := range r.Subresources {
		entry := metav1.APIResource{
			Name: r.Plural + "/" + name, Namespaced: r.Namespaced, Kind: r.Kind.Kind, Verbs: verbsOf(r, name),
		}
		if body := catalog.Body(name); body != nil {
			if entry.Kind = body.Kind.Kind; body.Kind.Group != r.Kind.Group {
				entry.Group, entry.Version = body.Kind.Group, body.Kind.Version
			}
		}
		entries = append(entries, entry)
	}
	return entries
}

// aggregate returns the one document that describes groups and all their resources.
func aggregate(groups []*restmapper.APIGroupResources) *discoveryv2.APIGroupDiscoveryList {
	list := &discoveryv2.APIGroupDiscoveryList{
		TypeMeta: metav1.TypeMeta{APIVersion: "apidiscovery.k8s.io/v2", Kind: "APIGroupDiscoveryList"},
	}
	for _, g := range groups {
		group := discoveryv2.APIGroupDiscovery{ObjectMeta: metav1.ObjectMeta{Name: g.Group.Name}}
		for _, v := range g.Group.Versions {
			var resources []discoveryv2.APIResourceDiscovery
			for _, e := range g.VersionedResources[v.Version] {
				kind := &metav1.GroupVersionKind{Group: g.Group.Name, Version: v.Version, Kind: e.Kind}
				if e.Version != "" {
					kind.Group, kind.Version = e.Group, e.Version
				}
				if _, subresource, ok := strings.Cut(e.Name, "/"); ok {
					parent := &resources[len(resources)-1]
					parent.Subresources = append(parent.Subresources, discoveryv2.APISubresourceDiscovery{
						Subresource: subresource, ResponseKind: kind, Verbs: e.Verbs,
					})
					continue
				}
				scope := discoveryv2.ScopeCluster
				if e.Namespaced {
					scope = discoveryv2.ScopeNamespace
				}
				resources = append(resources, discoveryv2.APIResourceDiscovery{
					Resource: e.Name, ResponseKind: kind, Scope: scope, SingularResource: e.SingularName,
					Verbs: e.Verbs, ShortNames: e.ShortNames, Categories: e.Categories,
				})
			}
			group.Versions = append(group.Versions, discoveryv2.APIVersionDiscovery{
				Version: v.Version, Resources: resources, Freshness: discoveryv2.DiscoveryFreshnessCurrent,
			})
		}
		list.Items = append(list.Items, group)
	}
	return list
}

// serveDocument answers a request that names no resource.
func (s *Server) serveDocument(req *http.Request) (*response, error) {
	if req.Method != http.MethodGet && req.Method != http.MethodHead {
		return nil, errMethod
	}
	parts := strings.Split(strings.Trim(req.URL.Path, "/"), "/")
	switch parts[0] {
	case "healthz", "livez", "readyz":
		return &response{code: http.StatusOK, contentType: mediaText, body: []byte("ok")}, nil
	case "version":
		return jsonResponse(mediaJSON, serverVersion)
	case "":
		return jsonResponse(mediaJSON, metav1.RootPaths{
			Paths: []string{"/api", "/apis", "/healthz", "/livez", "/openapi/v2", "/openapi/v3", "/readyz", "/version"},
		})
	case "openapi":
		return s.serveOpenAPI(req, strings.Join(parts[1:], "/"))
	case "api", "apis":
		return s.serveDiscovery(req, parts)
	}
	return notServed(parts[0])
}

func (s *Server) serveOpenAPI(req *http.Request, name string) (_ *response, err error) {
	answer := &response{code: http.StatusOK, contentType: mediaJSON}
	switch document, v3 := strings.CutPrefix(name, "v3/"); {
	case name == "v2":
		protobuf := strings.Contains(req.Header.Get("Accept"), "protobuf")
		if protobuf {
			answer.contentType = "application/com.github.proto-openapi.spec.v2.v1.0+protobuf"
		}
		answer.body, err = openapi.V2(s.catalog.Load(), protobuf)
	case name == "v3":
		answer.body, err = openapi.Index(s.catalog.Load())
	case v3:
		answer.body, err = openapi.V3(s.catalog.Load(), document)
	}
	if err == nil && answer.body == nil {
		return nil, errNoRoute
	}
	return answer, err
}

func (s *Server) serveDiscovery(req *http.Request, parts []string) (*response, error) {
	groups := discover(s.catalog.Load())
	core := parts[0] == "api"
	if core {
		groups = groups[:1]
	} else {
		groups = groups[1:]
	}
	if len(parts) == 1 {
		if accept := req.Header.Get("Accept"); strings.Contains(accept, "v=v2;") &&
			strings.Contains(accept, "as=APIGroupDiscoveryList") {
			return jsonResponse(aggregatedDiscovery, aggregate(groups))
		}
		if core {
			return jsonResponse(mediaJSON, metav1.APIVersions{
				TypeMeta: metav1.TypeMeta{Kind: "APIVersions"}, Versions: []string{"v1"},
				ServerAddressByClientCIDRs: []metav1.ServerAddressByClientCIDR{
					{ClientCIDR: "0.0.0.0/0", ServerAddress: req.Host},
				},
			})
		}
		list := metav1.APIGroupList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "APIGroupList"}}
		for _, g := range groups {
			list.Groups = append(list.Groups, g.Group)
		}
		return jsonResponse(mediaJSON, list)
	}
	wanted := schema.GroupVersion{Version: parts[1]}
	if !core {
		wanted = schema.GroupVersion{Group: parts[1], Version: strings.Join(parts[2:], "/")}
	}
	for _, g := range groups {
		switch resources := g.VersionedResources[wanted.Version]; {
		case g.Group.Name != wanted.Group:
		case wanted.Version == "":
			g.Group.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "APIGroup"}
			return jsonResponse(mediaJSON, g.Group)
		case resources != nil:
			return jsonResponse(mediaJSON, metav1.APIResourceList{
				TypeMeta:     metav1.TypeMeta{APIVersion: "v1", Kind: "APIResourceList"},
				GroupVersion: wanted.String(), APIResources: resources,
			})
		}
	}
	return notServed(wanted.Group)
}
