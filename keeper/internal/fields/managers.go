package fields

import (
	"bytes"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/value"
)

// Managers are the managed fields of an object, as one field manager sees them.
// The zero value stands for an object that shows none.
type Managers struct {
	name    string
	entries []entry
}

type entry struct {
	raw map[string]any
	// set is nil for an entry that is none of our business: one about a
	// subresource, such as status or scale, or one that cannot be read.
	set *fieldpath.Set
}

func (e entry) manager() string { name, _ := e.raw["manager"].(string); return name }

func (e entry) applied() bool {
	return e.raw["operation"] == string(metav1.ManagedFieldsOperationApply)
}

// byPerson reports whether kubectl wrote the entry, as kubectl-edit or kubectl-patch do.
func (e entry) byPerson() bool {
	return e.manager() == "kubectl" || strings.HasPrefix(e.manager(), "kubectl-")
}

// Shown reports whether obj shows its managed fields. Caches often strip them.
func Shown(obj *unstructured.Unstructured) bool { return len(rawEntries(obj)) > 0 }

// WrittenBy reports whether a manager owns any field of obj.
func WrittenBy(obj *unstructured.Unstructured, manager string) bool {
	return slices.ContainsFunc(rawEntries(obj), func(raw any) bool {
		fields, _ := raw.(map[string]any)
		return fields["manager"] == manager
	})
}

func rawEntries(obj *unstructured.Unstructured) []any {
	list, _, _ := unstructured.NestedFieldNoCopy(obj.Object, "metadata", "managedFields")
	entries, _ := list.([]any)
	return entries
}

// ManagersOf reads the managed fields of obj for the manager with the given name.
func ManagersOf(obj *unstructured.Unstructured, name string) Managers {
	m := Managers{name: name}
	for _, raw := range rawEntries(obj) {
		var e entry
		if e.raw, _ = raw.(map[string]any); e.raw["subresource"] == nil {
			data, _ := json.Marshal(e.raw["fieldsV1"]) // it came from JSON
			if e.set = fieldpath.NewSet(); e.set.FromJSON(bytes.NewReader(data)) != nil {
				e.set = nil
			}
		}
		m.entries = append(m.entries, e)
	}
	return m
}

// Known reports whether the object showed its managed fields.
func (m Managers) Known() bool { return len(m.entries) > 0 }

// Covers is the function of that name. With managed fields to go by it allows
// further items in lists, since Stray notices those that do not belong.
func (m Managers) Covers(live, manifest map[string]any) bool {
	return covers(live, manifest, m.Known())
}

// Stray reports whether the content of the object holds something that applying
// the manifest, after Take, would remove: a field that a person has added, a key
// that anyone has added to an atomic value such as a selector, or a field that
// was taken and is yet to be removed.
func (m Managers) Stray(manifest map[string]any) (found bool) {
	ours := fieldpath.NewSet()
	for _, e := range m.entries {
		if e.set != nil && e.manager() == m.name {
			ours = ours.Union(e.set)
		}
	}
	for _, e := range m.entries {
		if e.set == nil || e.manager() == m.name && !e.applied() { // our create also owns the defaults
			continue
		}
		e.set.Leaves().Iterate(func(path fieldpath.Path) {
			if found || !inContent(path) {
				return
			}
			if declared, ok := lookUp(manifest, path); ok {
				found = isComposite(declared) && !touches(ours, path)
			} else {
				found = (e.byPerson() || e.manager() == m.name) && !leadsToSpared(path)
			}
		})
	}
	return found
}

// Claim says which fields an apply is to be responsible for.
type Claim struct {
	// Manifest is what will be applied, to the object Live.
	Manifest, Live map[string]any
	// Adopt is set for an object that has come to us from another writer. The
	// fields that Manifest or one of Earlier declares become ours, and all others
	// stay for good. With Settled, it came a while ago, so that what a person has
	// added is no part of it.
	Adopt, Settled bool
	Earlier        []map[string]any
	// KeepEdits leaves alone what people have added.
	KeepEdits bool
}

// Take returns the managed fields under which an apply removes all that it should,
// or nil if the object has them already.
//
// An apply removes only what earlier applies of the same manager set. So the fields
// of our create, and those that a person added, must first be made to look like that.
func (m Managers) Take(c Claim) []any {
	before := fieldpath.NewSet()
	mine := entry{raw: map[string]any{
		"manager": m.name, "operation": string(metav1.ManagedFieldsOperationApply),
		"apiVersion": c.Manifest["apiVersion"], "fieldsType": "FieldsV1",
	}}
	var others []entry
	taken, changed := c.outdatedDefaults(), false
	for _, e := range m.entries {
		if e.set != nil && e.manager() == m.name && e.applied() {
			mine, before = e, e.set
			continue
		}
		if e.set != nil {
			take, release := c.split(e, e.manager() == m.name)
			taken, changed = taken.Union(take), changed || !take.Empty() || !release.Empty()
			e.set = e.set.Difference(take).Difference(release)
		}
		others = append(others, e)
	}
	mine.set = filter(before.Union(taken), func(path fieldpath.Path) bool { return !c.spares(path) })
	if !changed && mine.set.Equals(before) {
		return nil
	}
	entries := []any{}
	for _, e := range append(others, mine) {
		if e.set == nil {
			entries = append(entries, e.raw)
		} else if !e.set.Empty() {
			entries = append(entries, e.encode())
		}
	}
	return entries
}

func (e entry) encode() map[string]any {
	var fields map[string]any
	data, _ := e.set.ToJSON() // it came from JSON
	_ = json.Unmarshal(data, &fields)
	raw := maps.Clone(e.raw)
	raw["fieldsV1"] = fields
	return raw
}

// split returns the fields of an entry that become ours, and those that become nobody's.
func (c Claim) split(e entry, ours bool) (take, release *fieldpath.Set) {
	take, release = fieldpath.NewSet(), fieldpath.NewSet()
	switch {
	case c.Adopt && (e.byPerson() && !c.Settled || !e.byPerson() && !e.applied()):
		take = filter(e.set, func(path fieldpath.Path) bool { return c.declared(path) && !c.spares(path) })
		// A writer that set declared values also owns their defaults, which would
		// keep half of a probe or a volume alive once that is no longer declared.
		if e.byPerson() || !filter(e.set.Leaves().Intersection(take), inContent).Empty() {
			release = filter(e.set, inContent)
		}
	case ours:
		take = e.set
	case e.byPerson() && !c.KeepEdits:
		take = filter(e.set, func(path fieldpath.Path) bool { return inContent(path) && !c.spares(path) })
	}
	return take, release
}

func (c Claim) declared(path fieldpath.Path) bool {
	return slices.ContainsFunc(append([]map[string]any{c.Manifest}, c.Earlier...), func(manifest map[string]any) bool {
		_, ok := lookUp(manifest, path)
		return ok
	})
}

// spares reports whether path is undeclared, and yet must stay.
func (c Claim) spares(path fieldpath.Path) bool {
	if !leadsToSpared(path) {
		return false
	}
	_, declared := lookUp(c.Manifest, path)
	return !declared
}

// outdatedDefaults are the defaults of a rolling update, which nobody owns and the
// server refuses beside any other strategy.
func (c Claim) outdatedDefaults() *fieldpath.Set {
	set := fieldpath.NewSet()
	for _, strategy := range []string{"strategy", "updateStrategy"} {
		path := fieldpath.MakePathOrDie("spec", strategy, "rollingUpdate")
		wanted, declared := lookUp(c.Manifest, fieldpath.MakePathOrDie("spec", strategy, "type"))
		if _, present := lookUp(c.Live, path); present && declared && wanted != "RollingUpdate" {
			set.Insert(path)
		}
	}
	return set
}

func filter(set *fieldpath.Set, keep func(fieldpath.Path) bool) *fieldpath.Set {
	kept := fieldpath.NewSet()
	set.Iterate(func(path fieldpath.Path) {
		if keep(path) {
			kept.Insert(path.Copy())
		}
	})
	return kept
}

// touches reports whether set has path, or anything within it.
func touches(set *fieldpath.Set, path fieldpath.Path) bool {
	within := set
	for _, element := range path {
		within = within.WithPrefix(element)
	}
	return set.Has(path) || !within.Empty()
}

func inContent(path fieldpath.Path) bool {
	name := path[0].FieldName
	return name != nil && *name != "metadata" && *name != "status"
}

// leadsToSpared reports whether path is a spared field, or holds one.
func leadsToSpared(path fieldpath.Path) bool {
	return slices.ContainsFunc(spared, func(names []string) bool {
		return len(path) <= len(names) &&
			slices.EqualFunc(path, names[:len(path)], func(e fieldpath.PathElement, name string) bool {
				return e.FieldName != nil && *e.FieldName == name
			})
	})
}

func isComposite(v any) bool {
	fields, _ := v.(map[string]any)
	items, _ := v.([]any)
	return len(fields)+len(items) > 0
}

// lookUp returns what a manifest has at path.
func lookUp(within any, path fieldpath.Path) (any, bool) {
	for _, element := range path {
		if element.FieldName != nil {
			fields, _ := within.(map[string]any)
			within = fields[*element.FieldName]
		} else if items, _ := within.([]any); len(items) == 0 {
			within = nil
		} else if i := slices.IndexFunc(items, func(item any) bool { return selects(element, item) }); i >= 0 {
			within = items[i]
		} else {
			within = nil
		}
		if within == nil {
			return nil, false
		}
	}
	return within, true
}

// selects reports whether an element of a path means a list's item. A key that the
// item leaves out has its default, which is known only for the protocol of a port.
func selects(element fieldpath.PathElement, item any) bool {
	if element.Key == nil {
		return element.Value != nil && value.Equals(*element.Value, value.NewValueInterface(item))
	}
	fields, _ := item.(map[string]any)
	return !slices.ContainsFunc(*element.Key, func(key value.Field) bool {
		given := fields[key.Name]
		if given == nil && key.Name == "protocol" {
			given = "TCP"
		}
		return given != nil && !value.Equals(key.Value, value.NewValueInterface(given))
	})
}
