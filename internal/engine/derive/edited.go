package derive

import (
	"regexp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/seatrial-dev/seatrial/internal/engine/trace"
	"github.com/seatrial-dev/seatrial/internal/kube/leaves"
)

// edited judges an edit by a fresh create of the same objects.
func (t *trial) edited() {
	act := t.last()
	if act.Do != trace.Update || t.end.one(act.Object) == nil {
		// The story has only created or deleted, or the edit has asked for the end.
		return
	}
	acts := t.fresh(t.story.Acts)
	var fresh *state
	if acts != nil {
		if fresh = t.control(1, acts); t.Controls[len(t.Controls)-1].Violation != nil {
			t.followCreate()
		}
	}
	// A controller that makes nothing for a spec, and does nothing when an object gets it, has quietly turned it down.
	// After a removal, though, it may be right that there is nothing to make.
	removes := !slices.ContainsFunc(act.Edits, func(e trace.Edit) bool { return e.Op != trace.Remove })
	works := fresh != nil && t.failure(fresh) == nil &&
		(len(fresh.made) > 0 || len(t.before.made) == 0 || t.Effect || removes)
	if t.story.Kind != trace.StoryInputChanged {
		t.followEdit(act, works)
	}
	if works && t.lastingError(false, ", although a fresh create of the same objects works") || !t.Healthy {
		t.Effect = true
		return
	}
	if t.losesData(act) || t.repairedByRestart(nil) || !works ||
		t.sample.unready == "" && (t.Cluster.Workloads && fresh.unfinished() != nil || t.unready(fresh) != nil) {
		return
	}
	deltas := t.stale(t.differences(fresh), t.before)
	t.Effect = t.Effect || len(deltas) > 0
	if slices.ContainsFunc(deltas, func(d delta) bool { return !kept(d) }) {
		// What is random differs between two fresh creates too.
		if again := t.control(2, acts); again != nil {
			varies := slices.Concat(compare(fresh, again), statuses(fresh, again))
			deltas = keep(deltas, func(d delta, diff leaves.Difference) bool {
				return !slices.ContainsFunc(varies, func(v delta) bool {
					return v.want != nil && d.want != nil && v.want.Key == d.want.Key &&
						slices.ContainsFunc(v.diffs, func(other leaves.Difference) bool {
							return other.Path == diff.Path
						})
				})
			})
		}
	}
	if t.unlike(deltas); len(t.Violations) == 0 {
		t.restartsForACount()
	}
}

var aboutStorage = regexp.MustCompile(`(?i)storage|volume|claim|pvc|persist|disk|reset|restore|recreate`)

// losesData reports a volume that is wanted before and after an edit and is another one after it, and returns
// whether there is one.
func (t *trial) losesData(act trace.Act) bool {
	for _, was := range t.before.all {
		if now := t.end.get(was.Key); was.Key.Kind == "PersistentVolumeClaim" &&
			now != nil && now.GetUID() != was.GetUID() {
			owner := metav1.GetControllerOf(was)
			meant := aboutStorage.MatchString(t.changes(act)) ||
				owner != nil && (owner.Kind == "Pod" || owner.Kind == "Job")
			t.add(trace.Violation{
				Check: trace.NoWrongDelete, Harm: trace.Lost, Key: was.Key, Rule: "replaced after an edit", Advice: meant,
			}, "%s is deleted and made again, which loses its data", was.Key)
			return true
		}
	}
	return false
}

// restartsForACount advises on an edit that scales a workload and also restarts the Pods that it has.
func (t *trial) restartsForACount() {
	for _, d := range t.steady(compare(t.before, t.end)) {
		i := slices.IndexFunc(d.diffs, func(diff leaves.Difference) bool {
			return leaves.Under(diff.Path, "spec.template.metadata")
		})
		scales := slices.ContainsFunc(d.diffs, func(diff leaves.Difference) bool { return diff.Path == "spec.replicas" })
		// Where the Pods themselves differ, as by a list of their peers, the restart has its reason.
		if i >= 0 && scales && d.key().Group == "apps" && len(t.last().Edits) == 1 &&
			!slices.ContainsFunc(t.steady(compare(t.before, t.end)), func(other delta) bool {
				return other.key().Kind == "ConfigMap" || other.key().Kind == "Secret" ||
					slices.ContainsFunc(other.diffs, func(diff leaves.Difference) bool {
						return leaves.Under(diff.Path, "spec.template.spec")
					})
			}) {
			t.add(trace.Violation{
				Check: trace.SameOutcome, Harm: trace.Wrong, Key: d.key(),
				Rule: "scaling restarts Pods", Advice: true, Recovers: true,
			}, "scaling %s also restarts its Pods, only because %s changes", d.key(), d.diffs[i].Path)
			return
		}
	}
}

// followCreate asks for the story that creates the object as the edit leaves it. Only the checks for any run judge that.
func (t *trial) followCreate() {
	if acts := t.fresh(t.story.Acts); len(acts) > 0 {
		lead := max(slices.IndexFunc(acts, func(a trace.Act) bool { return a.Do != trace.TakeStep }), 0)
		t.Next = append(t.Next, &trace.Story{Kind: t.story.Kind, About: t.story.About, Acts: acts, Lead: lead})
	}
}

// followEdit asks for the stories that go on from an edit.
func (t *trial) followEdit(act trace.Act, works bool) {
	switch {
	case !t.Healthy && !works:
		t.follow(trace.StoryBadValue, undo(act))
	case t.Effect:
		t.follow(trace.StoryUndo, undo(act))
	}
	if t.Healthy && slices.ContainsFunc(t.end.made, func(o *object) bool {
		return t.before.get(o.Key) == nil && len(o.GetOwnerReferences()) == 0
	}) {
		t.follow(trace.StoryEdit, t.deletions("")...)
	}
}

// kept reports whether a delta is about an object that cannot change, and is rightly kept until it
// goes for another reason.
func kept(d delta) bool {
	return d.want != nil && d.got != nil &&
		slices.Contains([]string{"Pod", "Job", "PersistentVolumeClaim"}, d.got.Key.Kind)
}

// stale keeps the differences in which the end is as an earlier state was, or has more than it should.
func (t *trial) stale(deltas []delta, earlier *state) []delta {
	return keep(deltas, func(d delta, diff leaves.Difference) bool {
		if diff.Path == "" {
			return d.got == nil && !d.want.runsOnce() ||
				d.got != nil && earlier.get(d.got.Key) != nil && !d.got.runsOnce() && !isHistory(d.got)
		}
		was := earlier.get(d.got.Key)
		if leaves.Under(diff.Path, "status") { // a status may tell of the past
			return was != nil && diff.Want != "" && diff.Got != "" && was.fields()[diff.Path] == diff.Got
		}
		return was != nil && was.fields()[diff.Path] == diff.Got ||
			diff.Want == "" && !leaves.Under(diff.Path, "metadata") && !kept(d)
	})
}

// isHistory reports whether an object is of a sort that controllers keep on purpose: a record of the
// past, or an old workload.
func isHistory(o *object) bool {
	return isRevision(o) || o.fields()["spec.replicas"] == "0"
}

func isRevision(o *object) bool { return strings.HasSuffix(o.Key.Kind, "Revision") }

// unlike advises on how an edit's end differs from a fresh create.
func (t *trial) unlike(deltas []delta) {
	left := keep(deltas, func(d delta, diff leaves.Difference) bool {
		return !kept(d) && (d.want == nil || diff.Want == "")
	})
	other := keep(deltas, func(d delta, diff leaves.Difference) bool {
		return !kept(d) && d.want != nil && diff.Want != ""
	})
	v := trace.Violation{Check: trace.SameOutcome, Harm: trace.Wrong, Advice: true}
	switch insists := t.Insist && t.story.Kind == trace.StoryUpdate; {
	case insists && slices.ContainsFunc(other, func(d delta) bool { return d.got == nil || !d.got.madeBy(trace.User) }):
		v.Advice = false
		t.report(v, slices.DeleteFunc(other, func(d delta) bool { return d.got != nil && d.got.madeBy(trace.User) }),
			"%s is not as after a fresh create")
	case len(left) > 0:
		v.Harm, v.Rule = trace.Leaked, "left after an edit"
		t.report(v, left, "%s stays, and a fresh create has none")
	case len(other) > 0 && t.reacts(t.before, t.end):
		v.Rule = "an edit is applied in part"
		t.report(v, other, "the edit is applied in part, and %s is not as after a fresh create")
	case len(deltas) > 0:
		v.Rule = "an edit is ignored"
		t.inOneLine(v, deltas, "the edit never reaches %s, which a fresh create makes otherwise")
	}
}

// inOneLine is report for advice that is so often meant that all its cases make one finding.
func (t *trial) inOneLine(v trace.Violation, deltas []delta, format string) {
	n := len(t.Violations)
	if t.report(v, deltas, format); len(t.Violations) > n && t.Violations[n].Advice {
		t.Violations = slices.Insert(t.Violations, n, t.Violations[n])
		t.Violations[n].Key, t.Violations[n].Diffs = trace.Key{}, nil
		t.Violations[n+1].Message, t.Violations[n+1].Rule = t.Violations[n+1].Key.String()+" differs", ""
	}
}

// unready returns a subject that was ready in the sample and is not at a rest, or nil.
func (t *trial) unready(at *state) *object {
	for _, was := range t.sample.subjects {
		if o := at.get(was.Key); o != nil && was.claim().ready && o.claim().unready() {
			return o
		}
	}
	return nil
}
