package tracker

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

const rbacGroup = "rbac.authorization.k8s.io"

var (
	namespaceKind = schema.GroupKind{Kind: "Namespace"}
	crdKind       = schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}
)

// The tiers in which the objects of one wave are written.
const (
	containerTier = iota // what other objects are stored in
	admissionTier        // what the API server looks up when it admits others
	otherTier
	tiers
)

var admissionKinds = []schema.GroupKind{
	{Kind: "ServiceAccount"}, {Kind: "LimitRange"}, {Kind: "ResourceQuota"},
	{Group: rbacGroup, Kind: "Role"}, {Group: rbacGroup, Kind: "ClusterRole"},
	{Group: "scheduling.k8s.io", Kind: "PriorityClass"}, {Group: "node.k8s.io", Kind: "RuntimeClass"},
	{Group: "storage.k8s.io", Kind: "StorageClass"}, {Group: "networking.k8s.io", Kind: "IngressClass"},
}

func (r Ref) tier() int {
	switch kind := r.groupKind(); {
	case kind == namespaceKind, kind == crdKind:
		return containerTier
	case slices.Contains(admissionKinds, kind):
		return admissionTier
	}
	return otherTier
}

// kindRef stands for all the objects of a kind in a cluster.
func kindRef(r Ref) Ref { return Ref{Cluster: r.Cluster, Group: r.Group, Kind: r.Kind} }

func namespaceRef(r Ref) Ref {
	return Ref{Cluster: r.Cluster, Kind: namespaceKind.Kind, Name: r.Namespace}
}

// contents returns the namespaceRef or kindRef of what a Namespace or CRD holds.
func contents(container Ref, obj *unstructured.Unstructured) Ref {
	if container.groupKind() == crdKind {
		return Ref{
			Cluster: container.Cluster, Group: nested(obj, "spec", "group"), Kind: nested(obj, "spec", "names", "kind"),
		}
	}
	return container
}

// definitions returns the CRDs of a batch by the kindRef that they define.
func definitions(items []*item) map[Ref]*item {
	defined := map[Ref]*item{}
	for _, it := range items {
		if it.groupKind() == crdKind {
			defined[contents(it.Ref, it.desired)] = it
		}
	}
	return defined
}

// graph gives the components that each component depends on.
type graph map[string][]string

// newGraph takes the dependencies of each component from its newest entries,
// preferring those that are still wanted.
func newGraph(entries []entry) graph {
	rank := func(e entry) int64 {
		if e.wanted() {
			return e.Stamp + math.MaxInt64/2
		}
		return e.Stamp
	}
	best := map[string]int64{}
	for _, e := range entries {
		best[e.Component.Name] = max(best[e.Component.Name], rank(e))
	}
	g, inputs, producers := graph{}, graph{}, graph{}
	for _, e := range entries {
		if c := e.Component; rank(e) == best[c.Name] {
			g.add(c.Name, c.DependsOn...)
			inputs.add(c.Name, c.Inputs...)
			for _, output := range c.Outputs {
				producers.add(output, c.Name)
			}
		}
	}
	for name, consumed := range inputs {
		for _, input := range consumed {
			g.add(name, slices.DeleteFunc(slices.Clone(producers[input]), func(p string) bool { return p == name })...)
		}
	}
	return g
}

func (g graph) add(from string, to ...string) {
	for _, name := range to {
		if i, found := slices.BinarySearch(g[from], name); !found {
			g[from] = slices.Insert(g[from], i, name)
		}
	}
}

// depths returns the length of the longest chain of dependents of each
// component, so that deleting in order of depth takes dependents first.
func (g graph) depths() (map[string]int, error) {
	dependents := map[string]int{}
	for _, dependencies := range g {
		for _, name := range dependencies {
			dependents[name]++
		}
	}
	depths := map[string]int{}
	free := slices.DeleteFunc(slices.Collect(maps.Keys(g)), func(name string) bool { return dependents[name] > 0 })
	for ; len(free) > 0; free = free[1:] {
		for _, name := range g[free[0]] {
			depths[name] = max(depths[name], depths[free[0]]+1)
			if dependents[name]--; dependents[name] == 0 {
				delete(dependents, name)
				free = append(free, name)
			}
		}
	}
	if len(dependents) > 0 {
		return nil, fmt.Errorf("%w among the components %s",
			ErrCycle, strings.Join(slices.Sorted(maps.Keys(dependents)), ", "))
	}
	return depths, nil
}

// block adds to blocked everything that a component depends on, at any remove.
func (g graph) block(blocked map[string]bool, component string) {
	for _, name := range g[component] {
		if !blocked[name] {
			blocked[name] = true
			g.block(blocked, name)
		}
	}
}
