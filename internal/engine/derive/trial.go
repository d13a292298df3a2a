package derive

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/seatrial-dev/seatrial/internal/engine/checks"
	"github.com/seatrial-dev/seatrial/internal/engine/trace"
	"github.com/seatrial-dev/seatrial/internal/kube/leaves"
	"github.com/seatrial-dev/seatrial/internal/kube/order"
)

// A Verdict is what the run of a story without faults shows.
type Verdict struct {
	// Violations holds what fails, and then any advice.
	Violations []trace.Violation
	// Dropped says why the story shows nothing, such as that the server refused it. It is nil otherwise.
	Dropped error
	// Effect is set if the controller did something about it, and Healthy if it then rests without an error.
	Effect, Healthy bool
	// Next holds the stories that are worth playing after this one.
	Next []*trace.Story
	// Controls are the other runs that the verdict quotes.
	Controls []*trace.Run
}

// A trial is the judging of one run.
type trial struct {
	*Deriver
	Verdict
	story   *trace.Story
	run     *trace.Run
	patient bool
	// before is the rest before the story's own acts, and end the last one.
	before, end *state
}

// Judge gives the verdict on the run of a story. If patient is set, so are its controls.
func (d *Deriver) Judge(run *trace.Run, patient bool) Verdict {
	s := run.Plan.Story
	t := &trial{
		Deriver: d, story: s, run: run, patient: patient, before: stateAt(run, s.Lead), end: stateAt(run, len(s.Acts)),
	}
	if d.sampled().state == nil || t.before == nil {
		t.Dropped = cmp.Or(run.Err, errors.New("it ends before its own acts"))
		return t.Verdict
	}
	t.general()
	switch {
	case d.sample.broken != "":
		t.Violations = slices.DeleteFunc(t.Violations, func(v trace.Violation) bool { return v.Check != trace.NoPanic })
	case t.end != nil && run.Err == nil && run.Violation == nil:
		t.Effect, t.Healthy = t.reacts(t.before, t.end), t.failure(t.end) == nil
		rules[s.Kind].judge(t)
	}
	if errors.Is(run.Err, trace.ErrRefused) && s.Kind == trace.StoryEdit && t.last().Do == trace.Update {
		// The field may be one that cannot change.
		t.followCreate()
	}
	t.Violations = checks.Waive(t.Violations, d.Waivers)
	if run.Err != nil && !checks.Fails(t.Violations) {
		t.Dropped, t.Violations = run.Err, nil
	}
	if checks.Fails(t.Violations) {
		t.Next = nil // they would only show the same
	}
	slices.SortStableFunc(t.Violations, func(a, b trace.Violation) int { return order.FalseFirst(a.Advice, b.Advice) })
	return t.Verdict
}

// general applies the checks that hold for any run by itself.
func (t *trial) general() {
	if err := t.run.Err; errors.Is(err, trace.ErrBroken) && strings.Contains(err.Error(), "keeps exiting") {
		t.Violations = append(t.Violations, trace.Violation{
			Check: trace.NoPanic, Harm: trace.Stuck, Fatal: true, Entries: len(t.run.History),
			Message: strings.Replace(err.Error(), " "+trace.ErrBroken.Error()+": it", "", 1),
		})
	}
	for _, v := range checks.Verdict(checks.Digest(t.run, nil), nil, func(found []trace.Violation) []trace.Violation {
		return found
	}) {
		switch {
		case v.Entries <= t.before.Entries:
			continue
		case v.Timed: // an edit may well set a period
			continue
		case v.Check == trace.Converges &&
			slices.ContainsFunc(t.story.Acts, func(a trace.Act) bool { return a.Do == trace.BreakPods }):
			continue // a real Pod takes time to crash, which is all that slows a controller that replaces it
		case v.Check == trace.Converges &&
			(v.Fatal || v.Recovers && !v.Advice || strings.HasPrefix(v.Message, "a hot loop")):
			v.Advice = v.Advice || t.sample.unready != "" || t.loopMayBeMeant(v)
		case v.Check == trace.Finalizes && v.Harm == trace.Stuck:
			if t.rightlyWaits(v.Key) {
				continue
			}
			v.Advice, v.Rule = t.sample.helped || t.story.Kind == trace.StoryEdit, "deletion in "+string(t.story.Kind)
			v.Advice = v.Advice || t.story.Kind == trace.StoryOtherParty // a controller may choose to clean up last
		case v.Check == trace.NoLeaks: // an edit may ask for something to be kept
			v.Advice = v.Advice || t.story.Kind == trace.StoryEdit ||
				t.story.Kind == trace.StoryInputDeleted || t.story.Kind == trace.StoryBadValue
		case !slices.Contains([]trace.Check{trace.NoPanic, trace.ValidOwners, trace.CacheUntouched, trace.Finalizes},
			v.Check):
			continue
		}
		if kind := t.story.Kind; v.Check != trace.NoPanic &&
			(kind == trace.StoryRestore || kind == trace.StoryForeignObject && !t.Insist) {
			v.Advice = true
		}
		v.Message = t.explained(v.Message)
		t.Violations = append(t.Violations, v)
	}
}

// rightlyWaits reports whether a deletion waits for what is up to the user: an object that uses it, or a
// Job that no one runs.
func (t *trial) rightlyWaits(key trace.Key) bool {
	last := stateAt(t.run, t.run.Rests[len(t.run.Rests)-1].Steps)
	return slices.ContainsFunc(last.all, func(o *object) bool {
		if o.madeBy(trace.Controller) {
			return o.runsOnce() && o.born() > t.story.Lead && !o.ended()
		}
		return o.Key.GroupKind() != key.GroupKind() && o.GetDeletionTimestamp() == nil &&
			(o.madeBy(trace.User) || t.given(o.Key) != nil) &&
			o.mentions(func(text string) bool { return text == key.Name })
	})
}

// add notes a broken rule about the end of the run. On a sample that is not ready it only advises.
func (t *trial) add(v trace.Violation, format string, args ...any) {
	v.Entries, v.Message = cmp.Or(v.Entries, t.end.Entries), t.explained(fmt.Sprintf(format, args...))
	v.Advice = v.Advice || t.sample.unready != "" && !t.Insist
	t.Violations = append(t.Violations, v)
}

// explained adds what the story does to the first line of a message.
func (t *trial) explained(message string) string {
	first, rest, _ := strings.Cut(message, "\n")
	if told := t.told(t.story); told != "" {
		first += "; the steps: " + told
	}
	return strings.TrimSuffix(first+"\n"+rest, "\n")
}

// follow asks for the story that goes on from this one with the acts.
func (t *trial) follow(kind trace.StoryKind, acts ...trace.Act) {
	t.Next = append(t.Next,
		&trace.Story{Kind: kind, About: t.story.About, Acts: slices.Concat(t.story.Acts, acts), Lead: t.story.Lead})
}

// own returns the story's own acts.
func (t *trial) own() []trace.Act { return t.story.Acts[t.story.Lead:] }

// last returns the story's last act.
func (t *trial) last() trace.Act { return t.story.Acts[len(t.story.Acts)-1] }

// control plays other acts, and returns where they end, or nil if they do not.
func (t *trial) control(seed uint64, acts []trace.Act) *state {
	const kept = 8
	plan := trace.Plan{Seed: seed, Slow: seed > 1 && t.Traits.Exact, Story: &trace.Story{Acts: acts}}
	id, _ := json.Marshal([]any{plan, t.patient})
	run := t.controls[string(id)]
	if run == nil {
		if len(t.controls) >= kept {
			clear(t.controls)
		}
		run = t.play(plan, t.patient)
		t.controls[string(id)] = run
	}
	if t.Controls = append(t.Controls, run); run.Err != nil || run.Violation != nil {
		return nil
	}
	return stateAt(run, len(acts))
}

// failure returns an error that lasts at a rest and that the sample does not have, or nil.
func (t *trial) failure(at *state) *failure {
	for _, f := range at.failures() {
		if f.pass == nil || !slices.ContainsFunc(t.sample.state.Failing, func(p *trace.Pass) bool {
			return p.Request == f.pass.Request
		}) {
			return &f
		}
	}
	return nil
}

// lastingError reports an error at the end, and returns whether there is one.
// Where the controller may mean it, that is advice.
func (t *trial) lastingError(mayBeMeant bool, contrast string) bool {
	f := t.failure(t.end)
	if f == nil || f.pending {
		return f != nil
	}
	v := trace.Violation{
		Check: trace.Converges, Harm: trace.Stuck, Rule: "an error in " + string(t.story.Kind),
		Advice: mayBeMeant || f.deliberate(),
	}
	if f.pass != nil {
		v.Key = f.pass.Subject.Key
	}
	if f.refused != nil { // the size of a volume can only grow, and only where its class allows that
		v.Rule, v.Culprit, v.Advice = "refused: "+f.subject(), f.refused, v.Advice ||
			f.refused.Key.Kind == "PersistentVolumeClaim" && f.refused.Verb != "create"
		if t.story.Kind == trace.StoryName {
			v.Rule, v.Culprit = "refused for its name", nil // one name overflows in many places
		}
	}
	t.add(v, "%s%s", f.text, contrast)
	return true
}

// reacts reports whether the controller did more between two rests than note that it had seen a change.
func (t *trial) reacts(from, to *state) bool {
	for _, e := range to.run.History[from.Entries:to.Entries] {
		for _, c := range e.Changes {
			if e.Role == trace.Controller && (c.Old == nil || c.New == nil ||
				slices.ContainsFunc(c.Diffs(), func(d leaves.Difference) bool { return !incidental(c.Key, d) })) {
				return true
			}
		}
	}
	return len(t.steady([]delta{
		{to.get(outside), to.get(outside), leaves.Diff(from.get(outside).fields(), to.get(outside).fields())},
	})) > 0
}

// steady drops the differences that mean nothing.
func (t *trial) steady(deltas []delta) []delta {
	return keep(deltas, func(d delta, diff leaves.Difference) bool {
		key := d.key()
		return !t.sample.unsteady[field{key.Kind, diff.Path}] &&
			!incidental(key, diff) && !slices.Contains(t.run.Renewed[key], diff.Path)
	})
}

// differences returns how the end differs from another state in what the controller wrote.
// The status of a child is its own business.
func (t *trial) differences(want *state) []delta {
	children := keep(compare(want, t.end), func(_ delta, diff leaves.Difference) bool {
		return !leaves.Under(diff.Path, "status")
	})
	return t.steady(append(children, statuses(want, t.end)...))
}

// statuses returns how the statuses of the user's objects differ.
func statuses(want, got *state) (all []delta) {
	for _, g := range got.all {
		if w := want.get(g.Key); w != nil && g.madeBy(trace.User) {
			all = append(all, delta{w, g, leaves.Diff(w.fields(), g.fields())})
		}
	}
	return keep(all, func(_ delta, diff leaves.Difference) bool { return leaves.Under(diff.Path, "status") })
}

// missing returns the objects of another state that the end lacks, but for work that is done once.
func (t *trial) missing(want *state) []delta {
	return slices.DeleteFunc(t.steady(compare(want, t.end)), func(d delta) bool {
		return d.got != nil || d.want.runsOnce()
	})
}

// report notes the first of the deltas that no waiver accepts. The format takes what differs.
func (t *trial) report(v trace.Violation, deltas []delta, format string) {
	for _, d := range deltas {
		v.Key, v.Diffs = d.key(), d.diffs
		if left := checks.Waive([]trace.Violation{v}, t.Waivers); len(left) > 0 {
			what := v.Key.String()
			if path := left[0].Diffs[0].Path; path != "" {
				what = path + " of " + what
			}
			t.add(left[0], format, what)
			return
		}
	}
}
