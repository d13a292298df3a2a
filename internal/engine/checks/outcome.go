package checks

import (
	"maps"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/types"

	"github.com/seatrial-dev/seatrial/internal/engine/trace"
	"github.com/seatrial-dev/seatrial/internal/kube/leaves"
)

// An Outcome is a run, digested for judging.
type Outcome struct {
	Run    *trace.Run
	states []*state
	// writes holds the violations that single writes commit.
	writes []trace.Violation
}

// A state is the digest of one rest.
type state struct {
	*trace.Rest
	groups    map[string]*group
	families  map[family]*brood
	deletions map[string][]deletion
	failing   map[string]*trace.Pass
	stuck     map[string]trace.Violation
	leaks     []trace.Violation
}

// A group is the objects that share an id.
type group struct {
	key trace.Key
	// name describes them in a way that holds for every run.
	name string
	// owner is whom the first of them was made for.
	owner       *life
	preexisting bool
	uids        []types.UID
	keys        []trace.Key
	fields      []leaves.Map
}

// A family is an owner's children of one kind.
type family struct{ owner, kind string }

type brood struct {
	owner    trace.Key
	children []*life
}

// outsideKind is the kind under which the observed state of other systems is compared.
const outsideKind = "Outside"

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
		if i > 0 && rest.Entries-run.Rests[i-1].Entries <= 1 && maps.Equal(rest.Objects, run.Rests[i-1].Objects) && rest.Outside == nil {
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
		for _, it := range l.lives {
			if it.key == v.Key && !it.gone {
				for _, stuck := range l.stuck([]*life{it}) {
					stuck.Entries = v.Entries
					l.found = append(l.found, stuck)
				}
			}
		}
	}
	o.writes = l.found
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
		Rest: rest, groups: map[string]*group{}, families: map[family]*brood{}, failing: map[string]*trace.Pass{},
		deletions: maps.Clone(l.deletions), stuck: l.stuck(present), leaks: l.leaks(present),
	}
	for _, it := range present {
		// What the stand-ins keep of a workload's past, such as old ReplicaSets, is not the controller's outcome.
		if it.builtin() && it.key.Kind != "Pod" && it.key.Kind != "PersistentVolumeClaim" {
			continue
		}
		g := s.groups[it.id]
		if g == nil {
			g = &group{key: it.key, name: l.describe(it), owner: it.owner, preexisting: it.birth == nil}
			s.groups[it.id] = g
		}
		g.uids, g.keys = append(g.uids, it.latest.GetUID()), append(g.keys, it.key)
		g.fields = append(g.fields, l.comparable(it))
		l.addToFamily(s, it)
	}
	if rest.Outside != nil {
		key, fields := trace.Key{Kind: outsideKind}, leaves.Map{}
		for name, value := range rest.Outside {
			fields[leaves.Join("state", l.rewrite(name))] = strconv.Quote(l.rewrite(value))
		}
		s.groups[outsideKind] = &group{key: key, name: outsideKind, uids: []types.UID{""}, keys: []trace.Key{key}, fields: []leaves.Map{fields}}
	}
	for _, p := range rest.Failing {
		s.failing[p.Controller+" "+l.names.steady(p.Request.Namespace)+"/"+l.names.steady(p.Request.Name)] = p
	}
	return s
}

func (l *ledger) describe(it *life) string {
	switch {
	case l.names.Stable(it.key.Name):
		return it.key.String()
	case it.owner != nil:
		return "a " + it.key.Kind + " of " + it.owner.key.String()
	}
	return "a " + it.key.Kind + " with a generated name"
}

func (l *ledger) addToFamily(s *state, it *life) {
	owner := l.controllerOf(it.latest)
	if owner == nil {
		owner = it.owner
	}
	if owner == nil || it.deleted || it.builtin() {
		return
	}
	f := family{owner.id, it.key.Kind}
	if s.families[f] == nil {
		s.families[f] = &brood{owner: owner.key}
	}
	s.families[f].children = append(s.families[f].children, it)
}
