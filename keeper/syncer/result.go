package syncer

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/seatrial-dev/seatrial/keeper/internal/object"
	"github.com/seatrial-dev/seatrial/keeper/retry"
)

// Operation is what a sync did.
type Operation int

// The operations.
const (
	Unchanged Operation = iota
	Created
	Updated
	StatusUpdated
	UpdatedWithStatus
	Deleted
	Skipped
)

var operationNames = []string{
	"Unchanged", "Created", "Updated", "StatusUpdated", "UpdatedWithStatus", "Deleted", "Skipped",
}

// String returns the name of the constant.
func (o Operation) String() string {
	if o < 0 || int(o) >= len(operationNames) {
		return fmt.Sprintf("Operation(%d)", int(o))
	}
	return operationNames[o]
}

// Event is what is recorded on the owner, such as Normal, "SecretCreated".
type Event struct {
	Type, Reason, Message string
}

// Outcome describes a sync. Event is zero if there was nothing to report.
type Outcome struct {
	Operation Operation
	Diff      Diff
	Event     Event
}

// Result is the outcome of a [Syncer].
type Result[T client.Object] struct {
	Outcome
	// Object is the object as last seen in the cluster, or nil if it is absent.
	Object T
}

// External converges something outside the cluster, and reports like a [Syncer].
type External struct {
	// Kind, such as "Bucket", starts the reason of events. Name goes in messages.
	Kind, Name string
	// Converge does the work and says what it did. It may return ErrIgnore.
	Converge func(context.Context) (Operation, error)
	// Owner receives the events. It and Recorder may be nil.
	Owner    client.Object
	Recorder events.EventRecorder
}

// Sync calls Converge and reports the outcome.
func (e External) Sync(ctx context.Context) (Outcome, error) {
	if e.Kind == "" || e.Converge == nil {
		return Outcome{}, errors.New("sync: Kind and Converge are required")
	}
	var outcome Outcome
	err := ctx.Err()
	if err == nil {
		outcome.Operation, err = e.Converge(ctx)
	}
	err = subject{e.Kind, object.Describe(e.Kind, "", e.Name), e.Owner, e.Recorder}.report(ctx, &outcome, err)
	return outcome, err
}

// subject is the thing being synced, and where to report on it.
type subject struct {
	kind, name string
	owner      client.Object
	recorder   events.EventRecorder
}

// report completes the outcome, logs and records it, and returns the error for
// the caller.
func (s subject) report(ctx context.Context, o *Outcome, err error) error {
	if onlyIgnores(err) {
		o.Operation, err = Skipped, nil
	}
	logger := log.FromContext(ctx).WithValues("object", s.name)
	switch {
	case err != nil:
		err = fmt.Errorf("sync %s: %w", s.name, err)
		if _, retriable := retry.Delay(err); retriable {
			return err // expected to pass, so not worth a warning
		}
		o.Event = Event{corev1.EventTypeWarning, s.kind + "SyncFailed", err.Error()}
		logger.Error(err, "Sync failed")
	case o.Operation == Unchanged || o.Operation == Skipped:
		return nil
	default:
		o.Event = Event{corev1.EventTypeNormal, s.kind + o.Operation.String(), s.name + ": " + o.Operation.String()}
		logger.Info("Synced", "operation", o.Operation.String(), "diff", o.Diff.String())
	}
	if s.recorder != nil && !object.IsNil(s.owner) {
		note := object.Clip(o.Event.Message, object.MaxNote)
		s.recorder.Eventf(s.owner, nil, o.Event.Type, o.Event.Reason, "Sync", "%s", note)
	}
	return err
}

// onlyIgnores reports whether err is ErrIgnore, with no failure joined to it.
func onlyIgnores(err error) bool {
	var joined interface{ Unwrap() []error }
	if !errors.As(err, &joined) {
		return errors.Is(err, ErrIgnore)
	}
	for _, part := range joined.Unwrap() {
		if !onlyIgnores(part) {
			return false
		}
	}
	return true
}
