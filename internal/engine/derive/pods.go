package derive

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/seatrial-dev/seatrial/internal/cluster/controllers"
	"github.com/seatrial-dev/seatrial/internal/engine/derive/edits"
	"github.com/seatrial-dev/seatrial/internal/engine/trace"
	"github.com/seatrial-dev/seatrial/internal/kube/leaves"
)

func direct(ref trace.Ref, fate controllers.Fate) trace.Act {
	return trace.Act{Do: trace.DirectPods, Object: ref, With: string(fate)}
}

// podStories evict, delete and crash Pods, and hold back those that the user's updates bring.
func (d *Deriver) podStories() (all []Candidate) {
	s := d.sample
	pods := slices.DeleteFunc(slices.Clone(s.state.all), func(o *object) bool {
		pod, ok := o.Object.Object.(*corev1.Pod)
		return !ok || o.birth == nil || o.madeBy(trace.User) || pod.Status.Phase != corev1.PodRunning
	})
	if !d.Cluster.Workloads || len(pods) == 0 {
		return nil
	}
	d.each(pods, func(o *object, ref trace.Ref, nth int) {
		all = append(all, Candidate{
			Story: s.tell(trace.StoryPodLost, "evicted", direct(ref, controllers.Evict)), rank: 2*nth - 1,
		})
		if o.madeBy(trace.Builtin) { // the others are children, and deleted as such
			all = append(all, Candidate{
				Story: s.tell(trace.StoryPodLost, "deleted", trace.Act{Do: trace.Delete, Object: ref}), rank: 2*nth + 1,
			})
		}
	})
	d.each(s.subjects[:1], func(o *object, ref trace.Ref, _ int) {
		all = append(all, Candidate{
			Story: s.tell(trace.StoryRolloutHeld, "Pods that are not ready", direct(ref, controllers.Unready)),
		})
		for _, act := range d.updates(o, ref) {
			about := ref.Kind + " " + edits.Text(act.Edits[0].Path)
			all = append(all, Candidate{Story: s.tell(trace.StoryRolloutHeld, about, direct(ref, controllers.Hold), act)})
		}
	})
	return all
}

// podLost judges the eviction or deletion of a Pod.
func (t *trial) podLost() {
	if t.lastingError(false, "") || t.repairedByRestart(nil) {
		return
	}
	running := func(at *state) (n int) {
		for _, o := range at.all {
			if pod, ok := o.Object.Object.(*corev1.Pod); ok && pod.Status.Phase != corev1.PodFailed &&
				pod.Status.Phase != corev1.PodSucceeded {
				n++
			}
		}
		return n
	}
	pod := t.before.one(t.last().Object)
	if pod != nil && running(t.end) < running(t.before) &&
		!slices.ContainsFunc(t.sample.subjects, func(o *object) bool {
			return t.end.get(o.Key) == nil || t.end.get(o.Key).ended()
		}) {
		t.add(trace.Violation{
			Check: trace.Converges, Harm: trace.Stuck, Key: pod.Key, Rule: "a dead Pod is not replaced", Advice: true,
		}, "%s is dead and is never replaced, so %d of %d Pods run",
			describe(t.last().Object), running(t.end), running(t.before))
	}
}

// held judges what the status says while Pods are not ready, and asks whether the controller goes on once they are.
func (t *trial) held() {
	first := t.own()[0]
	if t.last().With == string(controllers.Ready) {
		t.released()
		return
	}
	if first.Do == trace.DirectPods {
		t.follow(t.story.Kind, direct(first.Object, controllers.Ready))
	}
	workload, was, now := t.end.unfinished(), t.before.one(t.last().Object), t.end.one(t.last().Object)
	if workload == nil || was == nil || now == nil || t.repairedByRestart(nil) {
		return
	}
	c := now.claim()
	tells := slices.ContainsFunc(leaves.Diff(was.fields(), now.fields()), func(d leaves.Difference) bool {
		return strings.HasPrefix(d.Path, "status.conditions[") && strings.HasSuffix(d.Path, ".status") ||
			slices.Contains(phasePaths, d.Path)
	})
	if !c.ready || c.dated && !c.current || tells {
		return
	}
	// A controller whose new objects wait for their Pods shows that this is what it means by ready.
	var waits bool
	if start := t.control(1,
		slices.Insert(slices.Clone(t.sample.lead), 0, direct(t.last().Object, controllers.Hold))); start != nil {
		waits = start.get(now.Key) != nil && !start.get(now.Key).claim().ready
	}
	v := trace.Violation{Check: trace.HonestStatus, Harm: trace.Wrong, Key: now.Key, Rule: "ready whatever its Pods do"}
	v.Advice = !waits || !c.current || !strings.Contains(c.path, "[Ready]")
	if waits && t.last().Do == trace.Update {
		v.Rule = "ready during a rollout"
	} else if waits {
		v.Rule = "ready without ready Pods"
	}
	t.add(v, "%s has %s at %s while %s lacks ready, current Pods", now.Key, c.path, now.fields()[c.path], workload.Key)
}

// released judges a run in which Pods were not ready for a while, by one in which they always were.
func (t *trial) released() {
	if t.lastingError(false, ", although the Pods are ready now") || t.repairedByRestart(nil) {
		return
	}
	smooth := t.control(1, slices.DeleteFunc(slices.Clone(t.story.Acts), func(a trace.Act) bool {
		return a.Do == trace.DirectPods
	}))
	if o := t.unready(t.end); o != nil && smooth != nil && t.unready(smooth) == nil {
		t.add(trace.Violation{
			Check: trace.HonestStatus, Harm: trace.Wrong, Key: o.Key, Rule: "never ready again", Advice: true,
		}, "%s stays unready, although its Pods are ready again", o.Key)
	}
}
