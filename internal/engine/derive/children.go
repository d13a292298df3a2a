package derive

import (
	"fmt"
	"maps"
	"slices"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"

	"github.com/seatrial-dev/seatrial/internal/engine/derive/edits"
	"github.com/seatrial-dev/seatrial/internal/engine/trace"
	"github.com/seatrial-dev/seatrial/internal/kube/leaves"
)

// otherParty is the key of the label, annotation and finalizer of some other controller, and otherName
// that of its container.
const (
	otherParty = "example.com/other-party"
	otherName  = "other-party"
)

// childStories delete and edit each child, and have another party add to it.
func (d *Deriver) childStories() (all []Candidate) {
	s := d.sample
	d.each(slices.DeleteFunc(slices.Clone(s.state.made), isRevision), func(o *object, ref trace.Ref, nth int) {
		add := func(kind trace.StoryKind, about string, rank int, acts ...trace.Act) {
			all = append(all, Candidate{Story: s.tell(kind, ref.Kind+about, acts...), rank: rank + 2*nth})
		}
		remove, content := trace.Act{Do: trace.Delete, Object: ref}, contentOf(o.Object.Object)
		// A Job is work that is done once, and the others cannot come back whole.
		deletable := !slices.Contains([]string{"Job", "Namespace", "ControllerRevision"}, ref.Kind)
		if deletable {
			add(trace.StoryChildDeleted, "", 0, remove)
		}
		for i, e := range tamperings(ref.Kind, content) {
			add(trace.StoryChildEdited, " "+edits.Field(e.Path), 1+i, update(ref, e))
		}
		marks := []trace.Edit{
			edits.Set(otherName, "metadata", "labels", otherParty),
			edits.Set(otherName, "metadata", "annotations", otherParty),
		}
		add(trace.StoryOtherParty, " label", 2, update(ref, marks...))
		if containers, ok := edits.Get(content, "spec", "template", "spec", "containers").([]any); ok &&
			ref.Kind != "Job" {
			sidecar := map[string]any{"name": otherName, "image": "localhost/other-party:1"}
			add(trace.StoryOtherParty, " sidecar", 2, update(ref,
				edits.Set(sidecar, "spec", "template", "spec", "containers", strconv.Itoa(len(containers)))))
			add(trace.StoryOtherParty, " Pod annotation", 3,
				update(ref, edits.Set(otherName, "spec", "template", "metadata", "annotations", otherParty)))
		}
		if deletable && ref.Name != "" {
			hold := edits.Set(append(slices.Clone(o.GetFinalizers()), otherParty), "metadata", "finalizers")
			add(trace.StoryOtherParty, " finalizer", 3, update(ref, hold),
				remove, update(ref, edits.Remove("metadata", "finalizers")))
		}
		if ref.Name != "" && o.Key.Namespace != "" {
			all = append(all, Candidate{Story: d.foreignStory(o, ref), rank: 3 + 2*nth})
		}
	})
	d.each(s.subjects[:1], func(o *object, ref trace.Ref, _ int) {
		hold := edits.Set(append(slices.Clone(o.GetFinalizers()), otherParty), "metadata", "finalizers")
		all = append(all, Candidate{
			Story: s.tell(trace.StoryOtherParty, ref.Kind+" finalizer",
				append([]trace.Act{update(ref, hold)}, d.deletions("")...)...), rank: 1,
		})
	})
	return all
}

// tamperings returns edits that a person might make to a child by hand.
func tamperings(kind string, content map[string]any) (all []trace.Edit) {
	if n, ok := edits.Get(content, "spec", "replicas").(int64); ok {
		all = append(all, edits.Set(n+1, "spec", "replicas"))
	}
	data, _ := content["data"].(map[string]any)
	for _, key := range slices.Sorted(maps.Keys(data)) {
		switch {
		case edits.IsAddressEntry(key, data[key], kind == "Secret") || len(all) > 0:
		case kind == "ConfigMap":
			all = append(all, edits.Set("edited", "data", key))
		case kind == "Secret":
			all = append(all, trace.Edit{Op: trace.Alter, Path: []string{"data", key}})
		}
	}
	if path := []string{"spec", "template", "spec", "containers", "0", "image"}; edits.Get(content, path...) != nil &&
		kind != "Job" {
		all = append(all, edits.Set("localhost/edited:1", path...))
	}
	if path := []string{"spec", "ports", "0", "targetPort"}; edits.Get(content, path...) != nil {
		all = append(all, edits.Set(30123, path...))
	}
	if kind == "Role" || kind == "ClusterRole" {
		all = append(all, edits.Remove("rules"))
	}
	return all
}

// holdsData reports whether the loss of an object is one that a controller may rightly refuse to paper over.
func holdsData(ref trace.Ref) bool {
	return slices.Contains([]string{"Secret", "PersistentVolumeClaim", "PersistentVolume"}, ref.Kind) ||
		!clientgoscheme.Scheme.IsGroupRegistered(kindOf(ref).Group)
}

// tampered judges the deletion or edit of a child.
func (t *trial) tampered() {
	act := t.last()
	if t.before.one(act.Object) == nil {
		t.Dropped = fmt.Errorf("the story %w: %s came only after the rest", trace.ErrImpossible, describe(act.Object))
		return
	}
	// No controller can mend a key or a password that someone has spoilt.
	if t.lastingError(holdsData(act.Object) && (!t.Insist || act.Do == trace.Update), "") {
		return
	}
	v := trace.Violation{
		Check: trace.SameOutcome, Harm: trace.Lost, Rule: "a deleted child is not made again", Advice: !t.Insist,
	}
	// What is still there, such as a claim that a Pod uses, cannot be made again yet.
	deltas := slices.DeleteFunc(t.missing(t.before), func(d delta) bool { return t.end.byUID(d.want.GetUID()) != nil })
	format := "%s is missing"
	if act.Do == trace.Update {
		path := edits.Text(act.Edits[0].Path)
		v.Harm, v.Rule, format = trace.Wrong, "an edit of a child is not undone", "%s is not put back"
		v.Advice = v.Advice || path != "spec.replicas" && act.Object.Kind != "ConfigMap" || t.madeForChild(act.Object)
		deltas = keep(compare(t.before, t.end), func(d delta, diff leaves.Difference) bool {
			return d.key().Kind == act.Object.Kind && leaves.Under(diff.Path, path) &&
				!t.sample.unsteady[field{act.Object.Kind, diff.Path}]
		})
		if path == "spec.replicas" && len(deltas) == 0 && !t.asked(act) {
			t.add(trace.Violation{
				Check: trace.NoSharing, Harm: trace.Wrong, Rule: "another party's count is overwritten", Advice: true,
			}, "the controller puts back a count that the spec does not give, so it would fight an autoscaler")
		}
	}
	if !t.repairedByRestart(nil) {
		t.inOneLine(v, deltas, format)
	}
}

// madeForChild reports whether an object belongs to another than the user's objects. What an operator
// makes for one of its Pods, say, is often made once and replaced with that Pod.
func (t *trial) madeForChild(ref trace.Ref) bool {
	owner := metav1.GetControllerOf(t.before.one(ref))
	if owner == nil {
		return false
	}
	parent := t.before.byUID(owner.UID)
	return parent == nil || parent.birth != nil && !parent.madeBy(trace.User)
}

// asked reports whether a subject gives the number of replicas that a child has in the sample.
func (t *trial) asked(act trace.Act) bool {
	count := t.before.one(act.Object).fields()["spec.replicas"]
	return count == "0" || slices.ContainsFunc(t.sample.reconciled, func(o *object) bool {
		for path, value := range o.fields() {
			if value == count && leaves.Under(path, "spec") {
				return true
			}
		}
		return false
	})
}

// shared judges what another party adds to an object.
func (t *trial) shared() {
	first := t.own()[0]
	if t.lastingError(len(t.own()) > 1 && holdsData(first.Object), "") {
		return
	}
	was, now := t.before.one(first.Object), stateAt(t.run, t.story.Lead+1).one(first.Object)
	v := trace.Violation{
		Check: trace.NoSharing, Harm: trace.Lost, Rule: "what another party added is removed", Advice: true,
	}
	switch what := edits.Field(first.Edits[0].Path); {
	case was == nil:
	case now == nil || now.GetUID() != was.GetUID():
		t.add(v, "the controller deletes %s because of it", was.Key)
	case t.last().Do == trace.Delete && was.madeBy(trace.User) && t.end.get(was.Key) == nil:
		t.add(trace.Violation{
			Check: trace.Finalizes, Harm: trace.Lost, Key: was.Key, Rule: "another party's finalizer is removed",
		}, "the controller removes the other party's finalizer")
	case !slices.ContainsFunc(leaves.Diff(was.fields(), now.fields()), func(d leaves.Difference) bool {
		return slices.Contains([]string{`"` + otherName + `"`, `"` + otherParty + `"`}, d.Got)
	}):
		t.add(v, "the controller removes that from %s of %s", what, was.Key)
	case len(t.own()) > 1 && !was.madeBy(trace.User):
		// Only what a plain deletion gets back counts.
		plain := t.control(1, slices.Concat(t.story.Acts[:t.story.Lead], t.own()[1:2]))
		if plain != nil && plain.get(was.Key) != nil && t.end.get(was.Key) == nil {
			t.add(trace.Violation{
				Check: trace.SameOutcome, Harm: trace.Lost, Key: was.Key,
				Rule: "missing after a slow deletion", Advice: len(t.end.Polling) > 0,
			}, "%s is missing, although the controller makes it again if it goes at once", fmt.Sprint(was.Key))
		}
	}
}
