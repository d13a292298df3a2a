package derive

import (
	"slices"

	"github.com/seatrial-dev/seatrial/internal/engine/checks"
	"github.com/seatrial-dev/seatrial/internal/engine/trace"
	"github.com/seatrial-dev/seatrial/internal/kube/leaves"
)

// restarted returns what the controller changed for good when it was restarted at a rest.
func restarted(at *state) (all []delta) {
	for _, e := range at.run.History[at.Entries:at.Probed] {
		for _, c := range e.Changes {
			i := slices.IndexFunc(all, func(d delta) bool { return d.want.Key == c.Key })
			if i < 0 && e.Role == trace.Controller {
				i, all = len(all), append(all,
					delta{want: &object{Object: trace.Object{Key: c.Key, Object: c.Old}, birth: e}})
			}
			if i >= 0 {
				all[i].got = &object{Object: trace.Object{Key: c.Key, Object: c.New}}
			}
		}
	}
	for i, d := range all {
		switch old, now := d.want.Object.Object, d.got.Object.Object; {
		case old == nil && now != nil:
			all[i].diffs = []leaves.Difference{{Want: "absent", Got: "present"}}
		case old != nil && now == nil:
			all[i].diffs = []leaves.Difference{{Want: "present", Got: "gone"}}
		default:
			all[i].diffs = leaves.Diff(d.want.fields(), d.got.fields())
		}
	}
	return all
}

// repairedByRestart reports what only the restart at the end brings about, and returns whether there is any.
// The controller was then never woken, or decided by what it remembers. Counts says which changes matter, and may be nil.
func (t *trial) repairedByRestart(counts func(delta, leaves.Difference) bool) bool {
	deltas := keep(t.steady(restarted(t.end)), func(d delta, diff leaves.Difference) bool {
		return (counts == nil || counts(d, diff)) && !checks.Waived(t.Waivers, trace.Idempotent, d.key(), diff.Path)
	})
	if len(deltas) == 0 {
		return false
	}
	d, cause := deltas[0], t.last().Object
	write, verb := d.want.birth, "change "+d.diffs[0].Path+" of"
	if d.diffs[0].Path == "" && d.want.Object.Object == nil {
		verb = "create"
	} else if d.diffs[0].Path == "" {
		verb = "delete"
	}
	// One finding stands for all that follows from the changes to one kind.
	v := trace.Violation{
		Check: trace.Idempotent, Harm: trace.Wrong, Entries: t.end.Probed,
		Rule: "unnoticed until a restart", Key: trace.Key{Kind: cause.Kind},
	}
	if t.last().Do == trace.DirectPods {
		v.Key.Kind = "Pod"
	}
	why := "so a watch is missing, a predicate drops the event, or the controller trusts its memory"
	if t.awaitsTimer(write.Pass) {
		v.Advice, v.Recovers, why = true, true, "or its next poll, since no event wakes it"
	}
	t.add(v, "only a restart makes the controller %s %s, %s", verb, d.key(), why)
	t.add(trace.Violation{
		Check: trace.Idempotent, Harm: trace.Wrong, Entries: v.Entries, Key: d.key(),
		Diffs: d.diffs, Culprit: write, Advice: v.Advice, Recovers: v.Recovers,
	}, "")
	t.Violations[len(t.Violations)-1].Message = "the restart changes " + d.key().String()
	return true
}

// awaitsTimer reports whether a poll or retry that has yet to come may do what a reconcile did after the restart.
func (t *trial) awaitsTimer(p *trace.Pass) bool {
	if p == nil {
		return !t.Traits.Exact && !t.Insist // its timers cannot be seen, and a real clock waits only seconds
	}
	return slices.ContainsFunc(t.end.Polling, func(poll *trace.Pass) bool {
		return poll.Request == p.Request && (!poll.Polled || !t.end.recent(poll))
	}) ||
		slices.ContainsFunc(t.end.failures(), func(f failure) bool { return f.pending })
}
