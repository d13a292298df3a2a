package store

import (
	"slices"
	"sort"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// A Query narrows a list. Its zero value asks for everything as it is now.
type Query struct {
	Namespace, Name string
	// Hints say what every wanted record has. List may return records that
	// lack it: the caller still applies its selectors.
	Hints []Hint
	// After leaves out the keys up to and including this one.
	After client.ObjectKey
	// Version asks for the state as of an earlier write.
	Version uint64
}

// A Hint says that an attribute has one of some distinct values, or any value if none is given.
type Hint struct {
	Attribute Attribute
	Values    []string
}

func (q *Query) covers(key client.ObjectKey) bool {
	return (q.Namespace == "" || q.Namespace == key.Namespace) && (q.Name == "" || q.Name == key.Name) &&
		(q.After.Name == "" || compareKeys(key, q.After) > 0)
}

// List returns records in key order and the version that they reflect. It
// returns an *Expired error if the history no longer reaches q.Version.
func (s *Store) List(resource schema.GroupResource, q Query) ([]*Record, uint64, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	version := s.version
	if q.Version != 0 {
		version = min(version, q.Version)
	}
	t := s.tables[resource]
	if t == nil {
		return nil, version, nil
	}
	later, err := t.log.since(version)
	if err != nil {
		return nil, 0, err
	}
	records, sorted := t.candidates(&q)
	if len(later) > 0 {
		records, sorted = undo(records, later, &q), false
	}
	if !sorted {
		slices.SortFunc(records, func(a, b *Record) int { return compareKeys(a.Key, b.Key) })
	}
	return records, version, nil
}

// undo turns current records into those that were current before the events.
func undo(records []*Record, events []Event, q *Query) []*Record {
	first := events[0].Version
	records = slices.DeleteFunc(records, func(r *Record) bool { return r.Version >= first })
	for _, e := range events {
		if e.Old != nil && e.Old.Version < first && q.covers(e.Old.Key) {
			records = append(records, e.Old)
		}
	}
	return records
}

// candidates reads the smallest set of entries that holds the answer.
func (t *table) candidates(q *Query) (records []*Record, sorted bool) {
	add := func(e *entry) {
		if e != nil && q.covers(e.record.Key) {
			records = append(records, e.record)
		}
	}
	if q.Name != "" {
		if q.Namespace != "" {
			add(t.namespaces[q.Namespace][q.Name])
			return records, true
		}
		for _, names := range t.namespaces {
			add(names[q.Name])
		}
		return records, false
	}
	size := t.count
	if q.Namespace != "" {
		size = len(t.namespaces[q.Namespace])
	}
	if sets, ok := t.narrowest(q.Hints, size); ok {
		for _, set := range sets {
			for e := range set {
				add(e)
			}
		}
		return records, false
	}
	records = make([]*Record, 0, size)
	if size < t.count/4 {
		for _, e := range t.namespaces[q.Namespace] {
			add(e)
		}
		return records, false
	}
	all := t.ordered()
	start := sort.Search(len(all), func(i int) bool {
		return q.After.Name == "" || compareKeys(all[i].record.Key, q.After) > 0
	})
	for _, e := range all[start:] {
		if q.Namespace == "" || e.record.Key.Namespace == q.Namespace {
			records = append(records, e.record)
		}
	}
	return records, true
}

// narrowest returns the entries of the hint that has fewest, if those are fewer than limit.
func (t *table) narrowest(hints []Hint, limit int) (best []map[*entry]struct{}, found bool) {
	for _, hint := range hints {
		i := t.index(hint.Attribute)
		if i == nil {
			continue
		}
		var sets []map[*entry]struct{}
		size := 0
		for _, value := range hint.Values {
			sets, size = append(sets, i.entries[value]), size+len(i.entries[value])
		}
		if hint.Values == nil {
			for _, set := range i.entries {
				sets, size = append(sets, set), size+len(set)
			}
		}
		if size < limit {
			best, limit, found = sets, size, true
		}
	}
	return best, found
}
