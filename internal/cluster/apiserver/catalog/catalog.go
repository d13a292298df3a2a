package catalog

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// A Catalog is the set of resources that a cluster serves at one moment. It is immutable.
type Catalog struct {
	builtin, custom listing
	definitions     []*Definition // by name
}

type listing struct {
	all    []*Resource
	byKind map[schema.GroupVersionKind]*Resource
	byPath map[schema.GroupVersionResource]*Resource
	// preferred holds the first version listed of each kind.
	preferred map[schema.GroupKind]*Resource
}

func newListing(resources []*Resource) listing {
	l := listing{
		all:       resources,
		byKind:    make(map[schema.GroupVersionKind]*Resource, len(resources)),
		byPath:    make(map[schema.GroupVersionResource]*Resource, len(resources)),
		preferred: make(map[schema.GroupKind]*Resource, len(resources)),
	}
	for _, r := range slices.Backward(resources) {
		l.byKind[r.Kind], l.byPath[r.GroupVersionResource()], l.preferred[r.Kind.GroupKind()] = r, r, r
	}
	return l
}

// With returns a catalog that serves exactly the given definitions beside the built-in resources.
func (c *Catalog) With(definitions []*Definition) *Catalog {
	definitions = slices.SortedFunc(slices.Values(definitions), func(a, b *Definition) int {
		return cmp.Compare(a.Object.Name, b.Object.Name)
	})
	var resources []*Resource
	for _, d := range definitions {
		resources = append(resources, d.Served...)
	}
	return &Catalog{builtin: c.builtin, custom: newListing(resources), definitions: definitions}
}

// Definitions returns the definitions that are served, ordered by name. The caller must not modify the list.
func (c *Catalog) Definitions() []*Definition { return c.definitions }

// Definition returns the definition with the given name, or nil.
func (c *Catalog) Definition(name string) *Definition {
	i, found := slices.BinarySearchFunc(c.definitions, name, func(d *Definition, name string) int {
		return cmp.Compare(d.Object.Name, name)
	})
	if !found {
		return nil
	}
	return c.definitions[i]
}

// Resources returns everything that is served, built-in resources first.
func (c *Catalog) Resources() []*Resource { return slices.Concat(c.builtin.all, c.custom.all) }

// ByKind returns the resource of a kind, or nil. An empty version means the preferred one.
func (c *Catalog) ByKind(kind schema.GroupVersionKind) *Resource {
	if kind.Version == "" {
		return cmp.Or(c.builtin.preferred[kind.GroupKind()], c.custom.preferred[kind.GroupKind()])
	}
	if r := c.builtin.byKind[kind]; r != nil {
		return r
	}
	return c.custom.byKind[kind]
}

// ByPath returns the resource served at a path, or nil.
func (c *Catalog) ByPath(path schema.GroupVersionResource) *Resource {
	if r := c.builtin.byPath[path]; r != nil {
		return r
	}
	return c.custom.byPath[path]
}

// Equivalents returns the other served versions of a resource.
func (c *Catalog) Equivalents(r *Resource) []*Resource {
	return slices.DeleteFunc(r.siblings(), func(other *Resource) bool {
		return other == r || c.ByKind(other.Kind) != other
	})
}
