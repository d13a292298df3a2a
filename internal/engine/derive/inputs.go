package derive

import (
	"slices"

	"github.com/seatrial-dev/seatrial/internal/engine/trace"
	"github.com/seatrial-dev/seatrial/internal/kube/leaves"
)

// inputStories change, delete and create late each object that the controller reads and did not make.
func (d *Deriver) inputStories(seed uint64) (all []Candidate) {
	const edits = 4
	s := d.sample
	d.each(s.inputs, func(o *object, ref trace.Ref, nth int) {
		if proposals, _ := d.propose(o, ref, seed); !slices.Contains(s.subjects, o) {
			for i, p := range proposals[:min(len(proposals), edits)] {
				all = append(all, Candidate{
					Story: s.tell(trace.StoryInputChanged, ref.Kind+" "+p.Field, update(ref, p.Edits...)), rank: nth + i,
				})
			}
		}
		if len(s.subjects) == 1 && s.subjects[0] == o || o.born() > s.subjects[0].born() {
			return
		}
		remove := trace.Act{Do: trace.Delete, Object: ref}
		late := &trace.Story{Kind: trace.StoryInputLate, About: ref.Kind, Acts: s.without(o)}
		if o.birth == nil {
			late.Acts = slices.Insert(late.Acts, 0, remove)
		}
		late.Acts, late.Lead = append(late.Acts, trace.Act{Do: trace.Create, Object: ref}), len(late.Acts)
		all = append(all, Candidate{Story: late, rank: nth},
			Candidate{Story: s.tell(trace.StoryInputDeleted, ref.Kind, remove), rank: nth + 1})
	})
	return all
}

// inputDeleted judges the loss of an input. The controller may fail while it lasts, and must still let its objects go.
func (t *trial) inputDeleted() {
	input := t.own()[0].Object
	switch {
	case t.last().Do == trace.Create:
		t.inputArrived()
	case len(t.own()) == 1:
		t.repairedByRestart(func(_ delta, diff leaves.Difference) bool { return !leaves.Under(diff.Path, "status") })
		t.follow(t.story.Kind, trace.Act{Do: trace.Create, Object: input})
		t.follow(t.story.Kind, slices.DeleteFunc(t.deletions(""), func(a trace.Act) bool {
			return describe(a.Object) == describe(input)
		})...)
	}
}

// inputArrived judges an input that comes late or comes back, after which all must be as in the sample.
func (t *trial) inputArrived() {
	if slices.ContainsFunc(t.sample.subjects, func(o *object) bool { return t.end.get(o.Key) == nil }) ||
		t.repairedByRestart(nil) ||
		t.lastingError(false, ", although all that it needs is there now") {
		return
	}
	v := trace.Violation{Check: trace.SameOutcome, Harm: trace.Lost, Rule: "missing after a late input", Advice: true}
	if missing := t.missing(t.sample.state); len(missing) > 0 {
		t.report(v, missing, "%s is missing, although all that it needs is there now")
	} else if o := t.unready(t.end); o != nil {
		v.Harm, v.Key = trace.Wrong, o.Key
		t.add(v, "%s does not become ready, although all that it needs is there now", o.Key)
	}
}
