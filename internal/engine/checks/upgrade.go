package checks

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/seatrial-dev/seatrial/internal/engine/trace"
	"github.com/seatrial-dev/seatrial/internal/kube/leaves"
)

// upgraded reports whether the step before a rest belongs to an upgrade.
func (o *Outcome) upgraded(index int) bool {
	return index > 0 && slices.ContainsFunc(o.Run.History[o.states[index-1].Entries:o.states[index].Entries],
		func(e *trace.Entry) bool { return e.Upgrades })
}

// disruptions tells which workloads an upgrade restarts or makes anew, and because of which fields.
// That may be meant, so it is advice.
func (o *Outcome) disruptions(index int) (found []trace.Violation) {
	if !o.upgraded(index) {
		return nil
	}
	from := index - 1
	for from > 0 && o.states[from].Disturbed { // as while both versions run
		from--
	}
	before, after := o.states[from], o.states[index]
	for _, key := range slices.SortedFunc(maps.Keys(before.Objects), trace.Key.Compare) {
		var last *trace.Entry
		for _, e := range o.Run.History[before.Entries:after.Entries] {
			if e.Role == trace.Controller &&
				slices.ContainsFunc(e.Changes, func(c trace.Change) bool { return c.Key == key }) {
				last = e
			}
		}
		was, now := before.Objects[key], after.Objects[key]
		isWorkload := key.Group == "apps" && key.Kind != "ControllerRevision" ||
			key.GroupKind().String() == "Job.batch" || key.GroupKind().String() == "Pod"
		if last == nil || !isWorkload {
			continue
		}
		verb, part := "restarts the Pods of", "spec.template"
		if now == nil || now.GetUID() != was.GetUID() {
			verb, part = "recreates", "spec"
		}
		if now == nil { // its successor may have another name
			verb = "deletes"
			for _, e := range o.Run.History[before.Entries:after.Entries] {
				for _, c := range e.Changes {
					if e.Role == trace.Controller && c.Old == nil && c.Key.Kind == key.Kind &&
						was.GetGenerateName() != "" && c.New.GetGenerateName() == was.GetGenerateName() {
						verb, now = "recreates", after.Objects[c.Key]
					}
				}
			}
		}
		diffs := slices.DeleteFunc(leaves.Diff(leaves.Of(was, nil), leaves.Of(now, nil)), func(d leaves.Difference) bool {
			return now == nil || !leaves.Under(d.Path, part)
		})
		if len(diffs) == 0 && part != "spec" {
			continue
		}
		message := fmt.Sprintf("the upgrade %s %s%s", verb, key, at(last))
		if len(diffs) > 0 {
			var paths []string
			for _, d := range diffs[:min(len(diffs), 3)] {
				paths = append(paths, d.Path)
			}
			message += ", because of " + strings.Join(paths, ", ")
		}
		found = append(found, trace.Violation{
			Check: trace.QuietUpgrade, Key: key, Harm: trace.Wrong, Recovers: true,
			Advice: true, Culprit: last, Diffs: diffs, Message: message,
		})
	}
	return found
}
