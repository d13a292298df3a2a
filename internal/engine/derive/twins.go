package derive

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/seatrial-dev/seatrial/internal/engine/derive/edits"
	"github.com/seatrial-dev/seatrial/internal/engine/trace"
	"github.com/seatrial-dev/seatrial/internal/kube/leaves"
)

// otherNamespace is the namespace that stories make for themselves.
const otherNamespace = "seatrial-derived"

var namespaceRef = trace.Ref{APIVersion: "v1", Kind: "Namespace", Name: otherNamespace}

func copyOf(like trace.Ref, namespace, name string) trace.Act {
	ref := like
	ref.Namespace, ref.Name = namespace, name
	return trace.Act{Do: trace.Create, Object: ref, Like: like}
}

// twinStories add a copy of each subject, under another name and in another namespace.
func (d *Deriver) twinStories() (all []Candidate) {
	s := d.sample
	d.each(s.subjects, func(o *object, ref trace.Ref, _ int) {
		rank := slices.Index(s.subjects, o)
		all = append(all, Candidate{
			Story: s.tell(trace.StoryTwin, ref.Kind, copyOf(ref, ref.Namespace, ref.Name+"-twin")), rank: rank - 1,
		})
		if o.Key.Namespace != "" {
			story := s.tell(trace.StoryTwin, ref.Kind+" in another namespace", d.moved(o)...)
			story.Lead = len(story.Acts) - 1
			all = append(all, Candidate{Story: story, rank: rank})
		}
	})
	return all
}

// moved returns the acts that make another namespace, with copies of the user's objects up to the given one.
func (d *Deriver) moved(last *object) []trace.Act {
	acts := []trace.Act{{Do: trace.Create, Object: namespaceRef}}
	own := slices.DeleteFunc(slices.Clone(d.sample.state.all), func(o *object) bool {
		return o == last || o.Key.Namespace != last.Key.Namespace ||
			o.born() > last.born() || !o.madeBy(trace.User) && d.given(o.Key) == nil
	})
	slices.SortStableFunc(own, func(a, b *object) int { return a.born() - b.born() })
	for _, o := range append(own, last) {
		if ref, ok := d.ref(o); ok && ref.Name != "" {
			acts = append(acts, copyOf(ref, otherNamespace, ref.Name))
		}
	}
	return acts
}

// twinned judges a twin by what each of the two does alone.
func (t *trial) twinned() {
	twin := t.own()[0]
	first := t.sample.state.one(twin.Like)
	if first == nil {
		return
	}
	n := slices.IndexFunc(t.story.Acts, func(a trace.Act) bool { return a.Do != trace.TakeStep })
	// Without the first object, and without any twin that the story has made before this one.
	others := slices.DeleteFunc(slices.Clone(t.story.Acts[n:t.story.Lead]), func(a trace.Act) bool {
		return a.Like.Name == twin.Like.Name && a.Like.Kind == twin.Like.Kind
	})
	alone := t.control(1, slices.Concat(t.sample.without(first), others, []trace.Act{twin}))
	if alone == nil || t.failure(alone) != nil {
		return
	}
	var shared []*object
	for _, o := range alone.made {
		if was := t.before.get(o.Key); was != nil && o.born() == alone.Steps &&
			was.born() >= first.born() && o.GetGenerateName() == "" {
			shared = append(shared, was)
		}
	}
	// Two objects whose specs name the same thing are the user's mistake.
	if slices.ContainsFunc(shared, func(o *object) bool { return namedBy(first, o.Key.Name) }) {
		return
	}
	if t.last().Do == trace.Delete {
		t.parted(alone, first)
		return
	}
	if t.sharesSelector(first) || t.lastingError(len(shared) == 0, ", although each of the two works alone") {
		return
	}
	fought := keep(t.steady(t.flips()), func(d delta, _ leaves.Difference) bool {
		return slices.ContainsFunc(shared, func(o *object) bool { return o.Key == d.key() })
	})
	t.report(trace.Violation{Check: trace.NoSharing, Harm: trace.Wrong, Rule: "a fight"},
		fought, "the two fight over %s, which each sets in its own way")
	if len(twin.Edits) > 0 {
		return
	}
	t.follow(t.story.Kind, trace.Act{Do: trace.Delete, Object: twin.Object})
	if len(shared) == 0 {
		return
	}
	if len(others) == len(t.story.Acts[n:t.story.Lead]) {
		t.follow(t.story.Kind, trace.Act{Do: trace.Delete, Object: twin.Like})
	}
	for _, change := range t.variants(first, twin.Like) { // with one spec, a fight would not show
		twin.Edits = change
		t.Next = append(t.Next, &trace.Story{
			Kind: t.story.Kind, About: t.story.About,
			Acts: append(slices.Clone(t.story.Acts[:t.story.Lead]), twin), Lead: t.story.Lead,
		})
	}
}

// variants returns a few ways to make a twin differ.
func (t *trial) variants(o *object, ref trace.Ref) (all [][]trace.Edit) {
	const enough = 3
	for _, act := range t.updates(o, ref) {
		all = append(all, act.Edits)
	}
	proposals, _ := t.propose(o, ref, 1)
	for _, p := range proposals {
		if !p.Bad && p.Edits[0].Op == trace.Set && edits.Get(contentOf(o.Object.Object), p.Edits[0].Path...) != nil {
			all = append(all, p.Edits)
		}
	}
	return all[:min(len(all), enough)]
}

// flips returns the values that a reconcile of one object sets after the restart, and that one of
// another had set otherwise.
func (t *trial) flips() (all []delta) {
	writers := map[trace.Key]*trace.Entry{}
	for _, e := range t.run.History[t.before.Entries:] {
		for _, c := range e.Changes {
			if e.Role != trace.Controller || c.Old == nil || c.New == nil {
				continue
			}
			if other := writers[c.Key]; e.Probing && other != nil &&
				(e.Pass == nil || other.Pass == nil || e.Pass.Request != other.Pass.Request) {
				o := &object{Object: trace.Object{Key: c.Key, Object: c.New}}
				all = append(all, delta{o, o, c.Diffs()})
			}
			writers[c.Key] = e
		}
	}
	return all
}

// parted judges the deletion of one of two twins, which must leave the other all that it has alone.
func (t *trial) parted(alone *state, first *object) {
	want, v := t.before, trace.Violation{Check: trace.NoSharing, Harm: trace.Lost, Rule: "lost with a twin"}
	if t.end.get(first.Key) == nil {
		want = alone
	} else if t.end.one(t.last().Object) != nil {
		return // it is still in use
	}
	lost := t.missing(want)
	if len(lost) == 0 && want == t.before {
		v.Advice = true // what two objects name alike outside the cluster may be one thing
		lost = keep(t.steady(compare(want, t.end)), func(d delta, diff leaves.Difference) bool {
			return d.key() == outside && diff.Got == ""
		})
		for _, o := range want.made {
			if now := t.end.get(o.Key); (now == nil || now.GetUID() != o.GetUID()) && !o.runsOnce() {
				lost = append(lost, delta{want: o, diffs: []leaves.Difference{{Want: "kept", Got: "deleted"}}})
			}
		}
	}
	t.report(v, lost, "%s goes too, although the other of the two needs it")
}

// namedBy reports whether a name comes from a text in an object's spec.
func namedBy(o *object, name string) bool {
	const telling = 3
	return o.mentions(func(text string) bool {
		return text == name || len(text) >= telling && text != o.Key.Name && strings.Contains(name, text)
	})
}

// loopMayBeMeant reports whether an endless loop follows from what a story asks for, and not from a defect.
func (t *trial) loopMayBeMeant(v trace.Violation) bool {
	if t.story.Kind != trace.StoryTwin {
		return t.story.Kind == trace.StoryBadValue && t.run.History[len(t.run.History)-1].Steps < len(t.story.Acts) ||
			t.story.Kind == trace.StoryRolloutHeld
	}
	first, contested := t.sample.state.one(t.own()[0].Like), t.before.get(v.Key)
	return first == nil || namedBy(first, v.Key.Name) ||
		contested != nil && !contested.madeBy(trace.Controller) && contested.Key.Kind != first.Key.Kind
}

// sharesSelector reports a workload or Service of one twin that selects the Pods of the other, and returns
// whether there is one.
func (t *trial) sharesSelector(first *object) bool {
	for _, a := range t.end.made {
		selector := selectorOf(a)
		given := false
		for _, value := range selector {
			given = given || value != first.Key.Name && first.mentions(func(text string) bool { return text == value }) ||
				spelledOut(first, selector)
		}
		for _, b := range t.end.made {
			old, twins := t.before.get(a.Key) != nil, t.before.get(b.Key) == nil
			if len(selector) == 0 || given || old != twins || a.Key.Namespace != b.Key.Namespace ||
				!labels.SelectorFromSet(selector).Matches(podLabels(b)) {
				continue
			}
			// What only one of the two has is meant to serve both.
			if slices.ContainsFunc(t.end.made, func(o *object) bool {
				return o.Key.Kind == a.Key.Kind && (t.before.get(o.Key) != nil) != old &&
					labels.Equals(selectorOf(o), selector)
			}) {
				t.add(trace.Violation{
					Check: trace.NoSharing, Harm: trace.Wrong, Key: a.Key, Rule: "one selector", Culprit: a.birth,
				}, "the selector %s of %s also matches the Pods of %s, which belongs to the other",
					selector, a.Key, b.Key)
				t.Violations[len(t.Violations)-1].Advice = false // this needs no healthy sample
				return true
			}
		}
	}
	return false
}

// spelledOut reports whether an object's spec holds all the labels of a selector.
func spelledOut(o *object, selector labels.Set) bool {
	for key, value := range selector {
		found := false
		for path, leaf := range o.fields() {
			found = found ||
				leaves.Under(path, "spec") && strings.HasSuffix(path, leaves.Join("", key)) && leaf == `"`+value+`"`
		}
		if !found {
			return false
		}
	}
	return true
}

func selectorOf(o *object) labels.Set {
	if service, ok := o.Object.Object.(*corev1.Service); ok {
		return service.Spec.Selector
	}
	if !slices.Contains([]string{"apps", "policy"}, o.Key.Group) ||
		edits.Get(contentOf(o.Object.Object), "spec", "selector", "matchExpressions") != nil {
		return nil
	}
	return labelsAt(o, "spec", "selector", "matchLabels")
}

func podLabels(o *object) labels.Set {
	if o.Key.Kind == "Pod" {
		return o.GetLabels()
	}
	return labelsAt(o, "spec", "template", "metadata", "labels")
}

func labelsAt(o *object, path ...string) labels.Set {
	found, _ := edits.Get(contentOf(o.Object.Object), path...).(map[string]any)
	set := labels.Set{}
	for key, value := range found {
		set[key], _ = value.(string)
	}
	return set
}
