package store

// maxIndexes bounds what the queries of one table can add to the cost of its writes.
const maxIndexes = 32

// An Attribute names a label or a selectable field.
type Attribute struct {
	Name  string
	Field bool
}

func (a Attribute) of(r *Record) (value string, ok bool) {
	switch {
	case r == nil:
	case !a.Field:
		value, ok = r.Labels[a.Name]
	case r.Resource.Rules.Fields != nil:
		value, ok = r.Resource.Rules.Fields(r.Object)[a.Name]
	}
	return value, ok
}

// An index finds entries by the value of one attribute. It is built by the
// first query that can use it.
type index struct {
	attribute Attribute
	entries   map[string]map[*entry]struct{}
}

// index returns nil when the table has too many indexes already.
func (t *table) index(a Attribute) *index {
	if i := t.indexes[a]; i != nil || len(t.indexes) >= maxIndexes {
		return i
	}
	i := &index{attribute: a, entries: map[string]map[*entry]struct{}{}}
	for _, names := range t.namespaces {
		for _, e := range names {
			i.move(e, nil, e.record)
		}
	}
	if t.indexes == nil {
		t.indexes = map[Attribute]*index{}
	}
	t.indexes[a] = i
	return i
}

func (i *index) move(e *entry, old, next *Record) {
	from, had := i.attribute.of(old)
	to, has := i.attribute.of(next)
	if had == has && from == to {
		return
	}
	if had {
		if delete(i.entries[from], e); len(i.entries[from]) == 0 {
			delete(i.entries, from)
		}
	}
	if has {
		if i.entries[to] == nil {
			i.entries[to] = map[*entry]struct{}{}
		}
		i.entries[to][e] = struct{}{}
	}
}
