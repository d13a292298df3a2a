package derive

import (
	"reflect"
	"slices"
	"strings"

	"github.com/seatrial-dev/seatrial/internal/cluster/memory"
	"github.com/seatrial-dev/seatrial/internal/engine/derive/edits"
	"github.com/seatrial-dev/seatrial/internal/engine/trace"
)

func update(ref trace.Ref, changes ...trace.Edit) trace.Act {
	return trace.Act{Do: trace.Update, Object: ref, Edits: changes}
}

// undo returns the act that puts back what an act has changed.
func undo(act trace.Act) trace.Act {
	back := update(act.Object)
	for _, path := range edits.Roots(act.Edits) {
		back.Edits = append(back.Edits, trace.Edit{Op: trace.Reset, Path: path})
	}
	return back
}

// schema returns the schema of a kind, or nil.
func (d *Deriver) schema(ref trace.Ref) *edits.Schema {
	kind := kindOf(ref)
	crds, _ := memory.Definitions(d.Cluster) // the sample's cluster has read them
	for _, crd := range crds {
		for _, version := range crd.Spec.Versions {
			if crd.Spec.Group == kind.Group && crd.Spec.Names.Kind == kind.Kind &&
				version.Name == kind.Version && version.Schema != nil {
				if s := version.Schema.OpenAPIV3Schema; s != nil && len(s.Properties["spec"].Properties) > 0 ||
					!d.Cluster.Scheme.Recognizes(kind) {
					return s
				}
			}
		}
	}
	if obj, err := d.Cluster.Scheme.New(kind); err == nil {
		return edits.SchemaOf(reflect.TypeOf(obj))
	}
	return nil
}

// propose returns the edits of one of the user's objects, and the fields that it has.
func (d *Deriver) propose(o *object, ref trace.Ref, seed uint64) ([]edits.Proposal, []string) {
	options := edits.Options{Seed: seed, Values: map[string][]any{}}
	for name, values := range d.Values {
		name = strings.TrimPrefix(name, ref.Kind+".")
		options.Values[name] = append(options.Values[name], values...)
	}
	for _, name := range d.Exclude {
		options.Exclude = append(options.Exclude, strings.TrimPrefix(name, ref.Kind+"."))
	}
	if ref.Kind == "Secret" || ref.Kind == "ConfigMap" {
		return edits.ProposeEntries(contentOf(o.Object.Object), ref.Kind == "Secret", options)
	}
	return edits.Propose(contentOf(o.Object.Object), d.schema(ref), options)
}

// editStories returns the user's own updates and the edits of each subject, and counts the fields.
func (d *Deriver) editStories(seed uint64) (all []Candidate, fields int) {
	s := d.sample
	d.each(s.subjects, func(o *object, ref trace.Ref, _ int) {
		for _, act := range d.updates(o, ref) {
			all = append(all, Candidate{
				Story: s.tell(trace.StoryUpdate, ref.Kind+" "+edits.Text(act.Edits[0].Path), act), rank: -2,
			})
		}
		proposals, paths := d.propose(o, ref, seed)
		fields += len(paths)
		for _, p := range proposals {
			about, act := ref.Kind+" "+p.Field, update(ref, p.Edits...)
			c := Candidate{Story: s.tell(trace.StoryEdit, about, act), Field: about, rank: p.Rank}
			switch breaks := strings.Contains(string(p.Edits[len(p.Edits)-1].Value), edits.Broken); {
			case breaks && !d.Cluster.Workloads:
				continue
			case breaks:
				c.Story = s.tell(trace.StoryBadValue, about,
					trace.Act{Do: trace.BreakPods, With: edits.Broken}, act, undo(act))
			case p.Bad:
				c.Story = s.tell(trace.StoryBadValue, about, act, undo(act))
			}
			all = append(all, c)
			all = append(all, d.redirections(o, ref, p)...)
		}
	})
	return all, fields
}

// updates returns, for each later step of the user's that edits an object, the act that takes it there from the sample.
func (d *Deriver) updates(o *object, ref trace.Ref) (all []trace.Act) {
	s, was := d.sample, contentOf(o.Object.Object)
	for n := len(s.lead) + 1; n <= len(s.acts); n++ {
		at := stateAt(s.run, n)
		if at == nil || at.get(o.Key) == nil || !s.touches(n, o.Key) {
			continue
		}
		act, now := update(ref), contentOf(at.get(o.Key).Object.Object)
		for _, path := range edits.Changed(was, now) {
			act.Edits = append(act.Edits, trace.Edit{Op: trace.Reset, Path: path, Step: s.acts[n-1].Step})
		}
		if len(act.Edits) > 0 {
			all = append(all, act)
		}
	}
	return all
}

// redirections returns, for an edit of a field that names an input, the story that points it at a copy and
// then changes that copy.
func (d *Deriver) redirections(o *object, ref trace.Ref, p edits.Proposal) (all []Candidate) {
	e := p.Edits[0]
	if name, _ := edits.Get(contentOf(o.Object.Object), e.Path...).(string); len(p.Edits) == 1 &&
		string(e.Value) == `"`+edits.Next(name)+`"` {
		d.each(d.sample.inputs, func(input *object, like trace.Ref, _ int) {
			changes, _ := d.propose(input, like, 1)
			if like.Name != name || len(changes) == 0 {
				return
			}
			other := like
			other.Name = edits.Next(name)
			change := update(other, changes[0].Edits...)
			change.Like = like
			story := d.sample.tell(trace.StoryInputChanged, "the new "+like.Kind+" of "+p.Field,
				trace.Act{Do: trace.Create, Object: other, Like: like}, update(ref, e), change)
			story.Lead += 2
			all = append(all, Candidate{Story: story, rank: p.Rank})
		})
	}
	return all
}

// fresh returns the acts in which the objects are from the start as the story's edits leave them, or
// nil if that cannot be.
func (t *trial) fresh(acts []trace.Act) []trace.Act {
	s := t.sample
	if len(acts) < len(s.lead) {
		return nil
	}
	var first []trace.Act
	rest := slices.Clone(acts[:len(s.lead)])
	for _, act := range acts[len(s.lead):] {
		switch o := s.state.one(act.Object); {
		case act.Do != trace.Update || o == nil || o.birth == nil && !slices.Contains(s.subjects, o):
			first = append(first, act)
		case !o.madeBy(trace.User) || t.Steps[s.lead[o.born()-1].Step-1].Creates == nil:
			return nil
		default:
			create := trace.Act{Do: trace.Create, Object: act.Object}
			// The edit was made to the stored object, which has defaults and the user's updates so far.
			for _, path := range slices.Concat(
				edits.Changed(contentOf(stateAt(s.run, o.born()).get(o.Key).Object.Object), contentOf(o.Object.Object)),
				edits.Lists(act.Edits)) {
				create.Edits = append(create.Edits, trace.Edit{Op: trace.Reset, Path: path})
			}
			create.Edits = append(create.Edits, act.Edits...)
			rest[o.born()-1] = create
			for n := o.born() + 1; n <= len(s.lead); n++ {
				if s.touches(n, o.Key) {
					return nil
				}
			}
		}
	}
	return append(first, rest...)
}
