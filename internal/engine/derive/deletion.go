package derive

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/seatrial-dev/seatrial/internal/engine/trace"
	"github.com/seatrial-dev/seatrial/internal/kube/leaves"
)

// deletions returns the acts that delete the objects that the controller works on, the youngest first,
// since it may use the others.
func (d *Deriver) deletions(policy metav1.DeletionPropagation) (acts []trace.Act) {
	for _, o := range slices.Backward(d.sample.reconciled) {
		owned := slices.ContainsFunc(o.GetOwnerReferences(), func(owner metav1.OwnerReference) bool {
			return slices.Contains(d.sample.reconciled, d.sample.state.byUID(owner.UID))
		})
		if ref, ok := d.ref(o); ok && !owned && (ref.Kind != "Namespace" || ref.Name != metav1.NamespaceDefault) {
			acts = append(acts, trace.Act{Do: trace.Delete, Object: ref, With: string(policy)})
		}
	}
	return acts
}

// deletionStories delete the objects in each way, make them again, and restore them.
func (d *Deriver) deletionStories() (all []Candidate) {
	s := d.sample
	d.each(s.subjects[:1], func(o *object, ref trace.Ref, _ int) {
		add := func(kind trace.StoryKind, rank int, acts ...trace.Act) {
			if len(acts) > 0 {
				all = append(all, Candidate{Story: s.tell(kind, ref.Kind, acts...), rank: rank})
			}
		}
		add(trace.StoryDeleteBackground, 1, d.deletions(metav1.DeletePropagationBackground)...)
		add(trace.StoryDeleteForeground, 0, d.deletions(metav1.DeletePropagationForeground)...)
		add(trace.StoryDeleteOrphan, 1, d.deletions(metav1.DeletePropagationOrphan)...)
		add(trace.StoryRecreate, 1, trace.Act{Do: trace.Delete, Object: ref}, trace.Act{Do: trace.Create, Object: ref})
		if d.Traits.Exact { // elsewhere the controller would see a backup half restored
			add(trace.StoryRestore, 2, trace.Act{Do: trace.Restore, Object: ref})
		}
		switch namespace := (trace.Act{Do: trace.Delete, Object: namespaceRef}); {
		case o.Key.Namespace == "":
		case ref.Namespace != "":
			namespace.Object.Name = ref.Namespace
			add(trace.StoryDeleteNamespace, 0, namespace)
		default: // "default" cannot be deleted
			acts := slices.Concat(s.without(o), d.moved(o), []trace.Act{namespace})
			all = append(all, Candidate{
				Story: &trace.Story{Kind: trace.StoryDeleteNamespace, About: ref.Kind, Acts: acts, Lead: len(acts) - 1},
			})
		}
	})
	return all
}

// deleted judges a deletion, beyond the checks that hold for any run.
func (t *trial) deleted() {
	if len(t.Violations) > 0 || t.lastingError(!t.Insist, "") || t.stays(t.last().Object) {
		return
	}
	for _, o := range t.before.made {
		now := t.end.get(o.Key)
		switch orphaning := t.story.Kind == trace.StoryDeleteOrphan; {
		case orphaning && now == nil && t.collected(o):
			t.add(trace.Violation{
				Check: trace.NoWrongDelete, Harm: trace.Lost, Key: o.Key,
				Rule: "collected although orphaned", Advice: true,
			}, "%s is collected in spite of the orphan policy, since the controller owns it again while its "+
				"owner terminates", o.Key)
			return
		// Where no reconcile can be seen, only its time shows what an object was made for.
		case !orphaning && now != nil && o.birth.Pass == nil && o.born() >= t.sample.reconciled[0].born() &&
			len(now.GetOwnerReferences()) == 0 && now.GetDeletionTimestamp() == nil:
			t.add(trace.Violation{Check: trace.NoLeaks, Harm: trace.Leaked, Key: o.Key, Advice: !t.Insist}, "")
			t.Violations[len(t.Violations)-1].Message = o.Key.String() + " outlives " + describe(t.last().Object)
		}
	}
}

// collected reports whether the collector deleted a direct child of one of the user's objects.
// One whose namespace has been deleted would have gone anyway.
func (t *trial) collected(o *object) bool {
	if namespace := (trace.Key{Kind: "Namespace", Name: o.Key.Namespace}); t.before.get(namespace) != nil &&
		t.end.get(namespace) == nil {
		return false
	}
	owner := metav1.GetControllerOf(o)
	return owner != nil && t.before.byUID(owner.UID) != nil && t.before.byUID(owner.UID).madeBy(trace.User) &&
		slices.ContainsFunc(t.run.History[t.before.Entries:], func(e *trace.Entry) bool {
			return e.Role == trace.Builtin &&
				slices.ContainsFunc(e.Changes, func(c trace.Change) bool { return c.Key == o.Key && c.New == nil })
		})
}

// stays returns whether a deleted object is still there. Whose finalizer holds it matters only outside the catalogue.
func (t *trial) stays(ref trace.Ref) bool {
	o := t.end.one(ref)
	if o != nil && t.Insist {
		t.add(trace.Violation{Check: trace.Finalizes, Harm: trace.Stuck, Key: o.Key},
			"%s never goes; its finalizers are %q", o.Key, o.GetFinalizers())
	}
	return o != nil
}

// namespaceDeleted judges the deletion of the namespace.
func (t *trial) namespaceDeleted() {
	moved := t.last().Object.Name == otherNamespace
	if start := stateAt(t.run, t.story.Lead-1); moved && (t.failure(t.before) != nil || !t.reacts(start, t.before)) {
		t.Violations, t.Dropped = nil, errOnlyDefault
	} else if len(t.Violations) == 0 && !t.stays(t.last().Object) {
		t.lastingError(!t.Insist, "")
	}
}

// recreated judges an object that is deleted and made again, by the first one.
func (t *trial) recreated() {
	subject := t.before.one(t.last().Object)
	if subject == nil || t.sample.touchedAfterBirth(subject) || t.lastingError(false, ", although the first one worked") {
		return
	}
	v := trace.Violation{
		Check: trace.SameOutcome, Harm: trace.Lost, Rule: "missing for a namesake", Advice: len(t.sample.reconciled) > 1,
	}
	if missing := t.missing(t.before); len(missing) > 0 {
		t.report(v, missing, "%s is missing")
	} else {
		t.repairedByRestart(nil)
	}
}

// touchedAfterBirth reports whether the user's story does more for an object than create it, which
// its namesake would lack.
func (s *sample) touchedAfterBirth(o *object) bool { return o.born() < len(s.lead) }

// restored advises on what a restore from a backup, which gives each object a new UID and no status,
// does to the children.
func (t *trial) restored() {
	if t.lastingError(true, "") {
		return
	}
	v := trace.Violation{Check: trace.SameOutcome, Harm: trace.Lost, Rule: "changed by a restore", Advice: true}
	restored := map[trace.Key]string{}
	for _, e := range t.run.History[t.before.Entries:] {
		for _, c := range e.Changes {
			if e.Role == trace.User && c.Old == nil {
				restored[c.Key] = string(c.New.GetUID())
			}
		}
	}
	var harmed []delta
	for _, was := range t.before.made {
		switch now := t.end.get(was.Key); {
		case restored[was.Key] == "":
		case now == nil || string(now.GetUID()) != restored[was.Key]:
			harmed = append(harmed, delta{want: was, diffs: []leaves.Difference{{Want: "kept", Got: "deleted"}}})
		case was.Key.Kind == "Secret":
			harmed = append(harmed, keep([]delta{{was, now, leaves.Diff(was.fields(), now.fields())}},
				func(_ delta, diff leaves.Difference) bool { return leaves.Under(diff.Path, "data") })...)
		}
	}
	if len(t.end.Outside) > len(t.before.Outside) {
		t.add(v, "the controller makes a second of what it keeps outside the cluster, "+
			"since the status that named the first is gone")
	} else {
		t.inOneLine(v, harmed, "the controller replaces the restored %s")
	}
}
