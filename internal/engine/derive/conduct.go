package derive

import (
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/seatrial-dev/seatrial/internal/engine/trace"
)

var errOnlyDefault = errors.New(
	`the controller does not act outside "default", which cannot be deleted; give the object another namespace`)

// A write that fails hastyRetries times in a row, each within hastyGap of the last, is not backing off.
const (
	hastyRetries = 12
	hastyGap     = 50 * time.Millisecond
)

// maxFailures ends an outage early for a controller that retries at full speed, which would otherwise
// do so for a whole horizon.
const maxFailures = 200

// conductStories fail the controller's writes for a while, during the creation and during the user's updates.
func (d *Deriver) conductStories() (all []Candidate) {
	s, heal := d.sample, trace.Act{Do: trace.Heal}
	d.each(s.subjects[:1], func(o *object, ref trace.Ref, _ int) {
		if n := o.born() - 1; n >= 0 {
			acts := slices.Concat(s.lead[:n], []trace.Act{{Do: trace.FailWrites}, s.lead[n], heal})
			all = append(all, Candidate{
				Story: &trace.Story{Kind: trace.StoryBackoff, About: ref.Kind, Acts: acts, Lead: n}, rank: 2,
			})
		}
		if len(generationPaths(o)) == 0 {
			return
		}
		acts := []trace.Act{heal}
		for _, act := range d.updates(o, ref) {
			acts = append(acts, trace.Act{Do: trace.FailWrites, Object: ref}, act, heal)
		}
		all = append(all, Candidate{
			Story: s.tell(trace.StoryGeneration, ref.Kind, acts[min(len(acts)-1, 1):]...), rank: 1,
		})
	})
	return all
}

// generationPaths returns the fields that say which generation a status is about.
func generationPaths(o *object) []string {
	return slices.DeleteFunc([]string{
		"status.conditions[Ready].observedGeneration",
		"status.conditions[Available].observedGeneration", "status.observedGeneration",
	}, func(path string) bool { return o.fields()[path] == "" })
}

// observedGeneration holds the status to naming the latest generation at rest, and to not calling it ready
// before it is applied.
func (t *trial) observedGeneration() {
	for n := t.story.Lead; n <= len(t.story.Acts) && len(t.Violations) == 0; n++ {
		at := stateAt(t.run, n)
		if at == nil || at.get(t.sample.subjects[0].Key) == nil {
			continue
		}
		o := at.get(t.sample.subjects[0].Key)
		v, generation := trace.Violation{Check: trace.HonestStatus, Harm: trace.Wrong, Key: o.Key, Entries: at.Entries},
			strconv.FormatInt(o.GetGeneration(), 10)
		paths := slices.DeleteFunc(generationPaths(o), func(path string) bool { return o.fields()[path] == generation })
		failed := slices.ContainsFunc(at.chapter, func(e *trace.Entry) bool { return len(e.Injected) > 0 })
		if c := o.claim(); failed && at.Disturbed && c.ready && c.current {
			// Available may well speak of the old Pods, and one generation for the whole status only of what was seen.
			v.Rule, v.Advice = "ready before it is applied", !t.Insist &&
				o.fields()["status.conditions[Ready].observedGeneration"] == ""
			t.add(v, "%s claims to be ready at generation %s, while the writes that would apply it fail",
				o.Key, generation)
		} else if !at.Disturbed && len(paths) > 0 && t.Insist {
			t.add(v, "%s rests at generation %s with %s at %s", o.Key, generation, paths[0], o.fields()[paths[0]])
		}
	}
}

// backedOff holds the retries of a failing write to slowing down.
// A loop outside any reconcile may rely on its client's rate limit.
func (t *trial) backedOff() {
	streaks, latest := map[string]int{}, map[string]trace.Entry{}
	for i, e := range t.run.History {
		call := e.Verb + " " + e.Key.String()
		if len(e.Injected) == 0 {
			continue
		}
		before := latest[call]
		if latest[call] = *e; e.At-before.At > hastyGap {
			streaks[call] = 0
		} else if e.Pass != nil && e.Pass == before.Pass { // a few quick tries within one reconcile count as one
			continue
		}
		if streaks[call]++; streaks[call] == hastyRetries {
			t.add(trace.Violation{
				Check: trace.Converges, Key: e.Key, Entries: i + 1, Harm: trace.Stuck,
				Culprit: e, Advice: e.Pass == nil && !t.Insist,
			}, "a failing %s is retried %d times with no back-off", call, hastyRetries)
			return
		}
	}
	t.lastingError(false, ", although its writes work again")
}
