package checks

import (
	"maps"
	"slices"

	"github.com/seatrial-dev/seatrial/internal/engine/trace"
)

// An Outcome is a run, digested for judging.
type Outcome struct {
	Run    *trace.Run
	states []*state
	// writes holds the violations that single writes commit.
	writes []trace.Violation
	// peaks holds the most objects of each id that lived at once.
	peaks map[string]peak
}

// A state is the digest of one rest.
type state struct {
	*trace.Rest
	groups    map[string]*group
	families  map[family]*childrenOfKind
	deletions map[string][]deletion
	failing   map[string]failure
	peaks     map[string]peak
	// alive holds the objects that are present and not terminating.
	alive map[*objectHistory]bool
	stuck map[string]trace.Violation
	// broken holds what is wrong at this rest in any run.
	broken []trace.Violation
}

// A group is the objects that share an id.
type group struct {
	key trace.Key
	// name describes them in a way that holds for every run.
	name string
	// owner is whom the first of them was made for.
	owner       *objectHistory
	preexisting bool
	objects     []observed
}

// A family is an owner's children of one kind.
type family struct{ owner, kind string }

type childrenOfKind struct {
	owner    trace.Key
	children []*objectHistory
}

// Digest prepares a run for judging.
func Digest(run *trace.Run, names Names) *Outcome {
	o, l := &Outcome{Run: run}, newLedger(names, run)
	read := 0
	readTo := func(end int) {
		for ; read < end; read++ {
			l.read(run.History[read], read)
		}
	}
	for i, rest := range run.Rests {
		readTo(rest.Entries)
		if i > 0 && rest.Entries-run.Rests[i-1].Entries <= 1 &&
			maps.Equal(rest.Objects, run.Rests[i-1].Objects) && rest.Outside == nil {
			same := *o.states[i-1] // only a step that observes lies between them
			same.Rest = rest
			o.states = append(o.states, &same)
			continue
		}
		o.states = append(o.states, l.digest(rest))
	}
	readTo(len(run.History))
	// An endless loop on an object that is being deleted is also why its finalizer stays.
	if v := run.Violation; v != nil && v.Check == trace.Converges {
		for _, it := range l.histories {
			if it.key == v.Key && !it.gone {
				for _, stuck := range l.stuck([]*objectHistory{it}) {
					stuck.Entries = v.Entries
					l.found = append(l.found, stuck)
				}
			}
		}
	}
	o.writes, o.peaks = l.found, l.conduct.peaks
	return o
}

// at returns the first state after the given number of steps, or nil.
func (o *Outcome) at(steps int) *state {
	if s := o.from(steps); s != nil && s.Steps == steps {
		return s
	}
	return nil
}

// from returns the first state after at least the given number of steps, or nil.
func (o *Outcome) from(steps int) *state {
	if i := slices.IndexFunc(o.states, func(s *state) bool { return s.Steps >= steps }); i >= 0 {
		return o.states[i]
	}
	return nil
}

func (l *ledger) digest(rest *trace.Rest) *state {
	present := l.present(rest)
	s := &state{
		Rest: rest, groups: map[string]*group{}, families: map[family]*childrenOfKind{}, alive: map[*objectHistory]bool{},
		failing: l.failures(rest, present), peaks: maps.Clone(l.conduct.peaks),
		deletions: maps.Clone(l.deletions), stuck: l.stuck(present),
		broken: slices.Concat(l.leaks(present), l.outsideLeaks(rest, present), l.hotLoops(rest)),
	}
	for _, it := range present {
		s.alive[it] = !it.deleted
		if standInState.forgives(it.builtin() && it.key.Kind != "Pod" && it.key.Kind != "PersistentVolumeClaim") {
			continue
		}
		g := s.groups[it.id]
		if g == nil {
			g = &group{key: it.key, name: l.describe(it), owner: it.owner, preexisting: it.birth == nil}
			s.groups[it.id] = g
		}
		g.objects = append(g.objects, observed{it, it.versions, l.comparable(it)})
		l.addToFamily(s, it)
	}
	if rest.Outside != nil {
		s.groups[trace.OutsideKind] = l.outsideGroup(rest.Outside)
	}
	return s
}

func (s *state) count(id string) int {
	if g := s.groups[id]; g != nil {
		return len(g.objects)
	}
	return 0
}

// only returns the one object with an id, if there is exactly one.
func (s *state) only(id string) (observed, bool) {
	if s.count(id) != 1 {
		return observed{}, false
	}
	return s.groups[id].objects[0], true
}

func (l *ledger) describe(it *objectHistory) string {
	switch {
	case l.names.Stable(it.key.Name):
		return it.key.String()
	case it.owner != nil:
		return "a " + it.key.Kind + " of " + it.owner.key.String()
	}
	return "a " + it.key.Kind + " with a generated name"
}

func (l *ledger) addToFamily(s *state, it *objectHistory) {
	owner := l.controllerOf(it.latest)
	if owner == nil {
		owner = it.owner
	}
	if owner == nil || it.deleted || it.builtin() {
		return
	}
	f := family{owner.id, it.key.Kind}
	if s.families[f] == nil {
		s.families[f] = &childrenOfKind{owner: owner.key}
	}
	s.families[f].children = append(s.families[f].children, it)
}
