package checks

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/seatrial-dev/seatrial/internal/engine/trace"
	"github.com/seatrial-dev/seatrial/internal/kube/leaves"
)

// leaks finds what a reconcile created that outlives the object it was for.
func (l *ledger) leaks(present []*objectHistory) []trace.Violation {
	var suspects []*objectHistory
	for _, it := range present {
		makers := it.makers()
		if len(makers) > 0 && !it.deleted &&
			!slices.ContainsFunc(makers, func(maker *objectHistory) bool {
				return !maker.gone || orphaned.forgives(maker.orphans)
			}) &&
			!orphaned.forgives(it.released) && !stillUsed.forgives(l.owned(it)) {
			suspects = append(suspects, it)
		}
	}
	var found []trace.Violation
	for _, it := range suspects {
		if stillUsed.forgives(l.used(it, present, suspects)) {
			continue
		}
		maker := it.makers()[0]
		found = append(found, trace.Violation{
			Check: trace.NoLeaks, Key: it.key, Harm: trace.Leaked, Culprit: it.birth,
			Diffs: []leaves.Difference{{Want: "gone", Got: "present"}},
			Message: fmt.Sprintf("%s, created%s, outlives %s",
				it.key, cmp.Or(at(it.birth), " by "+it.birth.Actor), maker.key),
		})
	}
	return found
}

// makers returns the objects that it was made for, as far as that is known.
func (h *objectHistory) makers() []*objectHistory {
	switch {
	case h.subject != nil:
		return []*objectHistory{h.subject}
	case h.owner != nil && h.birth != nil && h.birth.Role == trace.Controller:
		return []*objectHistory{h.owner}
	}
	return h.prompters
}

func (l *ledger) owned(it *objectHistory) bool {
	return slices.ContainsFunc(it.latest.GetOwnerReferences(), func(ref metav1.OwnerReference) bool {
		owner := l.histories[ref.UID]
		return owner != nil && !owner.gone
	})
}

// used reports whether a living object's reconcile touches it, or a living object names it or lies in it.
func (l *ledger) used(it *objectHistory, present, suspects []*objectHistory) bool {
	for _, u := range l.touched {
		if subject := u.pass.Subject; subject.Object != nil && subject.Key != it.key && u.keys[it.key] {
			if user := l.histories[subject.GetUID()]; user != nil && !user.gone && !slices.Contains(suspects, user) {
				return true
			}
		}
	}
	if l.mayBeReadUnseen(it, present, suspects) {
		return true
	}
	name, word := strconv.Quote(it.key.Name), strings.ToLower(strings.TrimPrefix(it.key.Kind, "PersistentVolume"))
	if word == "" {
		word = "volume"
	}
	for _, other := range present {
		if other.birth == nil || slices.Contains(suspects, other) {
			continue
		}
		// Where no reconcile was seen, any object of that kind may be using it.
		if len(it.prompters) > 0 && other.key.Kind == it.prompters[0].key.Kind && other.birth.Role == trace.User {
			return true
		}
		// Only the user's own objects are taken to refer to what is in another cluster.
		if other.key.Cluster != it.key.Cluster && other.birth.Role != trace.User {
			continue
		}
		if it.key.Kind == "Namespace" && other.key.Namespace == it.key.Name && other.key.Cluster == it.key.Cluster {
			return true
		}
		if it.key.Namespace != "" && other.key.Namespace != "" && other.key.Namespace != it.key.Namespace {
			continue
		}
		// Children are often named like their owner, as are labels, so the field must also speak of the kind.
		fields := leaves.Of(other.latest, nil)
		for path, value := range fields {
			if value == name && !leaves.Under(path, "metadata") &&
				(strings.Contains(strings.ToLower(path), word) ||
					fields[leaves.Parent(path)+".kind"] == strconv.Quote(it.key.Kind)) {
				return true
			}
		}
	}
	return false
}

// stuck finds the objects that wait for a finalizer of a tested controller, by id.
func (l *ledger) stuck(present []*objectHistory) map[string]trace.Violation {
	found := map[string]trace.Violation{}
	for _, it := range present {
		if it.latest.GetDeletionTimestamp() == nil {
			continue
		}
		for _, finalizer := range it.latest.GetFinalizers() {
			if controller, ours := l.finalizers[finalizer]; ours {
				found[it.id] = trace.Violation{
					Check: trace.Finalizes, Key: it.key, Harm: trace.Stuck,
					Diffs:   []leaves.Difference{{Want: "gone", Got: "terminating"}},
					Message: fmt.Sprintf("%s is stuck on the finalizer %q of %s", it.key, finalizer, controller),
				}
			}
		}
	}
	return found
}
