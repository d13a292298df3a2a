package derive

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/seatrial-dev/seatrial/internal/engine/story"
	"github.com/seatrial-dev/seatrial/internal/engine/trace"
	"github.com/seatrial-dev/seatrial/internal/kube/leaves"
)

// outside is the key under which the state of other systems is compared.
var outside = trace.Key{Kind: trace.OutsideKind}

// An object is one that exists at a rest.
type object struct {
	trace.Object
	// birth created it. It is nil for what was there before the run.
	birth  *trace.Entry
	leaves leaves.Map
}

func (o *object) madeBy(role trace.Role) bool { return o.birth != nil && o.birth.Role == role }

func (o *object) fields() leaves.Map {
	if o.leaves == nil {
		o.leaves = leaves.Of(o.Object.Object, nil)
	}
	return o.leaves
}

// mentions reports whether a field outside the metadata and status has a text for which is returns true.
func (o *object) mentions(is func(text string) bool) bool {
	for path, value := range o.fields() {
		if text, err := strconv.Unquote(value); err == nil && !leaves.Under(path, "metadata") &&
			!leaves.Under(path, "status") && is(text) {
			return true
		}
	}
	return false
}

// A state is a rest of a run.
type state struct {
	*trace.Rest
	run *trace.Run
	// all holds the objects in order of key, and made those that the controller created and that are not being deleted.
	all, made []*object
	// chapter is the history from the last step to the rest.
	chapter []*trace.Entry
}

// stateAt returns the last rest after that many steps, or nil.
func stateAt(run *trace.Run, steps int) *state {
	s := &state{run: run}
	for _, rest := range run.Rests {
		if rest.Steps == steps {
			s.Rest = rest
		}
	}
	if s.Rest == nil {
		return nil
	}
	births := map[types.UID]*trace.Entry{}
	for i, e := range run.History[:s.Entries] {
		if e.Steps < steps {
			s.chapter = run.History[i+1 : s.Entries]
		}
		for _, c := range e.Changes {
			if c.Old == nil {
				births[c.New.GetUID()] = e
			}
		}
	}
	for _, key := range slices.SortedFunc(maps.Keys(s.Objects), trace.Key.Compare) {
		o := &object{Object: trace.Object{Key: key, Object: s.Objects[key]}, birth: births[s.Objects[key].GetUID()]}
		if s.all = append(s.all, o); o.madeBy(trace.Controller) && o.GetDeletionTimestamp() == nil {
			s.made = append(s.made, o)
		}
	}
	return s
}

// get returns the object of that key, or nil.
func (s *state) get(key trace.Key) *object {
	if key == outside {
		o := &object{Object: trace.Object{Key: outside}, leaves: leaves.Map{}}
		for name, value := range s.Outside {
			o.leaves[leaves.Join("state", name)] = strconv.Quote(value)
		}
		return o
	}
	i, found := slices.BinarySearchFunc(s.all, key, func(o *object, key trace.Key) int { return o.Key.Compare(key) })
	if !found {
		return nil
	}
	return s.all[i]
}

func (s *state) byUID(uid types.UID) *object {
	if i := slices.IndexFunc(s.all, func(o *object) bool { return o.GetUID() == uid }); i >= 0 {
		return s.all[i]
	}
	return nil
}

// one returns the object that a step would take a reference to mean, or nil.
func (s *state) one(ref trace.Ref) (found *object) {
	for _, o := range s.all {
		here := o.Key.Namespace == ref.Namespace || ref.Namespace == "" && o.Key.Namespace == s.run.Namespace
		switch {
		case o.Key.GroupKind() != kindOf(ref).GroupKind() || o.Key.Cluster != "" || !here:
		case ref.Owner == nil && ref.Name == o.Key.Name:
			return o
		case ref.Owner == nil || o.GetDeletionTimestamp() != nil || !s.descends(o, *ref.Owner, story.MaxDescent):
		case !labels.SelectorFromSet(ref.Labels).Matches(labels.Set(o.GetLabels())):
		case found == nil || o.GetCreationTimestamp().Time.Before(found.GetCreationTimestamp().Time):
			found = o
		}
	}
	return found
}

func (s *state) descends(o *object, ancestor trace.Ref, depth int) bool {
	return depth > 0 && slices.ContainsFunc(o.GetOwnerReferences(), func(ref metav1.OwnerReference) bool {
		owner := s.byUID(ref.UID)
		return owner != nil &&
			(ref.Kind == ancestor.Kind && ref.Name == ancestor.Name || s.descends(owner, ancestor, depth-1))
	})
}

// A delta is how one object differs between two states. Want or got is nil if only the other state has it.
type delta struct {
	want, got *object
	diffs     []leaves.Difference
}

func (d delta) key() trace.Key {
	if d.got != nil {
		return d.got.Key
	}
	return d.want.Key
}

// compare returns how what the controller made, and the state of other systems, differ. Objects pair up by name, and the
// rest with the most similar of their kind, since names may be generated or hold a hash. So an object is missing only
// if there are fewer of its kind.
func compare(want, got *state) (all []delta) {
	add := func(w, g *object) {
		if diffs := leaves.Diff(w.fields(), g.fields()); len(diffs) > 0 {
			all = append(all, delta{w, g, diffs})
		}
	}
	has := func(objects []*object, key trace.Key) bool {
		return slices.ContainsFunc(objects, func(o *object) bool { return o.Key == key })
	}
	spare := slices.DeleteFunc(slices.Clone(got.made), func(g *object) bool { return has(want.made, g.Key) })
	var unpaired []*object
	for _, w := range want.made {
		if g := got.get(w.Key); g != nil && g.GetDeletionTimestamp() == nil {
			add(w, g)
		} else {
			unpaired = append(unpaired, w)
		}
	}
	type pair struct {
		w, g     *object
		distance int
	}
	var pairs []pair
	for _, w := range unpaired {
		for _, g := range spare {
			if w.Key.GroupKind() == g.Key.GroupKind() {
				pairs = append(pairs, pair{w, g, len(leaves.Diff(w.fields(), g.fields()))})
			}
		}
	}
	slices.SortStableFunc(pairs, func(a, b pair) int { return a.distance - b.distance })
	paired := map[*object]bool{}
	for _, p := range pairs {
		if !paired[p.w] && !paired[p.g] {
			paired[p.w], paired[p.g] = true, true
			add(p.w, p.g)
		}
	}
	for _, w := range unpaired {
		if !paired[w] {
			all = append(all, delta{want: w, diffs: []leaves.Difference{{Want: "present", Got: "absent"}}})
		}
	}
	for _, g := range spare {
		if !paired[g] {
			all = append(all, delta{got: g, diffs: []leaves.Difference{{Want: "absent", Got: "present"}}})
		}
	}
	// The keys of outside state may be generated, so an entry is missing or extra only if the count says so.
	w, g := want.get(outside), got.get(outside)
	all = append(all, keep([]delta{{w, g, leaves.Diff(w.fields(), g.fields())}}, func(_ delta, d leaves.Difference) bool {
		return (d.Got != "" || len(got.Outside) < len(want.Outside)) &&
			(d.Want != "" || len(got.Outside) > len(want.Outside))
	})...)
	return all
}

// keep returns the deltas with only the differences that pass.
func keep(deltas []delta, passes func(delta, leaves.Difference) bool) (kept []delta) {
	for _, d := range deltas {
		if d.diffs = slices.DeleteFunc(slices.Clone(d.diffs),
			func(diff leaves.Difference) bool { return !passes(d, diff) }); len(d.diffs) > 0 {
			kept = append(kept, d)
		}
	}
	return kept
}

// incidental reports whether a difference tells only of an object's past, or of what the cluster gave it.
func incidental(key trace.Key, d leaves.Difference) bool {
	path := strings.ToLower(strings.TrimSuffix(d.Path, "]"))
	for _, suffix := range []string{
		"generation", ".uid", "-uid", ".message", ".reason", "resourceversion", "revision", ".nodeport",
	} {
		if strings.HasSuffix(path, suffix) && !leaves.Under(d.Path, "data") &&
			(suffix != "revision" || !leaves.Under(d.Path, "spec")) {
			return true
		}
	}
	return leaves.HasTime(d.Want) || leaves.HasTime(d.Got) ||
		key.Kind == "Service" && strings.HasPrefix(path, "spec.clusterip")
}
