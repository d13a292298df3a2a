package checks

import (
	"fmt"
	"maps"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/internal/engine/trace"
	"github.com/seatrial-dev/seatrial/internal/kube/leaves"
	"github.com/seatrial-dev/seatrial/internal/kube/order"
)

// probed finds what changed while the system at rest was probed.
// Renews tells the fields that a timer would have changed anyway.
func probed(run *trace.Run, rest *trace.Rest, renews func(kind, path string) bool) []trace.Violation {
	probe := "one more reconcile"
	if run.Plan.Probe == trace.ProbeRestart {
		probe = "a restart"
	}
	final := map[trace.Key]client.Object{}
	for _, e := range run.History[rest.Entries:rest.Probed] {
		for _, c := range e.Changes {
			final[c.Key] = c.New
		}
	}
	var found []trace.Violation
	for _, e := range run.History[rest.Entries:rest.Probed] {
		for _, c := range e.Changes {
			if e.Role != trace.Controller {
				continue
			}
			v := trace.Violation{Check: trace.Idempotent, Key: c.Key, Entries: rest.Probed, Harm: trace.Lost, Culprit: e}
			verb := "changes"
			switch {
			case c.Old == nil:
				verb, v.Diffs = "creates", []leaves.Difference{{Want: "absent", Got: "present"}}
				if slices.ContainsFunc(slices.Collect(maps.Values(rest.Objects)), func(o client.Object) bool {
					return o.GetGenerateName() != "" && o.GetGenerateName() == c.New.GetGenerateName()
				}) {
					v.Harm = trace.Duplicated
				}
			case c.New == nil:
				verb, v.Diffs = "deletes", []leaves.Difference{{Want: "present", Got: "gone"}}
			default:
				v.Diffs = slices.DeleteFunc(c.Diffs(), func(d leaves.Difference) bool {
					return renews(c.Key.Kind, d.Path) ||
						renewedValue.forgives(slices.Contains(run.Renewed[c.Key], d.Path))
				})
				gradeChange(&v, rest.Objects[c.Key], final[c.Key])
			}
			v.Message = fmt.Sprintf("at rest, %s %s %s%s", probe, verb, c.Key, at(e))
			if v.Recovers {
				v.Message += ", and later changes it back"
			}
			if len(v.Diffs) > 0 {
				found = append(found, v)
			}
		}
	}
	return found
}

// gradeChange says how bad an update during a probe is.
// New times and texts are advice, and so is a status that ends as it began.
func gradeChange(v *trace.Violation, before, after client.Object) {
	telling := func(d leaves.Difference) bool {
		return !d.OnlyStamps() && (!leaves.Under(d.Path, "status") || !cosmetic(d))
	}
	slices.SortStableFunc(v.Diffs, func(a, b leaves.Difference) int { return order.FalseFirst(telling(b), telling(a)) })
	if v.Harm = trace.Wrong; !slices.ContainsFunc(v.Diffs, telling) {
		v.Harm, v.Advice = trace.Cosmetic, true
		return
	}
	v.Recovers = before != nil && after != nil &&
		!slices.ContainsFunc(trace.Change{Old: before, New: after}.Diffs(), telling)
	v.Advice = v.Recovers &&
		!slices.ContainsFunc(v.Diffs, func(d leaves.Difference) bool { return !leaves.Under(d.Path, "status") })
}
