package checks

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/seatrial-dev/seatrial/internal/engine/trace"
	"github.com/seatrial-dev/seatrial/internal/kube/leaves"
)

// References are the fault-free runs that another run is compared with.
type References struct {
	// alike take the steps as written, and differ only in seed and clock.
	alike []*Outcome
	// all adds those in which steps race.
	all    []*Outcome
	agreed map[int]map[string]*agreement
}

// NewReferences takes two or more runs of the steps as written, and any in which steps race.
func NewReferences(alike []*Outcome, raced ...*Outcome) *References {
	return &References{alike: alike, all: slices.Concat(alike, raced), agreed: map[int]map[string]*agreement{}}
}

// An agreement is what the references agree on about the objects with one id.
type agreement struct {
	key         trace.Key
	name        string
	least, most int
	// fixed holds the fields that every object has, with "" for a value that varies.
	fixed leaves.Map
	// known holds the fields that any has.
	known map[string]bool
	// open holds the maps and lists whose very keys vary.
	open []string
}

// states returns the references' states after the given number of steps.
func (r *References) states(steps int) []*state {
	var states []*state
	for _, o := range r.all {
		if s := o.at(steps); s != nil {
			states = append(states, s)
		}
	}
	return states
}

func (r *References) agreements(steps int) map[string]*agreement {
	if agreed, ok := r.agreed[steps]; ok {
		return agreed
	}
	agreed, states := map[string]*agreement{}, r.states(steps)
	for _, s := range states {
		for id, g := range s.groups {
			if agreed[id] == nil {
				agreed[id] = &agreement{key: g.key, name: g.name, least: len(g.uids), fixed: maps.Clone(g.fields[0]), known: map[string]bool{}}
			}
			agreed[id].add(g)
		}
	}
	for id, a := range agreed {
		for _, s := range states {
			a.least = min(a.least, s.count(id))
		}
		var samples []leaves.Map
		for _, o := range r.alike {
			if s := o.at(steps); s != nil && s.groups[id] != nil {
				samples = append(samples, s.groups[id].fields...)
			}
		}
		a.findOpen(samples)
	}
	r.agreed[steps] = agreed
	return agreed
}

func (s *state) count(id string) int {
	if g := s.groups[id]; g != nil {
		return len(g.uids)
	}
	return 0
}

func (a *agreement) add(g *group) {
	a.most = max(a.most, len(g.uids))
	for _, fields := range g.fields {
		for path, value := range a.fixed {
			if other, ok := fields[path]; !ok {
				delete(a.fixed, path)
			} else if other != value {
				a.fixed[path] = ""
			}
		}
		for path := range fields {
			a.known[path] = true
		}
	}
}

// findOpen marks the nearest shared ancestor of each field that only some samples have.
func (a *agreement) findOpen(samples []leaves.Map) {
	for _, one := range samples {
		for path := range one {
			if _, everywhere := a.fixed[path]; everywhere {
				continue
			}
			for _, other := range samples {
				if _, ok := other[path]; ok {
					continue
				}
				ancestor := path
				for parent := leaves.Parent(ancestor); parent != "" && parent != "metadata" && !hasUnder(other, ancestor); parent = leaves.Parent(ancestor) {
					ancestor = parent
				}
				if !slices.Contains(a.open, ancestor) {
					a.open = append(a.open, ancestor)
				}
			}
		}
	}
}

func hasUnder[V any](fields map[string]V, prefix string) bool {
	for path := range fields {
		if leaves.Under(path, prefix) {
			return true
		}
	}
	return false
}

// diff lists the fields in which an object departs from the agreement.
func (a *agreement) diff(fields leaves.Map) []leaves.Difference {
	var diffs []leaves.Difference
	for path, want := range a.fixed {
		switch got, ok := fields[path]; {
		case !ok && cleared(path, a.fixed, fields):
		case !ok && want == "":
			diffs = append(diffs, leaves.Difference{Path: path, Want: "(some value)"})
		case want != "" && got != want:
			diffs = append(diffs, leaves.Difference{Path: path, Want: want, Got: got})
		}
	}
	for path, got := range fields {
		if !a.known[path] && !a.allowsExtra(path, fields) {
			diffs = append(diffs, leaves.Difference{Path: path, Got: got})
		}
	}
	slices.SortFunc(diffs, func(x, y leaves.Difference) int { return strings.Compare(x.Path, y.Path) })
	return diffs
}

// trouble matches the conditions that tell of something amiss or under way. Once one is False
// again it says the same as its absence, since a fault can bring about or skip that passing state. A Ready that is False does not.
var trouble = regexp.MustCompile(`onditions\[\w*(Degraded|Fail|Error|Stalled|Blocked|Invalid|Conflict|Missing|Not[A-Z]|Un[a-z]|ing\])[\w\]]*$`)

func (a *agreement) allowsExtra(path string, fields leaves.Map) bool {
	return slices.ContainsFunc(a.open, func(prefix string) bool { return leaves.Under(path, prefix) }) || cleared(path, fields, a.known)
}

// cleared reports whether path lies in a condition of trouble that is False in one object and absent from the other.
func cleared[V any](path string, one leaves.Map, other map[string]V) bool {
	condition := leaves.Parent(path)
	return trouble.MatchString(condition) && one[condition+".status"] == `"False"` && !hasUnder(other, condition)
}
