package derive

import (
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/seatrial-dev/seatrial/internal/engine/derive/edits"
	"github.com/seatrial-dev/seatrial/internal/engine/trace"
	"github.com/seatrial-dev/seatrial/internal/kube/leaves"
)

// undone judges an edit and its undoing by the sample.
func (t *trial) undone() {
	want, middle := t.before, stateAt(t.run, len(t.story.Acts)-1)
	if t.story.Lead < len(t.sample.lead) {
		want = t.sample.state
	}
	subject := t.end.one(t.last().Object)
	if subject == nil || middle == nil || middle.one(t.last().Object) == nil {
		return
	}
	over := subject.ended() // some edits end an object's work for good
	if t.lastingError(over, ", although the spec is again one that works") || t.repairedByRestart(nil) {
		return
	}
	v := trace.Violation{Check: trace.SameOutcome, Harm: trace.Lost, Rule: "missing after an undo", Advice: over}
	if missing := t.missing(want); len(missing) > 0 {
		t.report(v, missing, "%s is missing, although the spec is as it was")
		return
	}
	v.Harm, v.Rule, v.Advice = trace.Leaked, "left after an edit", true
	stays := slices.DeleteFunc(t.stale(t.differences(want), middle), kept)
	if left := keep(stays, func(d delta, diff leaves.Difference) bool {
		return d.want == nil || diff.Want == ""
	}); len(left) > 0 {
		t.report(v, left, "%s stays, although the spec is as it was")
	} else {
		v.Harm, v.Rule = trace.Wrong, "an edit is applied in part"
		t.report(v, stays, "%s does not go back, although the spec is as it was")
	}
}

// corrected judges a bad value that is followed by the good one, or by the deletion of the object.
func (t *trial) corrected() {
	own, middle := t.own(), stateAt(t.run, len(t.story.Acts)-1)
	if t.last().Do == trace.Delete || middle == nil {
		return
	}
	bad, fails, broken := slices.Clip(t.story.Acts[:len(t.story.Acts)-1]),
		t.failure(middle) != nil, firstBroken(middle.all) != nil
	t.Effect = t.Effect || fails
	if !slices.ContainsFunc(own, func(a trace.Act) bool { return a.Do == trace.Create }) &&
		(fails || broken || t.unready(middle) != nil) {
		t.Next = append(t.Next, &trace.Story{
			Kind: t.story.Kind, About: t.story.About, Acts: append(bad, t.deletions("")...), Lead: t.story.Lead,
		})
		if acts := t.fresh(bad); acts != nil {
			t.Next = append(t.Next, &trace.Story{Kind: t.story.Kind, About: t.story.About, Acts: append(acts, t.last())})
		}
		if broken {
			t.Next = append(t.Next,
				&trace.Story{Kind: trace.StoryRolloutHeld, About: t.story.About, Acts: bad, Lead: t.story.Lead})
		}
	}
	if o := firstBroken(slices.Concat(t.end.made, t.end.all)); broken && o != nil {
		// With Pods that run in spite of the value, the correction must get through, or the value is not what blocks it.
		running := t.control(1,
			slices.DeleteFunc(slices.Clone(t.story.Acts), func(a trace.Act) bool { return a.Do == trace.BreakPods }))
		if running != nil && firstBroken(running.all) == nil {
			v := trace.Violation{
				Check: trace.Converges, Harm: trace.Stuck, Key: o.Key, Rule: "a bad value blocks its correction",
			}
			if v.Advice = t.leftToTheCluster(o); v.Advice {
				t.add(v, "%s still crashes, since a StatefulSet replaces no Pod that is not ready, "+
					"and the controller does not either", o.Key)
			} else {
				t.add(v, "%s keeps the bad value, since the controller waits for Pods that the value itself crashes",
					o.Key)
			}
			return
		}
	}
	told := len(t.Violations)
	t.undone()
	// What waits for a Job or a Pod that the bad value has crashed is up to the user, as often as not.
	if slices.ContainsFunc(t.end.all, func(o *object) bool { return o.Key.Kind == "Pod" && o.holdsBroken() }) {
		for i := range t.Violations[told:] {
			t.Violations[told+i].Advice = true
		}
	}
}

// firstBroken returns the first of the objects that has the bad value and that keeps Pods running or is one, or nil.
func firstBroken(objects []*object) *object {
	for _, o := range objects {
		if (o.madeBy(trace.Controller) && o.Key.Group == "apps" && !isHistory(o) || o.Key.Kind == "Pod") &&
			!o.runsOnce() && o.GetDeletionTimestamp() == nil && o.holdsBroken() {
			return o
		}
	}
	return nil
}

func (o *object) holdsBroken() bool {
	return o.mentions(func(text string) bool { return strings.Contains(text, edits.Broken) })
}

// leftToTheCluster reports whether a Pod is one that its StatefulSet is meant to replace.
func (t *trial) leftToTheCluster(pod *object) bool {
	ref := metav1.GetControllerOf(pod)
	if ref == nil || t.end.byUID(ref.UID) == nil || pod.madeBy(trace.Controller) {
		return false
	}
	set, ok := t.end.byUID(ref.UID).Object.Object.(*appsv1.StatefulSet)
	return ok && set.Spec.UpdateStrategy.Type != appsv1.OnDeleteStatefulSetStrategyType
}
