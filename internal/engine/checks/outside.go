package checks

import (
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/seatrial-dev/seatrial/internal/engine/trace"
	"github.com/seatrial-dev/seatrial/internal/kube/leaves"
	"github.com/seatrial-dev/seatrial/internal/kube/plural"
)

// outside follows what other systems hold, and for which objects.
type outside struct {
	// entries is nil until the first rest.
	entries map[string]*outsideEntry
	// callers holds the objects whose reconciles have called a fake since the last rest, and latest the last such call.
	callers []*objectHistory
	latest  *trace.Entry
	// subjects holds what each object's calls were about.
	subjects map[*objectHistory][]string
	// prompters holds the objects that the steps since the last rest wrote.
	prompters []*objectHistory
}

type outsideEntry struct {
	// value is the last that it had while one of its makers lived.
	value string
	// makers are the objects that it may have been made for. There are none for what was there at the start.
	makers []*objectHistory
	by     *trace.Entry
}

func (l *ledger) noteCall(e *trace.Entry) {
	o := &l.outside
	if e.Verb == trace.VerbRest {
		o.prompters = l.prompters()
	}
	if e.Verb != trace.VerbCall {
		return
	}
	if o.latest = e; e.Pass == nil || e.Pass.Subject.Object == nil {
		return
	}
	if it := l.histories[e.Pass.Subject.GetUID()]; it != nil && !slices.Contains(o.callers, it) {
		o.callers = append(o.callers, it)
	}
	if o.subjects == nil {
		o.subjects = map[*objectHistory][]string{}
	}
	it := l.histories[e.Pass.Subject.GetUID()]
	o.subjects[it] = append(o.subjects[it], e.Key.Name)
}

// outsideLeaks finds the entries that appeared for objects which have since gone.
func (l *ledger) outsideLeaks(rest *trace.Rest, present []*objectHistory) (found []trace.Violation) {
	o, first := &l.outside, l.outside.entries == nil
	// What a deletion leaves, such as a last backup, is meant.
	makers := slices.DeleteFunc(o.callers, func(it *objectHistory) bool { return it.deleted })
	if len(o.callers) == 0 {
		makers = slices.DeleteFunc(o.prompters, func(it *objectHistory) bool { return it.deleted })
	}
	o.callers, o.prompters = nil, nil
	earlier := o.entries
	o.entries = map[string]*outsideEntry{}
	for _, name := range slices.Sorted(maps.Keys(rest.Outside)) {
		entry := earlier[name]
		if entry == nil {
			if entry = (&outsideEntry{by: o.latest}); !first {
				entry.makers = makers
			}
		}
		o.entries[name] = entry
		if len(entry.makers) == 0 ||
			slices.ContainsFunc(entry.makers, func(it *objectHistory) bool { return !it.deleted }) {
			entry.value = rest.Outside[name]
			continue
		}
		if slices.ContainsFunc(entry.makers, func(it *objectHistory) bool {
			return !it.gone || orphaned.forgives(it.orphans)
		}) ||
			markedOutside.forgives(entry.value != rest.Outside[name]) ||
			stillUsed.forgives(l.usedOutside(name, entry, present)) {
			continue
		}
		found = append(found, trace.Violation{
			Check: trace.NoLeaks, Key: trace.Key{Kind: trace.OutsideKind}, Harm: trace.Leaked, Culprit: entry.by,
			Message: fmt.Sprintf("an outside system still holds %q, which outlives %s", name, entry.makers[0].key),
			Diffs:   []leaves.Difference{{Path: leaves.Join("state", name), Got: strconv.Quote(rest.Outside[name])}},
		})
	}
	return found
}

// usedOutside reports whether a living object names an entry, or may share it: its calls have had the same
// subject, or none were seen.
func (l *ledger) usedOutside(name string, entry *outsideEntry, present []*objectHistory) bool {
	maker := entry.makers[0]
	ours := l.outside.subjects[maker]
	return slices.ContainsFunc(present, func(it *objectHistory) bool {
		if it.key.Kind == maker.key.Kind &&
			(len(ours) == 0 ||
				slices.ContainsFunc(l.outside.subjects[it], func(s string) bool { return slices.Contains(ours, s) })) {
			return true
		}
		return it.birth != nil &&
			slices.Contains(slices.Collect(maps.Values(leaves.Of(it.latest, nil))), strconv.Quote(name))
	})
}

// outsideGroup presents the state of other systems as one object.
func (l *ledger) outsideGroup(state map[string]string) *group {
	key, fields := trace.Key{Kind: trace.OutsideKind}, leaves.Map{}
	for name, value := range state {
		fields[leaves.Join("state", l.rewrite(name))] = strconv.Quote(l.rewrite(value))
	}
	return &group{
		key: key, name: trace.OutsideKind,
		objects: []observed{{objectHistory: &objectHistory{key: key, birth: l.outside.latest}, fields: fields}},
	}
}

// outsideCount compares the number of entries, which tells even where their keys vary.
func outsideCount(s *state, refs []*state) []trace.Violation {
	if s.Outside == nil {
		return nil
	}
	least, most, got := len(refs[0].Outside), 0, len(s.Outside)
	for _, ref := range refs {
		least, most = min(least, len(ref.Outside)), max(most, len(ref.Outside))
	}
	v := trace.Violation{Check: trace.SameOutcome, Key: trace.Key{Kind: trace.OutsideKind}}
	switch {
	case got > most:
		v.Harm, v.Message = trace.Duplicated, fmt.Sprintf("Outside has %s, and at most %d without faults",
			plural.Count(got, "item"), most)
	case got < least:
		v.Harm, v.Message = trace.Lost, fmt.Sprintf("Outside has %s, and at least %d without faults",
			plural.Count(got, "item"), least)
	default:
		return nil
	}
	v.Diffs = []leaves.Difference{
		{Path: "state", Want: plural.Count(max(least, min(got, most)), "item"), Got: plural.Count(got, "item")},
	}
	return []trace.Violation{v}
}
