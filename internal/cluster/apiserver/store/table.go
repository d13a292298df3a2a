package store

import (
	"slices"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"
)

// An entry is the lasting place of one object, so that indexes survive its updates.
type entry struct{ record *Record }

// A table holds the objects of one resource.
type table struct {
	namespaces map[string]map[string]*entry
	count      int
	sorted     []*entry // every entry in key order; nil after one is added or removed
	indexes    map[Attribute]*index
	log        log
}

func (t *table) get(key client.ObjectKey) *Record {
	if t == nil {
		return nil
	}
	if e := t.namespaces[key.Namespace][key.Name]; e != nil {
		return e.record
	}
	return nil
}

func (t *table) apply(event Event) {
	key := event.Latest().Key
	names := t.namespaces[key.Namespace]
	if names == nil {
		names = map[string]*entry{}
		t.namespaces[key.Namespace] = names
	}
	e := names[key.Name]
	switch {
	case event.Old == nil:
		e = &entry{}
		names[key.Name] = e
		t.count, t.sorted = t.count+1, nil
	case event.New == nil:
		delete(names, key.Name)
		if len(names) == 0 {
			delete(t.namespaces, key.Namespace)
		}
		t.count, t.sorted = t.count-1, nil
	}
	e.record = event.New
	for _, i := range t.indexes {
		i.move(e, event.Old, event.New)
	}
}

func (t *table) ordered() []*entry {
	if t.sorted == nil {
		t.sorted = make([]*entry, 0, t.count)
		for _, names := range t.namespaces {
			for _, e := range names {
				t.sorted = append(t.sorted, e)
			}
		}
		slices.SortFunc(t.sorted, func(a, b *entry) int { return compareKeys(a.record.Key, b.record.Key) })
	}
	return t.sorted
}

// compareKeys orders keys as etcd orders "namespace/name".
func compareKeys(a, b client.ObjectKey) int {
	if a.Namespace == b.Namespace {
		return strings.Compare(a.Name, b.Name)
	}
	return strings.Compare(a.Namespace+"/", b.Namespace+"/")
}
