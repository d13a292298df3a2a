package checks

import (
	"cmp"
	"maps"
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
	links  map[int][]link
	// fresh holds, for some counts of steps, the alike runs together with runs in which the controller saw only
	// the last of those steps.
	fresh map[int]*References
	// renewed holds the fields of each kind that a timer keeps renewing.
	renewed map[string][]string
}

// NewReferences takes two or more runs of the steps as written, and any in which steps race.
func NewReferences(alike []*Outcome, raced ...*Outcome) *References {
	r := &References{
		alike: alike, all: slices.Concat(alike, raced),
		agreed: map[int]map[string]*agreement{}, links: map[int][]link{},
		fresh: map[int]*References{}, renewed: map[string][]string{},
	}
	for _, o := range r.all {
		for key, paths := range o.Run.Renewed {
			r.renewed[key.Kind] = append(r.renewed[key.Kind], paths...)
		}
	}
	return r
}

// AddFresh gives the references runs in which the controller saw nothing until that many steps had been taken.
func (r *References) AddFresh(steps int, fresh ...*Outcome) {
	r.fresh[steps] = NewReferences(r.alike, fresh...)
}

func (r *References) renews(kind, path string) bool {
	return renewedValue.forgives(slices.Contains(r.renewed[kind], path))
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
	// samples holds the objects themselves, and renewed the fields that a timer keeps renewing.
	samples []observed
	renewed []string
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
				agreed[id] = &agreement{
					key: g.key, name: g.name, least: len(g.objects), fixed: maps.Clone(g.objects[0].fields),
					known: map[string]bool{}, renewed: r.renewed[g.key.Kind],
				}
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
				for _, sample := range s.groups[id].objects {
					samples = append(samples, sample.fields)
				}
			}
		}
		a.findOpen(samples)
	}
	r.agreed[steps] = agreed
	return agreed
}

func (a *agreement) add(g *group) {
	a.most, a.samples = max(a.most, len(g.objects)), append(a.samples, g.objects...)
	for _, object := range g.objects {
		fields := object.fields
		for path, value := range a.fixed {
			if other, ok := fields[path]; !ok {
				delete(a.fixed, path)
			} else if varyingValue.forgives(other != value) {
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
				for parent := leaves.Parent(ancestor); parent != "" && parent != "metadata" &&
					!hasUnder(other, ancestor); parent = leaves.Parent(ancestor) {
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
func (a *agreement) diff(object observed) []leaves.Difference {
	var diffs []leaves.Difference
	for path, want := range a.fixed {
		switch got, ok := object.fields[path]; {
		case ok && (got == want || want == "" || want == behind):
		case ok && renewedValue.forgives(slices.Contains(a.renewed, path)):
		case !ok && passingCondition.forgives(passed(path, a.samples[0], object.fields)):
		default:
			diffs = append(diffs, leaves.Difference{Path: path, Want: cmp.Or(want, "(some value)"), Got: got})
		}
	}
	for path, got := range object.fields {
		if !a.known[path] &&
			!varyingKeys.forgives(slices.ContainsFunc(a.open, func(prefix string) bool {
				return leaves.Under(path, prefix)
			})) &&
			!passingCondition.forgives(passed(path, object, a.known)) {
			diffs = append(diffs, leaves.Difference{Path: path, Got: got})
		}
	}
	slices.SortFunc(diffs, func(x, y leaves.Difference) int { return strings.Compare(x.Path, y.Path) })
	return diffs
}

// passed reports whether path lies in a condition that one object has had True and now has False, and
// that the other lacks.
func passed[V any](path string, one observed, other map[string]V) bool {
	condition := leaves.Parent(path)
	return one.fields[condition+".status"] == `"False"` && !hasUnder(other, condition) && one.wasTrue(condition)
}
