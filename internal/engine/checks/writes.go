package checks

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/seatrial-dev/seatrial/internal/engine/trace"
	"github.com/seatrial-dev/seatrial/internal/kube/leaves"
	"github.com/seatrial-dev/seatrial/internal/kube/ownership"
)

// checkOwners finds references that the collector will never honour. A dangling one is legal.
func (l *ledger) checkOwners(c trace.Change, e *trace.Entry, index int) {
	if c.New == nil {
		return
	}
	for _, ref := range c.New.GetOwnerReferences() {
		owner := l.histories[ref.UID]
		if owner == nil {
			continue
		}
		validity := ownership.Scope(c.Key.Namespace, owner.key.Namespace)
		if validity == ownership.Valid && owner.key.Cluster == c.Key.Cluster {
			continue
		}
		if c.Old != nil && slices.ContainsFunc(c.Old.GetOwnerReferences(), func(old metav1.OwnerReference) bool {
			return old.UID == ref.UID
		}) {
			continue
		}
		why := "is in another namespace, so the collector deletes the dependent"
		if owner.key.Cluster != c.Key.Cluster {
			why = "is in another cluster, so the collector deletes the dependent at once or never"
		} else if validity == ownership.NamespacedOwner {
			why = "is namespaced, so the collector never deletes the dependent"
		}
		l.found = append(l.found, trace.Violation{
			Check: trace.ValidOwners, Key: c.Key, Harm: trace.Wrong, Culprit: e, Entries: index + 1,
			Message: fmt.Sprintf("%s is given the owner %s%s, which %s", c.Key, owner.key, at(e), why),
		})
	}
}

// admissionFinalizers are put on new objects by the API server, and taken off by Kubernetes once those are not in use.
var admissionFinalizers = []string{
	"kubernetes.io/pvc-protection", "kubernetes.io/pv-protection", "kubernetes.io/vac-protection",
}

// checkFinalizers finds a write that drops a finalizer of which its reconcile knew nothing.
func (l *ledger) checkFinalizers(c trace.Change, e *trace.Entry, index int) {
	var before, after []string
	if c.Old != nil {
		before = c.Old.GetFinalizers()
	}
	if c.New != nil {
		after = c.New.GetFinalizers()
	}
	if e.Verb == "delete" || e.Verb == "deletecollection" { // the server edits the collector's finalizers
		return
	}
	writer := e.Actor
	if e.Pass != nil {
		writer = e.Pass.Controller
	}
	for _, finalizer := range after {
		if !slices.Contains(before, finalizer) && !slices.Contains(admissionFinalizers, finalizer) {
			l.finalizers[finalizer] = writer
		}
	}
	for _, finalizer := range before {
		if slices.Contains(after, finalizer) || e.Pass == nil || l.finalizers[finalizer] == writer {
			continue
		}
		if _, added := l.finalizers[finalizer]; !added && slices.Contains(l.seen[e.Pass][c.Old.GetUID()], finalizer) {
			l.finalizers[finalizer] = writer // the user or a webhook set it, and the controller sees to it
		}
		// A pass that never read the object has removed the finalizer by name.
		if seen, read := l.seen[e.Pass][c.Old.GetUID()]; read && !slices.Contains(seen, finalizer) {
			l.found = append(l.found, trace.Violation{
				Check: trace.Finalizes, Key: c.Key, Harm: trace.Lost, Culprit: e, Entries: index + 1,
				Message: fmt.Sprintf("%s loses the finalizer %q to a write%s whose reconcile never saw it",
					c.Key, finalizer, at(e)),
				Diffs: []leaves.Difference{
					{Path: "metadata.finalizers", Want: fmt.Sprintf("%q kept", finalizer), Got: fmt.Sprintf("%q", after)},
				},
			})
		}
	}
}

func at(e *trace.Entry) string {
	if e == nil || e.Site == "" {
		return ""
	}
	return " at " + e.Site
}
