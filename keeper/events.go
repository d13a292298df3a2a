package keeper

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/keeper/internal/object"
	"github.com/seatrial-dev/seatrial/keeper/retry"
	"github.com/seatrial-dev/seatrial/keeper/tracker"
)

// journal gathers what one reconcile does to children, so that a hundred of them cost
// one event and not a hundred.
type journal struct {
	controller string

	mu      sync.Mutex
	changes map[tracker.Change][]string
}

type journalKey struct{}

func withJournal(ctx context.Context, controller string) (context.Context, *journal) {
	j := &journal{controller: controller, changes: map[tracker.Change][]string{}}
	return context.WithValue(ctx, journalKey{}, j), j
}

type changeHook = func(context.Context, tracker.Ref, tracker.Change)

// journalling returns a hook that notes a change, and passes it to next, if that is set.
func journalling(next changeHook) changeHook {
	return func(ctx context.Context, ref tracker.Ref, change tracker.Change) {
		if j, ok := ctx.Value(journalKey{}).(*journal); ok {
			childChanges.WithLabelValues(j.controller, ref.Kind, string(change)).Inc()
			j.mu.Lock()
			j.changes[change] = append(j.changes[change], ref.String())
			j.mu.Unlock()
		}
		if next != nil {
			next(ctx, ref, change)
		}
	}
}

// publish records an event on the owner for each kind of change. The recorder may be nil.
func (j *journal) publish(recorder events.EventRecorder, owner client.Object) {
	for _, change := range slices.Sorted(maps.Keys(j.changes)) {
		eventType, note := corev1.EventTypeNormal, string(change)+" "
		if change == tracker.Abandoned {
			eventType, note = corev1.EventTypeWarning, "For want of rights, left behind "
		}
		slices.Sort(j.changes[change])
		emit(recorder, owner, eventType, "Children"+string(change), note+strings.Join(j.changes[change], ", "))
	}
}

// announce tells events and metrics how the reconcile ended.
func (p *pass[T]) announce() {
	var failure string
	if p.state.Err != nil {
		failure = p.state.Err.Error()
	}
	// Retries would use up what the recorder allows one object.
	if failure != "" && failure != p.notes.failure {
		emit(p.client.Recorder(), p.owner, corev1.EventTypeWarning, "ReconcileFailed", failure)
	}
	p.notes.failure = failure
	for _, child := range p.children.seen {
		if _, passing := retry.Delay(child.Err); child.Err != nil && !passing {
			childFailures.WithLabelValues(p.Name, child.Ref.Kind).Inc()
		}
	}
	reason := p.state.Condition().Reason
	countOwner(p.Name, p.notes.reason, reason)
	p.notes.reason = reason
}

func emit(recorder events.EventRecorder, owner client.Object, eventType, reason, note string) {
	if recorder != nil {
		recorder.Eventf(owner, nil, eventType, reason, "Reconcile", "%s", object.Clip(note, object.MaxNote))
	}
}
