package retry

import (
	"errors"
	"time"

	utilerrors "k8s.io/apimachinery/pkg/util/errors"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/seatrial-dev/seatrial/internal/kube/redact"
)

// Error marks its cause as expected to pass. It keeps the cause's message.
type Error struct {
	Cause error
	// Delay is how long to wait. Zero leaves that to the [Reconciler].
	Delay time.Duration
}

// After marks err as retriable after delay. It returns nil if err is nil.
func After(delay time.Duration, err error) error {
	if err == nil {
		return nil
	}
	return &Error{Cause: err, Delay: delay}
}

// Error returns the cause's message.
func (e *Error) Error() string {
	if e.Cause == nil {
		return "retry later"
	}
	return e.Cause.Error()
}

// Unwrap returns the cause.
func (e *Error) Unwrap() error { return e.Cause }

// Delay reports whether err is retriable, and after how long. Joined errors are
// retriable only if all of them are, after the shortest delay that any sets.
// Prefer it to errors.As, which would hide a real failure behind a retriable
// one.
func Delay(err error) (time.Duration, bool) {
	if errors.Is(err, reconcile.TerminalError(nil)) {
		return 0, false
	}
	for ; err != nil; err = errors.Unwrap(err) {
		switch e := err.(type) { //nolint:errorlint // walks the tree one level at a time
		case *Error:
			return max(e.Delay, 0), true
		case interface{ Unwrap() []error }:
			return shortestDelay(e.Unwrap())
		case *redact.HiddenError:
			return Delay(e.Cause())
		case utilerrors.Aggregate:
			return shortestDelay(e.Errors())
		}
	}
	return 0, false
}

func shortestDelay(errs []error) (time.Duration, bool) {
	var shortest time.Duration
	for _, err := range errs {
		delay, ok := Delay(err)
		if !ok {
			return 0, false
		}
		shortest = sooner(shortest, delay)
	}
	return shortest, len(errs) > 0
}

// sooner returns the shorter of two delays, where zero means unset.
func sooner(a, b time.Duration) time.Duration {
	if a <= 0 || b > 0 && b < a {
		return b
	}
	return a
}
