package derive

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"

	"github.com/seatrial-dev/seatrial/internal/engine/checks"
	"github.com/seatrial-dev/seatrial/internal/engine/story"
	"github.com/seatrial-dev/seatrial/internal/engine/trace"
)

// perKind is how many inputs or children of one kind get stories.
const perKind = 3

// A sample is the user's story up to the point where its objects exist and, if they ever do, are healthy.
type sample struct {
	// acts are the user's steps up to the first deletion, without expectations and scripted faults.
	// Lead are those up to the sample.
	acts, lead []trace.Act
	// run takes all the acts, and state is its rest after the lead. State is nil if nothing can be derived.
	run   *trace.Run
	state *state
	// helped is set if the user's story does more than delete after its first deletion, which a finalizer may wait for.
	helped bool
	// reconciled holds the user's objects that the controller works on, in the order of their creation, and
	// subjects one of each kind.
	reconciled, subjects []*object
	// inputs are the user's objects that it reads for the sake of another.
	inputs []*object
	names  checks.Names
	// unsteady holds the fields that differ between two runs of the sample, or that a restart changes.
	unsteady map[field]bool
	// broken and unready say why the sample is not healthy: it fails, or it is not ready.
	broken, unready string
}

// A field is a path in the objects of a kind. The path "" stands for their existence.
type field struct{ kind, path string }

// sampleActs returns the steps that the sample takes, and how many are upgrades.
// Those come first, so that the stories test the latest version.
func sampleActs(steps []story.Step) (acts []trace.Act, upgrades int) {
	for i, step := range steps {
		if act := (trace.Act{Do: trace.TakeStep, Step: i + 1}); step.Upgrades {
			acts = slices.Insert(acts, upgrades, act)
			upgrades++
		} else if step.Timing == story.Races ||
			step.Timing == story.Rested && (step.Span > 0 || step.Target != trace.Key{}) {
			acts = append(acts, act)
		}
	}
	return acts, upgrades
}

// repeatPlan plays the start of the sample again, to show what varies between runs and over a restart.
func (d *Deriver) repeatPlan(lead []trace.Act) trace.Plan {
	return trace.Plan{
		Seed: 2, Slow: d.Traits.Exact, Probe: trace.ProbeRestart, ProbeAfter: len(lead), Story: &trace.Story{Acts: lead},
	}
}

// SamplePlan returns the first plan that [Deriver.Survey] will play.
func (d *Deriver) SamplePlan() trace.Plan {
	acts, _ := sampleActs(d.Steps)
	return trace.Plan{Seed: 1, Story: &trace.Story{Acts: acts}}
}

func (d *Deriver) sampled() *sample {
	if d.sample != nil {
		return d.sample
	}
	acts, upgrades := sampleActs(d.Steps)
	s := &sample{acts: acts, unsteady: map[field]bool{}, run: d.play(d.SamplePlan(), false)}
	d.sample = s
	first := min(max(s.cut(), upgrades), len(s.acts))
	for n := first; n <= len(s.acts); n++ {
		if at := stateAt(s.run, n); at != nil && (n == first || s.broken+s.unready != "") {
			candidate := *s
			if candidate.settle(d, at); n == first || candidate.broken+candidate.unready == "" {
				*s = candidate
			}
		}
	}
	if len(s.subjects) == 0 {
		s.state = nil
		return s
	}
	s.run.Outlast()
	other := d.play(d.repeatPlan(s.lead), false)
	s.names = checks.LearnNames(s.run, other)
	if again := stateAt(other, len(s.lead)); again != nil {
		for _, delta := range slices.Concat(compare(s.state, again), statuses(s.state, again), restarted(again)) {
			for _, diff := range delta.diffs {
				s.unsteady[field{delta.key().Kind, diff.Path}] = true
			}
		}
	}
	return s
}

// cut ends the acts before the user first deletes an object of their own, and returns how many it
// takes to create them all.
func (s *sample) cut() (created int) {
	end, own := len(s.acts), map[trace.Key]bool{}
	for _, e := range s.run.History {
		if e.Role != trace.User {
			continue
		}
		deletes := false
		for _, c := range e.Changes {
			deletes = deletes || c.New == nil ||
				c.Old != nil && c.New.GetDeletionTimestamp() != nil && c.Old.GetDeletionTimestamp() == nil
			if deletes && own[c.Key] {
				end = min(end, e.Steps-1)
			} else if c.Old == nil && e.Steps <= end {
				own[c.Key], created = true, e.Steps
			}
		}
		s.helped = s.helped || e.Steps > end && !deletes &&
			!slices.ContainsFunc(e.Changes, func(c trace.Change) bool { return c.Old == nil })
	}
	s.acts = s.acts[:end]
	return min(created, end)
}

// settle takes a rest for the sample, and finds the part that each of the user's objects plays there.
func (s *sample) settle(d *Deriver, at *state) {
	s.state, s.lead = at, slices.Clip(s.acts[:at.Steps])
	s.reconciled, s.subjects, s.inputs, s.broken, s.unready = nil, nil, nil, "", ""
	reconciled, read, observed := map[trace.Key]bool{}, map[trace.Key]bool{}, false
	for _, e := range s.run.History {
		if e.Pass == nil {
			continue
		}
		observed, reconciled[e.Pass.Subject.Key] = true, true
		for _, seen := range e.Seen {
			read[seen.Key] = read[seen.Key] || seen.Key.GroupKind() != e.Pass.Subject.Key.GroupKind()
		}
	}
	own := slices.DeleteFunc(slices.Clone(at.all), func(o *object) bool {
		return !o.madeBy(trace.User) && d.given(o.Key) == nil ||
			o.Key.Kind == "CustomResourceDefinition" || o.Key.Cluster != ""
	})
	slices.SortStableFunc(own, func(a, b *object) int { return a.born() - b.born() })
	for _, is := range []func(*object) bool{ // where no reconcile can be seen, the custom resources are the best guess
		func(o *object) bool { return o.birth != nil && reconciled[o.Key] },
		func(o *object) bool { return reconciled[o.Key] },
		func(o *object) bool { return o.birth != nil && !clientgoscheme.Scheme.IsGroupRegistered(o.Key.Group) },
		func(o *object) bool { return o.birth != nil && o == own[len(own)-1] },
	} {
		if len(s.reconciled) == 0 {
			s.reconciled = slices.DeleteFunc(slices.Clone(own), func(o *object) bool {
				return !is(o) || d.Given > 0 && (o.birth == nil || s.acts[o.born()-1].Step <= d.Given)
			})
		}
	}
	s.inputs = some(slices.DeleteFunc(own, func(o *object) bool {
		return o.Key.Kind == "Namespace" || !read[o.Key] && (observed || slices.Contains(s.reconciled, o))
	}), perKind)
	working := slices.Clone(s.reconciled)
	for _, f := range at.failures() {
		working = slices.DeleteFunc(working, func(o *object) bool { return f.pass == nil || f.pass.Subject.Key == o.Key })
		if len(working) == 0 {
			s.broken, working = f.text, s.reconciled
			break
		}
	}
	s.subjects = some(working, 1)
	slices.Reverse(s.subjects) // the last is what the others were made for
	if w := at.unfinished(); w != nil && d.Cluster.Workloads {
		s.unready = w.Key.String() + " lacks ready Pods"
	}
	for _, o := range s.subjects {
		if c := o.claim(); c.unready() {
			s.unready = fmt.Sprintf("%s has %s at %s", o.Key, c.path, o.fields()[c.path])
		}
	}
}

// born is the number of the act that created the object, or 0.
func (o *object) born() int {
	if o.birth == nil {
		return 0
	}
	return o.birth.Steps
}

// some returns the first few objects of each kind.
func some(objects []*object, n int) (few []*object) {
	seen := map[schema.GroupKind]int{}
	for _, o := range objects {
		if seen[o.Key.GroupKind()]++; seen[o.Key.GroupKind()] <= n {
			few = append(few, o)
		}
	}
	return few
}

func (s *sample) caveat() string {
	switch {
	case s.state == nil:
		return "no stories were derived, since the story never rests with an object that the controller works on"
	case s.broken != "":
		return "the sample never becomes healthy, so derived stories can show only panics: " + s.broken
	case s.unready != "":
		return "the sample never becomes healthy, so little can be derived from it, and most rules only advise: " +
			s.unready
	}
	return ""
}

// point is the number of the user's step after which the sample rests.
func (s *sample) point() int {
	if len(s.lead) == 0 {
		return 0
	}
	return s.lead[len(s.lead)-1].Step
}

// after returns the sample's rest after one of the user's steps, or nil.
func (s *sample) after(step int) *state {
	return stateAt(s.run, slices.IndexFunc(s.acts, func(a trace.Act) bool { return a.Step == step })+1)
}

// tell returns the story that goes on from the sample with the acts.
func (s *sample) tell(kind trace.StoryKind, about string, acts ...trace.Act) *trace.Story {
	return &trace.Story{Kind: kind, About: about, Acts: slices.Concat(s.lead, acts), Lead: len(s.lead)}
}

// without returns the lead without the steps that create or change an object.
func (s *sample) without(o *object) []trace.Act {
	var kept []trace.Act
	for i, act := range s.lead {
		if !s.touches(i+1, o.Key) {
			kept = append(kept, act)
		}
	}
	return kept
}

// touches reports whether the nth act wrote an object.
func (s *sample) touches(n int, key trace.Key) bool {
	return slices.ContainsFunc(s.run.History, func(e *trace.Entry) bool {
		return e.Role == trace.User && e.Steps == n &&
			slices.ContainsFunc(e.Changes, func(c trace.Change) bool { return c.Key == key })
	})
}
