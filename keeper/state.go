package keeper

import (
	"errors"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/seatrial-dev/seatrial/keeper/internal/object"
	"github.com/seatrial-dev/seatrial/keeper/poller"
	"github.com/seatrial-dev/seatrial/keeper/retry"
	"github.com/seatrial-dev/seatrial/keeper/tracker"
)

// maxMessage keeps a condition's message readable, and within the API's limit.
const maxMessage = 2048

// State is how an owner's children stand after a reconcile.
type State struct {
	// Status sums up the children. It is InProgress while leftovers are awaited or the
	// reconcile is waiting, Terminating while the owner is, and Unknown after an error
	// or while the owner is paused.
	Status poller.Status
	// Children are the readiness of each child, by cluster and name.
	Children []poller.Report
	// Awaited are the leftovers that have yet to go.
	Awaited []tracker.Ref
	// Err is why the reconcile failed. Errors that are expected to pass, such as a
	// first conflict, are not reported.
	Err error
	// Waiting is what the reconcile waits for, if anything: the message of [Waiting]
	// or of retry.After, or a child whose wave has yet to come.
	Waiting string
	// Paused means that the owner has [PausedAnnotation].
	Paused bool
	// Generation is the owner's, as reconciled.
	Generation int64
}

// Waiting returns an error for Declare or Finalize that says what the owner waits for.
// It is shown in the status as waiting, not as a failure, and the call is made again
// after Options.Interval.
func Waiting(format string, args ...any) error { return retry.After(0, fmt.Errorf(format, args...)) }

// fail notes the error of a reconcile, and reports whether it is worth showing.
func (s *State) fail(err error) bool {
	switch _, retriable := retry.Delay(err); {
	case !retriable:
		s.Err = err
	case apierrors.IsConflict(err), apierrors.IsTooManyRequests(err), errors.Is(err, tracker.ErrStaleOwner):
		return false
	case s.Status == poller.Terminating:
		s.Waiting = err.Error()
	default:
		s.Waiting, s.Status = err.Error(), poller.InProgress
	}
	return true
}

// Condition returns the state as a Ready condition, whose message names what is
// not ready.
func (s State) Condition() metav1.Condition {
	c := metav1.Condition{
		Type: "Ready", Status: metav1.ConditionFalse, Reason: s.Status.String(), ObservedGeneration: s.Generation,
	}
	var lines []string
	switch {
	case s.Err != nil:
		c.Reason, lines = "ReconcileFailed", []string{s.Err.Error()}
	case s.Waiting != "":
		c.Reason, lines = "Waiting", []string{s.Waiting}
	case s.Paused:
		c.Status, c.Reason, lines = metav1.ConditionUnknown, "Paused", []string{
			"the annotation " + PausedAnnotation + " is set",
		}
	case s.Status == poller.Current:
		c.Status = metav1.ConditionTrue
	}
	for _, child := range s.Children {
		if child.Status != poller.Current {
			lines = append(lines, child.String())
		}
	}
	for _, ref := range s.Awaited {
		lines = append(lines, fmt.Sprintf("%s has yet to go", ref))
	}
	c.Message = object.Clip(strings.Join(lines, "; "), maxMessage)
	return c
}
